"""PyTorch's engine, allocator and operators, against a stand-in for its libraries."""

import json
import shutil

import pytest
from harness import KIT, messages

from scripts import Script

pytestmark = pytest.mark.host

IMPORT = """
    import os
    bindings = ctypes.CDLL("torch/lib/libtorch_python.so", os.RTLD_LAZY)
    allocator = ctypes.CDLL("torch/lib/libc10_cuda.so")
    allocate(20_000)
    report = allocator.ReportTensor
    report.argtypes = [c_uint64, ctypes.c_int64]
"""
TRAINING = """
    def step(_):
        bindings.Forward(kernels["tick"], stream)  # @forward
        assert bindings.Backward(kernels["tock"], stream, 0) == -1
        assert bindings.Backward(kernels["tock"], stream, 3) == 3  # @backward
    for _ in range(5): bindings.UserScope(b"train", ctypes.CFUNCTYPE(None, c_void_p)(step))
    sync()
    print("trained")
"""


def install(session, version="2.11.0+cu130"):
    shutil.copytree(KIT / "torch", session.folder / "torch/lib")
    (session.folder / "torch/version.py").write_text(f"__version__ = '{version}'\n")


def test_backward_kernels_inherit_the_line_of_the_thread_that_waits(session, cuda):
    install(session)
    script = Script(session, cuda, IMPORT + TRAINING)
    assert script.record().stdout == "trained\n"
    assert session.trace.rows(
        "SELECT name, own_line, inherited, count(*) FROM gpu_ops GROUP BY 1, 2, 3"
    ) == [
        ("tick", script.line("forward"), 0, 5),
        ("tock", script.line("backward"), 1, 15),
    ]
    assert session.trace.value("SELECT count(*) FROM zones") == 0


def test_operators_have_shapes_and_the_users_sitecustomize_still_runs(session, cuda):
    install(session)
    script = Script(session, cuda, IMPORT + TRAINING)
    (session.folder / "site-packages/sitecustomize.py").write_text("print('customized')")
    assert script.record("--torch-ops").stdout == "customized\ntrained\n"
    assert session.trace.rows(
        """SELECT z.name, z.detail, z.is_operator, count(*) FROM gpu_ops o
           JOIN zones z ON z.id = o.zone_id GROUP BY 1, 2, 3"""
    ) == [("MmBackward0", "[[8, 4]]", 1, 15), ("aten::mm", "[[8, 16], [], [4]]", 1, 5)]
    by = {
        word: json.loads(session.trace.read("summary", "--by", word, "--json"))["rows"]
        for word in ("op", "zone")
    }
    assert [(row["name"], row["count"]) for row in by["op"]] == [
        ("MmBackward0", 15),
        ("aten::mm", 5),
    ]
    assert [(row["name"], row["count"]) for row in by["zone"]] == [("train", 20)]


def test_an_unknown_version_gets_a_note_and_no_operators(session, cuda):
    install(session, "3.0.0")
    done = Script(session, cuda, IMPORT + TRAINING).record("--torch-ops")
    assert "this is PyTorch 3.0.0" in messages(done)[0]
    assert session.trace.value("SELECT count(*) FROM zones") == 0


def test_libraries_without_the_functions_get_notes(session, cuda):
    install(session)
    for name in ("libtorch_python.so", "libc10_cuda.so"):
        shutil.copy(KIT / "loader/libOpenCL.so.1", session.folder / "torch/lib" / name)
    done = Script(session, cuda, IMPORT.split("    report =")[0] + "    launch(); sync()").record(
        "--memory", "pools"
    )
    assert sum("this version of PyTorch is not known" in line for line in messages(done)) == 3
    assert session.trace.ops() == {("tick", "done"): 1}


TENSORS = """
    report(0, 4096)  # @weights
    report(4096, 8192)  # @activations
    allocator.ReportNoRoom(c_uint64(1 << 40))  # @too-much
    report(4096, -8192)
    report(4096, 512)
    assert bindings.ReportsHeard() == 5
"""


def test_tensors_are_a_pool_inside_the_backing_memory(session, cuda):
    install(session)
    script = Script(session, cuda, IMPORT + TENSORS)
    script.record("--memory", "pools")
    backing, tensors = json.loads(session.trace.read("memory", "--json"))["pools"]
    assert (backing["level"], backing["peak_bytes"], backing["reserved_bytes"]) == (
        "backing",
        20_000,
        None,
    )
    assert (tensors["pool"], tensors["peak_bytes"], tensors["reserved_bytes"]) == (
        "PyTorch tensors",
        12_288,
        20_000,
    )
    assert [(owner["origin"]["line"], owner["bytes"]) for owner in tensors["owners"]] == [
        (script.line("activations"), 8192),
        (script.line("weights"), 4096),
    ]


def test_running_out_is_recorded_without_the_flag(session, cuda):
    install(session)
    script = Script(session, cuda, IMPORT + TENSORS)
    script.record()
    failure = json.loads(session.trace.read("postmortem", "--json"))["out_of_memory"]
    assert (failure["bytes"], failure["origin"]["line"]) == (1 << 40, script.line("too-much"))
    assert session.trace.rows("SELECT DISTINCT level FROM allocations") == [("backing",)]


@pytest.mark.parametrize(
    ("text", "reason", "bound"),
    [
        ("report(0, 512); report(512, -512)", "unknown_free", "at_least"),
        ("report(0, 512); report(0, 512)", "reused_address", "at_most"),
    ],
)
def test_after_a_mismatch_figures_are_bounds(session, cuda, text, reason, bound):
    install(session)
    Script(session, cuda, IMPORT + "    " + text).record("--memory", "pools")
    assert session.trace.rows("SELECT reason, count FROM losses") == [(reason, 1)]
    tensors = json.loads(session.trace.read("memory", "--json"))["pools"][1]
    assert (tensors["peak_bytes"], tensors["bound"]) == (512, bound)
    assert "mark bounds" in session.trace.read("memory")


def test_what_the_user_preloads_still_comes_first(session, cuda):
    install(session)
    (session.folder / "theirs.c").write_text(
        "int puts(const char*);"
        'void _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE() { puts("theirs"); }'
    )
    assert session.run("cc", "-shared", "-fPIC", "-o", "theirs.so", "theirs.c").returncode == 0
    preloading = cuda.with_env(LD_PRELOAD=str(session.folder / "theirs.so"))
    assert (
        Script(session, preloading, IMPORT + "    allocator.ReportNoRoom(5)").record().stdout
        == "theirs\n"
    )
    assert session.trace.value("SELECT count(*) FROM allocation_failures") == 1

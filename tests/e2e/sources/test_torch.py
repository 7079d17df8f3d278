"""What no release of PyTorch can show, against a stand-in for its libraries.

They are loaded after CUDA has started, as when a program imports PyTorch late.
"""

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
    for _ in range(5):
        launch()  # @forward
        assert bindings.Backward(kernels["tock"], stream, 0) == -1
        assert bindings.Backward(kernels["tock"], stream, 3) == 3  # @backward
    sync()
    print("trained")
"""


def install(session):
    shutil.copytree(KIT / "torch", session.folder / "torch/lib")


def test_backward_kernels_inherit_the_line_whatever_arguments_the_engine_takes(session, cuda):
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


def test_a_release_without_operators_gets_one_note_and_sitecustomize_still_runs(session, cuda):
    install(session)
    script = Script(session, cuda, IMPORT + TRAINING)
    (session.folder / "site-packages/sitecustomize.py").write_text("print('customized')")
    done = script.record("--torch-ops")
    assert done.stdout == "customized\ntrained\n"
    assert sum("--torch-ops finds no operators" in line for line in messages(done)) == 1
    assert session.trace.value("SELECT count(*) FROM zones") == 0
    assert session.trace.value("SELECT sum(inherited) FROM gpu_ops") == 15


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


def test_an_error_that_was_reported_counts_once_and_one_without_a_size_gets_a_note(session, cuda):
    install(session)
    text = """
    allocator.ReportNoRoom(5000)
    assert allocator.Refuse(b"Tried to allocate 4.88 KiB. GPU 0 has")
    assert allocator.Refuse(b"Allocation on device 0 failed\\nRequested   : 300 bytes")
    for _ in range(2): assert allocator.Refuse(b"Tried to allocate more than 1EB memory.")
    """
    done = Script(session, cuda, IMPORT + text).record()
    assert session.trace.rows("SELECT bytes FROM allocation_failures") == [(5000,), (300,)]
    assert sum("more than 1EB" in line for line in messages(done)) == 1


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

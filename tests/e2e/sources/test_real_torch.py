"""The hooks in the oldest and the newest PyTorch, whose kernels go to the stand-in driver."""

import json
import sys

import pytest
import real_torch
from harness import Session, messages

from scripts import PROGRAMS, line_of

pytestmark = pytest.mark.host

HOOKS = PROGRAMS / "torch_hooks.py"
LEAK = PROGRAMS / "torch_leak.py"


@pytest.fixture(scope="module", params=real_torch.each_release())
def env(request, tmp_path_factory):
    return real_torch.environment(request.param, tmp_path_factory.mktemp("nvidia"))


@pytest.fixture(scope="module")
def recorded(env, tmp_path_factory):
    """One run serves several tests, since PyTorch takes seconds to import."""
    session = Session(tmp_path_factory.mktemp("hooks"))
    done = session.record([sys.executable, HOOKS], ["--torch-ops", "--memory", "pools"], env=env)
    assert session.close() == [] and done.returncode == 0, done.stderr
    return session.trace, done


def shapes(trace, name):
    return {detail for (detail,) in trace.rows(f"SELECT detail FROM zones WHERE name = '{name}'")}


def test_the_program_is_not_disturbed_and_every_hook_finds_its_target(recorded):
    _, done = recorded
    assert done.stdout == "twice: True\nrows: 2 2\nasked: 0\ncompiled: [15, 21]\n"
    assert "RecordFunction" not in done.stderr and "ASSERT" not in done.stderr
    assert "nothing lost" in done.stderr and "not known" not in done.stderr


def test_backward_kernels_have_their_forward_line_and_the_zone_of_the_thread_that_waits(recorded):
    trace, _ = recorded
    assert trace.rows("SELECT DISTINCT own_line, inherited, phase FROM gpu_ops ORDER BY 2") == [
        (line_of(HOOKS, "forward"), 0, "forward"),
        (line_of(HOOKS, "forward"), 1, "backward"),
    ]
    rows = json.loads(trace.read("summary", "--by", "zone", "--json"))["rows"]
    assert {row["name"]: row["count"] for row in rows if row["count"]} == {"step": 8}


def test_kernels_have_their_operators_with_shapes(recorded):
    trace, _ = recorded
    assert trace.rows(
        """SELECT z.name, z.detail, z.is_operator, o.inherited, count(*) FROM gpu_ops o
           JOIN zones z ON z.id = o.zone_id GROUP BY 1, 2, 3, 4"""
    ) == [
        ("aten::add_", "[[64, 32], [64, 32], []]", 1, 1, 2),
        ("aten::mul", "[[64, 32], [32]]", 1, 0, 3),
        ("aten::mul", "[[64, 32], [32]]", 1, 1, 3),
    ]
    assert shapes(trace, "MulBackward0") == {"[[64, 32]]"}
    assert shapes(trace, "aten::tanh") == {"[[1, 2, 3, 4, 5, 6, 7]]"}
    assert shapes(trace, "aten::exp") == {"[[0, 9]]"}
    assert "[[5, 5]]" in shapes(trace, "aten::sqrt")


def test_a_shape_that_is_not_known_is_null(recorded):
    """The operators that do the work, on plain tensors, have theirs."""
    trace, _ = recorded
    assert shapes(trace, "aten::relu") == {None, "[[20]]"}
    assert shapes(trace, "aten::sin") == {None, "[[5, 4]]"}
    assert shapes(trace, "aten::lgamma") == {None}
    assert shapes(trace, "aten::cos") == {None, "[[5, 3]]", "[[7, 3]]"}


def test_tensors_have_owners_and_a_device_though_the_first_request_failed(recorded):
    trace, _ = recorded
    pools = json.loads(trace.read("memory", "--json"))["pools"]
    (tensors,) = (pool for pool in pools if pool["level"] == "pool" and pool["peak_bytes"])
    assert tensors["pool"] == "PyTorch tensors" and tensors["reserved_bytes"] == 2 << 20
    owners = {owner["origin"]["line"]: owner["bytes"] for owner in tensors["owners"]}
    assert owners[line_of(HOOKS, "weights")] == 64 * 32 * 4


@pytest.mark.parametrize("allocator", ["native", "cudaMallocAsync"])
def test_a_request_past_pytorchs_own_limit_is_one_failure(session, env, allocator):
    env = env | {"PYTORCH_CUDA_ALLOC_CONF": f"backend:{allocator}"}
    done = session.record([sys.executable, LEAK], ["--memory", "pools"], env=env)
    assert done.stdout == "12\n", done.stderr
    real_torch.check_leak(session.trace, LEAK, 12)


@pytest.mark.parametrize(
    ("functions", "note", "left"),
    [
        (["_ZNK3c106IValue2isERKS0_"], "its operators have no shapes", {None}),
        (
            [
                "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE",
                "_ZN2at14removeCallbackEm",
            ],
            "--torch-ops finds no operators",
            set(),
        ),
    ],
    ids=["values", "callbacks"],
)
def test_a_release_that_fails_a_check_gets_one_note(session, env, functions, note, left):
    """Some of PyTorch's functions are replaced by ones that do nothing."""
    (session.folder / "other.c").write_text(
        "".join(f"int {f}() {{ return 0; }}" for f in functions)
    )
    assert session.run("cc", "-shared", "-fPIC", "-o", "other.so", "other.c").returncode == 0
    env = env | {"LD_PRELOAD": f"{env['LD_PRELOAD']}:{session.folder / 'other.so'}"}
    text = "import torch; torch.empty(4, device='cuda').neg()"
    done = session.record([sys.executable, "-c", text], ["--torch-ops"], env=env)
    assert done.returncode == 0 and sum(note in line for line in messages(done)) == 1
    assert shapes(session.trace, "aten::neg") == left

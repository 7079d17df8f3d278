"""The runtime API and PyTorch, on a real GPU."""

import collections
import json
import subprocess
import sys

import pytest

from scripts import PROGRAMS

pytestmark = pytest.mark.gpu

MISPLACED = """SELECT count(*) FROM gpu_ops o LEFT JOIN calls c ON c.id = o.call_id
               WHERE c.id IS NULL OR o.start_ns < c.start_ns"""


@pytest.fixture(scope="module", params=["legacy", "per-thread"])
def runtime(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("nvcc") / request.param
    flags = ["-std=c++20", "-arch=native", "--default-stream", request.param]
    subprocess.run(["nvcc", *flags, "-o", program, PROGRAMS / "cuda_runtime.cu"], check=True)
    return program


def play(session, *command):
    done = session.record(command)
    assert done.returncode == 0, done.stderr
    summary = session.trace.summary()
    assert (summary["lost"], summary["untimed"], summary["notes"]) == (0, [], [])
    assert session.trace.value(MISPLACED) == 0
    # A reader would have moved an early kernel, and said by how much.
    assert session.trace.value("SELECT clock_error_ns FROM devices") is None
    return session.trace


def test_launches_have_their_shapes_and_streams(session, runtime):
    trace = play(session, runtime, "launches")
    shaped = "void demo::shaped<64>(int*)"
    assert trace.ops() == {(shaped, "done"): 1, ("tock", "done"): 2, ("tick", "done"): 300}
    assert trace.rows(
        f"""SELECT grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, local_bytes,
                   registers > 0 FROM gpu_ops WHERE name = '{shaped}'"""
    ) == [(2, 3, 4, 64, 2, 1, 64 * 4 + 128, 0, 1)]
    assert trace.rows(
        """SELECT count(DISTINCT o.stream), min(o.stream = c.stream)
           FROM gpu_ops o JOIN calls c ON c.id = o.call_id"""
    ) == [(1 if runtime.name == "legacy" else 4, 1)]


def test_copies_have_their_sizes_and_kinds_of_memory(session, runtime):
    trace = play(session, runtime, "copies")
    rows = trace.rows("SELECT kind, bytes, source, destination FROM gpu_ops ORDER BY call_id")
    assert rows[:7] == [
        ("copy", 1 << 20, "pageable", "device"),
        ("copy", 1 << 20, "device", "pinned"),
        ("copy", 1024, "device", "device"),
        ("copy", 2048, "device", "managed"),
        ("copy", 512, "pinned", "device"),
        ("fill", 1024, None, "device"),
        ("fill", 3, None, "device"),
    ]


def test_child_graphs_and_disabled_nodes(session, runtime):
    trace = play(session, runtime, "graphs")
    per_replay = "SELECT count(*) AS ops FROM gpu_ops WHERE graph IS NOT NULL GROUP BY call_id"
    assert trace.rows(f"SELECT ops, count(*) FROM ({per_replay}) GROUP BY 1") == [(3, 10), (4, 100)]
    assert (trace.ops()["tick", "done"], trace.ops()["tock", "done"]) == (110, 100)


def test_work_on_both_sides_of_a_device_reset(session, runtime):
    assert play(session, runtime, "reset").ops() == {("tick", "done"): 1, ("tock", "done"): 1}


def test_a_fault_keeps_the_exit_code_and_the_names(session, runtime):
    assert session.record([runtime, "fault"]).returncode == 3
    states = dict(session.trace.rows("SELECT name, state FROM gpu_ops"))
    assert states["tick"] == "done" and states["fault"] in ("untimed", "unfinished")


def test_pytorch_has_the_kernels_that_its_own_profiler_finds(session):
    program = [sys.executable, PROGRAMS / "torch_steps.py"]
    theirs = json.loads(session.run(*program, "kineto.json").stdout)
    # Its demangler gives up on long names, which ours does not.
    names = session.run("c++filt", "--no-recurse-limit", "-i", given="\n".join(theirs)).stdout
    expected = collections.Counter(dict(zip(names.splitlines(), theirs.values(), strict=True)))
    ours = {row["name"]: row["count"] for row in play(session, *program).summary()["kernels"]}
    assert expected.total() > 500 and ours == expected


def test_torchrun_gives_ranks_and_data_loader_workers_are_unharmed(session):
    (session.folder / "job.py").write_text(
        """
import torch
total = torch.zeros(1, device="cuda")
for batch in torch.utils.data.DataLoader(torch.ones(8), num_workers=2, pin_memory=True):
    total += batch.cuda()
assert total.item() == 8
"""
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
    trace = play(session, *launcher, "--nproc-per-node", "2", "job.py")
    assert [(row["rank"], row["kernels"]) for row in trace.summary()["devices"]] == [(0, 9), (1, 9)]
    assert trace.summary()["complete"]

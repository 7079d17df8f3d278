"""`run --keep`: only the latest window stays on disk."""

import itertools
import json
import os
import random
import signal
import time

import pytest
from harness import GPUREC, Trace, collector_of, is_running, wait_for

from scripts import Script

pytestmark = pytest.mark.host

JOB = """
    import os, select, sys
    weights = allocate(12345)  # @weights
    launch("tock")
    print(flush=True)
    launched = 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        for _ in range(100): launch()  # @loop
        sync()
        launched += 100
        os.pwrite(count, b"%12d" % launched, 0)
"""
COUNT = 'count = __import__("os").open("count", 0o101)\n'
# The job never rests, so its ring must hold seconds of it while collectors are killed.
SMALL = ["--keep", "100kB", "--ring-size", "64MiB"]


def begin(session, backend, *flags):
    script = Script(session, backend, "    " + COUNT + JOB)
    return script, script.begin(*flags)


def await_replacement(session):
    with session.path.open() as first:
        wait_for(lambda: os.fstat(first.fileno()).st_nlink == 0)


def whole_run(trace):
    return {row["name"]: row["whole_run"]["count"] for row in trace.summary()["kernels"]}


def check_window(session, script):
    """What outlives the window is there, and every launch is counted once."""
    trace = session.trace
    finished = int((session.folder / "count").read_text())
    counts = whole_run(trace)
    assert counts["tock"] == 1 and trace.summary()["lost"] == 0
    assert finished <= counts["tick"] + trace.ops().get(("tick", "unfinished"), 0) <= finished + 100
    assert trace.rows("SELECT DISTINCT name, own_line FROM gpu_ops") == [
        ("tick", script.line("loop"))
    ]
    (pool,) = json.loads(trace.read("memory", "--json"))["pools"]
    assert [(owner["origin"]["line"], owner["bytes"]) for owner in pool["owners"]] == [
        (script.line("weights"), 12345)
    ]
    assert trace.value("SELECT damaged_bytes FROM runs") == 0
    assert not list(session.folder.glob("*.next"))


def test_a_window_of_time_keeps_totals_names_stacks_and_allocations(session, opencl):
    script, process = begin(session, opencl, "--keep", "1s")
    await_replacement(session)
    assert session.finish(process, "\n").returncode == 0
    check_window(session, script)
    summary = session.trace.summary()
    assert summary["complete"] and summary["devices"][0]["span_ns"] >= 0.9e9


@pytest.mark.parametrize("seed", range(4))
def test_a_kill_at_a_random_moment_leaves_a_whole_window(session, opencl, seed):
    script, process = begin(session, opencl, *SMALL)
    await_replacement(session)
    chance = random.Random(seed)
    for _ in range(seed):
        time.sleep(chance.uniform(0, 0.3))
        os.kill(collector_of(process), signal.SIGKILL)
        time.sleep(0.1)
    collector = collector_of(process)
    time.sleep(chance.uniform(0, 0.5))
    os.killpg(process.pid, signal.SIGKILL)
    session.finish(process)
    wait_for(lambda: not is_running(collector))
    check_window(session, script)


def test_a_window_of_bytes_stays_within_its_size(session, cuda):
    _, process = begin(session, cuda, "--keep", "300kB", "--ring-size", "4MiB")
    sizes = [0]

    def has_shrunk_twice():
        sizes.append(session.path.stat().st_size)
        return sum(after < before for before, after in itertools.pairwise(sizes)) >= 2

    wait_for(has_shrunk_twice)
    session.finish(process, "\n")
    assert max(sizes) <= 300_000


def test_a_snapshot_is_a_trace_of_its_own(session, opencl):
    script, process = begin(session, opencl, *SMALL)
    await_replacement(session)
    finished = int((session.folder / "count").read_text())
    assert session.run(GPUREC, "ctl", session.path, "snapshot").returncode == 0
    snapshot = Trace(session, session.folder / "run.snapshot-1.gpurec")
    counts = whole_run(snapshot)
    await_replacement(session)
    session.finish(process, "\n")
    assert (
        whole_run(snapshot) == counts
        and finished <= counts["tick"] < whole_run(session.trace)["tick"]
    )
    check_window(session, script)


def test_a_copy_that_inherits_an_inode_of_the_trace_is_not_the_trace(session, opencl):
    _, process = begin(session, opencl, "--keep", "1s")
    with session.path.open("rb") as former:
        wait_for(lambda: os.fstat(former.fileno()).st_nlink == 0)
        # A file system hands a freed inode out when it likes, so this one is filled again instead.
        heir = f"/proc/{os.getpid()}/fd/{former.fileno()}"
        session.run(GPUREC, "ctl", session.path, "snapshot")
        snapshot = session.folder / "run.snapshot-1.gpurec"
        with open(heir, "wb") as file:
            file.write(snapshot.read_bytes())
        assert whole_run(Trace(session, heir)) == whole_run(Trace(session, snapshot))
        assert "is not being recorded" in session.run(GPUREC, "ctl", heir, "pause").stderr
    session.finish(process, "\n")


def test_a_trace_that_is_moved_away_is_left_to_grow(session, cuda):
    _, process = begin(session, cuda, *SMALL)
    await_replacement(session)
    moved = session.path.rename(session.folder / "moved.gpurec")
    session.path.write_text("the user's")
    assert "has grown past --keep" in process.stderr.readline()
    session.finish(process, "\n")
    assert session.path.read_text() == "the user's" and Trace(session, moved).summary()["complete"]

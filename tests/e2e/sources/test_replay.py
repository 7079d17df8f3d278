"""The CUDA backend against tapes of a real driver, CUPTI and NCCL.

Each right value follows from the program that made the tape, in tests/stand_ins/replay/cases.cpp.
"""

import json
import lzma
import os
import signal
from collections import Counter

import pytest
from harness import KIT, ROOT, child_named, wait_for

pytestmark = pytest.mark.host

PLAYER = KIT / "player"
WITH_ORIGINS = """gpu_ops o JOIN calls c ON c.id = o.call_id
    LEFT JOIN zones made ON made.id = o.zone_id
    LEFT JOIN zones launched ON launched.id = c.zone_id"""

# "busy" spins for 50 microseconds.
BUSY_NS = range(50_000, 60_000)


@pytest.fixture
def start(session):
    if not PLAYER.exists():
        pytest.skip("built without the CUDA backend")

    def start(case, *flags):
        tape = session.folder / "tape"
        tape.write_bytes(
            lzma.decompress((ROOT / f"tests/stand_ins/replay/tapes/{case}.tape.xz").read_bytes())
        )
        command = session.recording([PLAYER / "play", tape], flags)
        return session.start(*command, env={"LD_LIBRARY_PATH": str(PLAYER)})

    return start


@pytest.fixture
def play(session, start):
    def play(case, *flags):
        done = session.finish(start(case, *flags))
        assert done.returncode == 0, done.stderr
        return session.trace

    return play


def postmortem(trace):
    (process,) = json.loads(trace.read("postmortem", "--json"))["processes"]
    return process


def test_launches_on_several_threads_and_every_kind_of_transfer(play):
    trace = play("threads")
    workers = trace.rows(
        f"""SELECT count(*), count(DISTINCT o.stream), count(DISTINCT c.tid), min(o.stream), c.tid
        FROM {WITH_ORIGINS} WHERE made.name = 'worker' AND made.tid = c.tid AND o.stream = c.stream
        AND o.name = 'busy' AND o.state = 'done' GROUP BY made.id ORDER BY 1"""
    )
    assert [row[:3] for row in workers] == [(3, 1, 1), (4, 1, 1), (5, 1, 1)]
    assert len({row[3] for row in workers}) == len({row[4] for row in workers}) == 3
    for (ns,) in trace.rows("SELECT end_ns - start_ns FROM gpu_ops WHERE name = 'busy'"):
        assert ns in BUSY_NS

    assert trace.rows(
        """SELECT name, state, bytes, source, destination, grid_x, block_x FROM gpu_ops
        WHERE name != 'busy' ORDER BY start_ns"""
    ) == [
        ("Memset", "done", 8192, None, "device", None, None),
        ("Memcpy HtoD", "done", 2048, "pinned", "device", None, None),
        ("Memcpy DtoD", "done", 4096, "device", "device", None, None),
        ("tock", "done", None, None, None, 7, 64),
        ("Memcpy DtoH", "done", 1024, "device", "pageable", None, None),
    ]
    assert trace.value(f"SELECT count(*) FROM {WITH_ORIGINS} WHERE o.stream != c.stream") == 0
    failed = "SELECT status FROM calls WHERE outcome = 'failed' AND name = 'cuLaunchKernel'"
    assert trace.value(failed) == 1
    freed = "SELECT bytes FROM allocations WHERE free_ns > alloc_ns AND bytes < 10000 ORDER BY 1"
    assert trace.rows(freed) == [(2048,), (4096,), (8192,)]
    assert trace.value("SELECT bytes FROM allocation_failures") == 1 << 40
    assert trace.value("SELECT peak_bytes FROM pools WHERE name = 'CUDA async reserve'") == 32 << 20
    assert trace.rows("SELECT multiprocessors FROM devices") == [(132,)]
    assert trace.rows("SELECT * FROM losses") == []


def test_nodes_keep_the_origin_of_their_capture(play):
    trace = play("graphs")
    replays = {}
    for replay, *op in trace.rows(
        f"SELECT launched.name, o.name, made.name FROM {WITH_ORIGINS} ORDER BY o.start_ns"
    ):
        replays.setdefault(replay, []).append(tuple(op))
    replays["forked"].sort()
    chain = [("tick", "first"), ("Memset", "second"), ("tock", "third")]
    copies = [
        ("Memcpy HtoD", "in"),
        ("Memcpy DtoD", "across"),
        ("tick", "between"),
        ("Memcpy DtoH", "out"),
    ]
    assert replays == {
        "original": chain * 2,
        "clone": chain,
        "parent": [*chain, ("busy", "in_parent")],
        "grandparent": [*chain, ("busy", "in_parent"), ("busy", "in_grandparent")],
        "updated": chain,
        "forked": [("Memcpy DtoD", "joined"), ("busy", "left"), ("tick", "right")],
        "copies": copies,
        "child_copies": [*copies, ("busy", "in_parent")],
    }
    assert trace.rows("SELECT DISTINCT state, origin FROM gpu_ops") == [("done", "capture")]
    assert trace.rows(
        f"""SELECT DISTINCT around.name FROM {WITH_ORIGINS}
        JOIN zones around ON around.id = made.parent_id WHERE launched.name = 'updated'"""
    ) == [("recapture",)]
    assert trace.value("SELECT count(*) FROM calls WHERE outcome = 'captured'") == 13
    assert trace.rows("SELECT * FROM losses") == []


def test_no_time_is_untrue_when_timing_goes_off_and_on(play):
    trace = play("pauses", "--capture-range", "profiler")
    ops = trace.rows(
        f"""SELECT o.name, launched.name, o.start_ns - c.start_ns, o.end_ns - o.start_ns
        FROM {WITH_ORIGINS} WHERE o.state = 'done' AND o.grid_x = 2"""
    )
    assert [op for op in ops if op[0] != "busy" or op[2] < 0 or op[3] not in BUSY_NS] == []
    assert Counter(op[1] for op in ops) == {
        None: 6,
        "not_flushed": 6,
        "made_while_off": 2,
        "flushed": 6,
        "in_flight": 6,
        "last": 6,
    }
    assert trace.ops() == {("busy", "done"): 33}


def test_the_kernel_that_faulted_is_named(play):
    trace = play("fault")
    fault = postmortem(trace)["fault"]
    assert (fault["certain"], fault["reported_by"]["name"]) == (True, "cuStreamSynchronize")
    assert [work["name"] for work in fault["candidates"]] == ["fault"]
    assert trace.ops() == {
        ("tick", "done"): 3,
        ("busy", "done"): 3,
        ("fault", "unfinished"): 1,
        ("tock", "unfinished"): 1,
    }


def test_the_kernel_that_hangs_is_named(session, start):
    process = start("hang", "--hang-after", "2s")
    assert "none of it has finished" in process.stderr.readline()
    assert "running spin" in process.stderr.readline()
    ops = {
        ("tick", "done"): 3,
        ("spin", "unfinished"): 1,
        ("tock", "unfinished"): 2,
        ("busy", "done"): 2,
    }
    wait_for(lambda: session.trace.ops() == ops)
    os.kill(child_named(process.pid, "play"), signal.SIGKILL)
    session.finish(process)
    ending = postmortem(session.trace)
    stuck, healthy = ending["streams"]
    assert (stuck["running"]["name"], stuck["certain"], stuck["queued_count"]) == ("spin", True, 2)
    assert (healthy["last_finished"]["name"], healthy["running"]) == ("busy", None)
    assert [call["name"] for call in ending["open_calls"]] == ["cuStreamSynchronize"]


def test_nccls_ranges_end_and_own_their_work(play):
    trace = play("nccl")
    assert trace.rows("SELECT name FROM zones WHERE state != 'done'") == []
    assert trace.rows(
        """SELECT z.name, p.name FROM zones z LEFT JOIN zones p ON p.id = z.parent_id
        ORDER BY z.start_ns"""
    ) == [
        ("ncclCommInitRankConfig", None),
        ("step", None),
        ("ncclAllReduce", "step"),
        ("ncclAllReduce", "step"),
        ("ncclBroadcast", "step"),
        ("ncclCommDestroy", None),
    ]
    assert trace.rows(
        f"""SELECT made.name, o.kind, o.state FROM {WITH_ORIGINS}
        WHERE made.parent_id IS NOT NULL ORDER BY o.start_ns"""
    ) == [
        ("ncclAllReduce", "copy", "done"),
        ("ncclAllReduce", "kernel", "done"),
        ("ncclBroadcast", "copy", "done"),
    ]
    assert trace.rows(
        """SELECT name, value FROM counter_values WHERE name IN ('No. of ranks', 'Root')
        OR name LIKE 'Message%' ORDER BY time_ns"""
    ) == [
        ("No. of ranks", 1),
        *[("Message size [bytes]", 1024)] * 3,
        ("Root", 0),
        ("No. of ranks", 1),
    ]
    assert trace.rows("SELECT * FROM losses") == []

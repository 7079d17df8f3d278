"""Collectives of real NCCL, with two ranks on one GPU."""

import re

import pytest
from harness import KIT
from jobs import ENV, job, line_with, on_ranks, until_it_hangs

pytestmark = pytest.mark.gpu

BUDGETS = pytest.mark.parametrize("flags", [[], ["--overhead", "1%"]], ids=["whole", "budget"])
LAYER = (512 * 512 + 512) * 4
KINDS = [
    ("AllReduce", 4000),
    ("AllGather", 600),
    ("ReduceScatter", 800),
    ("Broadcast", 70),
    ("Reduce", 400),
    ("AllReduce", 40),
    ("AllReduce", 120),
    ("AllReduce", 80),
]


def record(session, words, flags=(), **env):
    done = session.record(on_ranks(2, job(words)), flags, env=ENV | env)
    assert done.returncode == 0 and done.stdout.count("ok") == 2, done.stderr
    assert session.trace.summary()["lost"] == 0
    return done


def calls(trace, rank, where="1"):
    """Those that are tied to a kernel of NCCL's."""
    return trace.rows(
        f"""SELECT c.function, c.bytes FROM collectives c JOIN gpu_ops g ON g.id = c.gpu_op_id
            WHERE c.rank = {rank} AND c.function NOT IN ('Send', 'Recv') AND {where}
            AND g.name LIKE 'nccl%' ORDER BY c.sequence"""
    )


def test_every_collective_of_ddp_has_its_bytes_and_its_kernel(session):
    record(session, "ddp straggler")
    trace = session.trace
    for rank in (0, 1):
        reduced = [size for function, size in calls(trace, rank) if function == "AllReduce"]
        assert reduced == [4 * LAYER] + [LAYER, 3 * LAYER] * 24
    assert calls(trace, 0) == calls(trace, 1)
    assert trace.rows(
        """SELECT count(*), sum(g.name LIKE '%\\_' || c.function || '\\_%' ESCAPE '\\')
           FROM gpu_ops g JOIN collectives c ON c.gpu_op_id = g.id"""
    ) == [(trace.value("SELECT count(*) FROM gpu_ops WHERE name LIKE 'nccl%'"),) * 2]
    assert trace.value("SELECT count(*) FROM collectives WHERE gpu_op_id IS NULL") == 0
    (finding,) = (each for each in trace.summary()["findings"] if each["id"] == "straggler")
    assert finding["rank"] == 1
    assert f"ddp.py:{line_with('ddp', 'time.sleep')} " in finding["origin"]


@BUDGETS
def test_each_kind_of_call_is_recorded_once(session, flags):
    record(session, "collectives kinds", flags)
    for rank, last in ((0, "Send"), (1, "Recv")):
        assert sorted(calls(session.trace, rank)) == sorted(KINDS)
        assert session.trace.rows(
            f"""SELECT function, bytes, peer FROM collectives WHERE rank = {rank}
                AND function IN ('Send', 'Recv') AND gpu_op_id NOT NULL ORDER BY 2, 1, 3"""
        ) == [
            *((way, 128, peer) for way in ("Recv", "Send") for peer in (0, 1)),
            (last, 132, 1 - rank),
        ]
    assert session.trace.value("SELECT count(*) FROM collectives") == 2 * (len(KINDS) + 5)


def test_a_group_of_calls_that_needs_several_kernels(session):
    record(session, "collectives many")
    for rank in (0, 1):
        sizes = sorted(size for _, size in calls(session.trace, rank))
        assert sizes == [4 * (1000 + index) for index in range(9000)]
    assert session.trace.value("SELECT count(DISTINCT gpu_op_id) FROM collectives") > 2


def test_fsdp_gathers_and_scatters_each_layer(session):
    record(session, "collectives fsdp")
    for rank in (0, 1):
        expected = [("AllGather", LAYER // 2)] * 48 + [("ReduceScatter", LAYER)] * 24
        assert sorted(calls(session.trace, rank)) == expected


@BUDGETS
def test_a_captured_all_reduce_counts_at_each_replay(session, flags):
    record(session, "collectives graph", flags)
    for rank in (0, 1):
        assert session.trace.rows(
            f"SELECT sequence, bytes FROM collectives WHERE rank = {rank} ORDER BY sequence"
        ) == list(enumerate([1024, *[1024, 16384] * 10, 32], 1))
    assert flags or len(calls(session.trace, 0, "c.start_ns = g.start_ns")) == 22


@pytest.mark.parametrize("version", [2, 4, 5])
def test_a_users_own_plugin_goes_on_working(session, version):
    theirs = KIT / f"nccl/libnccl-profiler-v{version}.so"
    done = record(session, "collectives kinds", NCCL_PROFILER_PLUGIN=str(theirs), PLUGIN_MASK="7")
    assert done.stdout.count("plugin: start 2\n") == 2 * len(KINDS)
    assert done.stdout.count("plugin: end with 0 open") == 2
    # Before version 4 NCCL does not tell a group's size, which the bytes of that one need.
    known = [
        (name, None if (name, version) == ("ReduceScatter", 2) else size) for name, size in KINDS
    ]
    assert sorted(calls(session.trace, 0)) == sorted(known)


@BUDGETS
@pytest.mark.parametrize(
    ("name", "mode", "sequence", "text"),
    [("ddp", "hang", 25, "time.sleep"), ("collectives", "graph_hang", 10, "Between two replays")],
)
def test_a_hang_is_named_with_its_line(session, flags, name, mode, sequence, text):
    said = until_it_hangs(session, f"{name} {mode}", flags, "which rank 1 did not reach")
    call = said["collectives"][0]
    assert (call["sequence"], call["absent"], call["mismatch"]) == (sequence, [1], False)
    assert [(each["rank"], each["function"]) for each in call["entered"]] == [(0, "AllReduce")]
    verdict = session.trace.read("postmortem")
    assert re.search(rf"last seen sleeping at \S*{name}.py:{line_with(name, text)} ", verdict)


@pytest.mark.parametrize(
    ("mode", "made"),
    [
        ("other_size", [("AllReduce", 1 << 24), ("AllReduce", 4000)]),
        ("other_function", [("AllReduce", 1 << 22), ("Broadcast", 1 << 22)]),
    ],
)
def test_a_mismatch_is_named(session, mode, made):
    said = until_it_hangs(session, f"collectives {mode}", [], "the ranks disagree on collective 2")
    call = said["collectives"][0]
    assert call["mismatch"]
    assert [(each["function"], each["bytes"]) for each in call["entered"]] == made

"""Collectives in other profilers' files."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from harness import ROOT, Trace
from public_traces import PUBLIC, public
from samples import sample

pytestmark = pytest.mark.host

# Nsight Systems 2025.3 on the job of ranks/kinds.gpurec, cut down to its kernels and ranges.
NSYS = ROOT / "tests/samples/ranks/kinds-nsys.sqlite"
SIZES = {"Byte": 1, "Half": 2, "BFloat16": 2, "Float": 4, "Int": 4, "Long": 8}


@public
@pytest.mark.parametrize(
    "path",
    sorted(PUBLIC.glob("[ht]*/**/*.json.gz")) if PUBLIC.name else [],
    ids=lambda path: path.name,
)
def test_the_bytes_are_those_of_the_file(session, path):
    with gzip.open(path) as file:
        events = json.load(file).get("traceEvents", [])
    stated = [
        event["args"]["In msg nelems"] * SIZES[event["args"]["dtype"]]
        for event in sorted(events, key=lambda event: event.get("ts", 0))
        if event.get("cat") == "kernel" and event["args"].get("In msg nelems")
    ]
    assert Trace(session, path).rows(
        "SELECT bytes FROM collectives WHERE bytes NOT NULL ORDER BY start_ns"
    ) == [(size,) for size in stated]


def test_nsys_says_what_the_plugin_does(session):
    query = """SELECT group_rank, sequence, group_size, function, bytes, peer,
                      (SELECT substr(name, 1, 20) FROM gpu_ops WHERE id = gpu_op_id)
               FROM collectives WHERE sequence <= 8 AND function NOT IN ('Send', 'Recv')
               ORDER BY 1, 2"""
    rows = Trace(session, NSYS).rows(query)
    assert len(rows) == 16 and rows == sample(session, "ranks/kinds").rows(query)
    assert sum(row["count"] for row in Trace(session, NSYS).summary()["collectives"]) == 8


@pytest.mark.parametrize("payload", ["NULL", "substr(binaryData, 1, 35)", "x'ff'"])
def test_a_range_with_no_whole_payload_has_no_bytes_and_a_note(session, payload):
    copy = shutil.copy(NSYS, session.folder)
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute(f"UPDATE NVTX_EVENTS SET binaryData = {payload}")
    trace = Trace(session, copy)
    assert trace.rows("SELECT count(*), count(bytes), count(gpu_op_id) FROM collectives") == [
        (20, 0, 20)
    ]
    assert "--include-blobs=true" in trace.read("summary")


def stage(session, rank, kernels):
    """One of ranks 4, 6 and 8, which are a pipeline. Each kernel has a start, a length and args."""
    group = {"Process Group Name": "7", "Process Group Ranks": "[4, 6, 8]", "Group size": 3}
    events = [
        {"ph": "X", "cat": "kernel", "name": "ncclDevKernel_SendRecv", "pid": 0, "tid": 7}
        | {"ts": start, "dur": length, "args": {"device": 0, "stream": 7, **group, **args}}
        for start, length, args in kernels
    ]
    trace = {"distributedInfo": {"rank": rank, "world_size": 12}, "traceEvents": events}
    (session.folder / f"{rank}.json").write_text(json.dumps(trace))


def test_kineto_names_a_peer_by_its_rank_in_the_job(session):
    size = {"In msg nelems": 500, "dtype": "Half"}
    stage(session, 6, [(100, 10, {"Collective name": "send", "Dst Rank": 8, **size})])
    stage(session, 8, [(40, 70, {"Collective name": "recv", "Src Rank": 6, **size})])
    trace = Trace(session, session.folder)
    rows = trace.rows("SELECT group_rank, function, peer, bytes FROM collectives ORDER BY 1")
    assert rows == [(1, "Send", 2, 1000), (2, "Recv", 1, 1000)]
    assert [row["waiting_ns"] for row in trace.summary()["ranks"]] == [0, 60_000]


def test_stages_whose_messages_name_no_peers_still_have_a_bubble(session):
    lengths = [10, 10, 900, 10, 10]
    kernels = [
        (1000 * at, each, {"Collective name": "coalesced"}) for at, each in enumerate(lengths)
    ]
    for rank in (4, 6, 8):
        stage(session, rank, kernels if rank == 6 else kernels[:-1])
    summary = Trace(session, session.folder).summary()
    assert [row["bubble_ns"] for row in summary["ranks"]] == [890_000] * 3
    assert (summary["bandwidths"], summary["straggler"]) == ([], None)


def test_ranks_that_pass_data_round_a_ring_are_no_pipeline(session):
    for rank, length in ((4, 900), (6, 900), (8, 100)):
        ends = range(1000, 6000, 1000)
        stage(
            session,
            rank,
            [(end - length, length, {"Collective name": "coalesced"}) for end in ends],
        )
    summary = Trace(session, session.folder).summary()
    assert [row["bubble_ns"] for row in summary["ranks"]] == [0] * 3
    assert summary["straggler"]["rank"] == 8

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
        "SELECT bytes FROM collectives WHERE bytes NOT NULL AND gpu_op_id NOT NULL ORDER BY start_ns"
    ) == [(size,) for size in stated]


def test_nsys_says_what_the_plugin_does(session):
    query = """SELECT group_rank, sequence, group_size, function, bytes, peer,
                      (SELECT substr(name, 1, 20) FROM gpu_ops WHERE id = gpu_op_id)
               FROM collectives WHERE sequence <= 8 AND function NOT IN ('Send', 'Recv') ORDER BY 1, 2"""
    rows = Trace(session, NSYS).rows(query)
    assert len(rows) == 16 and rows == sample(session, "ranks/kinds").rows(query)
    assert sum(row["count"] for row in Trace(session, NSYS).summary()["collectives"]) == 10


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

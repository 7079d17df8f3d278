"""A trace that a release has stored opens whole in every later one."""

import hashlib
import json

import pytest
from harness import ROOT, Trace

pytestmark = pytest.mark.host

SAMPLES = ROOT / "tests/samples"


def checksum(rows):
    return hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()


def test_format_1_gives_every_row_that_it_gave(session):
    trace = Trace(session, SAMPLES / "format-1.gpurec")
    expected = json.loads((SAMPLES / "format-1.json").read_text())
    for name, table in expected["tables"].items():
        rows = trace.rows(f"SELECT {table['columns']} FROM {name}")
        assert (len(rows), checksum(rows)) == (table["rows"], table["sha256"]), name
    assert trace.rows("SELECT closed, damaged_bytes FROM runs") == [(1, 0)]
    (profile,) = json.loads(trace.read("counters", "--json"))["profiles"]
    assert {row["name"]: row["calls"] for row in profile["functions"]} == expected["device_calls"]

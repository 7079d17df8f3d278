"""A trace that a release has stored opens whole in every later one.

The samples of each format were recorded on PoCL and the stand-ins, and between them have rows in
every table that it had.
"""

import hashlib
import json

import pytest
from harness import ROOT, Trace

pytestmark = pytest.mark.host

SAMPLES = ROOT / "tests/samples"


def checksum(rows):
    return hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()


@pytest.mark.parametrize("name", ["format-1", "format-1-flight"])
def test_it_gives_every_row_that_it_gave(session, name):
    trace = Trace(session, SAMPLES / f"{name}.gpurec")
    expected = json.loads((SAMPLES / f"{name}.json").read_text())
    for table, stored in expected["tables"].items():
        rows = trace.rows(f"SELECT {stored['columns']} FROM {table}")
        assert (len(rows), checksum(rows)) == (stored["rows"], stored["sha256"]), table
    assert trace.rows("SELECT closed, damaged_bytes FROM runs") == [(1, 0)]
    if expected["device_calls"]:
        (profile,) = json.loads(trace.read("counters", "--json"))["profiles"]
        assert {f["name"]: f["calls"] for f in profile["functions"]} == expected["device_calls"]


def test_a_server_that_was_recorded_under_a_budget_on_an_h100_has_its_steps_and_counts(session):
    summary = Trace(session, SAMPLES / "serve-budget.gpurec").summary()
    assert (summary["devices"][0]["kernels"], summary["lost"]) == (435_160, 0)
    assert [row["count"] for row in summary["kernels"][:3]] == [108_036, 72_024, 36_012]
    assert summary["steps"]["count"] == 3000
    (stall,) = summary["findings"]
    assert "cuMemHostAlloc" in stall["text"] and "serve.py:17" in stall["origin"]

"""A trace of the SDK's zones alone, in every verb."""

import json

import pytest
from harness import ROOT, Trace
from sdk import compile_source

pytestmark = pytest.mark.host

SOURCE = ROOT / "tests/e2e/programs/own_device.c"
MS = 1_000_000


def place(word):
    (line,) = [n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"@{word}" in text]
    return f"{SOURCE}:{line}"


@pytest.fixture
def play(session):
    program = compile_source(session, SOURCE)

    def play(stall, step, name="run.gpurec"):
        done = session.run(program, name, stall, step)
        assert done.returncode == 0, done.stderr
        return Trace(session, name)

    return play


@pytest.mark.parametrize(
    ("stall", "finding", "zone"),
    [
        ("host", "step_gap", "refill"),
        ("inside", "open_zone", "refill"),
        ("device", "slow_zone", "layer"),
    ],
)
def test_a_stall_is_the_first_finding_with_or_without_the_launcher(
    session, play, stall, finding, zone
):
    alone = play(stall, 11, "alone.gpurec")
    done = session.record(["./program", "-", stall, "11"])
    assert "100 stream zones in" in done.stderr and "GPU busy" in done.stderr
    for trace in (alone, session.trace):
        first = trace.summary()["findings"][0]
        assert first["id"] == finding
        assert f"{zone} ({place(zone)})" in first["text"] and "in step 11" in first["text"]
        assert first["cost_ns"] > 450 * MS and first["remedy"]


def test_the_summary_and_the_tables_agree_and_speak_of_zones(play):
    trace = play("host", 11)
    summary = trace.summary()
    (device,) = summary["devices"]
    assert (device["device"], device["name"]) == (3, "Clockwork")
    assert (device["kernels"], device["zones"], summary["kernels"], trace.ops()) == (0, 100, [], {})
    outer = trace.value("SELECT sum(end_ns - start_ns) FROM zones WHERE name = 'model'")
    assert device["busy_ns"] == outer == trace.value("SELECT sum(busy_ns) FROM steps")
    assert trace.rows("SELECT count(*), min(ops), max(ops), min(device_id) FROM steps") == [
        (20, 5, 5, 1)
    ]
    idle = "SELECT sum(end_ns - start_ns) FROM idle WHERE call_id IS NULL AND stack_id IS NULL"
    assert trace.value(idle) == device["span_ns"] - outer
    ((zone, line),) = trace.rows(
        "SELECT zone, own_file || ':' || own_line FROM idle ORDER BY start_ns - end_ns LIMIT 1"
    )
    assert (zone, line) == ("refill", place("refill"))
    assert (
        json.loads(trace.read("summary", "--idle", "--by", "zone", "--json"))["rows"][0]["name"]
        == "refill"
    )
    text = trace.read("summary")
    assert "busy means inside a zone" in text and "kernel" not in text.replace("kernel's first", "")
    narrowed = json.loads(trace.read("summary", "--steps", "11", "--json"))
    assert (narrowed["steps"]["count"], narrowed["devices"][0]["zones"]) == (1, 5)


def test_the_exports_have_the_zones_own_times_and_the_idle_lane(session, play):
    trace = play("host", 11)
    folded = dict(
        line.rsplit(" ", 1)
        for line in trace.read("export", "--format", "folded", "-o", "-").splitlines()
    )
    totals = {row["name"]: row["total_ns"] for row in trace.summary()["gpu_zones"]}
    assert {stack: int(ns) for stack, ns in folded.items()} == {
        "model": totals["model"] - totals["layer"],
        "model;layer": totals["layer"],
    }
    trace.read("export", "--format", "perfetto", "-o", "run.pftrace")
    exported = (session.folder / "run.pftrace").read_bytes()
    assert b"between_steps at own_device.c" in exported and b"stream 7 zones (main)" in exported
    trace.read("report", "-o", "run.html")


def test_a_diff_names_the_zone_that_got_slower(session, play):
    play("none", 1, "before.gpurec")
    play("device", 0, "after.gpurec")
    diff = json.loads(session.gpurec("diff", "before.gpurec", "after.gpurec", "--json").stdout)
    assert (diff["verdict"], diff["kernels"]) == ("slower", [])
    assert diff["lines"][0]["name"].startswith(place("layer"))


def test_a_prediction_takes_the_name_of_a_zone(session, play):
    trace = play("device", 0)
    answer = json.loads(trace.read("predict", "--scale", "layer=0.5", "--json"))
    assert answer["replayed_ns"] - answer["predicted_ns"] == pytest.approx(54 * MS, rel=0.2)
    refused = session.gpurec("predict", session.path, "--scale", "gemm=0.5")
    assert "no zone on a stream has gemm in its name" in refused.stderr

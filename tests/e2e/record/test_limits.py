"""What is past a limit is the least that matters, and is counted."""

import json
import sys

import pytest
from harness import KIT, PACKAGE, wait_for

pytestmark = pytest.mark.host

LOSSES = "SELECT source, reason, sum(count) FROM losses GROUP BY 1, 2"


def load(session, cuda, steps, flags=()):
    done = session.record([KIT / "load", *steps.split()], flags, env=cuda.env)
    assert done.returncode == 0, done.stderr
    return done


def test_idle_threads_leave_room_in_a_small_ring(session, cuda):
    load(session, cuda, "nap=0 idle_threads=400 zones=100 kernels=100", ["--ring-size", "1MiB"])
    assert session.trace.value("SELECT count(*) FROM zones") == 500
    assert session.trace.value("SELECT count(DISTINCT tid) FROM calls") == 401
    assert session.trace.ops() == {("tick", "done"): 500}


def test_made_up_names_of_zones_leave_room_for_kernels_and_are_not_told_as_events(session, cuda):
    done = load(session, cuda, "nap=0 zone_names=140000 kernel_names=1", ["--ring-size", "64MiB"])
    assert session.trace.ops() == {("kernel_0", "done"): 1}
    cut = session.trace.value("SELECT count(*) FROM zones WHERE name LIKE '(past the limit%'")
    assert session.trace.rows(LOSSES) == [("names", "limit", cut)]
    assert f"140,000 zones, {cut:,} names lost" in done.stderr


def test_a_range_past_the_limit_is_counted_once(session, cuda):
    load(session, cuda, "nap=0 ranges=65600")
    assert session.trace.rows("SELECT state, count(*) FROM zones GROUP BY 1") == [("done", 65536)]
    assert session.trace.rows(LOSSES) == [("zones", "depth", 64)]


def test_a_window_keeps_the_weights_through_a_leak_and_says_what_it_left_out(session):
    text = """
import gpurec, select, sys
pool = gpurec.pool("gpu")
pool.alloc(16, 70 * 10**9)
for block in range(140_000): pool.alloc(4096 + 256 * block, 256)
gpurec.snapshot("flushed.gpurec")
print(flush=True)
while not select.select([sys.stdin], [], [], 0.01)[0]: gpurec.step()
"""
    words = session.recording(
        [sys.executable, "-c", text], ["--keep", "1s", "--ring-size", "64MiB"]
    )
    launcher = session.start(*words, env={"PYTHONPATH": str(PACKAGE)})
    launcher.stdout.readline()
    wait_for(lambda: session.trace.rows(LOSSES))
    done = session.finish(launcher, "\n")
    (pool,) = json.loads(session.trace.read("memory", "--json"))["pools"]
    ((source, reason, omitted),) = session.trace.rows(LOSSES)
    assert (source, reason, pool["bound"]) == ("allocations", "omitted", "at_least")
    assert pool["peak_bytes"] == 70 * 10**9 + 256 * (140_000 - omitted)
    assert "nothing lost" not in done.stderr

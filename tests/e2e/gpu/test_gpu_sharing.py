"""The real torch.profiler beside gpurec, on a GPU."""

import json
import statistics
import sys

import pytest
from harness import PACKAGE

from scripts import PROGRAMS

pytestmark = pytest.mark.gpu

# By time, since a graph's nodes are charged to the zones that they were captured in.
PROFILED = """
    SELECT o.start_ns, o.end_ns - o.start_ns, o.start_ns - c.start_ns, c.end_ns - c.start_ns
    FROM gpu_ops o JOIN calls c ON c.id = o.call_id
    JOIN zones z ON z.name = 'profiled' AND c.start_ns BETWEEN z.start_ns AND z.end_ns
    WHERE o.kind = 'kernel' ORDER BY 1"""


def play(session, way, **env):
    command = [sys.executable, PROGRAMS / "torch_beside.py", way]
    env["PYTHONPATH"] = str(PACKAGE)
    launched = not way.startswith("record")
    done = session.record(command, env=env) if launched else session.run(*command, env=env)
    assert done.returncode == 0 and "CUPTI_ERROR" not in done.stderr, done.stderr
    summary = session.trace.summary()
    assert (summary["lost"], summary["notes"]) == (0, [])
    assert session.trace.rows("SELECT DISTINCT state FROM gpu_ops") == [("done",)]


def their_kernels(session):
    """The start, the duration and the lag of each, in ns. All must follow a launch of their own."""
    kernels = []
    for path in sorted(session.folder.glob("*.json")):
        events = json.loads(path.read_text())["traceEvents"]
        calls = [e for e in events if e.get("cat") in ("cuda_runtime", "cuda_driver")]
        launched = {call["args"]["correlation"]: call["ts"] for call in calls}
        found = sorted((e for e in events if e.get("cat") == "kernel"), key=lambda e: e["ts"])
        lags = [kernel["ts"] - launched[kernel["args"]["correlation"]] for kernel in found]
        assert min(lags) > -20
        assert any("External id" in kernel["args"] for kernel in found)
        kernels += [
            (kernel["ts"] * 1000, kernel["dur"] * 1000, lag * 1000)
            for kernel, lag in zip(found, lags, strict=True)
        ]
    return kernels


def assert_same_durations(ours, theirs):
    assert len(ours) == len(theirs) > 100
    assert [row[1] for row in theirs] == pytest.approx([row[1] for row in ours], rel=2e-3, abs=5)
    pairs = list(zip(ours, theirs, strict=True))
    offsets = [their[0] - our[0] for our, their in pairs]
    assert max(offsets) - min(offsets) < 20_000, "the kernels are not on one clock"
    # Its launch is a call of the runtime, which begins a little before ours, or one of the driver,
    # which begins anywhere inside ours.
    before_ours_begins = min(their[2] - our[2] for our, their in pairs)
    before_ours_ends = min(their[2] - our[2] + our[3] for our, their in pairs)
    assert before_ours_begins < 200_000, "its kernels and its calls are not on one clock"
    assert before_ours_ends > 0, "its kernels and its calls are not on one clock"


@pytest.mark.parametrize(
    "way", ["twice", "schedule", "profiler_first", "cuda_first", "record_round", "record_after"]
)
def test_both_get_the_same_kernels_with_the_same_times(session, way):
    play(session, way)
    assert_same_durations(session.trace.rows(PROFILED), their_kernels(session))


def test_its_teardown_does_not_end_the_recording(session):
    play(session, "schedule", TEARDOWN_CUPTI="1", DISABLE_CUPTI_LAZY_REINIT="1")
    assert_same_durations(session.trace.rows(PROFILED), their_kernels(session))


def test_record_begins_and_ends_inside_a_profile(session):
    play(session, "record_inside")
    ours, theirs = session.trace.rows(PROFILED), their_kernels(session)
    step = len(ours) // 3
    assert session.trace.value("SELECT count(*) FROM gpu_ops WHERE kind = 'kernel'") == len(ours)
    assert_same_durations(ours, theirs[step:-step])


def test_a_profile_after_record_has_the_same_work(session):
    play(session, "record_before")
    ours, theirs = session.trace.rows(PROFILED), their_kernels(session)
    assert len(ours) == len(theirs) > 100 and session.trace.summary()["origin_share"] == 1
    typical = [statistics.median(row[1] for row in rows) for rows in (ours, theirs)]
    assert typical[0] == pytest.approx(typical[1], rel=0.5)

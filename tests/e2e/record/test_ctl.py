"""Pauses, capture ranges and the overhead budget."""

import json
import os
import shutil
import time

import pytest
from harness import GPUREC, KIT, Trace, wait_for

from scripts import Script, on_cuda_and_opencl

GAPS = "SELECT reason, count(*) FROM gaps GROUP BY 1"


def ctl(session, *words):
    done = session.gpurec("ctl", session.path, *words)
    assert done.returncode == 0, done.stderr
    return done.stderr


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline()


@on_cuda_and_opencl
def test_a_pause_leaves_out_exactly_its_launches(session, backend):
    script = "tock=5 sync say=1 read tick=3 sync say=2 read tock=7 copy=64 say=3 read tick=4 sync"
    process = session.begin(backend, script, flags=["--paused"])
    assert "is now recording" in ctl(session, "resume")
    go_on(process)
    assert "is now paused" in ctl(session, "pause") and "already paused" in ctl(session, "pause")
    go_on(process)
    ctl(session, "resume")
    session.finish(process, "\n")
    assert session.trace.ops() == {("tick", "done"): 7}
    assert session.trace.rows(GAPS) == [("paused", 2)]
    assert session.trace.value("SELECT count(*) FROM allocations WHERE free_ns IS NOT NULL") == 1
    summary = session.trace.summary()
    assert summary["lost"] == 0 and summary["devices"][0]["untimed_ns"] > 0


@pytest.mark.alone  # Beside other programs, CUDA can take longer to start than the window lasts.
def test_a_delay_and_a_duration_leave_the_middle(session, cuda):
    script = "tick=1 sleep=20 " * 200 + "sync"
    session.play(cuda, script, flags=["--delay", "1500ms", "--duration", "1s"])
    first, last, count = session.trace.rows(
        "SELECT min(start_ns), max(start_ns), count(*) FROM gpu_ops"
    )[0]
    assert first - session.trace.value("SELECT start_ns FROM runs") >= 1.5e9 and 0 < count < 200
    assert session.trace.value(f"SELECT count(*) FROM gaps WHERE end_ns > {last}") == 1
    assert json.loads(session.trace.read("postmortem", "--json"))["processes"][0]["paused"]


def test_the_profiler_calls_open_a_capture_range(session, cuda):
    text = """
        for _ in range(2):
            launch("tock")
            call("cuProfilerStart")
            launch("tick")
            call("cuProfilerStop")
        launch("tock"); sync()
    """
    script = Script(session, cuda, text)
    script.record("--capture-range", "profiler")
    assert session.trace.ops() == {("tick", "done"): 2}
    script.record("--force")
    assert session.trace.ops() == {("tick", "done"): 2, ("tock", "done"): 3}


@pytest.mark.parametrize(
    ("part", "zone", "count"),
    [("nested", "läyer", 300), ("threads", "request", 1), ("domains", "own", 1)],
)
def test_a_zone_opens_a_capture_range(session, cuda, part, zone, count):
    session.record([KIT / "annotated", part], ["--capture-range", f"zone:{zone}"], env=cuda.env)
    assert session.trace.ops() == {("tick", "done"): count}


def test_a_capture_range_that_never_opens_is_why_the_trace_is_empty(session, cuda):
    session.play(cuda, "tick=3 sync", flags=["--capture-range", "zone:misspelt"])
    assert "--capture-range" in session.trace.summary()["why_empty"]


def test_many_pauses_under_launching_threads_lose_nothing(session, cuda, request):
    process = session.begin(cuda, "storm say=up read", flags=["--ring-size", "64MiB"])
    cycles = 1000 if request.config.getoption("--gpu") else 100
    loop = f'for _ in $(seq {cycles}); do "$@" pause && "$@" resume || exit; done'
    assert session.run("sh", "-c", loop, "-", GPUREC, "ctl", session.path).returncode == 0
    ctl(session, "pause")
    time.sleep(0.3)
    assert session.finish(process, "\n").returncode == 0
    assert session.trace.summary()["lost"] == 0
    assert session.trace.value("SELECT count(*) FROM gpu_ops WHERE call_id IS NULL") == 0
    assert {state for _, state in session.trace.ops()} <= {"done", "unsampled"}
    assert session.trace.value("SELECT count(*) FROM gaps WHERE reason = 'paused'") > 1


@pytest.mark.alone  # While programs take turns on the GPU, it launches too little to break one.
@on_cuda_and_opencl
def test_a_budget_that_eager_launches_break_is_said_to_be_unmet(session, backend):
    session.play(
        backend, "tick=1 sync steady=700", flags=["--overhead", "0.1%", "--ring-size", "64MiB"]
    )
    summary = session.trace.summary()
    assert summary["recorder_cost"]["share"] > 0.001 and summary["lost"] == 0
    assert set(session.trace.ops()) == {("tick", "done"), ("tick", "unsampled")}
    assert "budget" in session.trace.read("summary")


def test_a_snapshot_has_all_up_to_then_and_replaces_nothing(session, opencl):
    process = session.begin(opencl, "tick=9 sync say=up read tock=1 sync")
    ctl(session, "snapshot", "-o", "now.gpurec")
    for taken in ("now.gpurec", session.path):
        assert session.gpurec("ctl", session.path, "snapshot", "-o", taken).returncode == 1
    assert (
        session.gpurec("ctl", session.path, "snapshot", "-o", session.path, "--force").returncode
        == 1
    )
    session.finish(process, "\n")
    assert Trace(session, "now.gpurec").ops() == {("tick", "done"): 9}
    assert session.trace.ops() == {("tick", "done"): 9, ("tock", "done"): 1}


@pytest.mark.host
def test_only_a_live_recording_can_be_steered(session, cuda):
    process = session.begin(cuda, "tick=1 say=up read")
    shutil.copy(session.path, session.folder / "copy.gpurec")
    assert "not being recorded" in session.gpurec("ctl", "copy.gpurec", "pause").stderr
    if os.geteuid() == 0:
        (rings,) = session.ring_dir.iterdir()
        os.chown(rings, 12345, -1)
        assert "another user" in session.gpurec("ctl", session.path, "pause").stderr
        os.chown(rings, 0, -1)
    session.finish(process, "\n")
    done = session.gpurec("ctl", session.path, "resume")
    assert done.returncode == 1 and "not being recorded" in done.stderr
    assert session.gpurec("ctl", session.path, "stop").returncode == 2


@pytest.mark.host
@pytest.mark.parametrize(
    "flags",
    [
        *(f"--overhead={text}" for text in ("1", "0%", "51%", "-1%", "nan%", "one%")),
        *(f"--keep={text}" for text in ("60", "10ms", "1kB", "soon")),
        *(
            f"{flag}=5"
            for flag in ("--delay", "--duration", "--hang-after", "--stacks", "--capture-range")
        ),
        "--paused --delay=1s",
    ],
)
def test_a_bad_flag_is_refused_before_anything_runs(session, flags):
    done = session.record(["touch", "ran"], flags.split())
    assert done.returncode == 125 and flags.split("=")[0].split()[0] in done.stderr
    assert list(session.folder.iterdir()) == []


@pytest.mark.host
def test_64_processes_and_10000_threads_have_bounded_rings_and_exact_counts(session, cuda):
    crowd = 'for _ in $(seq 64); do "$@" & done; wait; "$1" brief=10000 say=up read'
    command = ["sh", "-c", crowd, "-", *cuda.command("tick=2000")]
    process = session.start(*session.recording(command, ["--ring-size", "512KiB"]), env=cuda.env)
    assert process.stdout.readline()
    wait_for(
        lambda: sum(path.stat().st_size for path in session.rings() if path.is_file()) < 530 * 1024
    )
    assert session.finish(process, "\n").returncode == 0
    assert session.trace.value("SELECT count(*) FROM processes") == 65
    kept = session.trace.value("SELECT count(*) FROM gpu_ops WHERE state != 'lost'")
    assert kept > 0 and kept + session.trace.summary()["lost"] == 64 * 2000 + 10_000

"""The sampler of hardware metrics, on stand-ins that play what an H100 gave."""

import json
import os
import shlex
import signal
import time

import pytest
from harness import GPUREC, KIT, ROOT, collector_of, messages, wait_for

pytestmark = pytest.mark.host

PLAYED = ROOT / "tests/stand_ins/cuda/metrics.tsv"
SCRIPT = "tick=1 sync say=ready read"
SAMPLES = "FROM device_metrics WHERE name = 'sm_active_percent'"


@pytest.fixture
def gpu(cuda):
    """The program's own CUPTI has no PM sampling, so the collector has to find the toolkit's."""
    return cuda.with_env(
        LD_LIBRARY_PATH=f"{cuda.env['LD_LIBRARY_PATH']}:{KIT / 'nvml'}",
        CUDA_HOME=str(KIT / "metrics"),
        STAND_IN_METRICS=str(PLAYED),
    )


def sampled_ns(trace):
    return trace.value(f"SELECT coalesce(sum(end_ns - start_ns), 0) {SAMPLES}")


def end(session, launcher):
    done = session.finish(launcher, "\n")
    assert done.returncode == 0, done.stderr
    return done


def record_a_while(session, gpu, flags=("--metrics",)):
    launcher = session.begin(gpu, SCRIPT, flags)
    wait_for(lambda: sampled_ns(session.trace) > 3e8)
    return end(session, launcher)


def test_the_counters_samples_are_stored_with_nothing_between_them(session, gpu):
    (said,) = messages(record_a_while(session, gpu))
    assert "nothing lost" in said
    played = [
        [float(word) for word in line.split()] for line in PLAYED.read_text().splitlines()[1:]
    ]
    stored = session.trace.rows(
        """SELECT DISTINCT a.value, b.value FROM device_metrics a JOIN device_metrics b
           USING (start_ns) WHERE a.name = 'tensor_active_percent'
           AND b.name = 'dram_read_bytes_per_s' AND a.end_ns - a.start_ns = 1e6"""
    )
    assert set(stored) | {(0, 0)} == {(row[4], row[2]) for row in played}
    span, longest = session.trace.rows(
        f"SELECT max(end_ns) - min(start_ns), max(end_ns - start_ns) {SAMPLES}"
    )[0]
    assert span == sampled_ns(session.trace) and 1e6 < longest < 1e7  # A rest is one sample.
    assert session.trace.value("SELECT count(*) FROM device_metrics WHERE name LIKE 'nvl%'") == 0


def test_a_low_rate_gives_the_means(session, gpu):
    record_a_while(session, gpu, ["--metrics-rate", "50"])
    played = [float(line.split()[0]) for line in PLAYED.read_text().splitlines()[1:]]
    longest, mean = session.trace.rows(
        f"SELECT max(end_ns - start_ns), sum(value * (end_ns - start_ns)) {SAMPLES}"
    )[0]
    assert longest == 2e7
    assert mean / sampled_ns(session.trace) == pytest.approx(sum(played) / len(played), rel=0.05)


def test_one_sampler_serves_every_process(session, gpu):
    worker = shlex.join(map(str, gpu.command(SCRIPT)))
    command = session.recording(
        ["sh", "-c", f"exec 3<&0; {worker} <&3 & {worker}; wait"], ["--metrics"]
    )
    launcher = session.start(*command, env=gpu.env)
    assert launcher.stdout.readline() and launcher.stdout.readline()
    wait_for(lambda: sampled_ns(session.trace) > 3e8)
    assert len(messages(session.finish(launcher, ""))) == 1
    assert session.trace.value(f"SELECT count(*) = count(DISTINCT start_ns) {SAMPLES}") == 1


@pytest.mark.parametrize(
    ("mode", "words", "fallback"),
    [
        ("unprivileged", "NVreg_RestrictProfilingToAdminUsers=0", True),
        ("busy", "another tool holds its counters", True),
        ("old_gpu", "too old", False),
        ("on_mig", "MIG share", False),
    ],
)
def test_without_counters_the_run_goes_on_and_one_message_says_why(
    session, gpu, mode, words, fallback
):
    gpu = gpu.with_env(STAND_IN=mode)
    launcher = session.begin(gpu, SCRIPT, ["--metrics"])
    wait_for(lambda: session.trace.rows("SELECT * FROM notes"))
    wait_for(lambda: not fallback or sampled_ns(session.trace))
    note, receipt = messages(end(session, launcher))
    assert words in note and ("only NVML's" in note) == fallback
    assert "1 kernel" in receipt and "nothing lost" in receipt
    stored = dict(session.trace.rows("SELECT DISTINCT name, value FROM device_metrics"))
    assert stored.get("tensor_active_percent") == (59.7 if fallback else None)


@pytest.mark.parametrize(
    ("mode", "status", "words"),
    [("", "ok", "can sample"), ("unprivileged", "problem", "/etc/modprobe.d")],
)
def test_doctor_has_the_fix(session, gpu, mode, status, words):
    checks = json.loads(session.gpurec("doctor", "--json", env=gpu.env | {"STAND_IN": mode}).stdout)
    (check,) = (row for row in checks["checks"] if row["check"] == "metrics")
    assert check["status"] == status and words in check["detail"]


def test_samples_that_overflow_are_counted(session, gpu):
    launcher = session.begin(gpu.with_env(STAND_IN="small_buffer"), SCRIPT, ["--metrics"])
    wait_for(lambda: sampled_ns(session.trace))
    collector = collector_of(launcher)
    os.kill(collector, signal.SIGSTOP)
    time.sleep(0.7)
    os.kill(collector, signal.SIGCONT)
    before = sampled_ns(session.trace)
    wait_for(lambda: sampled_ns(session.trace) > before + 1e9)
    end(session, launcher)
    span = session.trace.value(f"SELECT max(end_ns) - min(start_ns) {SAMPLES}")
    lost = session.trace.value("SELECT sum(count) FROM losses WHERE what = 'device_metrics'")
    assert lost >= 700 and lost == pytest.approx((span - sampled_ns(session.trace)) / 1e6, abs=2)


def test_a_sampler_that_crashes_costs_only_the_metrics(session, gpu):
    launcher = session.begin(gpu.with_env(STAND_IN="crashes"), SCRIPT, ["--metrics"])
    wait_for(lambda: session.trace.rows("SELECT * FROM notes"))
    assert "record without --metrics" in end(session, launcher).stderr
    assert session.trace.ops() == {("tick", "done"): 1}


def test_a_pause_has_no_samples(session, gpu):
    launcher = session.begin(gpu, SCRIPT, ["--metrics", "--paused"])
    time.sleep(1)
    assert sampled_ns(session.trace) == 0
    assert session.gpurec("ctl", session.path, "resume").returncode == 0
    wait_for(lambda: sampled_ns(session.trace))
    end(session, launcher)


def test_a_program_with_no_gpu_is_told(session):
    assert "no NVIDIA GPU was seen in use" in session.record(["true"], ["--metrics"]).stderr


@pytest.mark.parametrize("flags", ["--metrics-rate 0", "--metrics --counters stalls"])
def test_flags_that_cannot_work_are_refused(session, flags):
    done = session.run(GPUREC, "run", *flags.split(), "--", "touch", "ran")
    assert done.returncode != 0 and "--metrics" in done.stderr
    assert not (session.folder / "ran").exists()

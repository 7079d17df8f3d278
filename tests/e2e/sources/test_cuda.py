"""The CUDA backend when CUPTI is missing or misbehaves, against the stand-in."""

import json
import shutil

import pytest
from harness import KIT, go_on_uncollected, messages

pytestmark = pytest.mark.host

PAST_50_MB_OF_LEAK = "tick=50000 sync " * 32


@pytest.mark.parametrize(
    ("env", "cause", "fix"),
    [
        ({"GPUREC_CUPTI": "/no/libcupti.so.13"}, "/no/libcupti.so.13", "install the CUDA 13"),
        ({"GPUREC_CUPTI": "libm.so.6"}, "no function cuptiGetVersion", "GPUREC_CUPTI"),
        ({"STAND_IN": "old_cupti"}, "it is for CUDA 11", "nvidia-cuda-cupti"),
        ({"STAND_IN": "old_driver"}, "the driver is for 12", "nvidia-cuda-cupti-cu12"),
        ({"STAND_IN": "subscribed"}, "another profiler", "one at a time"),
        ({"STAND_IN": "refuses"}, "CUPTI_ERROR_UNKNOWN", "matches the driver"),
        ({"CUDA_INJECTION64_PATH": "/their/tool.so"}, "/their/tool.so", "unset it"),
    ],
)
def test_one_message_names_the_cause_and_the_fix(session, cuda, env, cause, fix):
    cuda = cuda.with_env(**{"GPUREC_CUPTI": str(KIT / "cupti/libcupti.so.13"), **env})
    twice = ["sh", "-c", '"$@" && "$@"', "-", *cuda.command("tick=3 copy=64 say=fine")]
    done = session.record(twice, env=cuda.env)
    assert (done.returncode, done.stdout) == (0, "fine\nfine\n")
    (message,) = messages(done)
    assert cause in message and fix in message
    assert session.trace.summary()["why_empty"] in message

    checks = json.loads(session.gpurec("doctor", "--json", env=cuda.env).stdout)["checks"]
    assert checks[0]["status"] == "problem" and cause in checks[0]["detail"]


def test_the_cupti_beside_the_programs_runtime_is_found(session, cuda):
    wheel = session.folder / "nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    shutil.copy(KIT / "cupti/libcupti.so.13", wheel)
    runtime = shutil.copy(KIT / "loader/libOpenCL.so.1", wheel / "libcudart.so.13")
    cuda = cuda.with_env(LD_LIBRARY_PATH=str(KIT / "driver"), LD_PRELOAD=str(runtime))
    session.play(cuda, "tick=3 sync")
    assert session.trace.ops() == {("tick", "done"): 3}


def test_longer_records_of_a_later_cupti_are_read(session, cuda):
    session.play(cuda.with_env(STAND_IN="longer_records"), "tick=9000 copy=64")
    assert session.trace.value("SELECT count(*) FROM gpu_ops WHERE state = 'done'") == 9003


def test_captured_launches_are_calls_that_ran_nothing(session, cuda):
    session.play(cuda, "graph=0 sync")
    assert session.trace.ops() == {}
    assert session.trace.value("SELECT count(*) FROM calls WHERE outcome = 'captured'") == 3


def test_nodes_that_never_report_are_counted_as_lost(session, cuda):
    session.play(cuda.with_env(STAND_IN="silent_node"), "graph=10 tick=1 sync")
    assert session.trace.ops() == {("tick", "done"): 21, ("Graph", "lost"): 10}
    assert session.trace.rows("SELECT reason, count FROM losses") == [("never_reported", 10)]


def test_records_that_cupti_drops_are_counted_once(session, cuda):
    session.play(cuda.with_env(STAND_IN="drops"), "tick=1000 sync")
    assert session.trace.ops() == {("tick", "done"): 900, ("tick", "lost"): 100}
    assert session.trace.summary()["lost"] == 100


def test_zero_times_are_untimed_and_in_no_total(session, cuda):
    session.play(cuda.with_env(STAND_IN="zero_times"), "tick=100 sync sleep=300")
    assert session.trace.ops() == {("tick", "done"): 50, ("tick", "untimed"): 50}
    (kernel,) = session.trace.summary()["kernels"]
    assert (kernel["count"], kernel["total_ns"]) == (50, 50_000)


def test_a_device_clock_that_is_behind_is_put_right_and_its_error_stated(session, cuda):
    session.play(cuda.with_env(STAND_IN="early_clock"), "tick=100 sync")
    lag = "SELECT min(o.start_ns - c.start_ns) FROM gpu_ops o JOIN calls c ON c.id = o.call_id"
    assert session.trace.value(lag) == 0
    assert 0 < session.trace.value("SELECT clock_error_ns FROM devices") <= 50_000
    assert session.trace.summary()["kernels"][0]["total_ns"] == 100_000


def test_a_profiler_that_takes_the_buffers_is_named(session, cuda):
    done = session.play(cuda.with_env(STAND_IN="takeover"), "tick=10 " + "sleep=100 tock=1 " * 20)
    assert "another profiler" in messages(done)[0]
    assert session.trace.ops()["tick", "done"] == 10
    assert session.trace.summary()["lost"] > 0


def test_a_record_that_never_completes_is_untimed_at_exit(session, cuda):
    session.play(cuda.with_env(STAND_IN="dead_record"), "tick=10 sync hang")
    ops = {("tick", "done"): 9, ("tick", "untimed"): 1, ("spin", "unfinished"): 1}
    assert session.trace.ops() == ops


def test_a_record_that_never_completes_does_not_hold_back_a_long_run(session, cuda):
    script = "tock=3 sync " + "tick=1 sync sleep=55 " * 280 + "sleep=1200 kill"
    session.play(cuda.with_env(STAND_IN="dead_record"), script, code=137)
    ops = session.trace.ops()
    assert (ops["tock", "done"], ops["tock", "lost"]) == (2, 1) and ops["tick", "done"] >= 279


def test_a_flush_that_hangs_does_not_hold_the_exit(session, cuda):
    session.play(cuda.with_env(STAND_IN="flush_hangs"), "tick=3 sync exit=6", code=6)
    assert session.trace.ops() == {("tick", "unfinished"): 3}


@pytest.mark.parametrize("graph", ["graph=2", ""])
def test_a_cupti_that_leaks_beside_graphs_is_named_once_that_adds_up(session, cuda, graph):
    session.play(cuda, f"{graph} sync {PAST_50_MB_OF_LEAK}")
    notes = session.trace.summary()["notes"]
    assert ["leaks 32 bytes" in note for note in notes] == ([True] if graph else [])


def test_kernels_that_the_trace_lost_count_towards_the_leak(session, cuda):
    launcher = session.begin(cuda, f"graph=2 sync say=ready read {PAST_50_MB_OF_LEAK} say=done")
    go_on_uncollected(launcher)
    session.finish(launcher)
    summary = session.trace.summary()
    (note,) = summary["notes"]
    assert summary["lost"] > 1_000_000 and "leaks 32 bytes" in note

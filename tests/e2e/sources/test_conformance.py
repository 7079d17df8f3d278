"""What every backend must do. The workload's steps are in tests/workloads/script.cpp."""

import os
import signal

import pytest
from harness import DIST, KIT, go_on_uncollected, wait_for

EARLY = """SELECT count(*) FROM gpu_ops o LEFT JOIN calls c ON c.id = o.call_id
           WHERE c.id IS NULL OR o.start_ns < c.start_ns OR o.end_ns < o.start_ns"""

# The modes of the stand-in for ROCr are in tests/stand_ins/hsa/runtime.h.
EARLIER_TOOL = {"HSA_TOOLS_LIB": str(KIT / "libearlier_tool.so")}
ROCM = {
    "hsa": {},
    "hsa-5.7": {"STAND_IN_HSA": "5.7"},
    "hsa-6.0": {"STAND_IN_HSA": "6.0 skew"},
    "hsa-later": {"STAND_IN_HSA": "later claimed", **EARLIER_TOOL},
}


@pytest.fixture(params=["cuda", "opencl", "rocr", "hip", "rocprofiler", *ROCM])
def backend(request):
    if request.param not in ROCM:
        return request.getfixturevalue(request.param)
    if request.config.getoption("--gpu"):
        pytest.skip("not for an NVIDIA GPU")
    if ROCM[request.param] and request.config.getoption("--amd"):
        pytest.skip("a mode of the stand-in")
    return request.getfixturevalue("hsa").with_env(**ROCM[request.param])


def uses_hip(backend):
    return backend.program.name == "workload_hip"


def is_below_hip(backend):
    """There we see HIP's queues, packets and waits, and not the program's streams and calls."""
    return uses_hip(backend) and backend.launch_call == "hsa_kernel_dispatch"


def test_every_launch_gives_one_kernel_linked_to_its_call(session, backend):
    done = session.play(backend, "tick=300 tock=200 sync")
    trace = session.trace
    assert trace.ops() == {("tick", "done"): 300, ("tock", "done"): 200}
    assert trace.rows(
        """SELECT c.name, count(DISTINCT c.id), grid_x, grid_y, grid_z, block_x, block_y, block_z
           FROM gpu_ops o JOIN calls c ON c.id = o.call_id AND c.stream = o.stream
           GROUP BY 1, 3, 4, 5, 6, 7, 8"""
    ) == [(backend.launch_call, 500, 2, 1, 1, 32, 1, 1)]
    assert trace.value(EARLY) == 0
    summary = trace.summary()
    assert (summary["complete"], summary["lost"], summary["notes"]) == (True, 0, [])
    assert done.stderr.startswith("gpurec: 500 kernels in ")
    assert "nothing lost\ngpurec: wrote " in done.stderr


def test_work_ends_before_the_wait_for_it_returns(session, backend):
    if is_below_hip(backend):  # It does not wait for work that has ended, so this takes long.
        session.play(backend.beside("hip_steps"), "naps=50")
    else:
        session.play(backend, "tick=50 sync sleep=20")
    waits = f"SELECT max(end_ns) FROM calls WHERE name = '{backend.sync_call}'"
    returned = session.trace.value(waits)
    slack = session.trace.value("SELECT coalesce(clock_error_ns, 10000) FROM devices")
    assert session.trace.value("SELECT max(end_ns) FROM gpu_ops") <= returned + slack


def test_the_device_and_the_process_are_described(session, backend):
    done = session.play(backend.with_env(RANK="3"), "pid tick=1 sync")
    ((name, memory, api),) = session.trace.rows("SELECT name, memory_bytes, api FROM devices")
    assert name and memory > 0 and api == backend.name
    assert session.trace.rows("SELECT host, pid, rank, ending, code FROM processes") == [
        (os.uname().nodename, int(done.stdout), 3, "exit", 0)
    ]


def test_threads_and_streams_are_kept_apart(session, backend):
    session.play(backend, "threads=2500 threads=2500")
    stream = "o.stream, c.tid" if is_below_hip(backend) else "o.stream"  # Its streams share queues.
    rows = session.trace.rows(
        f"""SELECT count(*), count(DISTINCT c.tid), min(c.stream = o.stream), min(state = 'done')
            FROM gpu_ops o JOIN calls c ON c.id = o.call_id GROUP BY {stream}"""
    )
    assert rows == [(2500, 1, 1, 1)] * 8
    assert session.trace.value(EARLY) == 0


def test_copies_and_fills_have_their_sizes(session, backend):
    session.play(backend, "copy=1000000")
    assert session.trace.rows(
        "SELECT kind, bytes, destination = 'device', state FROM gpu_ops ORDER BY call_id"
    ) == [("fill", 1000000, 1, "done"), ("copy", 500000, 1, "done"), ("copy", 1000000, 0, "done")]
    assert session.trace.value(EARLY) == 0


def test_every_kernel_of_every_replay_is_there(session, backend, request):
    if backend.name == "opencl" and request.config.getoption("--gpu"):
        pytest.skip("NVIDIA's OpenCL has no command buffers")
    session.play(backend, "graph=40 sync")
    state = "untimed" if backend.name == "opencl" else "done"
    # HSA sees a graph's packets one by one.
    tick_calls = 80 if backend.launch_call == "hsa_kernel_dispatch" else 40
    assert session.trace.rows(
        """SELECT name, state, count(*), count(DISTINCT call_id) FROM gpu_ops
           WHERE kind = 'kernel' GROUP BY 1, 2"""
    ) == [("tick", state, 80, tick_calls), ("tock", state, 40, 40)]
    assert session.trace.value(EARLY) == 0
    assert session.trace.summary()["lost"] == 0


def test_a_refused_launch_is_a_failed_call_and_no_work(session, backend):
    session.play(backend, "tick=1 bad tick=1 sync")
    assert session.trace.ops() == {("tick", "done"): 2}
    failed = session.trace.rows("SELECT status != 0 FROM calls WHERE outcome = 'failed'")
    assert failed == ([] if is_below_hip(backend) else [(1,)])


def test_a_program_that_launches_nothing_says_so(session, backend):
    done = session.play(backend, "stream=0")
    assert "launched no kernel" in done.stderr
    assert "launched no kernel" in session.trace.summary()["why_empty"]


def test_exit_does_not_wait_for_a_stuck_kernel(session, backend):
    if uses_hip(backend):
        pytest.skip("HIP's own exit handler waits, with no recording too")
    session.play(backend, "tick=10 sync hang tock=2 exit=7", code=7)
    assert session.trace.ops() == {
        ("tick", "done"): 10,
        ("spin", "unfinished"): 1,
        ("tock", "unfinished"): 2,
    }
    assert session.trace.value("SELECT count(start_ns) FROM gpu_ops") == 10


def test_a_kill_leaves_every_launch_by_name(session, backend):
    done = session.play(backend, "tick=100 sync sleep=1000 hang tock=5 kill", code=137)
    assert session.trace.ops() == {
        ("tick", "done"): 100,
        ("spin", "unfinished"): 1,
        ("tock", "unfinished"): 5,
    }
    assert session.trace.rows("SELECT ending, code FROM processes") == [("signal", 9)]
    assert session.trace.summary()["complete"] is False
    assert "6 unfinished" in done.stderr


def test_work_just_ahead_of_a_stuck_kernel_gets_its_times_while_that_hangs(session, backend):
    session.play(backend, "tick=1 sync sleep=200 tick=20 hang sleep=1000 kill", code=137)
    assert session.trace.ops() == {("tick", "done"): 21, ("spin", "unfinished"): 1}


def test_a_wait_that_never_returns_is_a_call_with_no_end(session, backend):
    launcher = session.begin(backend, "hang say=stuck sync")
    open_calls = "SELECT name FROM calls WHERE end_ns IS NULL"
    assert wait_for(lambda: session.trace.rows(open_calls)) == [(backend.sync_call,)]
    launcher.terminate()
    assert session.finish(launcher).returncode == 128 + signal.SIGTERM
    assert session.trace.rows(open_calls) == [(backend.sync_call,)]


def test_leaving_by_underscore_exit_keeps_every_launch(session, backend):
    session.play(backend, "tick=100 sync quit=3", code=3)
    assert sum(session.trace.ops().values()) == 100
    assert session.trace.rows("SELECT ending, code, complete FROM processes") == [("exit", 3, 0)]


def test_a_forked_child_inherits_nothing(session, backend):
    fork = "fork=quit" if uses_hip(backend) else "fork"  # HIP's exit handler crashes in a child.
    session.play(backend, f"tick=10 {fork} tick=10 {fork} sync")
    assert session.trace.ops() == {("tick", "done"): 20}
    assert session.trace.rows("SELECT ending, complete FROM processes") == [("exit", 1)]


def test_an_exec_is_followed(session, backend):
    session.play(backend, "tick=10 sync sleep=1000 exec tock=5 sync")
    assert session.trace.ops() == {("tick", "done"): 10, ("tock", "done"): 5}
    assert session.trace.rows("SELECT ending FROM processes") == [("exec",), ("exit",)]
    assert session.trace.value("SELECT count(DISTINCT pid) FROM processes") == 1
    assert session.trace.value("SELECT count(*) FROM devices") == 1


def test_exit_is_safe_while_other_threads_launch(session, backend):
    # HIP's exit handler often crashes under those threads, with no recording too.
    leave = "quit" if uses_hip(backend) else "exit"
    session.play(backend, f"tick=1 sync storm sleep=300 {leave}=4", code=4)
    assert session.trace.ops()["tick", "done"] > 1


def test_recorded_plus_lost_is_what_was_launched(session, backend):
    script = "tick=1 sync say=ready read tick=20000 sync sleep=500 say=done read"
    launcher = session.begin(backend, script, ["--ring-size", "512KiB"])
    go_on_uncollected(launcher)
    done = session.finish(launcher, "\n")

    trace = session.trace
    lost = trace.summary()["lost"]
    # ROCr's own loader waits once, before the first launch.
    waits = trace.value(
        f"""SELECT count(*) FROM calls WHERE name = '{backend.sync_call}'
            AND start_ns > (SELECT min(start_ns) FROM calls WHERE name = '{backend.launch_call}')"""
    )
    ticks = trace.ops()["tick", "done"]
    if is_below_hip(backend):  # It waits a few times, as it sees fit.
        assert lost > 0 and 20001 <= ticks + lost <= 20001 + 20
    else:
        assert lost > 0 and ticks + waits + lost == 20001 + 2
    assert ("tick", "unfinished") not in trace.ops()
    assert trace.value("SELECT sum(count) FROM losses") == lost
    assert f"{lost:,} events lost" in done.stderr
    assert "--ring-size" in trace.read("summary")


def test_a_backend_with_no_recording_changes_nothing(session, backend):
    variables = {
        "CUDA_INJECTION64_PATH": str(DIST / "lib/gpurec/libgpurec_cuda.so"),
        "OPENCL_LAYERS": str(DIST / "lib/gpurec/libgpurec_opencl.so"),
        "HSA_TOOLS_LIB": str(DIST / "lib/gpurec/libgpurec_hsa.so"),
    }
    done = session.run(*backend.command("tick=5 copy=64 say=fine"), env=backend.env | variables)
    assert (done.returncode, done.stdout, done.stderr) == (0, "fine\n", "")

"""The trace outlives whatever happens to the program, the collector and the file."""

import fcntl
import json
import os
import random
import resource
import shutil
import signal
import struct
import time

import pytest
from harness import GPUREC, Trace, collector_of, is_running, messages, wait_for

pytestmark = pytest.mark.host

IN_ORDER = """SELECT count(*), count(DISTINCT start_ns) FROM calls WHERE name = 'cuLaunchKernel'"""


def kill_everything(session, launcher):
    collector = collector_of(launcher)
    os.killpg(launcher.pid, signal.SIGKILL)
    session.finish(launcher)
    wait_for(lambda: not is_running(collector))


def test_killing_program_and_collector_together_loses_nothing(session, backend):
    launcher = session.begin(backend, "tick=3000 sync hang say=ready read")
    kill_everything(session, launcher)
    assert session.rings()

    first = session.trace.rows("SELECT * FROM gpu_ops")
    assert len(first) == 3001
    assert session.trace.ops()["spin", "unfinished"] == 1
    assert wait_for(lambda: session.trace.summary() and not session.rings())
    assert session.trace.rows("SELECT * FROM gpu_ops") == first
    assert session.trace.rows("SELECT ending FROM processes") == [("abrupt",)]


@pytest.mark.parametrize("seed", range(4))
def test_killing_collectors_at_random_neither_loses_nor_doubles(session, cuda, seed):
    script = "say=ready " + "tick=1000 sync sleep=10 " * 60 + "read"
    # On a busy machine no collector may get far before its kill, so the ring holds the whole run.
    launcher = session.begin(cuda, script, ["--ring-size", "32MiB"])
    pause = random.Random(seed)
    for _ in range(4):
        time.sleep(pause.uniform(0, 0.3))
        collector = collector_of(launcher)
        os.kill(collector, signal.SIGKILL)
        wait_for(lambda pid=collector: not is_running(pid))
    # The receipt gives up on a backlog at exit, so it gets as long to read as a query takes.
    wait_for(lambda: session.trace.value("SELECT count(*) FROM gpu_ops") >= 60000)
    done = session.finish(launcher, "\n")
    assert done.returncode == 0 and "60,000 kernels" in done.stderr
    assert session.trace.rows(IN_ORDER) == [(60000, 60000)]
    assert session.trace.ops() == {("tick", "done"): 60000}
    assert session.trace.summary()["complete"]


def test_the_program_runs_on_when_all_of_gpurec_is_killed(session, backend):
    launcher = session.begin(backend, "tick=5 sync say=ready read tock=7 copy=64 say=fine")
    collector = collector_of(launcher)
    launcher.kill()
    launcher.wait()
    os.kill(collector, signal.SIGKILL)
    assert session.finish(launcher, "\n").stdout == "fine\n"
    assert wait_for(lambda: session.trace.summary()["complete"])
    assert session.trace.ops()["tock", "done"] == 7


def test_the_collector_finishes_the_trace_when_the_launcher_is_killed(session, cuda):
    launcher = session.begin(cuda, "tick=5 sync say=ready read tock=7 sync")
    collector = collector_of(launcher)
    launcher.kill()
    session.finish(launcher, "\n")
    wait_for(lambda: not is_running(collector))
    assert session.rings() == []
    assert session.trace.ops() == {("tick", "done"): 5, ("tock", "done"): 7}


def test_a_later_run_recovers_what_an_earlier_one_left(session, cuda):
    kill_everything(session, session.begin(cuda, "tick=50 say=ready read"))
    other = [GPUREC, "run", "--ring-dir", session.ring_dir, "--", "true"]
    assert wait_for(lambda: session.run(*other).returncode == 0 and not session.rings())
    assert sum(session.trace.ops().values()) == 50


def test_a_copy_does_not_take_the_rings_of_its_original(session, cuda):
    kill_everything(session, session.begin(cuda, "tick=50 say=ready read"))
    copy = shutil.copy(session.path, session.folder / "copy.gpurec")
    assert Trace(session, copy).summary()["complete"] is False
    assert session.rings()
    moved = Trace(session, session.path.rename(session.folder / "moved.gpurec"))
    assert wait_for(lambda: sum(moved.ops().values()) == 50 and not session.rings())


def test_a_growing_trace_shows_all_that_was_launched(session, cuda):
    launcher = session.begin(cuda, "tick=10 sync say=1 read " + "tick=3000 say=2 read " * 5)
    for launched in range(10, 15011, 3000):
        assert session.trace.rows(IN_ORDER) == [(launched, launched)]
        assert "still being recorded" in session.trace.read("summary")
        print(file=launcher.stdin, flush=True)
        launcher.stdout.readline()
    session.finish(launcher)
    assert session.trace.summary()["complete"]


def test_a_cut_or_damaged_trace_opens_and_says_so(session, cuda):
    session.play(cuda, "tick=100 sync sleep=1500 tock=100 sync sleep=1500 tick=1 sync")
    whole = session.path.read_bytes()
    for size in (0, 5, 16, 100, len(whole) // 2, len(whole) - 1):
        session.path.write_bytes(whole[:size])
        summary = session.trace.summary()
        assert not summary["complete"] and "cut short" in summary["notes"][0]
        assert summary["kernels"] or summary["why_empty"]

    spot = 16  # The first chunk of the process, which has the ticks.
    while (header := struct.unpack_from("<8xII", whole, spot))[0] == 0:
        spot += 40 + header[1]
    spot += 50
    session.path.write_bytes(whole[:spot] + bytes([whole[spot] ^ 1]) + whole[spot + 1 :])
    summary = session.trace.summary()
    assert not summary["complete"] and "is damaged" in summary["notes"][0]
    assert summary["devices"][0]["kernels"] == 101


def test_a_full_disk_harms_nothing_and_the_rings_keep_the_rest(session, cuda):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, resource.RLIM_INFINITY))

    program = ["sh", "-c", 'ulimit -f unlimited; exec "$@"', "-"]
    program += cuda.command("tick=20000 sync sleep=1500 tock=5 sync say=fine exit=3")
    done = session.record(program, env=cuda.env, preexec_fn=limit)
    assert (done.returncode, done.stdout) == (3, "fine\n")
    (message,) = messages(done)
    assert "File too large" in message and "gpurec summary" in message

    everything = {"tick": 20000, "tock": 5}
    still_full = session.gpurec("summary", "--json", session.path, preexec_fn=limit)
    kernels = json.loads(still_full.stdout)["kernels"]
    assert {row["name"]: row["count"] for row in kernels} == everything
    assert session.rings()
    assert session.trace.ops() == {(name, "done"): count for name, count in everything.items()}
    assert session.trace.summary()["complete"]


def test_a_disk_that_is_full_from_the_start_lets_the_program_run(session):
    script = f"cat /dev/zero >/dev/shm/x 2>&-; exec {GPUREC} run -o /dev/shm/t -- sh -c 'exit 5'"
    done = session.run_in_tmpfs("4k", ["sh", "-c", script], env={"TMPDIR": str(session.folder)})
    assert done.returncode == 5
    (message,) = messages(done)
    assert "runs unrecorded" in message and "No space left" in message


def test_a_file_size_limit_does_not_kill_the_program(session, cuda):
    program = ["sh", "-c", 'ulimit -f 8; exec "$@"', "-", *cuda.command("tick=1 sync")]
    done = session.record(program, env=cuda.env)
    assert done.returncode == 0
    assert "ulimit -f" in session.trace.summary()["why_empty"]


def test_a_process_that_has_exited_is_waited_for_while_its_ring_stays_locked(session, cuda):
    launcher = session.begin(cuda, "tick=1 sync pid read")
    (ring,) = session.ring_dir.rglob("*.ring")
    collector = collector_of(launcher)
    os.kill(collector, signal.SIGSTOP)
    print(file=launcher.stdin, flush=True)
    with ring.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # Given once the program has let go.
        os.kill(collector, signal.SIGCONT)
        time.sleep(0.4)
    done = session.finish(launcher)
    assert "more process" not in done.stderr and session.rings() == []

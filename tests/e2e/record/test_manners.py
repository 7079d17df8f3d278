"""gpurec touches only what is its own, and says when something else has touched that."""

import contextlib
import os
import signal
import sys

import pytest
from harness import PACKAGE, is_running, messages, wait_for

pytestmark = pytest.mark.host

ENV = {"PYTHONPATH": str(PACKAGE)}


def python(text):
    return [sys.executable, "-Bc", text]


def test_a_session_leaves_alone_the_files_that_have_taken_its_descriptors(session):
    text = """
import gpurec, os
with gpurec.record("run.gpurec", gpu=False):
    gpurec.mark("before")
    held = [int(name) for name in os.listdir("/proc/self/fd") if int(name) > 2]
    os.closerange(3, 1 << 16)
    own = os.open("own", os.O_RDWR | os.O_CREAT)
    taken = [os.dup2(own, number) for number in {*held, *range(4, 12)} - {own}]
    for _ in range(1000): gpurec.mark("after")
for number in [own, *taken]: assert os.fstat(number).st_size == 0
"""
    done = session.run(*python(text), env=ENV)
    assert (done.returncode, done.stderr) == (0, "")
    assert session.trace.value("SELECT count(*) FROM marks") == 1001
    assert session.trace.summary()["complete"]


def test_a_session_that_cannot_be_written_warns_and_keeps_the_rest(session):
    text = """
import gpurec, resource
with gpurec.record("run.gpurec", gpu=False):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    for _ in range(5000): gpurec.mark("late")
with gpurec.record("second.gpurec", gpu=False):
    print("ran")
"""
    done = session.run(*python(text), env=ENV)
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "gpurec summary run.gpurec" in done.stderr and "runs unrecorded" in done.stderr
    assert session.trace.value("SELECT count(*) FROM marks") == 5000
    assert session.trace.summary()["complete"]


@pytest.mark.parametrize("reopens", [False, True])
def test_a_process_that_comes_after_the_end_complains_only_to_the_real_stderr(session, reopens):
    text = f"""
import gpurec, os, time
if os.fork(): os._exit(0)
if {reopens}: os.dup2(os.open("data", os.O_WRONLY | os.O_CREAT), 2)
while os.path.exists(os.environ["GPUREC_RUN"]): time.sleep(0.02)
gpurec.mark("late")
"""
    done = session.record(python(text), env=ENV)
    assert ("is not recorded: the recording has ended" in done.stderr) != reopens
    assert not reopens or (session.folder / "data").read_text() == ""


def test_signals_are_relayed_while_nobody_reads_stderr(session, cuda):
    unread, stderr = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(stderr, bytes(4096))
    os.set_blocking(stderr, True)
    # Another tool's variable gives gpurec something to say at once.
    env = cuda.env | {"NVTX_INJECTION64_PATH": "/another/tool.so"}
    words = session.recording(cuda.command("tick=1 sync sleep=400 pid read"))
    launcher = session.start(*words, env=env, stderr=stderr)
    program = int(launcher.stdout.readline())
    launcher.send_signal(signal.SIGTERM)
    wait_for(lambda: not is_running(program))
    assert session.finish(launcher).returncode == 128 + signal.SIGTERM
    os.close(unread)
    os.close(stderr)


def test_flight_mode_leaves_alone_a_file_named_like_its_copy(session):
    theirs = session.folder / "run.gpurec.next"
    theirs.write_text("the user's")
    session.record(["true"], ["--keep", "1s"])
    assert theirs.read_text() == "the user's"


def begin_with_ten_kernels_stored(session, cuda, flags=()):
    launcher = session.begin(cuda, "tick=10 sync say=1 read tock=7 sync say=2 read", flags)
    wait_for(lambda: session.trace.ops() == {("tick", "done"): 10})
    assert session.gpurec("ctl", session.path, "snapshot").returncode == 0
    return launcher


@pytest.mark.parametrize("flags", [[], ["--keep", "1MB"]])
@pytest.mark.parametrize("harm", ["deleted", "truncated"])
def test_a_trace_that_is_destroyed_begins_again_and_says_so(session, cuda, harm, flags):
    launcher = begin_with_ten_kernels_stored(session, cuda, flags)
    session.path.unlink() if harm == "deleted" else os.truncate(session.path, 0)
    assert f"was {harm} while it was being recorded" in launcher.stderr.readline()
    done = session.finish(launcher, "\n\n")
    assert "gpurec: 7 kernels" in done.stderr and "nothing lost" not in done.stderr
    assert session.trace.ops() == {("tock", "done"): 7}
    assert session.trace.rows("SELECT source, reason, count FROM losses") == [("trace", "cut", 1)]


def test_a_trace_that_cannot_be_made_again_is_not_said_to_be_written(session, cuda):
    launcher = begin_with_ten_kernels_stored(session, cuda)
    theirs = session.folder / "theirs"
    theirs.write_text("the user's")
    theirs.replace(session.path)
    done = session.finish(launcher, "\n\n")
    (message,) = messages(done)
    assert "there is no trace of this run" in message and "wrote" not in done.stderr
    assert session.path.read_text() == "the user's"


def test_a_trace_that_is_moved_is_said_to_be_where_it_is(session, cuda):
    launcher = begin_with_ten_kernels_stored(session, cuda)
    moved = session.path.rename(session.folder / "moved.gpurec")
    assert f"wrote {moved} " in session.finish(launcher, "\n\n").stderr

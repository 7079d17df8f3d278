"""A recorded program behaves as it would alone, and every process that it starts is followed."""

import os
import pty
import re
import shlex
import shutil
import signal
import sys

import pytest
from harness import DIST, GPUREC, Trace, is_running, messages, wait_for

pytestmark = pytest.mark.host

# Prints each signal that it gets, until the last.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


@pytest.mark.parametrize(
    ("script", "code"), [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139), ("kill $$", 143)]
)
def test_the_exit_code_is_the_programs(session, script, code):
    assert session.record(["sh", "-c", script]).returncode == code


def test_input_output_and_arguments_pass_untouched(session):
    words = ["--force", "", "[a,b]", "--", "a b", "%%", "-h"]
    done = session.record(["sh", "-c", 'cat; printf "<%s>" "$@"', "-", *words], given="in\n")
    assert done.stdout == "in\n" + "".join(f"<{word}>" for word in words)


def test_the_dashes_may_be_left_out(session):
    done = session.gpurec("run", "--ring-dir", session.ring_dir, "echo", "-o", "--", "x")
    assert done.stdout == "-o -- x\n"
    assert len(list(session.folder.glob("echo.*.gpurec"))) == 1


def test_descriptors_signal_state_and_group_are_as_without_us(session):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.close(0)

    for probe in (["ls", "/proc/self/fd"], ["grep", "^Sig[BIP]", "/proc/self/status"]):
        alone = session.run(*probe, preexec_fn=unusual)
        recorded = session.record(probe, ["--force"], preexec_fn=unusual)
        assert (recorded.returncode, recorded.stdout) == (0, alone.stdout)


def test_output_ends_when_the_program_closes_it(session):
    launcher = session.start(*session.recording(["sh", "-c", "echo hi; exec >&-; read x"]))
    assert launcher.stdout.read() == "hi\n"
    assert session.finish(launcher, "\n").returncode == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(session, send):
    launcher = session.start(*session.recording([sys.executable, "-c", LISTENER]))
    launcher.stdout.readline()
    # Real-time signals queue, so a second delivery cannot hide behind the first.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN):
        send(launcher.pid, number)
        assert int(launcher.stdout.readline()) == number
    os.kill(launcher.pid, signal.SIGRTMAX)
    done = session.finish(launcher)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_program_has_the_terminal_and_gets_ctrl_c(session):
    main, side = pty.openpty()
    launcher = session.start(
        "setsid",
        "--ctty",
        *session.recording(
            ["sh", "-c", "test -t 0 && read x </dev/tty && echo $x && exec sleep 99"]
        ),
        stdin=side,
        start_new_session=False,
    )
    os.write(main, b"typed\n")
    assert launcher.stdout.readline() == "typed\n"
    os.write(main, b"\x03")
    assert session.finish(launcher).returncode == 130
    assert session.trace.rows("SELECT ending, code FROM runs") == [("signal", 2)]
    os.close(main)
    os.close(side)


def test_a_program_that_cannot_start_leaves_the_old_trace(session):
    session.path.write_text("precious")
    (session.folder / "plain").touch()
    for program, code in [("no-such-program", 127), ("./plain", 126), ("/", 126), ("", 127)]:
        done = session.record([program], ["--force"])
        assert done.returncode == code and "cannot run" in done.stderr
    assert session.path.read_text() == "precious"


def test_a_missing_interpreter_leaves_no_trace(session):
    script = session.folder / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    assert session.record([script]).returncode == 127
    assert not session.path.exists()


def test_an_existing_output_needs_force(session):
    session.path.write_text("precious")
    done = session.record(["echo", "ran"])
    assert (done.returncode, done.stdout, session.path.read_text()) == (125, "", "precious")
    assert "--force" in done.stderr
    assert session.record(["true"], ["--force"]).returncode == 0
    assert session.trace.summary()["complete"]


def test_force_does_not_replace_a_live_recording(session, cuda):
    launcher = session.begin(cuda, "tick=1 sync say=ready read")
    done = session.record(["true"], ["--force"])
    assert done.returncode == 125 and "being recorded" in done.stderr
    session.finish(launcher, "\n")
    assert session.trace.ops() == {("tick", "done"): 1}


@pytest.mark.parametrize("output", ["no/such/folder/t.gpurec", "/dev/full", "."])
def test_an_unwritable_output_lets_the_program_run(session, output):
    done = session.gpurec("run", "-o", output, "--force", "--", "sh", "-c", "echo ran; exit 3")
    assert (done.returncode, done.stdout) == (3, "ran\n")
    (message,) = messages(done)
    assert "runs unrecorded" in message and output in message and "-o" in message


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--"],
        ["--nonsense", "--", "true"],
        ["--ring-size", "1kB", "true"],
        ["-o", "%q", "true"],
    ],
)
def test_bad_usage_is_our_own_failure(session, words):
    done = session.gpurec("run", *words)
    assert done.returncode == 125 and len(messages(done)) == 1
    assert list(session.folder.iterdir()) == []


def test_a_program_with_no_gpu_work_says_why_the_trace_is_empty(session):
    done = session.record(["sh", "-c", "sleep 1.5; true"])
    (message,) = messages(done)
    summary = session.trace.summary()
    assert "no process started CUDA" in summary["why_empty"] and summary["why_empty"] in message
    assert "sleep 1.5" in [process["command"] for process in summary["untraced_processes"]]
    assert summary["complete"]


def test_children_are_followed_with_their_ranks(session, backend):
    program = shlex.quote(str(backend.program))
    script = f"for r in 0 1 2; do RANK=$r SLURM_PROCID=9 {program} tick=1$r sync & done; wait"
    assert session.record(["sh", "-c", script], env=backend.env).returncode == 0
    summary = session.trace.summary()
    assert [(row["rank"], row["kernels"]) for row in summary["devices"]] == [
        (0, 10),
        (1, 11),
        (2, 12),
    ]


def test_python_workers_forked_before_opencl_starts_are_followed(session, opencl):
    script = """
import multiprocessing, pyopencl as cl
def work(count):
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(context)
    kernel = cl.Program(context, "kernel void tick() {}").build().tick
    for _ in range(count):
        kernel(queue, (1,), None)
    queue.finish()
workers = [multiprocessing.get_context("fork").Process(target=work, args=(n,)) for n in (3, 4)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
"""
    assert session.record(["/usr/bin/python3", "-c", script], env=opencl.env).returncode == 0
    counts = "SELECT count(*) FROM gpu_ops WHERE state = 'done' GROUP BY process_id ORDER BY 1"
    assert session.trace.rows(counts) == [(3,), (4,)]


MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]


def test_mpirun_under_one_recording(session, cuda):
    done = session.record([*MPIRUN, *cuda.command("tick=5 sync")], env=cuda.env)
    assert done.returncode == 0, done.stderr
    assert session.trace.rows("SELECT rank, count(*) FROM gpu_ops GROUP BY 1") == [(0, 5), (1, 5)]


def test_one_file_for_each_rank_reads_as_one(session, cuda):
    recorded = [GPUREC, "run", "-o", "%h.%r.%%.gpurec", "--ring-dir", session.ring_dir, "--"]
    done = session.run(*MPIRUN, *recorded, *cuda.command("tick=5 sync"), env=cuda.env)
    assert done.returncode == 0, done.stderr
    names = [f"{os.uname().nodename}.{rank}.%.gpurec" for rank in (0, 1)]
    assert sorted(path.name for path in session.folder.iterdir()) == names
    both = Trace(session, session.folder, names[0])
    assert both.rows(
        """SELECT count(*), count(DISTINCT id), count(DISTINCT call_id), count(DISTINCT process_id),
                  count(DISTINCT rank), count(DISTINCT device_id) FROM gpu_ops"""
    ) == [(10, 10, 10, 2, 2, 1)]


def test_a_process_that_outlives_the_program_is_recorded_to_its_end(session, cuda):
    os.mkfifo(session.folder / "go")
    script = f"{shlex.quote(str(cuda.program))} tick=1 pid read tock=2 sync <>go 2>&- | head -n 1 &"
    launcher = session.start(*session.recording(["sh", "-c", script + " read x"]), env=cuda.env)
    straggler = int(launcher.stdout.readline())
    done = session.finish(launcher, "\n")
    assert done.returncode == 0 and "1 more process" in done.stderr
    (session.folder / "go").write_text("\n")
    wait_for(lambda: not is_running(straggler) and not session.rings())
    assert session.trace.ops() == {("tick", "done"): 1, ("tock", "done"): 2}


def test_an_inner_recording_takes_over_from_an_outer_one(session, opencl):
    inner = session.recording(opencl.command("tick=4 sync"))
    outer = [GPUREC, "run", "-o", "outer.gpurec", "--ring-dir", session.ring_dir, "--"]
    assert session.run(*outer, *inner, env=opencl.env).returncode == 0
    assert session.trace.ops() == {("tick", "done"): 4}


def test_the_install_can_be_moved(session, cuda):
    moved = shutil.copytree(DIST, session.folder / "else where")
    words = [moved / "bin/gpurec", *session.recording(cuda.command("tick=2 sync"))[1:]]
    assert session.run(*words, env=cuda.env).returncode == 0
    assert session.trace.ops() == {("tick", "done"): 2}


def test_libraries_export_only_their_entry_points_and_need_only_libc(session):
    entry_points = {
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
        "OnLoad",
        "OnUnload",
        "HSA_AMD_TOOL_PRIORITY",
        "rocprofiler_configure",
        "rocprofiler_set_api_table",
    }
    entry_points |= {"clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties", "clDeinitLayer"}
    entry_points |= {f"ncclProfiler_v{version}" for version in range(1, 17)}
    # These are loaded into the compiler and the collector, and never into a program.
    apart = {"libgpurec_llvm.so", "libelfutils.so"}
    libraries = [path for path in DIST.glob("lib/**/*.so") if path.name not in apart]
    assert libraries
    glibc = {"libc", "libm", "ld", "libdl", "libpthread"}
    own = {path.name.partition(".")[0] for path in DIST.glob("lib/**/libgpurec*")}
    for library in libraries:
        exported = session.run("nm", "-D", "--defined-only", "-j", library).stdout.split()
        if library.name == "libgpurec_cuda_hooks.so":  # It takes the driver's place.
            exported = [name for name in exported if not re.match("cu[A-Z]|dlsym@|GLIBC_", name)]
        assert all(name in entry_points or name.startswith("gpurec_") for name in exported)
        needed = re.findall(r"NEEDED\s+([\w+]+)", session.run("objdump", "-p", library).stdout)
        assert set(needed) <= glibc | own

"""Samples of the host: what they see, what findings make of them, and that they harm nothing."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import messages, wait_for

from scripts import PROGRAMS, SYSTEM_PYTHON, Script, each_python, line_of, python_of

pytestmark = pytest.mark.host

STALLS = PROGRAMS / "opencl_stalls.py"
STALL_IDS = {"garbage_collection", "gil", "host_wait", "data_loading", "file_io", "network_io"}
SAMPLES = """SELECT s.state, f.function, f.line FROM host_samples s
             JOIN frames f ON f.stack_id = s.stack_id AND f.depth = 0"""


def record_stalls(session, opencl, trouble, *flags, python=SYSTEM_PYTHON):
    """Returns what the program measured of each of its steps."""
    env = opencl.env | {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors", "PYOPENCL_NO_CACHE": "1"}
    done = session.record([python, STALLS, trouble], ["--force", *flags], env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def planted(session, steps):
    """The time in the trouble, without and with what a busy machine added to it."""
    rows = session.trace.rows("SELECT step FROM steps WHERE steady AND step > 1")
    spent, coreless = (sum(steps[step - 1][part] for (step,) in rows) for part in (0, 1))
    return spent - coreless, spent


@pytest.mark.parametrize(
    ("trouble", "finding", "function"),
    [
        ("gc", "garbage_collection", "cause_trouble"),
        ("gil", "gil", "hog"),
        ("sleep", "host_wait", "write_checkpoint"),
        ("loader", "data_loading", "decode"),
        ("file", "file_io", "wait_for_the_disk"),
        ("socket", "network_io", "ask_a_server"),
        ("child", "host_wait", "cause_trouble"),
        ("compile", "compilation", "cause_trouble"),
    ],
)
def test_a_stall_comes_first_with_its_line_and_its_cost(
    session, opencl, trouble, finding, function
):
    steps = record_stalls(session, opencl, trouble)
    first = session.trace.summary()["findings"][0]
    assert first["id"] == finding
    assert first["origin"].startswith(f"{STALLS}:{line_of(STALLS, trouble)} in {function}")
    least, most = planted(session, steps)
    assert 0.8 * least <= first["cost_ns"] <= 1.2 * most


def test_a_healthy_loop_has_no_stall(session, opencl):
    record_stalls(session, opencl, "healthy")
    assert not STALL_IDS & {row["id"] for row in session.trace.summary()["findings"]}


def test_plain_work_on_the_host_is_at_its_own_line_and_not_at_the_next_call(session, opencl):
    record_stalls(session, opencl, "work")
    rows = json.loads(session.trace.read("summary", "--idle", "--json"))["rows"]
    assert max(rows, key=lambda row: row["steady_ns"])["line"] == line_of(STALLS, "work")
    assert session.trace.value("SELECT sum(end_ns - start_ns) FROM idle") == sum(
        session.trace.summary()["devices"][0]["idle"].values()
    )


@each_python
def test_each_python_shows_its_gil_and_its_collector(session, opencl, series):
    for trouble, finding in [("gil", "gil"), ("gc", "garbage_collection")]:
        record_stalls(session, opencl, trouble, python=python_of(series))
        first = session.trace.summary()["findings"][0]
        assert first["id"] == finding and f":{line_of(STALLS, trouble)} in " in first["origin"]


def test_a_rate_of_zero_starts_no_thread(session, cuda):
    text = """
        import glob, time
        launch(); time.sleep(0.1); launch(); sync()
        print(sum(open(name).read() == "gpurec-sampler\\n" for name in glob.glob("/proc/self/task/*/comm")))
    """  # noqa: E501
    script = Script(session, cuda, text)
    assert script.record("--sample-rate", "0").stdout == "0\n"
    assert session.trace.value("SELECT count(*) FROM host_samples") == 0
    assert script.record("--force").stdout == "1\n"
    assert ("sleeping", "<module>", 4) in session.trace.rows(SAMPLES)
    refused = session.record(["true"], ["--sample-rate", "fast"])
    assert refused.returncode != 0 and "from 0 to 10000" in refused.stderr


def test_a_budget_has_samples_too(session, cuda):
    text = """
        import time
        for _ in range(12):
            for _ in range(200): launch()
            sync()
            time.sleep(0.05)  # @nap
    """
    script = Script(session, cuda, text)
    script.record("--overhead", "1%")
    assert ("sleeping", "<module>", script.line("nap")) in session.trace.rows(SAMPLES)


def test_a_long_stall_takes_few_samples_and_no_descriptor(session, cuda):
    text = """
        import os, time
        launch(); sync()
        numbers, deadline = set(), time.monotonic() + 2
        while time.monotonic() < deadline:
            numbers.add(number := os.open("/", os.O_RDONLY))
            os.close(number)
        print(len(numbers))
    """
    assert Script(session, cuda, text).record().stdout == "1\n"
    assert 0 < session.trace.value("SELECT count(*) FROM host_samples") < 200


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-optimize-sibling-calls"])
def test_a_blocked_native_thread_has_its_stack(session, opencl, flags):
    (session.folder / "native.c").write_text(
        """#define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl.h>
        #include <unistd.h>
        __attribute__((noinline)) void wait_for_input(void) { usleep(300000); }
        int main(void) {
          cl_platform_id platform; cl_device_id device; int zero = 0;
          clGetPlatformIDs(1, &platform, 0);
          clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
          cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
          cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, 0, 0);
          cl_mem memory = clCreateBuffer(context, 0, 4, 0, 0);
          clEnqueueWriteBuffer(queue, memory, 1, 0, 4, &zero, 0, 0, 0);
          wait_for_input();
          return 0;
        }"""
    )
    built = session.run("cc", "-g", *flags.split(), "native.c", "-lOpenCL", "-o", "native")
    assert built.returncode == 0, built.stderr
    assert session.record(["./native"], env=opencl.env).returncode == 0
    own = """SELECT DISTINCT f.function, f.line FROM host_samples s JOIN frames f USING (stack_id)
             WHERE s.state = 'sleeping' AND f.file LIKE '%native.c' ORDER BY f.depth"""
    assert session.trace.rows(own) == [("wait_for_input", 4), ("main", 13)]


BUSY = """
    import os, time
    {}
    launch()
    deadline = time.monotonic() + 1.5
    while time.monotonic() < deadline:
        sum(range(50_000))
        launch()
    sync()
"""


def test_a_thread_that_shares_its_core_is_starved(session, cuda):
    core = min(os.sched_getaffinity(0))
    rivals = [
        session.start("taskset", "-c", core, "sh", "-c", "while :; do :; done") for _ in "abc"
    ]
    Script(session, cuda, BUSY.format(f"os.sched_setaffinity(0, [{core}])")).record()
    assert all(rival.poll() is None for rival in rivals)
    assert "cpu_starved" in [row["id"] for row in session.trace.summary()["findings"]]


@pytest.fixture
def quota():
    """A control group that may use a tenth of a core."""
    old = Path("/sys/fs/cgroup/cpu")
    group = (old if old.exists() else old.parent) / f"gpurec-test-{os.getpid()}"
    try:
        group.mkdir()
        if old.exists():
            (group / "cpu.cfs_quota_us").write_text("10000")
        else:
            (group / "cpu.max").write_text("10000 100000")
    except OSError:
        if group.exists():
            group.rmdir()
        pytest.skip("no control group can be made here")
    yield group
    wait_for(lambda: not (group / "cgroup.procs").read_text())
    group.rmdir()


def test_a_process_over_its_quota_is_throttled(session, cuda, quota):
    join = f"with open('{quota}/cgroup.procs', 'w') as group: group.write('0')"
    Script(session, cuda, BUSY.format(join)).record()
    assert "cpu_throttled" in [row["id"] for row in session.trace.summary()["findings"]]


def test_a_hang_shows_where_each_thread_stood(session, cuda):
    text = """
        import threading, time
        first, second = threading.Lock(), threading.Lock()
        def write_logs():
            with second:
                print(flush=True)
                first.acquire()  # @logger
        launch(); sync()
        with first:
            threading.Thread(target=write_logs).start()
            while not second.locked(): time.sleep(0.01)
            second.acquire()  # @main
    """
    script = Script(session, cuda, text)
    process = script.begin()

    def threads():
        (state,) = json.loads(session.trace.read("postmortem", "--json"))["processes"] or [{}]
        return {(row["state"], row["origin"]["line"]) for row in state.get("threads", [])}

    expected = {("lock", script.line("main")), ("lock", script.line("logger"))}
    wait_for(lambda: threads() == expected)
    process.send_signal(signal.SIGTERM)
    session.finish(process)
    assert threads() == expected
    line = (
        f"was last seen waiting for another thread at job.py:{script.line('logger')} in write_logs"
    )
    assert line in session.trace.read("postmortem")


def test_a_thread_that_has_gone_on_is_not_shown_where_it_once_stalled(session, cuda):
    text = "import os, time\nlaunch(); time.sleep(1.3); launch(); sync(); os._exit(1)"
    Script(session, cuda, text).record(code=1)
    assert session.trace.value("SELECT count(*) FROM host_samples WHERE state = 'sleeping'") > 0
    (state,) = json.loads(session.trace.read("postmortem", "--json"))["processes"]
    assert "sleeping" not in [row["state"] for row in state["threads"]]


@each_python
def test_churn_harms_no_program_and_gives_no_frame_a_wrong_name(session, cuda, series):
    for name in ("churn.py", "on_cuda.py"):
        shutil.copy(PROGRAMS / name, session.folder)
    flags = ["--sample-rate", "10000", "--stacks", "native" if series == "3.12" else "auto"]
    done = session.record([python_of(series), "churn.py", "2"], flags, env=cuda.env)
    assert done.returncode == 0 and len(messages(done)) == 1, done.stderr
    made = session.trace.rows("SELECT function, file, line FROM frames WHERE file LIKE '/made/%'")
    named = [frame for frame in made if frame[0] != "<module>"]
    assert named and all(
        frame == (f"made_{frame[2]}", f"/made/{frame[2]}.py", frame[2]) for frame in named
    )


def test_a_fork_never_comes_while_the_recorder_has_the_loaders_lock(session, cuda):
    """A child would wait for that for ever. The flood is in C, so it goes on during the fork."""
    (session.folder / "flood.c").write_text(
        """int cuStreamSynchronize(void*);
        void flood(void* stream) { for (;;) cuStreamSynchronize(stream); }"""
    )
    assert session.run("cc", "-shared", "-fPIC", "-o", "flood.so", "flood.c").returncode == 0
    text = """
        import ctypes, os, signal, threading, warnings
        warnings.simplefilter("ignore")
        def flood(library=ctypes.CDLL("./flood.so")):
            call("cuCtxSetCurrent", context)
            library.flood(stream)
        for _ in range(4): threading.Thread(target=flood, daemon=True).start()
        for _ in range(400):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                ctypes.CDLL("libresolv.so.2")
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        os._exit(0)
    """
    Script(session, cuda, text).record("--stacks", "native")

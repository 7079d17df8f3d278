"""--overhead on CUDA: the hooks, the stamps, and what takes their place."""

import json
import subprocess

import pytest
from harness import Trace, messages

from scripts import Script

BUDGET = ("--overhead", "1%")

# The stand-in's "brief" kernels take 10 µs for each block, and its "lasting" ones 1 ms.
STEPS = """
    import time
    def run(name, blocks):
        kernel = make("cuModuleGetFunction", module, name.encode())
        call("cuLaunchKernel", kernel, blocks, 1, 1, 32, 1, 1, 0, stream, None, None)  # @run
    def layers():
        for _ in range(20): run("brief_node", 2)
    executable = instantiate(capture(layers))
    for step in range(600):
        replay(executable)
        for _ in range(5): run("brief_often", 10)
        run("brief_once", 30)
        if step == 300: run("lasting", 7)
        sync()
        time.sleep(0.5 if step == 400 else 0.001)
"""


def postmortem(session):
    (process,) = json.loads(session.trace.read("postmortem", "--json"))["processes"]
    return process


def names(ops):
    return [op["name"] for op in ops]


@pytest.mark.host
def test_counts_are_exact_and_times_are_estimated_from_a_few_samples(session, cuda):
    script = Script(session, cuda, STEPS)
    script.record(*BUDGET)
    summary = session.trace.summary()
    truth = {
        "brief_often": (3000, 100),
        "brief_node": (12000, 20),
        "brief_once": (600, 300),
        "lasting": (1, 7000),
    }
    assert {row["name"]: row["count"] for row in summary["kernels"]} == {
        name: count for name, (count, _) in truth.items()
    }
    for row in summary["kernels"]:
        count, micros = truth[row["name"]]
        assert row["total_ns"] == pytest.approx(count * micros * 1000, rel=0.005)
        assert 0 < row["error_ns"] < row["total_ns"] / 5
    (device,) = summary["devices"]
    assert device["kernels"] == 15_601 and device["busy_ns"] == pytest.approx(727e6, rel=0.03)
    assert (summary["steps"]["count"], summary["steps"]["slowest"]["step"]) == (600, 402)
    assert (summary["lost"], summary["notes"], summary["estimated"]) == (0, [], True)
    assert session.trace.ops()["brief_often", "unsampled"] > 1000
    lines = json.loads(session.trace.read("summary", "--by", "line", "--json"))["rows"]
    assert [(row["line"], row["count"]) for row in lines] == [(script.line("run"), 15_601)]


@pytest.mark.host
def test_an_empty_kernel_is_as_long_as_in_a_full_trace(session, cuda):
    def mean(flags):
        session.play(cuda, "tick=300 sync", flags=["--force", *flags])
        (row,) = session.trace.summary()["kernels"]
        return row["total_ns"] / row["count"]

    assert mean(BUDGET) == pytest.approx(mean([]), rel=0.02)


@pytest.mark.alone
def test_a_small_fill_is_about_as_long_as_in_a_full_trace(session, cuda):
    text = """
        memory = make("cuMemAlloc_v2", c_size_t(256))
        for _ in range(2000):
            launch()
            call("cuMemsetD8Async", memory, 0, c_size_t(24), stream)
        sync()
    """

    def mean(*flags):
        Script(session, cuda, text).record("--force", *flags)
        (row,) = session.trace.summary()["transfers"]
        return row["total_ns"] / row["count"]

    assert mean(*BUDGET) == pytest.approx(mean(), rel=0.3)


def test_it_loads_no_cupti_and_records_memory_and_waits(session, cuda):
    text = """
        memory = allocate(4096)  # @allocate
        launch(); sync(); free(memory)
        assert "libcupti" not in open("/proc/self/maps").read()
    """
    script = Script(session, cuda, text)
    script.record(*BUDGET)
    assert session.trace.rows("SELECT bytes, own_line FROM allocations") == [
        (4096, script.line("allocate"))
    ]
    calls = [name for (name,) in session.trace.rows("SELECT name FROM calls ORDER BY start_ns")]
    assert calls[-3:] == ["cuLaunchKernel", "cuStreamSynchronize", "cuMemFree"]
    assert session.trace.ops() == {("tick", "done"): 1}


def test_an_allocation_that_is_captured_is_none_even_on_a_new_stream(session, cuda):
    Script(session, cuda, 'capture(lambda: make("cuMemAllocAsync", c_size_t(64), stream))').record(
        *BUDGET
    )
    assert session.trace.value("SELECT count(*) FROM calls WHERE name = 'cuMemAllocAsync'") == 1
    assert session.trace.rows("SELECT pool FROM allocations") == []


def test_scratch_is_charged_to_a_launch_that_was_not_timed(session, cuda):
    script = Script(session, cuda.with_env(CUDA_LAUNCH_BLOCKING="1"), 'launch("deep"); sync()')
    assert "CUDA_LAUNCH_BLOCKING is set" in script.record(*BUDGET).stderr
    assert session.trace.rows(
        "SELECT s.op, o.name, o.state FROM scratch s JOIN gpu_ops o ON o.id = s.gpu_op_id"
    ) == [("alloc", "deep", "unsampled")]


def test_the_drivers_allocations_cost_what_was_measured_and_no_more(session, cuda):
    text = """
        launch(); sync()
        for _ in range(3000):
            call("cuMemFreeAsync", make("cuMemAllocAsync", c_size_t(64), stream), stream)
    """
    Script(session, cuda, text).record(*BUDGET)
    measured = session.trace.value("SELECT sum(logging_ns + timing_ns) FROM recorder_costs")
    assert session.trace.summary()["recorder_cost"]["ns"] <= measured


def test_a_program_that_is_linked_to_the_driver_is_seen_on_every_thread(session, cuda):
    session.play(
        cuda, "tick=500 threads=300 graph=40 bad copy=4096 fork brief=20 sync", flags=BUDGET
    )
    summary = session.trace.summary()
    assert {row["name"]: row["count"] for row in summary["kernels"]} == {"tick": 1800, "tock": 40}
    assert summary["lost"] == 0 and summary["complete"]
    assert session.trace.value("SELECT count(*) FROM calls WHERE outcome = 'failed'") == 1


def test_entry_points_from_cugetprocaddress_are_seen(session, cuda):
    text = """
        def entry(getter, name):
            found = c_void_p()
            assert getter(name, byref(found), 13000, c_uint64(0), None) == 0
            return ctypes.cast(found, type(cuda.cuInit))
        getter = entry(cuda.cuGetProcAddress_v2, b"cuGetProcAddress")
        launcher = entry(getter, b"cuLaunchKernel")
        for _ in range(7): launcher(kernels["tock"], 1, 1, 1, 32, 1, 1, 0, stream, None, None)
        sync()
    """
    Script(session, cuda, text).record(*BUDGET)
    assert sum(session.trace.ops().values()) == 7


PRELOAD = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
static int launches, lookups;
int cuLaunchKernel(void* f, int a, int b, int c, int d, int e, int g, int h, void* s, void* p,
                   void* x) {
  __typeof__(&cuLaunchKernel) next = dlsym(RTLD_NEXT, "cuLaunchKernel");
  ++launches;
  return next(f, a, b, c, d, e, g, h, s, p, x);
}
#ifdef WRAPS_DLSYM
void* dlsym(void* handle, const char* name) {
  ++lookups;
  return ((__typeof__(&dlsym))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(handle, name);
}
#endif
__attribute__((destructor)) static void tell(void) {
  if (launches) printf("%d %d\n", launches, lookups > 0);
}
"""


def compiled(session, name, text, *flags):
    (session.folder / f"{name}.c").write_text(text)
    subprocess.run(["cc", f"{name}.c", "-o", name, *flags], cwd=session.folder, check=True)
    return session.folder / name


@pytest.mark.parametrize("wraps_dlsym", [0, 1])
def test_a_users_preload_sees_the_programs_launches_and_none_of_ours(session, cuda, wraps_dlsym):
    preload = compiled(
        session, "theirs.so", PRELOAD, "-shared", "-fPIC", *["-DWRAPS_DLSYM"] * wraps_dlsym
    )
    done = session.play(cuda.with_env(LD_PRELOAD=str(preload)), "tick=2000 sync", flags=BUDGET)
    assert done.stdout == f"2000 {wraps_dlsym}\n"
    assert sum(session.trace.ops().values()) == 2000 and session.trace.summary()["notes"] == []


ASKER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int which(void) { return WHICH; }
void ask(void) {
  int (*next)(void) = dlsym(RTLD_NEXT, "which");
  printf("next %d, own %d;", next ? next() : 0, dlsym(RTLD_DEFAULT, "ask") != 0);
  void* handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(0, RTLD_LAZY), dlopen("libc.so.6", RTLD_LAZY)};
  for (int at = 0; at < 4; ++at) {
    printf(" %d", dlsym(handles[at], "cuInit") != 0);
    printf("%d", dlerror() != 0);
    printf("%d", dlsym(handles[at], "puts") != 0);
    printf("%d", dlerror() != 0);
  }
}
"""


@pytest.mark.parametrize("sanitizer", [[], ["-fsanitize=address"]])
def test_dlsym_answers_as_it_does_without_the_hooks(session, cuda, sanitizer):
    compiled(session, "libsecond.so", ASKER, "-shared", "-fPIC", "-DWHICH=2")
    links = ["-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", "-lsecond"]
    first = compiled(session, "libfirst.so", ASKER, "-shared", "-fPIC", "-DWHICH=1", *links)
    main = """#include <dlfcn.h>
        int main(int n, char** v) { ((void (*)(void))dlsym(dlopen(v[1], RTLD_NOW), "ask"))(); }"""
    command = ["setarch", "-R", compiled(session, "main", main, *sanitizer), first]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    alone = session.run(*command, env=env).stdout
    assert alone.startswith("next 2, own 1; 0110")
    assert session.record(command, BUDGET, env=env).stdout == alone


def test_a_large_budget_times_every_node_of_a_graph(session, cuda):
    text = """
        import time
        executable = instantiate(capture(lambda: [launch() for _ in range(9)]))
        for _ in range(300): replay(executable); sync(); time.sleep(0.002)
    """
    Script(session, cuda, text).record("--overhead", "50%")
    assert session.trace.ops()["tick", "done"] > 9 * 250
    assert session.trace.rows("SELECT DISTINCT origin FROM gpu_ops WHERE state = 'done'") == [
        ("capture",)
    ]


@pytest.mark.host
def test_a_graph_that_is_updated_never_runs_its_twin_again(session, cuda):
    text = """
        def brief(blocks):
            kernel = make("cuModuleGetFunction", module, b"brief")
            shape = blocks, 1, 1, 32, 1, 1, 0
            return capture(lambda: call("cuLaunchKernel", kernel, *shape, stream, None, None))
        executable = instantiate(brief(1))
        replay(executable); sync()
        call("cuGraphExecUpdate_v2", executable, brief(50), (c_uint64 * 3)())
        for _ in range(50): replay(executable); sync()
    """
    done = Script(session, cuda, text).record("--overhead", "50%")
    assert "timed only as a whole" in done.stderr and "changed it" in done.stderr
    whole, before = session.trace.summary()["kernels"]
    assert (before["name"], before["count"], whole["name"], whole["count"]) == (
        "brief",
        1,
        "Graph",
        50,
    )
    assert whole["total_ns"] >= 50 * 500_000


def test_kernels_that_wait_for_others_are_not_stamped(session, cuda):
    text = """
        import os, time
        launch(); sync(); hang("ncclDevKernel_AllReduce"); time.sleep(0.3); os._exit(3)
    """
    done = Script(session, cuda, text).record(*BUDGET, code=3)
    assert "such as NCCL's, are counted but not timed" in done.stderr
    assert session.trace.ops() == {("tick", "done"): 1, ("ncclDevKernel_AllReduce", "unsampled"): 1}
    assert names(postmortem(session)["streams"][0]["candidates"]) == ["ncclDevKernel_AllReduce"]


@pytest.mark.host
def test_a_sample_whose_gate_gave_up_is_not_believed(session, cuda):
    session.play(cuda.with_env(STAND_IN="late_gates"), "tick=300 sync", flags=BUDGET)
    assert session.trace.ops() == {("tick", "unsampled"): 300}


# The kill comes too soon for any thread of the program to have read the marks.
HANG = """
    import os, time
    for _ in range(3000): launch()
    time.sleep(0.2)
    for _ in range(700): launch()
    hang("{}")
    for _ in range(700): launch()
    time.sleep(0.02)
    {}
"""


@pytest.mark.parametrize("mode", ["", "no_stores"])
def test_a_hang_is_narrowed_to_the_launches_between_two_marks(session, cuda, mode):
    # The stand-in's GPU is a thread that a busy machine may starve. A query makes it catch up.
    ending = "cuda.cuStreamQuery(stream); os.kill(os.getpid(), 9)"
    script = Script(session, cuda.with_env(STAND_IN=mode), HANG.format("spin", ending))
    script.record(*BUDGET, code=137)
    (stream,) = postmortem(session)["streams"]
    candidates = names(stream["candidates"])
    assert "spin" in candidates and len(candidates) <= 256 and not stream["certain"]
    assert stream["queued_count"] == candidates.index("spin") + 700
    assert "spin" in session.trace.read("postmortem").partition("the program was killed")[0]


def test_a_fault_is_narrowed_likewise(session, cuda):
    text = HANG.replace("for _ in range(700): launch()\n    time.sleep(0.02)", "").format(
        "fault", "sync()"
    )
    Script(session, cuda, text).record(*BUDGET, code=1)
    candidates = names(postmortem(session)["fault"]["candidates"])
    assert candidates[-1] == "fault" and len(candidates) <= 256


def test_record_copies_its_stretch_of_a_run_under_a_budget(session, cuda):
    text = """
        import gpurec, time
        for _ in range(2000): launch()
        sync(); time.sleep(0.5)
        with gpurec.record("part.gpurec"):
            for _ in range(500): launch("tock")
            sync()
    """
    Script(session, cuda, text).record(*BUDGET)
    part = Trace(session, session.folder / "part.gpurec").summary()
    assert [(row["name"], row["count"]) for row in part["kernels"]] == [("tock", 500)]
    assert sum(session.trace.ops().values()) == 2500


def test_record_says_that_its_budget_is_kept_through_cupti(session, cuda):
    text = """
        import gpurec, pytest
        with pytest.raises(gpurec.UsageError, match="0.1%"):
            gpurec.record("no.gpurec", overhead="1").__enter__()
        with gpurec.record("run.gpurec", overhead="0.1%"):
            for _ in range(100_000): launch()
            sync()
        with gpurec.record("all.gpurec"): launch(); sync()
    """
    assert "sampled through CUPTI, which slows" in Script(session, cuda, text).run().stderr
    summary = session.trace.summary()
    assert "gpurec run --overhead" in summary["notes"][0] and summary["unsampled"] > 0
    later = Trace(session, session.folder / "all.gpurec")
    assert (later.ops(), later.summary()["notes"]) == ({("tick", "done"): 1}, [])


@pytest.mark.alone  # Other programs' turns on the GPU would lengthen what is timed.
def test_with_no_hooks_every_replay_is_there_and_some_are_timed(session, cuda):
    text = """
        def work():
            for _ in range(30): launch("tick")
            launch("tock")
        executable = instantiate(capture(work))
        for _ in range(3000): replay(executable); sync()
    """
    done = Script(session, cuda, text).without_hooks().record("--overhead", "5%")
    assert "sampled through CUPTI" in messages(done)[0] and "LD_PRELOAD" in messages(done)[0]
    ops = session.trace.ops()
    timed = ops["tock", "done"]
    assert ops == {
        ("tock", "done"): timed,
        ("tick", "done"): 30 * timed,
        ("Graph", "unsampled"): 3000 - timed,
    }
    assert 10 < timed < 1500
    summary = session.trace.summary()
    tick, tock = summary["kernels"]
    assert (tick["count"], summary["lost"]) == (30 * tock["count"], 0)
    assert abs(tock["count"] - 3000) <= session.trace.value("SELECT max(weight) FROM gpu_ops")
    (device,) = summary["devices"]
    assert device["untimed_ns"] > device["span_ns"] / 2 > sum(device["idle"].values())
    assert summary["recorder_cost"]["budget"] == 0.05


def test_with_no_hooks_a_postmortem_says_how_exact_it_is(session, cuda):
    command = ["env", "--unset=LD_PRELOAD", *cuda.command("steady=300 hang sleep=400 kill")]
    assert session.record(command, ["--overhead", "0.1%"], env=cuda.env).returncode == 137
    text = session.trace.read("postmortem")
    assert "known only as candidates" in text and "spin" in text and "was running spin" not in text

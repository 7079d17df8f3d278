"""The source on rocprofiler-sdk. tests/stand_ins/rocprofiler/sdk.h has its stand-in's modes."""

import json
import shutil
import sys
from collections import Counter
from dataclasses import replace

import pytest
from harness import BUILD, KIT, PACKAGE, ROOT, Backend, messages

STAND_INS = KIT / "rocprofiler"
OTHER_TOOL = STAND_INS / "libother_rocprofiler_tool.so"
MIB = 1 << 20

stand_in = pytest.mark.host

ROUTES = "SELECT DISTINCT c.name FROM gpu_ops o JOIN calls c ON c.id = o.call_id"
BY_HIP, BY_HSA = [("hipLaunchKernel",)], [("hsa_kernel_dispatch",)]


@pytest.fixture
def steps(rocprofiler):
    """tests/workloads/hip_steps.cpp"""
    return rocprofiler.beside("hip_steps")


@pytest.fixture
def libraries(request, rocprofiler):
    """For programs that find ROCm by the loader's path."""
    if kernels := request.config.getoption("--amd"):
        return rocprofiler.with_env(WORKLOAD_KERNELS=kernels)
    return rocprofiler.with_env(
        WORKLOAD_KERNELS=str(KIT / "hsa/gfx90a.co"), LD_LIBRARY_PATH=str(BUILD / "deps/rocm/lib")
    )


class Script(Backend):
    def command(self, script):
        return [sys.executable, *super().command(script)]


@pytest.fixture
def calls(libraries):
    return Script("hsa", ROOT / "tests/e2e/programs/on_hip.py", libraries.env, "", "")


def without_sdk(session, backend):
    register = STAND_INS / "librocprofiler-register.so"
    alone = shutil.copy(register, session.folder)
    return backend.with_env(LD_PRELOAD=backend.env["LD_PRELOAD"].replace(str(register), alone))


def notes(session):
    return [text for (text,) in session.trace.rows("SELECT text FROM notes")]


def play_as_if_unrecorded(session, backend, script):
    plain = session.run(*backend.command(script), env=backend.env)
    assert (plain.returncode, plain.stdout) == (0, session.play(backend, script).stdout)


# ---- What is recorded.


@stand_in
@pytest.mark.parametrize("mode", ["", "later"])
def test_the_trace_has_what_the_driver_saw(session, rocprofiler, mode):
    log = session.folder / "driver.log"
    backend = rocprofiler.with_env(KFD_LOG=str(log), STAND_IN_ROCPROFILER=mode)
    session.play(backend, "tick=300 bad tock=200 graph=10 sync")
    seen = Counter(tuple(line.split()[1:]) for line in log.read_text().splitlines())
    rows = session.trace.rows("SELECT name, end_ns - start_ns FROM gpu_ops")
    assert Counter((name, str(round(length, -2))) for name, length in rows) == seen
    assert session.trace.rows(
        "SELECT name, outcome, count(*) FROM calls WHERE name GLOB '*Launch*' GROUP BY 1, 2"
    ) == [
        ("hipGraphLaunch", "ok", 10),
        ("hipLaunchKernel", "captured", 3),
        ("hipLaunchKernel", "failed", 1),
        ("hipLaunchKernel", "ok", 500),
    ]
    assert session.trace.rows(
        "SELECT graph, graph_node, name, count(*) FROM gpu_ops WHERE graph GROUP BY 1, 2, 3"
    ) == [(1, 1, "tick", 10), (1, 2, "tock", 10), (1, 3, "tick", 10)]


def test_a_copy_is_one_operation_with_the_memory_at_each_end(session, calls):
    session.play(calls, "copies")
    assert session.trace.rows(
        """SELECT c.name, o.name, bytes, source, destination, o.stream, state
           FROM gpu_ops o JOIN calls c ON c.id = o.call_id ORDER BY c.id"""
    ) == [
        ("hipMemcpy", "Memcpy HtoD", 8 * MIB, "pageable", "device", 1, "done"),
        ("hipMemcpy", "Memcpy DtoH", MIB, "device", "pinned", 1, "done"),
        ("hipMemcpyDtoH", "Memcpy DtoH", 3 * MIB, "device", "pageable", 1, "done"),
        ("hipMemsetD32", "Memset", 4000, None, "device", 1, "done"),
        ("hipMemcpy", "Memcpy HtoD", MIB - 1, "pinned", "device", 2, "done"),
    ]
    assert session.trace.value("SELECT stream FROM calls WHERE name = 'hipStreamSynchronize'") == 2


@stand_in
@pytest.mark.parametrize(("visible", "first"), [("0,1", 0xB609), ("1,0", 0xB60A)])
def test_work_is_on_the_device_of_its_stream(session, calls, visible, first):
    session.play(calls.with_env(ROCR_VISIBLE_DEVICES=visible), "devices")
    assert session.trace.rows(
        "SELECT bytes, ordinal FROM gpu_ops o JOIN devices d ON d.id = o.device_id ORDER BY 1"
    ) == [(100, 0), (101, 1), (200, 1)]
    assert session.trace.value("SELECT uuid FROM devices WHERE ordinal = 0") == f"GPU-{first:016x}"


def test_a_handle_that_comes_again_names_its_new_kernel(session, calls):
    session.play(calls, "reload")
    names = session.trace.rows("SELECT name FROM gpu_ops WHERE kind = 'kernel' ORDER BY call_id")
    assert names == [("tick",), ("tock",)] * 3


def test_memory_is_what_the_program_asked_for(session, calls):
    pitch = int(session.play(calls, "memory").stdout)
    assert session.trace.rows(
        """SELECT pool, bytes, free_ns IS NULL, own_file GLOB '*on_hip.py'
           FROM allocations ORDER BY id"""
    ) == [("HIP device", pitch * 10, 0, 1), ("HIP pinned", 3000, 0, 1), ("HIP device", 4000, 1, 1)]
    failures = session.trace.rows("SELECT pool, bytes FROM allocation_failures")
    assert failures == [("HIP device", 1 << 50)]


def test_a_stream_ordered_pool_has_its_blocks_and_their_backing(session, steps):
    play_as_if_unrecorded(session, steps, "pool=20")
    assert session.trace.rows(
        """SELECT level, bytes, count(free_ns) FROM allocations
           WHERE pool = 'HIP async' GROUP BY 1, 2"""
    ) == [("pool", 3 * MIB, 20)]
    peak = session.trace.value("SELECT peak_bytes FROM pools WHERE name = 'HIP async reserve'")
    assert peak >= 3 * MIB
    ops = session.trace.ops()
    assert [ops[name, "done"] for name in ("Memset", "mix", "Memcpy DtoD")] == [20, 20, 20]


@stand_in
def test_scratch_has_the_kernel_that_waited_for_it(session, steps):
    log = session.folder / "driver.log"
    session.play(steps.with_env(KFD_LOG=str(log)), "scratch=5")
    waits = [line.split()[1] for line in log.read_text().splitlines() if "scratch" in line]
    assert waits.count("huge") == 5
    rows = session.trace.rows(
        """SELECT op, s.bytes, o.name, s.stream = o.stream FROM scratch s
           LEFT JOIN gpu_ops o ON o.id = s.gpu_op_id ORDER BY s.end_ns, op = 'alloc'"""
    )
    assert [row[2:] for row in rows[::2]] == [(name, 1) for name in waits]
    assert [row[:2] for row in rows[1::2]] == [("free", row[1]) for row in rows[::2]]


def test_ranges_are_the_zones_of_their_kernels(session, calls):
    session.play(calls, "annotate")
    assert session.trace.rows(
        """SELECT o.name, z.name, own_file GLOB '*on_hip.py', count(*) FROM gpu_ops o
           JOIN zones z ON z.id = o.zone_id GROUP BY 1, 2, 3"""
    ) == [("tick", "inner", 1, 2), ("tock", "outer", 1, 3)]
    ended = session.trace.rows("SELECT name FROM zones WHERE end_ns ORDER BY end_ns")
    assert ended == [("inner",), ("whole",), ("outer",)]
    assert session.trace.rows("SELECT name FROM marks") == [("half",)]
    assert session.trace.rows("SELECT stream, tid > 0, name FROM labels ORDER BY 3") == [
        (1, None, "compute"),
        (None, 1, "trainer"),
    ]


def test_roctx_can_choose_the_stretch_to_record(session, calls):
    script = "launch=2 resume launch=5 pause launch=3"
    session.play(calls, script, flags=["--capture-range", "profiler"])
    assert session.trace.ops() == {("tick", "done"): 5}


def test_events_and_waits_name_their_streams(session, steps):
    play_as_if_unrecorded(session, steps, "streams=6")
    assert session.trace.rows(
        """SELECT name, count(DISTINCT stream) FROM calls
           WHERE name GLOB '*Event*' AND stream GROUP BY 1"""
    ) == [("hipEventRecord", 7), ("hipStreamWaitEvent", 7)]


def test_a_loop_has_steps_and_its_idle_time_has_causes(session, steps):
    session.play(steps, "train=30")
    assert session.trace.value("SELECT count(*) FROM steps") >= 28
    causes = dict(session.trace.rows("SELECT cause, sum(end_ns - start_ns) FROM idle GROUP BY 1"))
    assert causes["sync"] > 0 and sum(causes.values()) >= 29 * 5_000_000


def test_a_budget_times_a_sample_and_counts_all(session, rocprofiler):
    session.play(rocprofiler, "steady=1500", flags=["--overhead", "0.1%"])
    ops = session.trace.ops()
    assert set(ops) == {("tick", "done"), ("tick", "unsampled")}
    launches = session.trace.value("SELECT count(*) FROM calls WHERE name = 'hipLaunchKernel'")
    assert sum(ops.values()) == launches


def test_a_program_with_no_hip_has_its_kernels(session, libraries):
    backend = replace(libraries, program=KIT / "workload_hsa")
    session.play(backend, "tick=30 stream=1 tock=20 sync stream=0 sync")
    assert session.trace.rows(
        "SELECT name, state, count(call_id), count(DISTINCT stream) FROM gpu_ops GROUP BY 1, 2"
    ) == [("tick", "done", 30, 1), ("tock", "done", 20, 1)]
    assert session.trace.value("SELECT count(*) FROM calls") == 50


def test_a_block_of_python_is_recorded(session, calls):
    done = session.run(
        *calls.command(f"record={session.path}"), env=calls.env | {"PYTHONPATH": str(PACKAGE)}
    )
    assert done.returncode == 0, done.stderr
    assert session.trace.ops() == {("tick", "done"): 7}
    assert session.trace.rows(ROUTES) == [("hipModuleLaunchKernel",)]


# ---- What may go wrong.


def test_copies_that_a_host_function_leaves_untimed_have_a_note(session, steps):
    assert session.play(steps, "host_functions=50").stdout.startswith("50\n")
    assert session.trace.ops()["mix", "done"] == 50
    assert session.trace.summary()["lost"] == 0
    untimed = session.trace.value("SELECT count(*) FROM gpu_ops WHERE state = 'untimed'")
    assert ["first host function" in text for text in notes(session)] == [True] * (untimed > 0)


@stand_in
def test_dropped_records_are_counted_once(session, rocprofiler):
    session.play(rocprofiler.with_env(STAND_IN_ROCPROFILER="drop"), "tick=1000 sync")
    assert session.trace.ops() == {("tick", "done"): 900, ("tick", "lost"): 100}
    assert session.trace.rows("SELECT reason, count FROM losses") == [("driver_dropped", 100)]


@stand_in
def test_times_that_the_gpu_never_wrote_are_not_believed(session, rocprofiler):
    session.play(rocprofiler.with_env(STAND_IN_ROCPROFILER="unset"), "tick=10 copy=1000000")
    assert session.trace.rows("SELECT state, count(*) FROM gpu_ops GROUP BY 1") == [("untimed", 13)]


# ---- Beside other tools.


@stand_in
@pytest.mark.parametrize(
    ("script", "env"),
    [
        ("launch=9", {"ROCP_TOOL_LIBRARIES": str(OTHER_TOOL)}),  # As rocprofv3 does it.
        (f"load_kernels ask={OTHER_TOOL} launch=9", {}),  # As PyTorch does.
        (f"load={OTHER_TOOL} launch=4 ask={OTHER_TOOL} launch=5", {}),
    ],
    ids=["named", "forced", "late"],
)
def test_another_tool_sees_all_that_we_do(session, calls, script, env):
    done = session.play(calls.with_env(**env), script)
    assert done.stdout == "the other tool saw 9 kernels\n"
    lengths = session.trace.rows("SELECT end_ns - start_ns FROM gpu_ops")
    assert [round(length, -2) for (length,) in lengths] == [2000] * 9
    assert notes(session) == []


def test_a_framework_may_overwrite_the_hsa_tools(session, calls):
    session.play(calls, "overwrite_tools launch=9")
    assert session.trace.ops() == {("tick", "done"): 9}


# ---- The choice of a route.


def check(session, backend):
    checks = json.loads(session.gpurec("doctor", "--json", env=backend.env).stdout)["checks"]
    (found,) = [one for one in checks if one["check"] == "rocprof"]
    return found["status"], found["detail"]


@stand_in
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"GPUREC_ROCM": "hsa"}, None),
        ({"STAND_IN_ROCPROFILER": "no-rocr"}, None),
        ({"STAND_IN_ROCPROFILER": "beta"}, "it is release 0.6.0"),
        ({"AMD_DIRECT_DISPATCH": "0"}, "AMD_DIRECT_DISPATCH=0"),
    ],
)
def test_the_hsa_source_takes_over(session, rocprofiler, env, cause):
    done = session.play(rocprofiler.with_env(**env), "tick=10 sync")
    assert session.trace.ops() == {("tick", "done"): 10}
    assert session.trace.rows(ROUTES) == BY_HSA
    assert session.trace.value("SELECT count(*) FROM calls WHERE name GLOB 'hip*'") == 0
    assert [cause in text for text in messages(done) if "rocprofiler-sdk" in text] == (
        [True] if cause else []
    )


@stand_in
def test_a_rocm_with_no_sdk_is_not_aborted(session, rocprofiler):
    backend = without_sdk(session, rocprofiler)
    named = backend.env | {"ROCP_TOOL_LIBRARIES": str(OTHER_TOOL)}
    assert session.run(*backend.command("tick=1"), env=named).returncode < 0
    session.play(backend, "tick=10 sync")
    assert session.trace.rows(ROUTES) == BY_HSA


def test_a_mistyped_route_is_named(session, rocprofiler):
    session.play(rocprofiler.with_env(GPUREC_ROCM="hip"), "tick=1 sync")
    assert session.trace.rows(ROUTES) == BY_HIP
    assert notes(session) == [
        "GPUREC_ROCM is 'hip', and was taken to be auto; set it to auto or hsa"
    ]


@stand_in
def test_doctor_says_which_route_records(session, libraries):
    status, detail = check(session, libraries)
    assert status == "ok" and f"through {STAND_INS.resolve()}/librocprofiler-sdk.so.1" in detail
    assert "GPUREC_ROCM is hsa" in check(session, libraries.with_env(GPUREC_ROCM="hsa"))[1]
    status, detail = check(session, without_sdk(session, libraries))
    assert status == "absent" and "the HSA backend records it" in detail

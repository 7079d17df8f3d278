"""What only the HSA backend does. The steps are in tests/workloads/hsa_steps.cpp."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest
from harness import KIT, collector_of, messages

# These play the stand-in's modes, or know its sizes.
stand_in = pytest.mark.host

FREES = pytest.mark.parametrize("mode", ["6.3", "later"])
SLOTS = 32
COUNTERS = ["--counters", "compiler"]


@pytest.fixture
def steps(hsa):
    return replace(hsa, program=KIT / "hsa_steps")


def scratch(session):
    """Each event, with its size as the stack of the kernel that it was made for."""
    stacks = dict(session.trace.rows("SELECT local_bytes * 64 * 32, name FROM gpu_ops"))
    rows = session.trace.rows(
        """SELECT op, s.bytes, use_once, alt, o.name FROM scratch s
           LEFT JOIN gpu_ops o ON o.id = s.gpu_op_id ORDER BY s.end_ns, op = 'alloc'"""
    )
    return [(op, stacks[size], once, alt, cause) for op, size, once, alt, cause in rows]


def live_scratch(session):
    return session.trace.value("SELECT sum(iif(op = 'alloc', bytes, -bytes)) FROM scratch")


def rocm_check(session, backend):
    checks = json.loads(session.gpurec("doctor", "--json", env=backend.env).stdout)["checks"]
    (check,) = [check for check in checks if check["check"] == "rocm"]
    return check["status"], check["detail"]


@stand_in
@FREES
def test_each_block_of_scratch_has_its_cause_and_one_end(session, steps, mode):
    script = "start tick shallow deep tick deeper deep sync reclaim huge sync deep sync shutdown"
    session.play(steps.with_env(STAND_IN_HSA=mode), script)
    assert scratch(session) == [
        ("alloc", "shallow", 0, 1, "shallow"),
        ("reclaim", "shallow", 0, 1, None),
        ("alloc", "deep", 0, 0, "deep"),
        ("free", "deep", 0, 0, None),
        ("alloc", "deeper", 0, 0, "deeper"),
        ("reclaim", "deeper", 0, 0, None),
        ("alloc", "huge", 1, 0, "huge"),
        ("free", "huge", 1, 0, None),
        ("alloc", "deep", 0, 0, "deep"),
        ("free", "deep", 0, 0, None),
    ]
    assert session.trace.rows(
        "SELECT DISTINCT slots, end_ns - start_ns >= 2000000 FROM scratch WHERE op = 'alloc'"
    ) == [(SLOTS, 1)]
    assert session.trace.summary()["lost"] == 0


@stand_in
@FREES
def test_a_queue_at_an_old_address_is_a_new_stream_with_no_scratch(session, steps, mode):
    session.play(steps.with_env(STAND_IN_HSA=mode), "start deeper sync queue deep sync sleep=200")
    assert session.trace.rows("SELECT stream, op FROM scratch ORDER BY end_ns") == [
        (1, "alloc"),
        (1, "free"),
        (2, "alloc"),
    ]
    deep = session.trace.value("SELECT local_bytes FROM gpu_ops WHERE name = 'deep'")
    assert live_scratch(session) == deep * 64 * SLOTS


@stand_in
def test_a_kernel_with_use_once_scratch_on_every_launch_is_named(session, steps):
    session.play(steps, "start " + "tick huge " * 20 + "sync shutdown")
    assert "huge allocates use-once scratch on every launch" in session.trace.read("memory")
    assert "huge allocated use-once scratch 20 times in 20 launches" in session.trace.read(
        "summary"
    )
    assert live_scratch(session) == 0


@stand_in
def test_a_retry_does_not_count_scratch_twice(session, steps):
    session.play(steps.with_env(STAND_IN_HSA="retry"), "start deep sync sleep=200")
    assert [(op, cause) for op, *_, cause in scratch(session)] == [
        ("alloc", "deep"),
        ("free", None),
        ("alloc", "deep"),
    ]


@stand_in
def test_scratch_that_cannot_be_had_is_not_live_and_the_program_hears_of_it(session, steps):
    done = session.play(steps, "start tick hopeless sync", code=70)
    assert "stopped the queue of stream 1: HSA_STATUS_ERROR_OUT_OF_RESOURCES" in done.stderr
    assert session.trace.ops() == {("tick", "done"): 1, ("hopeless", "unfinished"): 1}
    assert live_scratch(session) == 0


@stand_in
def test_scratch_events_that_fit_nothing_are_counted(session, steps):
    session.play(steps.with_env(STAND_IN_HSA="stray"), "start deep sync shutdown")
    assert session.trace.rows("SELECT source, reason, sum(count) FROM losses GROUP BY 1, 2") == [
        ("scratch", "stray", 3)
    ]
    assert session.trace.ops() == {("deep", "done"): 1}


@stand_in
@pytest.mark.parametrize("release", ["5.7", "6.0"])
def test_an_older_runtime_says_what_scratch_needs(session, steps, release):
    session.play(steps.with_env(STAND_IN_HSA=release), "start deep deeper sync")
    assert session.trace.ops() == {("deep", "done"): 1, ("deeper", "done"): 1}
    (note,) = session.trace.summary()["notes"]
    assert "need ROCm 6.1" in note


def test_kernels_that_end_in_any_order_are_all_timed(session, steps):
    session.play(steps, "start " + "any=tick any=tock " * 50 + "ring sync")
    assert session.trace.ops() == {("tick", "done"): 50, ("tock", "done"): 50}


@stand_in
def test_a_stuck_kernel_does_not_hide_one_that_passes_it(session, steps):
    session.play(steps, "start any=spin any=tick ring tock sleep=200")
    assert session.trace.ops() == {
        ("spin", "unfinished"): 1,
        ("tick", "done"): 1,
        ("tock", "unfinished"): 1,
    }


@stand_in
def test_a_kernel_with_no_times_does_not_get_those_of_the_one_before(session, steps):
    session.play(steps.with_env(STAND_IN_HSA="blank"), "start " + "tick sync tock tock sync " * 5)
    assert session.trace.ops() == {("tick", "done"): 5, ("tock", "untimed"): 10}


@stand_in
def test_the_program_gets_its_own_times_and_cannot_switch_ours_off(session, steps):
    done = session.play(steps, "start times times")
    told = [int(ticks) * 10 for ticks in done.stdout.split()]
    rows = session.trace.rows("SELECT end_ns - start_ns FROM gpu_ops ORDER BY start_ns")
    assert told == [duration for (duration,) in rows] and min(told) > 0
    session.play(steps, "start times tock copies sync", flags=["--force"])
    assert session.trace.rows("SELECT state, count(*) FROM gpu_ops GROUP BY 1") == [("done", 6)]


def test_copies_of_every_kind_are_recorded(session, steps):
    session.play(steps, "start copies")
    assert session.trace.rows(
        """SELECT c.name, o.bytes, source, destination, state FROM gpu_ops o
           JOIN calls c ON c.id = o.call_id ORDER BY c.start_ns"""
    ) == [
        ("hsa_amd_memory_async_copy_on_engine", 1024, "host", "device", "done"),
        ("hsa_amd_memory_async_copy_rect", 2048, "device", "host", "done"),
        ("hsa_memory_copy", 4096, "host", "device", "done"),
    ]


def test_pools_and_virtual_memory_are_recorded(session, steps):
    session.play(steps, "start memory")
    assert session.trace.rows(
        "SELECT pool, bytes >> 21, free_ns IS NOT NULL FROM allocations ORDER BY bytes"
    ) == [
        ("HSA device", 1, 1),
        ("HSA pinned", 2, 0),
        ("HSA device", 3, 1),
        ("HSA virtual", 4, 0),
        ("HSA virtual", 5, 1),
    ]
    (failure,) = json.loads(session.trace.read("memory", "--json"))["failures"]
    assert failure["bytes"] == 1 << 50


def test_roctx_ranges_are_zones(session, steps):
    script = "roctx start begin=epoch push=outer push=inner tick pop mark=here pop end sync"
    session.play(steps, script)
    assert session.trace.rows("SELECT name, end_ns IS NOT NULL FROM zones ORDER BY start_ns") == [
        ("epoch", 1),
        ("outer", 1),
        ("inner", 1),
    ]
    assert session.trace.rows("SELECT name FROM marks") == [("here",)]
    assert session.trace.rows("SELECT z.name FROM gpu_ops o JOIN zones z ON z.id = o.zone_id") == [
        ("inner",)
    ]


@stand_in
def test_a_thread_that_is_late_to_ring_a_full_queue_keeps_its_launch(session, steps):
    session.play(steps, "start spin " + "tick " * 1100 + "any=tock sleep=60 ring")
    assert session.trace.rows("SELECT count(*), count(DISTINCT tid) FROM calls") == [(1102, 1)]


def test_launches_have_native_stacks(session, steps):
    session.play(steps, "start tick sync", flags=["--stacks", "native"])
    assert "workload::" in session.trace.read("export", "--format", "folded", "-o", "-")


def test_a_runtime_that_is_started_again_is_recorded_again(session, steps):
    session.play(steps, "start tick sync shutdown start tock sync shutdown")
    assert session.trace.rows("SELECT name, stream, state FROM gpu_ops ORDER BY start_ns") == [
        ("tick", 1, "done"),
        ("tock", 2, "done"),
    ]


@stand_in
def test_an_earlier_tool_sees_what_it_saw_before(session, steps):
    tool = shutil.copy(KIT / "libearlier_tool.so", session.folder / "earlier tool.so")
    steps = steps.with_env(HSA_TOOLS_LIB=f'"{tool}"', EARLIER_TOOL_TELLS="1")
    done = session.play(steps, "start tick deep tock sync shutdown")
    assert done.stdout == "3 kernels, 1 scratch\n"
    assert len(session.trace.ops()) == 3 and len(scratch(session)) == 2


def test_the_cooperative_queue_is_left_alone_and_named(session, steps):
    done = session.play(steps, "start tick sync cooperative tock sync")
    assert session.trace.ops() == {("tick", "done"): 1}
    assert "cooperative queue are not recorded" in done.stderr


DESCRIBED = "size 1024, priority 2, mask f0, one of 1\n"


@stand_in
@pytest.mark.parametrize("earlier", ["", str(KIT / "libearlier_tool.so")], ids=["alone", "second"])
def test_a_queue_from_a_descriptor_is_traced_and_is_as_it_was_asked_for(session, steps, earlier):
    steps = steps.with_env(STAND_IN_HSA="later", HSA_TOOLS_LIB=earlier)
    done = session.play(steps, "start described=1 tick hopeless sync", code=70)
    assert done.stdout == DESCRIBED
    assert session.trace.rows("SELECT name, stream, state FROM gpu_ops ORDER BY name") == [
        ("hopeless", 2, "unfinished"),
        ("tick", 2, "done"),
    ]


@stand_in
@pytest.mark.parametrize(
    ("mode", "step", "output", "why"),
    [
        ("later fixed", "described=1", DESCRIBED, "would not intercept it"),
        ("later", "described=2", DESCRIBED, "newer than this gpurec knows"),
        ("later", "counted", "", "counted queues are not recorded"),
    ],
)
def test_a_later_queue_that_cannot_be_traced_works(session, steps, mode, step, output, why):
    done = session.play(steps.with_env(STAND_IN_HSA=mode), f"start tick sync {step} tock sync")
    assert done.stdout == output and session.trace.ops() == {("tick", "done"): 1}
    (note,) = session.trace.summary()["notes"]
    assert why in note


@stand_in
def test_a_kernel_in_clusters_has_its_grid_and_its_scratch(session, steps):
    session.play(steps.with_env(STAND_IN_HSA="later"), "start clusters=deep shutdown")
    assert session.trace.rows(
        "SELECT name, state, grid_x, grid_y, grid_z, block_x, block_y, block_z FROM gpu_ops"
    ) == [("deep", "done", 10, 21, 44, 8, 4, 2)]
    assert scratch(session)[0] == ("alloc", "deep", 0, 0, "deep")


@stand_in
def test_a_batched_copy_is_noted_and_keeps_its_own_times(session, steps):
    session.play(steps.with_env(STAND_IN_HSA="later"), "start batch")
    assert session.trace.summary()["notes"] == ["ROCm's batched copies are not recorded"]


@stand_in
def test_the_queue_of_an_agent_that_is_no_gpu_is_left_alone(session, steps):
    session.play(steps, "start npu tick sync")
    assert session.trace.ops() == {("tick", "done"): 1} and session.trace.summary()["notes"] == []


@stand_in
@pytest.mark.parametrize(("mode", "ending"), [("6.3", "shutdown"), ("unseen", "sync")])
def test_each_set_of_counters_is_drained_once(session, steps, mode, ending):
    def run(threads):
        return f"load={KIT / 'counters/gfx90a.co'} add=__profc_collatz:0:{threads}"

    # The second is loaded where the first was, and the third on another GPU.
    script = f"start {run(1)} unload {run(20)} gpu=1 {run(300)} {ending}"
    session.play(steps.with_env(STAND_IN_HSA=mode), script, flags=COUNTERS)
    report = json.loads(session.trace.read("counters", "--json"))
    (profile,) = report["profiles"]
    assert report["notes"] == []
    assert {one["name"]: one["calls"] for one in profile["functions"]}["collatz"] == 321
    assert [file["path"].endswith("amd_kernel.c") for file in profile["files"]] == [True]


def play_hip(session, hsa, script, program=KIT / "hsa_hip", **env):
    """How often each kernel was entered, on how many devices, and what gpurec has noted."""
    script = script.replace("open=", f"open={KIT}/hsa/libhip_")
    session.play(replace(hsa, program=program).with_env(**env), script, flags=COUNTERS)
    (profile,) = json.loads(session.trace.read("counters", "--json"))["profiles"]
    calls = {one["name"]: one["calls"] for one in profile["functions"]}
    assert all(one["file"].endswith("amd_unit.hip") for one in profile["functions"])
    notes = [note for note in session.trace.summary()["notes"] if "HIP" in note or "drain" in note]
    return calls, profile["devices"], notes


@stand_in
@pytest.mark.parametrize(
    ("script", "calls", "devices"),
    [
        ("first=64", {"first": 64, "spare": 0}, 1),
        ("device=1 first=64", {"first": 64, "spare": 0}, 1),
        ("first=60 device=1 first=4 spare=7", {"first": 64, "spare": 7}, 2),
        ("device=1 malloc", {"first": 0, "spare": 0}, 1),
        ("first=64 fork", {"first": 64, "spare": 0}, 1),
        (
            "first=64 open=library.so second=5",
            {"first": 64, "spare": 0, "second": 5, "idle": 0},
            1,
        ),
        ("open=library.so second=5 close", {"first": 0, "spare": 0, "second": 5}, 1),
    ],
)
def test_shadows_add_the_units_that_never_ran_and_double_none(session, hsa, script, calls, devices):
    """`first` has two tables and a shadow. `bare` has only a shadow, at which HIP would abort."""
    assert play_hip(session, hsa, script) == (calls, devices, [])


@stand_in
def test_a_shadow_and_the_loaders_list_give_one_set(session, hsa):
    calls, *_ = play_hip(session, hsa, "first=64", STAND_IN_HSA="unseen")
    assert calls == {"first": 64, "spare": 0}


@stand_in
def test_a_stripped_program_keeps_the_counts_of_what_ran(session, hsa):
    if not shutil.which("strip"):
        pytest.skip("no binutils")
    subprocess.run(["strip", KIT / "hsa_hip", "-o", session.folder / "stripped"], check=True)
    assert play_hip(session, hsa, "spare=3", session.folder / "stripped") == ({"spare": 3}, 1, [])


@stand_in
@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("open=packed.so first=64", "1 of HIP's units that never ran: their device code is compr"),
        ("first=64 open=library.so", "2 of HIP's units that never ran: HIP would not load them"),
    ],
)
def test_a_shadow_that_cannot_be_followed_is_noted(session, hsa, script, why):
    calls, _, (note,) = play_hip(session, hsa, script)
    assert calls == {"first": 64, "spare": 0} and why in note


def test_signals_fire_once_with_full_rings_and_no_collector(session, hsa):
    script = "tick=1 sync say=ready read tick=20000 sync copy=64 say=fine"
    launcher = session.begin(hsa, script, ["--ring-size", "512KiB"])
    os.kill(launcher.pid, signal.SIGSTOP)  # Or it would start another.
    os.kill(collector_of(launcher), signal.SIGKILL)
    print(file=launcher.stdin, flush=True)
    assert launcher.stdout.readline() == "fine\n"
    os.kill(launcher.pid, signal.SIGCONT)
    done = session.finish(launcher)
    assert (done.returncode, session.rings()) == (0, []), done.stderr
    assert session.trace.summary()["lost"] > 0


@stand_in
def test_a_dispatch_in_steady_state_takes_no_allocation_and_no_lock(session, hsa):
    done = session.play(replace(hsa, program=KIT / "hsa_dispatch"), "")
    assert done.stdout.endswith("1000 dispatches and a wait: 0 allocations, 1 locks\n")


@stand_in
def test_signals_fire_once_when_the_runtime_has_none_to_spare(session, hsa):
    session.play(hsa.with_env(STAND_IN_HSA="starved"), "tick=10 sync copy=64")
    assert session.trace.rows("SELECT kind, state, count(*) FROM gpu_ops GROUP BY 1, 2") == [
        ("copy", "done", 2),
        ("fill", "done", 1),
        ("kernel", "unsampled", 10),
    ]


@stand_in
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"STAND_IN_HSA": "5.5"}, "older than 5.6; upgrade ROCm"),
        ({"STAND_IN_HSA": "future"}, "newer than this gpurec knows"),
        ({"STAND_IN_HSA": "7.2"}, "install that release's rocprofiler-sdk"),
        ({"STAND_IN_HSA": "later named"}, "install that release's rocprofiler-sdk"),
        (
            {"STAND_IN_HSA": "claimed", "HSA_TOOLS_ROCPROFILER_V1_TOOLS": "0"},
            "set HSA_TOOLS_DISABLE_REGISTER=1",
        ),
    ],
)
def test_a_runtime_that_cannot_be_recorded_is_explained(session, hsa, env, cause):
    done = session.play(hsa.with_env(**env), "tick=5 sync sleep=500 say=fine")
    assert done.stdout == "fine\n" and any(cause in message for message in messages(done))
    status, detail = rocm_check(session, hsa.with_env(**env))
    assert status == "problem" and cause in detail


@stand_in
def test_the_release_before_the_one_that_is_refused_is_recorded(session, hsa):
    session.play(hsa.with_env(STAND_IN_HSA="7.1"), "tick=5 sync")
    assert session.trace.ops() == {("tick", "done"): 5}


@stand_in
def test_doctor_finds_rocm_and_says_that_no_gpu_has_run_this(session, hsa):
    status, detail = rocm_check(session, hsa)
    assert status == "ok" and "not yet run on any AMD GPU" in detail

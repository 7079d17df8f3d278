"""HIP programs on AMD's own runtime. The steps are in tests/workloads/hip_steps.cpp."""

import re
from collections import Counter

import pytest
from harness import KIT, Trace

mock = pytest.mark.host

KERNELS = "SELECT name, state, count(*) FROM gpu_ops WHERE kind = 'kernel' GROUP BY 1, 2"
STREAM_NUMBERS = """SELECT stream FROM gpu_ops WHERE name = 'tick'
                    UNION SELECT stream FROM zones UNION SELECT stream FROM queue_events"""


@pytest.fixture(params=["hip", "rocprofiler"])
def route(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def steps(route):
    return route.beside("hip_steps")


@pytest.fixture
def fallback(hip):
    return hip.beside("hip_steps")


def play_logged(session, backend, script):
    """The kernels that the driver ran, with their lengths, and those that waited for scratch."""
    log = session.folder / "driver.log"
    session.play(backend.with_env(KFD_LOG=str(log)), script)
    lines = [line.split() for line in log.read_text().splitlines()]
    ran = Counter((name, int(ns)) for what, name, ns in lines if what == "kernel")
    return ran, [name for what, name, _ in lines if what == "scratch"]


def lengths(session, where="kind = 'kernel'"):
    rows = session.trace.rows(f"SELECT name, end_ns - start_ns FROM gpu_ops WHERE {where}")
    return Counter((name, round(length, -2)) for name, length in rows)


@mock
@pytest.mark.parametrize("script", ["streams=9", "graph=25", "scratch=3", "naps=20"])
def test_the_trace_has_each_kernel_that_the_driver_ran_with_its_time(session, steps, script):
    ran, _ = play_logged(session, steps, script)
    ours = {(name, ns): count for (name, ns), count in ran.items() if not name.startswith("__amd")}
    assert lengths(session, "kind = 'kernel' AND name NOT GLOB '__amd*'") == ours and ours
    assert session.trace.summary()["lost"] == 0


@pytest.mark.parametrize(
    ("script", "kernels"),
    [
        ("streams=9", {"mix": 9, "nap": 9}),
        ("graph=25", {"mix": 50, "tock": 25}),
        ("pool=20", {"mix": 20}),
        ("scratch=5", {"deep": 3, "deeper": 1, "huge": 5, "mix": 5}),
        ("host_functions=1000", {"mix": 1000}),
    ],
)
def test_results_and_callbacks_are_those_of_an_unrecorded_run(session, steps, script, kernels):
    plain = session.run(*steps.command(script), env=steps.env)
    assert (plain.returncode, plain.stdout) == (0, session.play(steps, script).stdout)
    rows = [row for row in session.trace.rows(KERNELS) if not row[0].startswith("__amd")]
    assert rows == [(name, "done", count) for name, count in kernels.items()]
    assert session.trace.summary()["lost"] == 0


def test_copies_go_on_and_are_timed_while_a_host_function_blocks(session, fallback):
    assert session.play(fallback, "host_functions=50").stdout.startswith("50\n")
    assert session.trace.rows(
        "SELECT name, bytes, state, count(*) FROM gpu_ops WHERE kind = 'copy' GROUP BY 1, 2, 3"
    ) == [("Memcpy DtoH", 1024, "done", 51), ("Memcpy HtoD", 1024, "done", 51)]


def test_a_full_queue_drains_while_a_host_function_blocks(session, fallback):
    backend = fallback.with_env(ROC_AQL_QUEUE_SIZE="64")
    plain = session.run(*backend.command("backlog=500"), env=backend.env)
    assert (plain.returncode, plain.stdout) == (0, session.play(backend, "backlog=500").stdout)
    assert session.trace.ops()["mix", "done"] == 501


def test_the_programs_events_still_enclose_its_kernel(session, steps):
    between = int(session.play(steps, "events=3000").stdout)
    length = session.trace.value("SELECT end_ns - start_ns FROM gpu_ops WHERE name = 'nap'")
    assert 2_990_000 < length <= between + 1000


def test_hips_own_kernels_are_the_fills_and_copies_that_they_make(session, fallback):
    session.play(fallback, "pool=4")
    assert session.trace.rows(
        """SELECT name, bytes, count(*) FROM gpu_ops
           WHERE name IN ('Memset', 'Memcpy DtoD') AND state = 'done' GROUP BY 1, 2"""
    ) == [("Memcpy DtoD", 1021, 4), ("Memset", 3 << 20, 4)]


@mock
def test_scratch_has_the_kernel_that_waited_for_it(session, steps):
    _, waited = play_logged(session, steps, "scratch=5")
    assert waited.count("huge") == 5
    assert session.trace.rows(
        """SELECT o.name, s.stream = o.stream FROM scratch s JOIN gpu_ops o ON o.id = s.gpu_op_id
           WHERE op = 'alloc' ORDER BY s.end_ns"""
    ) == [(name, 1) for name in waited]
    assert "huge allocates use-once scratch on every launch" in session.trace.read("memory")


@mock
def test_the_remedy_for_use_once_scratch_works(session, fallback):
    session.play(fallback, "scratch=5")
    name, value = re.search(r"(HSA_\w+)=(\d+)", session.trace.read("memory")).groups()
    session.path.unlink()
    _, waited = play_logged(session, fallback.with_env(**{name: value}), "scratch=5")
    assert waited.count("huge") == 1 and "use-once" not in session.trace.read("memory")


@mock
def test_roctracer_and_the_trace_both_get_the_true_times(session, fallback):
    told = sorted(
        round(int(ns), -2) for ns in session.play(fallback, "trace naps=5").stdout.split()
    )
    assert told == [100_000 * index for index in range(1, 6)]
    assert lengths(session, "name = 'nap'") == {("nap", ns): 1 for ns in told}


@mock
def test_kernels_that_another_tool_times_are_untimed_with_the_cause(session, fallback):
    tool = {"HSA_TOOLS_LIB": str(KIT / "libearlier_tool.so"), "EARLIER_TOOL_TIMES": "3"}
    session.play(fallback.with_env(**tool), "naps=5")
    assert session.trace.ops() == {("nap", "untimed"): 3, ("nap", "done"): 2}
    assert lengths(session, "state = 'done'") == {("nap", 400_000): 1, ("nap", 500_000): 1}
    (note,) = session.trace.summary()["notes"]
    assert "another profiler in the process" in note


def test_a_framework_may_overwrite_the_list_of_tools(session, steps):
    session.play(steps, "overwrite_tools naps=5")
    assert session.trace.ops() == {("nap", "done"): 5}


def test_the_advice_is_not_for_another_vendor(session, steps):
    session.play(steps, "train=30")
    findings = session.trace.summary()["findings"]
    assert findings and session.trace.value("SELECT count(*) FROM steps") >= 28
    assert not [one for one in findings if "cuda" in (one["text"] + one["remedy"]).lower()]


# ---- The SDK's adapter.


def test_the_adapter_conforms(session, hip):
    done = session.run(*hip.beside("sdk_hip").command("conformance"), env=hip.env)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("scene", ["direct", "captured"])
def test_each_zone_on_a_stream_is_as_long_as_its_kernel_at_least(session, route, scene):
    session.play(route.beside("sdk_hip"), scene)
    assert session.trace.rows(
        "SELECT count(DISTINCT start_ns), min(state), min(end_ns - start_ns) >= 299000 FROM zones"
    ) == [(100, "done", 1)]
    assert session.trace.ops()["nap", "done"] == 100


def test_a_stream_has_one_number_and_one_gpu_with_any_backend_or_none(session, route):
    backend = route.beside("sdk_hip")
    number = int(session.play(backend, "numbered").stdout)
    assert session.trace.rows(STREAM_NUMBERS) == [(number,)]
    assert session.run(*backend.command("numbered alone.gpurec"), env=backend.env).returncode == 0
    gpus = "SELECT ordinal, uuid FROM devices"
    assert Trace(session, "alone.gpurec").rows(gpus) == session.trace.rows(gpus)

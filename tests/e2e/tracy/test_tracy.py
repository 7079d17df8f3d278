"""The Tracy adapter, between Tracy's own clients and its capture tool."""

import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import pytest
from harness import BUILD, DIST, ROOT
from tracy_file import Capture

# Together, so that each program is built once.
pytestmark = [pytest.mark.host, pytest.mark.xdist_group("tracy")]

HERE = Path(__file__).parent
DEPS = BUILD / "deps"
TOOL = DEPS / "tracy-capture/iree/_runtime_libs_tracy/iree-tracy-capture"
OPENCL, CUSTOM = 3, 7


@dataclass(frozen=True)
class Client:
    include: Path
    library: Path
    flags: tuple = ()


CLIENTS = {
    "0.11": Client(DEPS / "tracy-0.11/include", DEPS / "tracy-0.11/lib/libTracyClient.so.0.11.1"),
    "0.13": Client(DEPS / "tracy/include/tracy", DEPS / "tracy/lib/libTracyClient.so.0.13.1"),
    "0.13 on demand": Client(
        DEPS / "tracy/include/tracy",
        DEPS / "tracy-on-demand/tracypy/_core.cpython-313-x86_64-linux-gnu.so",
        ("-DTRACY_ON_DEMAND", "-DTRACY_DELAYED_INIT", "-DTRACY_MANUAL_LIFETIME"),
    ),
}


def compile_with(client, *words):
    includes = ["-isystem", client.include, "-I", DIST / "include"]
    done = subprocess.run(["g++", *includes, *client.flags, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def client_named(name):
    if not (CLIENTS[name].include.exists() and CLIENTS[name].library.exists() and TOOL.exists()):
        pytest.skip("Tracy is not installed; scripts/setup needs micromamba for it")
    return CLIENTS[name]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    @cache
    def build(client):
        # The client that has TRACY_ON_DEMAND is part of a Python module, whose own code never runs.
        needs = subprocess.check_output(["nm", "-Duj", client.library], text=True).split()
        words = [f"-Wl,--defsym={name}=main" for name in needs if name.startswith(("Py", "_Py"))]
        for folder in (client.library.parent, DIST / "lib"):
            words.append(f"-Wl,-rpath,{folder}")
        program = tmp_path_factory.mktemp("tracy") / "scenes"
        words += [HERE / "scenes.cpp", client.library, DIST / "lib/libgpurec.so", "-o", program]
        compile_with(client, "-std=c++20", "-DTRACY_ENABLE", "-I", ROOT / "tests", *words)
        return program

    return build


@pytest.fixture
def play(session, programs):
    """Gives what the scenes answered, and a capture for each connection."""

    def run(name, scenes, recorded=False):
        client = client_named(name)
        if session.run("unshare", "-rn", "true").returncode != 0:
            pytest.skip("no network namespaces here")
        command = session.recording([programs(client)]) if recorded else [programs(client)]
        header = client.include / "common/TracyQueue.hpp"
        lab = [sys.executable, "-B", HERE / "tracy_lab.py", TOOL, header, scenes]
        done = session.run("unshare", "-rn", *lab, *command)
        assert done.returncode == 0, done.stderr
        captures = [Capture(path) for path in sorted(session.folder.glob("*.tracy"))]
        assert {capture.on_demand for capture in captures} == {name.endswith("on demand")}
        return dict(line.split(": ") for line in done.stdout.splitlines()), *captures

    return run


def outline(zones):
    return Counter((zone.name, zone.parent) for zone in zones if zone.end is not None)


def in_order(rows):
    return sorted(rows, key=lambda row: row.start)


def assert_same_times(capture, trace, since=0):
    """Tracy has what gpurec's own trace has from `since` on, with the same names and times."""

    def zones(where):
        return trace.rows(
            "SELECT zone.name, parent.name AS parent, zone.function, zone.line, zone.start_ns, "
            "zone.end_ns FROM zones zone LEFT JOIN zones parent ON parent.id = zone.parent_id "
            f"AND parent.kind = zone.kind WHERE zone.start_ns >= {since} AND {where} ORDER BY 5"
        )

    def points(table, columns, where="1"):
        where += f" AND time_ns >= {since}"
        return trace.rows(f"SELECT name, time_ns{columns} FROM {table} WHERE {where} ORDER BY 2")

    lags = {}  # Tracy's time less gpurec's, for each kind of event.
    ranges = [zone for zone in capture.gpu if zone.track.startswith("ranges")]
    gpu = [zone for zone in capture.gpu if zone not in ranges]
    for kind, shown, ours in (
        ("host", capture.host, zones("zone.kind = 'host' AND zone.name NOT LIKE 'request%'")),
        ("range", ranges, zones("zone.name LIKE 'request%'")),
        ("gpu", gpu, zones("zone.kind = 'gpu'")),
    ):
        # Zones that start together can come in either order.
        shown = sorted(shown, key=lambda zone: (zone.name, zone.track == "copies", zone.start))
        ours = sorted(ours, key=lambda row: (row[0], kind == "gpu" and not row[1], row[4]))
        pairs = list(zip(shown, ours, strict=True))
        for zone, (name, parent, function, line, _, _) in pairs:
            assert (zone.name, zone.function, zone.line) == (name, function or "", line or 0)
            assert zone.parent == parent or kind == "range"
        lags[f"{kind} start"] = [zone.start - row[4] for zone, row in pairs]
        lags[f"{kind} end"] = [zone.end - row[5] for zone, row in pairs]
    assert lags["gpu start"] == lags["gpu end"], "a GPU zone's length is exact"

    steps = [frame for frame in capture.frames if not frame[0].startswith("ping")]
    for kind, shown, ours in (
        ("step", steps, points("marks", "", "kind = 'step'")),
        ("mark", capture.messages, points("marks", "", "kind = 'mark'")),
        ("counter", capture.plots, points("counter_values", ", value")),
    ):
        assert [(name, *value) for name, _, *value in shown] == [(n, *v) for n, _, *v in ours]
        lags[kind] = [one[1] - other[1] for one, other in zip(shown, ours, strict=True)]

    ours = trace.rows(
        "SELECT pool, address, bytes, alloc_ns, free_ns FROM allocations "
        f"WHERE alloc_ns >= {since} ORDER BY 4"
    )
    shown = in_order(capture.blocks)
    assert [block[:3] for block in shown] == [row[:3] for row in ours]
    lags["alloc"] = [block.start - row[3] for block, row in zip(shown, ours, strict=True)]
    lags["free"] = [block.end - row[4] for block, row in zip(shown, ours, strict=True)]

    # Each side reads the clock for itself, and a thread may lose its core in between.
    typical = {kind: median(values) for kind, values in lags.items()}
    print({kind: lag - typical["gpu start"] for kind, lag in typical.items()})  # For the docs.
    assert max(typical.values()) - min(typical.values()) < 50_000, typical
    assert max(lags["gpu start"]) - min(lags["gpu start"]) < 50_000


@pytest.mark.parametrize("name", CLIENTS)
def test_tracy_shows_what_the_trace_holds(session, play, name):
    _, capture = play(name, "connect, steps 21", recorded=True)
    layers = {(f"layer {layer}", "frame"): 7 for layer in range(3)}
    assert outline(capture.host) == {("frame", None): 21, ("collect", None): 21, **layers}
    assert Counter((zone.track, zone.name, zone.parent) for zone in capture.gpu) == {
        ("compute", "pass", None): 21,
        ("compute", "kernel", "pass"): 42,
        ("copies", "kernel", None): 21,
        ("ranges 1", "request a", None): 21,
        ("ranges 2", "request b", None): 21,
    }
    assert set(capture.contexts.values()) == {OPENCL if name == "0.11" else CUSTOM}
    assert [block[:3] for block in capture.blocks] == [("arena", 0, 1000 + n) for n in range(21)]
    assert_same_times(capture, session.trace)


def test_a_late_profiler_gets_what_is_live_and_what_follows(session, play):
    scenes = "steps 3, hold, connect, steps 9, disconnect, steps 2, connect, release, steps 9"
    _, first, second = play("0.13 on demand", scenes, recorded=True)
    for capture in (first, second):
        assert sorted(capture.contexts) == ["compute", "copies", "ranges 1", "ranges 2"]
        assert outline(capture.gpu)["pass", None] == outline(capture.host)["frame", None] == 9
        assert not {"own", "held", "held range"} & {z.name for z in capture.host + capture.gpu}
    assert outline(second.host)["inside", None] == 1
    weights = [[b for b in c.blocks if b.pool == "weights"] for c in (first, second)]
    assert [[(b.size, b.end is None) for b in blocks] for blocks in weights] == [
        [(4096, True)],
        [(4096, False)],
    ]

    second.host = [zone for zone in second.host if zone.name != "inside"]
    second.blocks.remove(weights[1][0])
    steps = session.trace.rows("SELECT time_ns FROM marks WHERE kind = 'step' ORDER BY 1")
    assert_same_times(second, session.trace, since=steps[14][0])


def test_what_one_profiler_saw_begin_does_not_end_in_the_next(play):
    scenes = "connect, hold, disconnect, connect, release, steps 1"
    _, first, second = play("0.13 on demand", scenes)
    assert {(zone.name, zone.end) for zone in first.host + first.gpu} == {
        ("own", None),
        ("held", None),
        ("held range", None),
    }
    assert {zone.name for zone in second.host} == {"inside", "frame", "layer 0", "collect"}
    assert outline(second.gpu).total() == len(second.gpu) == 6


def test_profilers_come_and_go_while_a_thread_is_busy(play):
    _, *captures = play("0.13 on demand", "hammer" + ", connect, steps 30, disconnect" * 3)
    assert len(captures) == 3
    for capture in captures:
        lengths = [z.end - z.start for z in capture.gpu if z.track == "hammer" and z.end]
        assert lengths and set(lengths) <= set(range(990, 1011))
        assert outline(capture.gpu)["pass", None] == 30


@pytest.mark.parametrize("name", ["0.11", "0.13 on demand"])
def test_an_adapter_may_go_and_come_while_zones_are_open(play, name):
    scenes = "connect, steps 1, hold, remove, steps 5, release, hold, add 128, steps 1, release"
    _, capture = play(name, scenes)
    assert all(zone.end is not None for zone in capture.host + capture.gpu)
    host = outline(capture.host)
    assert (host["own", None], host["held", "own"], host["inside", "own"]) == (2, 1, 1)
    assert host["frame", None] == outline(capture.gpu)["pass", None] == 2
    assert outline(capture.gpu)["held range", None] == 1
    assert [block.end is None for block in capture.blocks] == [False] * 3


def test_a_programs_mistakes_and_its_children_do_not_end_the_capture(play):
    answers, capture = play("0.13", "abuse, fork, connect")
    assert answers["fork"] == "0"
    assert [(block.size, block.end is None) for block in capture.blocks] == [(1, False), (2, False)]
    assert outline(capture.host) == {
        ("outer", None): 1,
        ("forgotten", "outer"): 1,
        ("x" * 60_000, None): 1,
    }
    assert outline(capture.gpu) == {("kernel", None): 1}


def test_it_outlasts_tracys_query_ids_and_source_locations(play):
    _, capture = play("0.13", "connect, flood, names 33000")
    late, *rest = in_order(capture.gpu)
    assert late.end - late.start == pytest.approx(5000, abs=500)
    assert rest[-1].end - late.start > 2**31
    assert [zone.end - zone.start for zone in rest] == pytest.approx([100_000] * 33_000, abs=1000)
    assert [zone.name for zone in capture.host] == [str(name) for name in range(33_000)]


def test_zones_past_the_last_context_are_counted(play):
    answers, capture = play("0.13", "remove, add 253, connect, steps 2, skipped")
    assert sorted(capture.contexts) == ["compute", "ranges 1", "ranges 2"]
    assert answers["skipped"] == "2"


@pytest.mark.parametrize("flags", ["", "-DTRACY_ENABLE -DTRACY_ON_DEMAND -DTRACY_FIBERS"])
def test_the_header_is_strict_cpp11_with_tracy_on_or_off(tmp_path, flags):
    source = tmp_path / "main.cpp"
    source.write_text("#include <gpurec/tracy.hpp>\ngpurec::TracyAdapter adapter;\n")
    strict = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
    compile_with(client_named("0.11"), *strict, *flags.split(), "-fsyntax-only", source)

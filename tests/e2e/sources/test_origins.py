"""Where each kernel came from: stacks, NVTX and the capture of graphs."""

import json
import shutil

import pytest
from harness import DIST, KIT, ROOT, messages

from scripts import PROGRAMS, Script, each_python, line_of, on_cuda_and_opencl, python_of

ANNOTATED = ROOT / "tests/workloads/annotated.cpp"
BY_LINE = "SELECT own_line, count(*) FROM gpu_ops GROUP BY 1"
BY_ZONE = """SELECT z.name, count(*) FROM gpu_ops o LEFT JOIN zones z ON z.id = o.zone_id
             GROUP BY 1"""


def stack_of(trace, kernel="tick"):
    return trace.rows(
        f"""SELECT function, file, line FROM frames WHERE stack_id =
            (SELECT stack_id FROM gpu_ops WHERE name = '{kernel}') ORDER BY depth"""
    )


def annotated(session, cuda, part, *flags, program=KIT / "annotated"):
    done = session.record([program, part], flags, env=cuda.env)
    assert done.returncode == 0, done.stderr
    return session.trace


@pytest.mark.host
@each_python
def test_a_pyopencl_scripts_kernels_land_on_their_lines(session, opencl, series):
    python = python_of(series)
    text = """
        import sys, threading
        print(*sys.version_info[:2], sep=".")
        class Läyer:
            def __init__(self):
                launch("tock")  # @init
        def generate():
            for _ in range(3):
                yield launch()  # @generator
        def work():
            launch()  # @thread
        for _ in range(100):
            launch()  # @loop
        Läyer()  # @outer
        list(generate())
        [launch() for _ in range(5)]  # @comprehension
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        for number in range(500):  # Each is freed, and the next takes its address.
            exec(compile("\\n" * number + "launch()", f"/made/{number}.py", "exec"))
        sync()
    """
    script = Script(session, opencl.with_env(OCL_ICD_VENDORS="/etc/OpenCL/vendors"), text, python)
    assert script.record().stdout == f"{series}\n"
    counts = {"init": 1, "generator": 3, "thread": 1, "loop": 100, "comprehension": 5}
    expected = {(str(script.path), script.line(tag), count) for tag, count in counts.items()}
    expected |= {(f"/made/{number}.py", number + 1, 1) for number in range(500)}
    lines = session.trace.rows("SELECT own_file, own_line, count(*) FROM gpu_ops GROUP BY 1, 2")
    assert set(lines) == expected
    assert [(function, line) for function, _, line in stack_of(session.trace, "tock")[1:]] == [
        ("__init__" if series == "3.10" else "Läyer.__init__", script.line("init")),
        ("<module>", script.line("outer")),
    ]


@on_cuda_and_opencl
def test_summary_and_flame_graph_go_by_the_users_line(session, backend):
    script = Script(session, backend, "for _ in range(7): launch()  # @here\nsync()")
    script.record()
    by_line = json.loads(session.trace.read("summary", "--by", "line", "--json"))
    assert [(row["line"], row["count"]) for row in by_line["rows"]] == [(script.line("here"), 7)]
    assert by_line["origin_share"] == 1
    session.trace.read("export", "--format", "folded", "-o", "run.folded")
    (folded,) = (session.folder / "run.folded").read_text().splitlines()
    assert "job.py" in folded and f"tick {by_line['kernels'][0]['total_ns']}" in folded


@on_cuda_and_opencl
def test_stacks_can_be_switched_off(session, backend):
    Script(session, backend, "launch(); sync()").record("--stacks", "none")
    assert session.trace.rows("SELECT stack_id FROM gpu_ops") == [(None,)]


def test_a_stack_that_is_too_deep_keeps_its_inner_frames_and_says_so(session, cuda):
    text = "def down(n): down(n - 1) if n else launch()\ndown(400); sync()"
    Script(session, cuda, text).record()
    functions = [function for function, _, _ in stack_of(session.trace)]
    assert functions == ["call", "launch", *["down"] * 254, "(frames past a depth of 256)"]


@pytest.mark.host
def test_past_the_limit_on_stacks_the_trace_says_what_was_cut(session, cuda):
    text = """
        def down(bits, left):
            if not left: return launch()
            if bits & 1: down(bits >> 1, left - 1)
            else: down(bits >> 1, left - 1)
        for bits in range(1400): down(bits, 200)
        sync()
    """
    Script(session, cuda, text).record()
    assert session.trace.ops() == {("tick", "done"): 1400}
    assert session.trace.rows("SELECT DISTINCT source, reason FROM losses") == [("stacks", "limit")]
    last = "SELECT stack_id FROM gpu_ops ORDER BY call_id DESC LIMIT 1"
    innermost = f"SELECT function FROM frames WHERE depth = 0 AND stack_id = ({last})"
    assert session.trace.value(innermost) == "(past the limit on stacks)"


@pytest.mark.host
def test_an_unknown_interpreter_gets_one_note_and_no_stacks(session, cuda):
    (session.folder / "future.c").write_text('char *Py_GetVersion() { return "3.99.0 (main)"; }')
    assert session.run("cc", "-shared", "-o", "future.so", "future.c").returncode == 0
    done = session.play(cuda.with_env(LD_PRELOAD=str(session.folder / "future.so")), "tick=5 sync")
    assert sum("no stacks for Python 3.99.0" in line for line in messages(done)) == 1
    assert session.trace.rows("SELECT stack_id, count(*) FROM gpu_ops") == [(None, 5)]


def test_native_frames_have_inlined_functions_and_outlive_the_binary(session, cuda):
    program = shutil.copy(KIT / "annotated", session.folder)
    trace = annotated(session, cuda, "native", "--stacks", "native", program=program)
    (session.folder / "annotated").unlink()
    own = [row for row in stack_of(trace) if (row[1] or "").endswith("annotated.cpp")]
    assert [line for _, _, line in own] == [
        line_of(ANNOTATED, tag) for tag in ("launch", "native", "main")
    ]
    assert "Launch" in own[0][0] and "Native" in own[1][0] and own[2][0] == "main"
    assert not any("gpurec" in function for function, _, _ in stack_of(trace))
    assert stack_of(trace)[0] == own[0]


def test_a_native_programs_launch_has_its_line_by_default(session, cuda):
    assert annotated(session, cuda, "nested").rows(BY_LINE) == [(line_of(ANNOTATED, "launch"), 400)]


def test_python_stacks_can_be_asked_for_alone(session, cuda):
    trace = annotated(session, cuda, "native", "--stacks", "python")
    assert trace.rows("SELECT stack_id FROM gpu_ops") == [(None,)]


def own_functions(trace):
    rows = json.loads(trace.read("summary", "--by", "function", "--json"))["rows"]
    return [row["name"] for row in rows]


def test_without_debug_information_the_origin_is_the_users_function(session, cuda):
    assert session.run("strip", "-g", "-o", "bare", KIT / "annotated").returncode == 0
    trace = annotated(session, cuda, "native", program="./bare")
    assert own_functions(trace) == ["(anonymous namespace)::Native()"]


@pytest.mark.gpu
@pytest.mark.parametrize("flags", ["-g", "-g -O2", "-O0", "-O2"])
def test_a_launch_that_nvcc_built_lands_on_its_caller(session, flags):
    source = PROGRAMS / "launches.cu"
    assert (
        session.run("nvcc", "-arch=native", *flags.split(), source, "-o", "built").returncode == 0
    )
    assert session.record(["./built"]).returncode == 0
    assert own_functions(session.trace)[0].endswith("model::Step(int*)")
    lines = [
        line_of(source, tag) if "-g" in flags else None for tag in ("plain", "generic", "hidden")
    ]
    found = session.trace.rows("SELECT own_line FROM gpu_ops ORDER BY call_id")
    assert [line for (line,) in found] == lines


@pytest.mark.host
def test_only_a_thread_with_no_python_frames_gets_native_ones(session, cuda):
    text = """
        launch("tick")
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, cuda.cuStreamSynchronize, stream)
        libc.pthread_join(thread, None)
        sync()
    """
    Script(session, cuda, text).record()
    trace = session.trace
    assert [function for function, _, _ in stack_of(trace)] == ["call", "launch", "<module>"]
    outside = "SELECT stack_id FROM calls WHERE tid != (SELECT pid FROM processes)"
    frames = trace.rows(f"SELECT function, own FROM frames WHERE stack_id = ({outside})")
    assert frames and not any(own or function == "<module>" for function, own in frames)


@pytest.mark.host
def test_names_come_from_the_installs_own_elfutils(session, cuda):
    """So the system's, which is damaged here, is not needed."""
    own = list((DIST / "lib/gpurec/elfutils").glob("lib*.so.*"))
    assert {"libdw.so.1", "libelf.so.1"} < {library.name for library in own}
    for library in own:
        (session.folder / library.name).write_text("not a library")
    path = f"{session.folder}:{cuda.env['LD_LIBRARY_PATH']}"
    trace = annotated(session, cuda.with_env(LD_LIBRARY_PATH=path), "native")
    assert trace.rows(BY_LINE) == [(line_of(ANNOTATED, "launch"), 1)]


@pytest.mark.host
def test_an_install_that_has_lost_its_elfutils_loses_only_the_names(session, cuda):
    broken = shutil.copytree(DIST, session.folder / "dist", ignore=lambda *_: ["elfutils"])
    words = session.recording(cuda.command("tick=3 sync"))[1:]
    done = session.run(broken / "bin/gpurec", *words, env=cuda.env)
    assert session.trace.ops() == {("tick", "done"): 3} and "install gpurec again" in done.stderr


def test_native_frames_lie_inside_pythons(session, cuda):
    script = Script(session, cuda, "launch()  # @here\nsync()")
    script.record("--stacks", "native")
    functions = [function for function, _, _ in stack_of(session.trace)]
    assert functions[-3:] == ["call", "launch", "<module>"] and "ffi_call" in functions
    assert session.trace.rows(BY_LINE) == [(script.line("here"), 1)]


def test_nvtx_ranges_nest_and_count_exactly(session, cuda):
    trace = annotated(session, cuda, "nested")
    assert trace.rows(
        """SELECT z.name, p.name, count(*), min(z.start_ns >= p.start_ns AND z.end_ns <= p.end_ns)
           FROM zones z LEFT JOIN zones p ON p.id = z.parent_id GROUP BY 1, 2"""
    ) == [("läyer", "step", 300, 1), ("step", None, 100, None)]
    assert trace.rows(BY_ZONE) == [("läyer", 300), ("step", 100)]
    assert dict(trace.rows("SELECT name, count(*) FROM marks GROUP BY 1")) == {
        "before CUDA": 1,
        "begun": 100,
    }
    summary = json.loads(trace.read("summary", "--by", "zone", "--json"))
    assert [(row["name"], row["count"]) for row in summary["rows"]] == [
        ("step", 400),
        ("läyer", 300),
    ]
    assert (summary["steps"]["count"], summary["lost"]) == (100, 0)


def test_ranges_of_two_domains_may_overlap(session, cuda):
    trace = annotated(session, cuda, "domains")
    own, library = trace.rows("SELECT name, detail, end_ns FROM zones ORDER BY start_ns")
    assert (own[:2], library[:2]) == (("own", None), ("registered", "library"))
    assert own[2] < library[2]
    assert trace.rows(BY_ZONE) == [(None, 1), ("registered", 2)]
    rows = json.loads(trace.read("summary", "--by", "zone", "--json"))["rows"]
    assert {row["name"]: row["count"] for row in rows} == {"registered": 2, "own": 1, None: 1}


def test_ranges_may_begin_and_end_with_payloads(session, cuda):
    trace = annotated(session, cuda, "payloads")
    assert trace.rows("SELECT name, detail, state, parent_id FROM zones ORDER BY start_ns") == [
        (name, "library", "done", None)
        for name in ("set_up", "Request", "inside", "pointed", "text", "registered")
    ]
    assert trace.rows(BY_ZONE) == [("registered", 1)]
    assert set(trace.rows("SELECT name FROM marks")) == {
        ("before CUDA",),
        ("inside",),
        ("pointed",),
    }
    assert trace.rows("SELECT * FROM losses") == []


def test_the_numbers_in_payloads_are_counters(session, cuda):
    assert annotated(session, cuda, "numbers").rows(
        "SELECT name, value FROM counter_values ORDER BY time_ns"
    ) == [("layer", -3), ("loss", 0.25), ("tokens", 4096), ("layer", -3), ("step", -7)]


def test_a_range_may_end_on_another_thread_and_threads_and_streams_have_names(session, cuda):
    trace = annotated(session, cuda, "threads")
    assert dict(trace.rows("SELECT name, state FROM zones")) == {
        "request": "done",
        "never ended": "unfinished",
    }
    assert trace.rows(BY_ZONE) == [(None, 1), ("request", 1)]
    assert trace.rows(
        """SELECT DISTINCT t.name, s.name FROM calls c
           JOIN labels t ON t.tid = c.tid JOIN labels s ON s.stream = c.stream"""
    ) == [("main thread", "main stream")]


def test_unbalanced_and_too_deep_ranges_are_counted(session, cuda):
    trace = annotated(session, cuda, "unbalanced")
    assert dict(trace.rows("SELECT reason, count FROM losses")) == {"unbalanced": 2, "depth": 73}
    assert trace.rows(BY_ZONE) == [("outer", 1)]


def test_a_flood_of_range_names_leaves_kernels_theirs(session, cuda):
    trace = annotated(session, cuda, "flood", "--ring-size", "64MiB")
    assert trace.ops() == {("tick", "done"): 1}
    assert trace.rows(BY_ZONE) == [("(past the limit on names)", 1)]
    assert trace.value("SELECT count(*) FROM zones") == 70_001
    assert trace.rows("SELECT DISTINCT source, reason FROM losses") == [("names", "limit")]


GRAPHS = """
    def first():
        launch("tick")  # @tick
        launch("tock")  # @tock
    def second():
        launch("tick")  # @new-tick
        launch("tock")  # @new-tock
    graph = capture(first)
"""
ORIGINS = "SELECT name, own_line, origin, count(*) FROM gpu_ops GROUP BY 1, 2, 3"
UPDATE = """
    executable = instantiate(graph)
    replay(executable)
    call("cuGraphExecUpdate_v2", executable, capture(second), ctypes.create_string_buffer(64))
    for _ in range(2): replay(executable)  # @replay
    sync()
"""


def test_replayed_kernels_keep_their_capture_through_clones_and_children(session, cuda):
    text = """
    parent = make("cuGraphCreate", 0)
    make("cuGraphAddChildGraphNode", parent, None, c_size_t(0), make("cuGraphClone", graph))
    for each in (graph, parent): replay(instantiate(each))
    sync()
    """
    script = Script(session, cuda, GRAPHS + text)
    script.record()
    assert session.trace.rows(ORIGINS) == [
        (name, script.line(name), "capture", 2) for name in ("tick", "tock")
    ]


def test_an_update_changes_the_origin_of_later_replays_only(session, cuda):
    script = Script(session, cuda, GRAPHS + UPDATE)
    script.record()
    assert session.trace.rows(ORIGINS) == [
        (name, script.line(age + name), "capture", count)
        for name in ("tick", "tock")
        for age, count in (("", 1), ("new-", 2))
    ]


@pytest.mark.host
@pytest.mark.parametrize(("mode", "captured"), [("no_edges", 2), ("no_clones", 0)])
def test_a_join_that_is_not_certain_is_not_guessed(session, cuda, mode, captured):
    script = Script(session, cuda.with_env(STAND_IN=mode), GRAPHS + UPDATE)
    script.record()
    rows = session.trace.rows(ORIGINS)
    assert ("tock", script.line("replay"), "replay", 2) in rows
    assert sum(count for _, _, origin, count in rows if origin == "capture") == captured


def test_kernels_of_a_command_buffer_keep_where_they_were_added(session, opencl, request):
    if request.config.getoption("--gpu"):
        pytest.skip("NVIDIA's OpenCL has no command buffers")
    session.play(opencl, "graph=2", flags=["--stacks", "native"])
    origins = "SELECT kind, origin, count(*) FROM gpu_ops GROUP BY 1, 2"
    assert session.trace.rows(origins) == [("graph", "launch", 2), ("kernel", "capture", 6)]

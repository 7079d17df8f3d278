"""Programs built against the installed SDK."""

import shutil

import pytest
from harness import BUILD, DIST, KIT, ROOT, Trace
from sdk import CUDA_HEADERS, build, compile_source

pytestmark = pytest.mark.host


def zones(trace):
    return trace.rows("SELECT name, state FROM zones ORDER BY start_ns")


def test_the_c99_example_records_alone_under_run_or_not_at_all(session):
    program = compile_source(session, ROOT / "examples/c99/pipeline.c")
    quiet = session.run(program)
    assert (quiet.returncode, quiet.stderr) == (0, "")
    assert session.run(program, "alone.gpurec").stdout == quiet.stdout
    assert session.record([program, "copy.gpurec"]).stdout == quiet.stdout

    for trace in (session.trace, Trace(session, "alone.gpurec"), Trace(session, "copy.gpurec")):
        assert trace.summary()["complete"]
        assert trace.rows("SELECT DISTINCT name, function, kind FROM zones") == [
            ("square", "sum_of_squares", "host")
        ]
        assert trace.rows("SELECT pool, bytes FROM allocations WHERE free_ns >= alloc_ns") == [
            ("squares", 8000 * step) for step in (1, 2, 3)
        ]
        assert trace.rows("SELECT kind, name FROM marks") == [("step", "batch")] * 3
        assert trace.value("SELECT max(value) FROM counter_values") == int(quiet.stdout)


def test_the_example_runtime_builds_against_a_moved_install(session, opencl):
    moved = shutil.copytree(DIST, session.folder / "moved")
    options = [f"-DCMAKE_PREFIX_PATH={moved}", f"-DCUDA_INCLUDE={CUDA_HEADERS}"]
    options += [f"-DCUDA_DRIVER={KIT / 'driver/libcuda.so.1'}", "-GNinja"]
    for words in (["-S", ROOT / "examples/runtime", "-B", "out", *options], ["--build", "out"]):
        done = session.run("cmake", *words)
        assert done.returncode == 0, done.stdout + done.stderr
    assert session.run("out/runtime_cuda").returncode == 0
    assert session.record(["out/runtime_opencl"], env=opencl.env).stdout == "393216\n"
    assert session.trace.value("SELECT count(end_ns) FROM zones WHERE kind = 'gpu'") == 120


def test_the_adapters_are_c99(session):
    source = session.folder / "adapters.c"
    headers = ("cuda", "hip", "opencl", "conformance")
    source.write_text("".join(f"#include <gpurec/{name}.h>\n" for name in headers))
    flags = ["-c", "-isystem", CUDA_HEADERS, "-DCL_TARGET_OPENCL_VERSION=300"]
    flags += ["-isystem", BUILD / "deps/rocprofiler/include"]
    assert compile_source(session, source, *flags, link=False).exists()


@pytest.mark.parametrize("launcher", [True, False])
def test_a_zone_that_is_open_at_a_kill_has_no_end(session, launcher):
    start = "" if launcher else 'Start("run.gpurec");'
    body = f'{start} GPUREC_ZONE("open"); {{ GPUREC_ZONE("closed"); }} raise(SIGKILL);'
    program = build(session, body)
    done = session.record([program]) if launcher else session.run(program)
    assert done.returncode == (137 if launcher else -9)
    assert session.trace.rows("SELECT name, end_ns IS NULL FROM zones ORDER BY id") == [
        ("open", 1),
        ("closed", 0),
    ]
    assert not session.trace.summary()["complete"]


def test_a_sessions_sink_gets_a_copy_of_its_own_stretch(session):
    body = """
    GPUREC_ZONE("all");
    { GPUREC_ZONE("before"); }
    Start("copy.gpurec");
    { GPUREC_ZONE("during"); }
    if (gpurec_session_stop() != GPUREC_OK || gpurec_session_id() != 3) return 1;
    { GPUREC_ZONE("after"); }"""
    assert session.record([build(session, body)]).returncode == 0
    assert zones(session.trace) == [(name, "done") for name in ("all", "before", "during", "after")]
    copy = Trace(session, "copy.gpurec")
    assert zones(copy) == [("during", "done")]
    assert copy.rows("SELECT ending, complete FROM processes") == [("stopped", 1)]


def test_a_forked_child_keeps_the_names_and_not_the_session(session):
    body = """
    Start("copy.gpurec");
    GPUREC_ZONE("parent");
    const auto work = [] { GPUREC_ZONE("work"); };
    work();
    int status = 0;
    if (fork() == 0) work(); else wait(&status);
    return status;"""
    assert session.record([build(session, body)]).returncode == 0
    by_process = """SELECT p.parent_pid IN (SELECT pid FROM processes) AS is_child, name, state
                    FROM zones z JOIN processes p ON p.id = z.process_id ORDER BY 1, z.id"""
    parent = [(0, "parent", "done"), (0, "work", "done")]
    assert session.trace.rows(by_process) == [*parent, (1, "work", "done")]
    assert Trace(session, "copy.gpurec").rows(by_process) == parent
    assert session.trace.summary()["complete"]


def test_one_define_compiles_every_macro_to_nothing(session):
    body = """
    const auto die = [] { return raise(SIGABRT); };
    gpurec_list* list = nullptr;
    void* node = nullptr;
    GPUREC_ZONE("secret");
    GPUREC_ZONE_NAMED((die(), "secret"));
    GPUREC_ZONE_BEGIN(zone, "secret");
    GPUREC_ZONE_END(zone);
    GPUREC_MARK("secret");
    GPUREC_STEP("secret");
    GPUREC_COUNTER("secret", die());
    GPUREC_STREAM_ZONE((die(), list), GPUREC_VERBOSITY_FINE, "secret");
    GPUREC_STREAM_ZONE_BEGIN((die(), list), GPUREC_VERBOSITY_FINE, "secret");
    GPUREC_STREAM_ZONE_END((die(), list));
    GPUREC_GRAPH_ZONE_BEGIN(list, GPUREC_VERBOSITY_FINE, "secret", (die(), nullptr), &node);
    GPUREC_STREAM_ZONE_NAMED(list, GPUREC_VERBOSITY_FINE, (die(), "secret"));
    GPUREC_STREAM_ZONE_BEGIN_NAMED(list, GPUREC_VERBOSITY_FINE, (die(), "secret"));
    GPUREC_GRAPH_ZONE_BEGIN_NAMED(list, GPUREC_VERBOSITY_FINE, (die(), "secret"), nullptr, &node);
    GPUREC_GRAPH_ZONE_END(list, (die(), nullptr), &node);
    gpurec_pool* pool = gpurec_pool_open((die(), "secret"), GPUREC_LEVEL_BACKING);
    gpurec_alloc(pool, &node, die());
    gpurec_alloc_failed(pool, die());
    gpurec_free(pool, (die(), &node));
    GPUREC_RESERVE(pool, &node, die());
    GPUREC_RELEASE(pool, (die(), &node));
    return gpurec_recording();"""
    program = build(session, body, "-DGPUREC_DISABLE", link=False)
    assert session.record([program]).returncode == 0
    assert b"gpurec" not in program.read_bytes() and b"secret" not in program.read_bytes()
    assert session.record([build(session, body)], ["--force"]).returncode == 134


def test_a_static_zone_takes_any_constant_name_and_no_other(session):
    body = 'static const char name[] = "a::f(3)"; GPUREC_ZONE(name); GPUREC_ZONE(__func__);'
    session.record([build(session, body)])
    assert zones(session.trace) == [("a::f(3)", "done"), ("main", "done")]
    assert " a::f(3)\n" in session.trace.read("summary")
    with pytest.raises(AssertionError, match="constant initializer"):
        build(session, "GPUREC_ZONE(ttyname(0));")


def test_an_arena_of_offsets_has_its_first_block_at_zero(session):
    source = session.folder / "offsets.c"
    source.write_text("""
    #include <gpurec/gpurec.h>
    int main(int count, char** words) {
      gpurec_pool* pool = gpurec_pool_open("arena", GPUREC_LEVEL_BACKING);
      GPUREC_STREAM_ZONE_BEGIN_NAMED(NULL, GPUREC_VERBOSITY_FINE, words[count - 1]);
      GPUREC_STREAM_ZONE_END(NULL);
      gpurec_alloc(pool, (void*)0, 3000);
      gpurec_alloc(pool, (void*)4096, 1000);
      gpurec_alloc_failed(pool, 9000);
      return gpurec_free(pool, (void*)0);
    }\n""")
    assert session.record([compile_source(session, source, "-O2")]).returncode == 0
    trace = session.trace
    rows = trace.rows("SELECT address, bytes, free_ns IS NULL FROM allocations ORDER BY id")
    assert rows == [(0, 3000, 0), (4096, 1000, 1)]
    assert trace.rows("SELECT peak_bytes, end_bytes FROM pools") == [(4000, 1000)]
    assert trace.rows("SELECT pool, bytes FROM allocation_failures") == [("arena", 9000)]
    assert "4.00 kB" in trace.read("memory")


def test_the_pool_level_can_be_compiled_out_alone(session):
    body = """
    int memory = 0;
    gpurec_alloc(gpurec_pool_open("outer", GPUREC_LEVEL_BACKING), &memory, 4);
    GPUREC_RESERVE(gpurec_pool_open("inner", GPUREC_LEVEL_POOL), &memory, raise(SIGABRT));"""
    program = build(session, body, "-DGPUREC_DISABLE_POOL_LEVEL")
    assert session.record([program], ["--memory", "pools"]).returncode == 0
    assert session.trace.rows("SELECT pool FROM allocations") == [("outer",)]

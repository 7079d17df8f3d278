"""Programs that were written for the first release, with today's libraries."""

import re
import tarfile

import pytest
from harness import DIST, KIT, ROOT, Trace
from sdk import CUDA_HEADERS

pytestmark = pytest.mark.host

PROGRAMS = ROOT / "tests/e2e/programs/first_release"
TRACY = ROOT / "build/deps/tracy/include/tracy"
FLAGS = ["-Wall", "-Werror", "-DTRACY_ENABLE", "-isystem", CUDA_HEADERS, "-isystem", TRACY]
LIBRARIES = {
    "recording.c": ["-lgpurec", "-lOpenCL"],
    "reading.c": ["-lgpurec_reader"],
    "wrappers.cpp": ["-lgpurec", KIT / "driver/libcuda.so.1"],
}


@pytest.fixture
def old_headers(session):
    """Those of commit cb47a9d."""
    if not TRACY.exists():
        pytest.skip("Tracy's headers are not here")
    (session.folder / "old/gpurec").mkdir(parents=True)
    with tarfile.open(ROOT / "tests/samples/first-release-headers.tar.gz") as archive:
        for header in filter(tarfile.TarInfo.isfile, archive):
            (session.folder / "old" / header.name).write_bytes(archive.extractfile(header).read())
    return session.folder / "old"


def run_compiler(session, source, headers, *flags):
    compiler = ["gcc", "-std=gnu99"] if source.endswith(".c") else ["g++", "-std=c++11"]
    done = session.run(*compiler, *FLAGS, f"-I{headers}", PROGRAMS / source, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(session, source, headers, *flags):
    libraries = [f"-L{DIST / 'lib'}", f"-Wl,-rpath,{DIST / 'lib'}", *LIBRARIES[source]]
    run_compiler(session, source, headers, *flags, *libraries, "-o", source.partition(".")[0])
    return session.folder / source.partition(".")[0]


def test_the_programs_use_every_function_and_macro(session, old_headers):
    texts = "".join(path.read_text() for path in old_headers.glob("gpurec/*"))
    functions = set(re.findall(r"^GPUREC_API [^(]*?(\w+)\(", texts, re.MULTILINE))
    macros = set(re.findall(r"^#define (GPUREC_\w+)[ (]", texts, re.MULTILINE))
    assert len(functions) > 70 and len(macros) > 45
    for source in LIBRARIES:
        run_compiler(session, source, old_headers, "-c", "-o", "object.o")
        functions -= set(session.run("nm", "-uj", "object.o").stdout.split())
        for switch in ([], ["-DGPUREC_DISABLE"]):
            expanded = run_compiler(session, source, old_headers, "-E", "-dU", *switch)
            macros -= set(re.findall(r"^#define (\w+)", expanded, re.MULTILINE))
    assert (functions, macros) == (set(), set())


@pytest.mark.parametrize("headers", ["old", "new"])
def test_a_c_program_records_and_reads(session, opencl, old_headers, headers):
    headers = old_headers if headers == "old" else DIST / "include"
    done = session.run(build(session, "recording.c", headers), env=opencl.env)
    assert (done.returncode, done.stderr) == (0, "")

    trace = Trace(session, "c.gpurec")
    zones = "SELECT kind, name, stream_name, state, count(*) FROM zones GROUP BY 1, 2, 3, 4"
    on_the_host = [("host", "host", None, "done", 3), ("host", "range", None, "done", 1)]
    assert trace.rows(zones) == [("gpu", "fill", "queue", "done", 4), *on_the_host]
    assert Trace(session, "snapshot.gpurec").rows(zones) == on_the_host
    assert Trace(session, "buffer.gpurec").rows("SELECT name FROM marks") == [("in memory",)]
    expected = {
        "kind, name, count(*) FROM marks GROUP BY 1": [("mark", "mark", 3), ("step", "step", 3)],
        "name, total(value) FROM counter_values": [("value", 3)],
        """pool, level, bytes, name FROM allocations LEFT JOIN devices d ON d.id = device_id
           WHERE free_ns ORDER BY 1""": [
            ("arena", "backing", 4096, "Old GPU"),
            ("pieces", "pool", 64, None),
        ],
        "op, bytes, use_once, alt FROM scratch": [("alloc", 512, 1, 1)],
        "op, pool, number FROM memory_events": [("acquire", "arena", 1)],
        "op, waits, number FROM queue_events": [("fill", 2, 2)],
        "source, reason, count FROM losses": [("queue_events", "full", 1)],
        "function, threads FROM device_counters": [("f", 9)],
    }
    assert {query: trace.rows(f"SELECT {query}") for query in expected} == expected

    done = session.run(build(session, "reading.c", headers))
    assert (done.stderr, done.stdout) == ("", "id 2\nname 4\nmarks 6\n")


def test_a_cpp_program_records_on_cuda_and_tells_tracy(session, cuda, old_headers):
    done = session.record([build(session, "wrappers.cpp", old_headers)], env=cuda.env)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "stream:outer(inner())captured()captured()built()built() +heap 8 -heap"
    assert session.trace.rows(
        """SELECT z.name, p.name, z.state, count(*) FROM zones z
           LEFT JOIN zones p ON p.id = z.parent_id GROUP BY 1, 2, 3"""
    ) == [
        ("42", "main", "done", 1),
        ("built", None, "done", 2),
        ("captured", None, "done", 2),
        ("inner", "outer", "done", 1),
        ("main", None, "done", 1),
        ("outer", None, "done", 1),
    ]
    assert session.trace.summary()["lost"] == 0

"""The example runtime, on each API, with the launcher and without."""

import pytest
from harness import KIT, ROOT, Trace

REQUESTS = 20
FLOATS = 1 << 14
ZONES = """SELECT z.kind, z.name, p.name, z.stream_name, count(z.end_ns)
           FROM zones z LEFT JOIN zones p ON p.id = z.parent_id GROUP BY 1, 2, 3, 4"""
POOLS = "SELECT pool, level, count(free_ns), min(address) FROM allocations GROUP BY 1, 2"


@pytest.fixture
def runs_kernels(backend, request):
    return backend.name == "opencl" or request.config.getoption("--gpu")


def alone(session, backend, *flags, name="alone.gpurec"):
    done = session.run(KIT / f"runtime_{backend.name}", "--trace", name, *flags, env=backend.env)
    assert done.returncode == 0, done.stderr
    return Trace(session, name)


def check_zones_and_events(trace):
    assert trace.summary()["lost"] == 0
    assert trace.rows(ZONES) == [
        ("gpu", "download", None, "transfer", REQUESTS),
        ("gpu", "embed", None, "compute", REQUESTS),
        ("gpu", "forward", None, "compute", REQUESTS),
        *[("gpu", f"layer {layer}", "forward", "compute", REQUESTS) for layer in range(2)],
        ("gpu", "upload", None, "transfer", REQUESTS),
        ("host", "record", None, None, 1),
        ("host", "replay", None, None, REQUESTS),
        ("host", "tokenize", None, None, REQUESTS),
        ("host", "wait for the reply", None, None, REQUESTS),
    ]
    assert trace.rows("SELECT op, count(*) FROM queue_events GROUP BY 1") == [
        (op, 2 * REQUESTS) for op in ("barrier", "copy", "dispatch")
    ]
    assert trace.rows("SELECT op, bytes FROM scratch") == [
        ("alloc", 4 * FLOATS),
        ("free", 4 * FLOATS),
    ]


@pytest.mark.parametrize("flags", [[], ["--memory", "pools"]])
def test_it_shares_a_trace_with_the_backend(session, backend, flags, runs_kernels):
    done = session.record([KIT / f"runtime_{backend.name}"], flags, env=backend.env)
    assert done.returncode == 0, done.stderr
    if runs_kernels:
        assert int(done.stdout) == FLOATS * 3 // 4 * 32
    trace = session.trace
    check_zones_and_events(trace)
    assert trace.ops()["layer", "done"] == 5 * REQUESTS
    drivers, *own = trace.rows(POOLS)
    assert drivers[:2] in {("CUDA device", "backing"), ("OpenCL buffers", "backing")}
    assert own == [("arena", "backing", 1, 0), *[("blocks", "pool", REQUESTS + 3, 0)] * bool(flags)]
    assert "100 kernels" in done.stderr and "181 zones" in done.stderr
    assert "zone on a stream" in trace.read("summary")


def test_it_records_itself_with_no_launcher(session, backend):
    trace = alone(session, backend)
    check_zones_and_events(trace)
    assert trace.rows(POOLS) == [("arena", "backing", 1, 0), ("blocks", "pool", REQUESTS + 3, 0)]


@pytest.mark.alone
def test_a_stall_is_the_first_finding_with_no_launcher(session, backend):
    trace = alone(session, backend, "--stall")
    summary = trace.summary()
    first = summary["findings"][0]
    assert "tokenize (" in first["text"] and "in step 11" in first["text"]
    assert first["cost_ns"] >= 100_000_000 and summary["steps"]["count"] == REQUESTS


def test_its_kernel_counts_lines_of_its_source(session, backend, runs_kernels):
    trace = alone(session, backend)
    source = (ROOT / f"examples/runtime/{backend.name}.cpp").read_text().splitlines()
    lines = [number for number, text in enumerate(source, 1) if text.endswith("// counted")]
    counts = [REQUESTS * FLOATS // 4, REQUESTS * FLOATS * 5] if runs_kernels else [0, 0]
    assert trace.rows(
        "SELECT counting, line, threads, lane_use, warp_instructions FROM device_counters"
    ) == [("runtime", line, count, None, None) for line, count in zip(lines, counts, strict=True)]
    report = trace.read("counters")
    assert "counted by the program" in report and "divergent" not in report
    assert ("Never ran" in report) != runs_kernels
    assert f"DA:{lines[0]},{counts[0]}\n" in trace.read("counters", "--format", "lcov")
    refused = session.gpurec("counters", *trace.paths, "--format", "proftext")
    assert refused.returncode != 0 and "the program's own" in refused.stderr

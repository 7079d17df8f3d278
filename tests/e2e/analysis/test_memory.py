"""What programs allocate, and what `gpurec memory` makes of it."""

import json
import statistics
from itertools import pairwise

import pytest
from harness import KIT, wait_for

from scripts import Script, on_cuda_and_opencl

LIVES = "SELECT pool, bytes, free_ns IS NOT NULL FROM allocations ORDER BY alloc_ns"


def memory(session, *flags):
    return json.loads(session.trace.read("memory", "--json", *flags))


def owners(pool):
    return [(owner["origin"]["line"], owner["count"], owner["bytes"]) for owner in pool["owners"]]


@pytest.mark.host
def test_every_free_finds_its_allocation_among_many_that_came_and_went(session, cuda):
    text = """
        kept = [allocate(512) for _ in range(3000)]
        for size in (1024, 2048, 4096):
            for memory in [allocate(size) for _ in range(3000)]: free(memory)
        for memory in kept: free(memory)
    """
    Script(session, cuda, text).record()
    assert session.trace.rows("SELECT count(*), count(free_ns) FROM allocations") == [
        (12000, 12000)
    ]
    assert session.trace.summary()["lost"] == 0


@on_cuda_and_opencl
def test_a_leak_is_charged_to_its_line(session, backend):
    text = """
        weights = allocate(500_000)  # @weights
        free(allocate(900_000))  # @spike
        kept, cache = [], []
        for step in range(40):
            work = allocate(100_000)
            kept.append(allocate(1000))  # @leak
            cache.append(allocate(2000))  # @cache
            if len(cache) > 2: free(cache.pop(0))
            launch("tick"); launch("tock"); sync()
            free(work)
        launch("tick"); sync()
    """
    script = Script(session, backend, text)
    script.record()
    report = memory(session)
    (pool,) = report["pools"]
    assert (pool["peak_bytes"], pool["end_bytes"], pool["bound"]) == (1_400_000, 544_000, "exact")
    assert owners(pool) == [
        (script.line("spike"), 1, 900_000),
        (script.line("weights"), 1, 500_000),
    ]
    assert owners(memory(session, "--at", "end")["pools"][0]) == [
        (script.line("weights"), 1, 500_000),
        (script.line("leak"), 40, 40_000),
        (script.line("cache"), 2, 4000),
    ]
    (growth,) = report["growth"]
    assert (growth["origin"]["line"], growth["grown_bytes"] / growth["steps"]) == (
        script.line("leak"),
        1000,
    )
    assert (
        f"job.py:{script.line('leak')} in <module>"
        in session.trace.read("memory").split("keeps growing")[-1]
    )

    before = f"{pool['peak_ns'] - report['start_ns'] - 1}ns"
    assert owners(memory(session, "--at", before)["pools"][0]) == [
        (script.line("weights"), 1, 500_000)
    ]
    freed = session.trace.value("SELECT free_ns FROM allocations WHERE bytes = 900000")
    after = memory(session, "--from", f"{freed - report['start_ns'] + 1}ns")
    assert after["pools"][0]["peak_bytes"] == 500_000 + 100_000 + 40_000 + 6000


def test_a_run_with_no_steps_has_its_growth_by_the_second(session, cuda):
    text = """
        import time
        for _ in range(100):
            allocate(1000)  # @leak
            passing = allocate(50_000)
            time.sleep(0.002)
            free(passing)
    """
    script = Script(session, cuda, text)
    script.record()
    assert [(row["origin"]["line"], row["steps"]) for row in memory(session)["growth"]] == [
        (script.line("leak"), None)
    ]


def test_every_kind_of_cuda_memory(session, cuda):
    text = """
        free(make("cuMemAllocManaged", c_size_t(1000), 1))
        call("cuMemFreeHost", make("cuMemHostAlloc", c_size_t(2000), 0))
        call("cuMemFreeAsync", make("cuMemAllocAsync", c_size_t(3000), stream), stream)
        free(None)
        page, pinned_on_device_0 = c_size_t(2 << 20), (ctypes.c_int * 8)(1, 0, 1, 0)
        for unmapped in (True, False):
            handle = make("cuMemCreate", page, pinned_on_device_0, c_uint64(0))
            address = make("cuMemAddressReserve", page, c_size_t(0), None, c_uint64(0))
            call("cuMemMap", address, page, c_size_t(0), handle, c_uint64(0))
            call("cuMemRelease", handle)
            if unmapped: call("cuMemUnmap", address, page)
    """
    Script(session, cuda, text).record()
    assert session.trace.rows(LIVES) == [
        ("CUDA managed", 1000, 1),
        ("CUDA pinned", 2000, 1),
        ("CUDA async reserve", 32 << 20, 0),
        ("CUDA async", 3000, 1),
        ("CUDA virtual", 2 << 20, 1),
        ("CUDA virtual", 2 << 20, 0),
    ]
    assert session.trace.summary()["lost"] == 0


@pytest.mark.host
def test_every_kind_of_opencl_memory(session, opencl):
    text = """
        import os
        whole = allocate(4096)
        part = whole.get_sub_region(0, 1024)
        free(whole)  # Its part keeps it alive.
        cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, 2000).release()
        rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        cl.Image(context, cl.mem_flags.READ_ONLY, rgba, shape=(8, 4)).release()
        cl.SVMAllocation(context, 3000, 0, cl.svm_mem_flags.READ_WRITE).release()
        os._exit(0)
    """
    Script(session, opencl, text).record()
    assert session.trace.rows(LIVES) == [
        ("OpenCL buffers", 4096, 0),
        ("OpenCL host buffers", 2000, 1),
        ("OpenCL images", 512, 1),
        ("OpenCL SVM", 3000, 1),
    ]


def test_a_free_with_no_allocation_is_counted(session, cuda):
    Script(session, cuda, "cuda.cuMemFree_v2(c_void_p(12345)); launch(); sync()").record()
    assert session.trace.rows("SELECT reason, count FROM losses") == [("unknown_free", 1)]


@pytest.mark.alone  # The driver tells only what the whole GPU has free.
def test_scratch_growth_is_charged_to_its_kernel(session, cuda, request):
    text = """
        def used():
            unused, total = c_size_t(), c_size_t()
            if hasattr(cuda, "cuMemGetInfo_v2"):
                call("cuMemGetInfo_v2", byref(unused), byref(total))
            return total.value - unused.value
        launch(); sync()
        before = used()
        for _ in range(3): launch("deep")  # @deep
        sync()
        print(used() - before)
        call("cuCtxSetLimit", 0, c_size_t(1024))
    """
    script = Script(session, cuda, text)
    by_driver = int(script.record().stdout)
    expected = by_driver if request.config.getoption("--gpu") else 31 * 1024 * 4 * 2048
    (use,) = memory(session)["scratch"]
    assert (use["kernel"], use["origin"]["line"], use["allocs"], use["launches"]) == (
        "deep",
        script.line("deep"),
        1,
        3,
    )
    assert use["largest_bytes"] == pytest.approx(expected, rel=0.05) and use["stall_ns"] > 100_000
    assert session.trace.rows(
        "SELECT s.op, s.bytes, o.name FROM scratch s LEFT JOIN gpu_ops o ON o.id = s.gpu_op_id"
    ) == [("alloc", use["largest_bytes"], "deep"), ("reclaim", use["largest_bytes"], None)]


@pytest.mark.host
def test_watching_scratch_spoils_no_capture(session, cuda):
    text = """
        beside = new_stream()
        replay(instantiate(capture(lambda: [launch(), launch("deep", beside)])))
        sync(), sync(beside)
    """
    Script(session, cuda, text).record()
    assert session.trace.rows("SELECT op FROM scratch") == [("alloc",)]


def test_memory_that_nobody_accounts_for_shows(session, cuda, request):
    on_gpu = request.config.getoption("--gpu")
    if not on_gpu:
        cuda = cuda.with_env(LD_LIBRARY_PATH=f"{cuda.env['LD_LIBRARY_PATH']}:{KIT / 'nvml'}")
    process = Script(session, cuda, "allocate(100_000_000); print(flush=True); input()").begin()
    wait_for(lambda: session.trace.value("SELECT count(*) FROM device_samples") >= 6)
    session.finish(process, "\n")
    times = [
        time for (time,) in session.trace.rows("SELECT time_ns FROM device_samples ORDER BY 1")
    ]
    assert statistics.median(b - a for a, b in pairwise(times)) == pytest.approx(200e6, rel=0.25)
    (device,) = memory(session)["devices"]
    assert device["backing_bytes"] == 100_000_000
    assert device["unaccounted_bytes"] == device["used_bytes"] - 100_000_000 > 0
    columns = "power_mw, power_limit_mw, core_mhz, memory_mhz, celsius, throttle"
    state = f"SELECT DISTINCT {columns} FROM device_samples"
    if on_gpu:
        assert all(all(row[:5]) for row in session.trace.rows(state))
    else:
        assert session.trace.rows(state) == [(693_000, 700_000, 1400, 2600, None, "power")]
    assert session.trace.value("SELECT count(*) FROM devices") == 1


@pytest.mark.host
def test_a_bad_moment_is_bad_usage_and_an_empty_trace_says_why(session):
    session.record(["true"])
    done = session.gpurec("memory", session.path, "--at", "noon")
    assert done.returncode == 2 and "peak, end, or a time" in done.stderr
    for verb in ("memory", "postmortem"):
        assert session.trace.summary()["why_empty"] in session.trace.read(verb)

"""The driver's calls that launch nothing, and what is read off them."""

import json
import re

import pytest
from harness import BUILD, messages

from scripts import Script

NEWEST = BUILD / "deps/cuda-newest/nvidia/cu13/include/cuda.h"


def faults(session):
    report = json.loads(session.trace.read("postmortem", "--json"))
    return [process["fault"] for process in report["processes"]]


def test_calls_that_can_block_the_host_have_their_time_and_line(session, cuda):
    text = """
        pinned = make("cuMemHostAlloc", c_size_t(1 << 20), 0)  # @cuMemHostAlloc
        call("cuMemFreeHost", pinned)  # @cuMemFreeHost
        memory = allocate(4096)  # @cuMemAlloc
        free(memory)  # @cuMemFree
        instantiate(capture(launch))  # @cuGraphInstantiateWithFlags
    """
    script = Script(session, cuda, text)
    script.record()
    rows = session.trace.rows("SELECT name, own_line FROM calls WHERE end_ns > start_ns")
    assert {(name, script.line(name)) for name in re.findall(r"@(\w+)", text)} <= set(rows)
    assert "cuModuleLoadData" in dict(rows)


@pytest.mark.host
def test_any_other_call_is_recorded_when_it_was_slow(session, cuda):
    text = 'for _ in range(1000): call("cuStreamQuery", stream)'
    Script(session, cuda.with_env(STAND_IN="slow_loads"), text).record()
    assert session.trace.value("SELECT count(*) FROM calls WHERE name = 'cuModuleGetFunction'") == 7
    quick = "SELECT count(*) FROM calls WHERE name = 'cuStreamQuery' AND end_ns - start_ns < 100000"
    assert session.trace.value(quick) == 0


def test_a_wait_is_tied_to_the_record_of_its_event(session, cuda):
    text = """
        first, second, beside = make("cuEventCreate", 0), make("cuEventCreate", 0), new_stream()
        call("cuEventRecord", first, stream)  # @first
        call("cuEventRecord", second, beside)  # @second
        call("cuStreamWaitEvent", beside, first, 0)
        call("cuEventSynchronize", second)
    """
    script = Script(session, cuda, text)
    script.record()
    assert session.trace.rows(
        """SELECT w.name, r.own_line FROM calls w JOIN calls r USING (event)
           WHERE r.name = 'cuEventRecord' AND w.name != r.name ORDER BY w.id"""
    ) == [
        ("cuStreamWaitEvent", script.line("first")),
        ("cuEventSynchronize", script.line("second")),
    ]


@pytest.mark.parametrize(
    ("query", "handle"), [("cuEventQuery", "done"), ("cuStreamQuery", "stream")]
)
def test_a_query_can_report_a_fault(session, cuda, query, handle):
    text = f"""
        import os
        done = make("cuEventCreate", 0)
        launch(); launch("fault")  # @bad
        cuda.cuEventRecord(done, stream)
        while cuda.{query}({handle}) == 600: pass
        os._exit(3)
    """
    script = Script(session, cuda, text)
    script.record(code=3)
    (fault,) = faults(session)
    assert (fault["reported_by"]["name"], fault["status"]) == (query, 700)
    assert [op["origin"]["line"] for op in fault["candidates"]] == [script.line("bad")]


@pytest.mark.host
def test_every_error_that_the_newest_header_calls_fatal_is_a_fault(session, cuda):
    described = re.findall(
        r"/\*\*((?:(?!\*/).)*)\*/\s*CUDA_ERROR_\w+ *= (\d+)", NEWEST.read_text(), re.S
    )
    fatal = [code for text, code in described if "relaunched" in text]
    script = Script(session, cuda, 'launch("fault"); cuda.cuStreamSynchronize(stream)')
    each = f'for code in {" ".join(fatal)}; do STAND_IN_FAULT=$code "$@"; done'
    session.record(["sh", "-c", each, "-", *script.command], env=script.env)
    assert [str(fault["status"]) for fault in faults(session)] == fatal and len(fatal) >= 12


@pytest.mark.host
def test_a_launch_is_on_the_device_of_its_stream(session, cuda):
    text = """
        call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 1))
        launch("tick", new_stream())
        launch("spin")
        import os; os._exit(0)
    """
    Script(session, cuda, text).record()
    ordinals = "SELECT o.name, d.ordinal FROM gpu_ops o JOIN devices d ON d.id = o.device_id"
    assert dict(session.trace.rows(ordinals)) == {"tick": 1, "spin": 0}


def test_stream_ordered_pools_are_booked_as_the_driver_holds_them(session, cuda):
    text = """
        pinned_on_host_node_0 = (ctypes.c_int * 32)(1, 0, 3, 0)
        pool = make("cuMemPoolCreate", pinned_on_host_node_0)
        make("cuMemAllocFromPoolAsync", c_size_t(5000), pool, stream)
        for memory in [make("cuMemAllocAsync", c_size_t(3000), stream) for _ in range(2)]:
            call("cuMemFreeAsync", memory, stream)
        sync()
        reserved = c_uint64()
        call("cuMemPoolGetAttribute", pool, 5, byref(reserved))
        print(reserved.value)
    """
    reserved = int(Script(session, cuda, text).record().stdout)
    assert session.trace.rows(
        """SELECT pool, level, device_id IS NOT NULL, bytes, free_ns IS NOT NULL
           FROM allocations ORDER BY alloc_ns"""
    ) == [
        ("CUDA async pinned reserve", "backing", 0, reserved, 0),
        ("CUDA async pinned", "pool", 0, 5000, 0),
        ("CUDA async reserve", "backing", 1, 32 << 20, 1),
        *[("CUDA async", "pool", 1, 3000, 1)] * 2,
    ]


MIGRATE = """
    managed = make("cuMemAllocManaged", c_size_t(1 << 20), 1)
    ctypes.memset(managed, 1, 1 << 20)
    for device_or_host in map(c_uint64, (1, 2)):
        call("cuMemPrefetchAsync_v2", managed, c_size_t(1 << 20), device_or_host, 0, stream)
        sync()
"""


def test_managed_memory_that_moves_is_recorded(session, cuda):
    Script(session, cuda, MIGRATE).record()
    moved = "SELECT name, source, destination, sum(bytes) FROM gpu_ops GROUP BY 1, 2, 3"
    assert session.trace.rows(moved) == [
        ("Migration DtoH", "device", "host", 1 << 20),
        ("Migration HtoD", "host", "device", 1 << 20),
    ]
    assert session.trace.summary()["lost"] == 0


@pytest.mark.host
def test_migrations_that_cannot_be_counted_are_said_to_be_missing(session, cuda):
    done = Script(session, cuda.with_env(STAND_IN="no_migrations"), MIGRATE).record()
    assert sum("migrations of managed memory" in line for line in messages(done)) == 1

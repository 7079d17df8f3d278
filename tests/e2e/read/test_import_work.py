"""What counts as a kernel, a copy, a graph or a migration in each profiler's spelling."""

import json

from foreign import ANSWERS, database, events, notes, refusal, span, write
from harness import Trace

TOTALS = "SELECT kind, count(*), sum(end_ns - start_ns) FROM gpu_ops GROUP BY 1"


def track(name, pid, tid=None):
    what = "process_name" if tid is None else "thread_name"
    return {"ph": "M", "name": what, "pid": pid, "tid": tid or 0, "args": {"name": name}}


def on(pid, tid, name, ts, dur, args=None):
    event = {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}
    return event | {"args": args or {}}


def chrome(session, *items):
    return write(session, json.dumps({"traceEvents": items}).encode())


# ---- Nsight Systems.


def test_a_graph_that_is_timed_as_a_whole_is_one_operation(session):
    trace = Trace(session, ANSWERS / "whole-graph-time-dropped/before.sqlite")
    assert trace.rows(
        """SELECT o.name, state, c.name AS c, o.stream, ordinal, graph, o.end_ns - o.start_ns,
        count(DISTINCT call_id) FROM gpu_ops o JOIN calls c ON c.id = call_id
        JOIN devices d ON d.id = device_id WHERE kind = 'graph' GROUP BY 1, 2, 3, 4, 5, 6, 7"""
    ) == [("graph 2", "done", "cudaGraphLaunch", 7, 0, 2, 9_000_000, 12)]
    assert "--cuda-graph-trace=node (12)" in notes(trace)


def test_a_graph_has_no_row_beside_those_of_its_nodes(session):
    trace = database(
        session,
        "nsys.sql",
        """CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, globalPid, correlationId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (205, 340, 134217728, 1)""",
    )
    assert trace.rows("SELECT kind, start_ns FROM gpu_ops WHERE rank = 1") == [("kernel", 210)]
    assert notes(trace) == ""


def test_migrations_are_not_the_gpu_s_time(session):
    sql = """INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
        (310, 320, 0, 7, 1, 117440512, 4096, 11, 4, 4),
        (330, 340, 0, 0, 0, 117440512, 4096, 12, 4, 4)"""
    trace = database(session, "nsys.sql", sql)
    assert trace.rows(
        "SELECT name, source, destination, call_id, stream FROM gpu_ops WHERE bytes = 4096"
    ) == [
        ("Migration HtoD", "host", "device", None, None),
        ("Migration DtoH", "device", "host", None, None),
    ]
    without = database(session, "nsys.sql", name="without")
    assert [device["busy_ns"] for device in trace.summary()["devices"]] == [
        device["busy_ns"] for device in without.summary()["devices"]
    ]


# ---- XLA.


def test_jax_s_streams_are_gpu_work_wherever_they_are_named(session):
    path = ANSWERS / "gpu-tracks-called-host.json"
    backwards = json.loads(path.read_text())["traceEvents"][::-1]
    for trace in (Trace(session, path), chrome(session, *backwards)):
        assert trace.rows(TOTALS) == [("kernel", 10, 6_000_000)]
        assert trace.rows("SELECT DISTINCT name, stream FROM gpu_ops") == [("loop_add_fusion", 13)]
        assert trace.rows("SELECT kind, name, count(*) FROM zones GROUP BY 1, 2") == [
            ("gpu", "add.1", 10),
            ("host", "run_model", 10),
        ]
        assert notes(trace) == ""


def test_xla_s_launches_copies_graphs_and_migrations(session):
    shape = "regs:32 static_shared:8 dynamic_shared:16 grid:4,2,1 block:128,1,1 occ_pct:50"
    copy = "kind_src:pinned kind_dst:device size:4096 dest:0 async:1"
    trace = chrome(
        session,
        track("/device:GPU:3", 4),
        track("Stream #14(Compute,MemcpyH2D)", 4, 2),
        track("/host:CPU", 701),
        on(701, 5, "train", 1, 50),
        on(701, 5, "fusion", 2, 3, {"correlation_id": "9"}),
        on(4, 2, "fusion", 10, 5, {"correlation_id": "9", "kernel_details": shape}),
        on(4, 2, "MemcpyH2D", 20, 5, {"memcpy_details": copy}),
        on(4, 2, "Memset 0", 30, 5),
        on(4, 2, "CudaGraphExec:2", 40, 5),
        on(4, 2, "UM_BYTES_TRANSFER_DTOH", 50, 5),
        on(4, 2, "UM_GPU_PAGE_FAULT", 60, 5),
    )
    assert trace.rows(
        "SELECT kind, name, stream, bytes, source FROM gpu_ops ORDER BY start_ns"
    ) == [
        ("kernel", "fusion", 14, None, None),
        ("copy", "MemcpyH2D", 14, 4096, "pinned"),
        ("fill", "Memset 0", 14, None, None),
        ("graph", "CudaGraphExec:2", 14, None, None),
        ("copy", "Migration DtoH", None, None, "device"),
    ]
    assert trace.rows(
        """SELECT z.name, ordinal, registers, shared_bytes, grid_y, block_x FROM gpu_ops o
        JOIN zones z ON z.id = zone_id JOIN devices d ON d.id = o.device_id"""
    ) == [("train", 3, 32, 24, 2, 128)]


def test_an_xplane_is_named_with_the_way_to_convert_it(session):
    plane = b"\n\x99\x01\x12\x09/host:CPU\x1a"
    for name in ("host.xplane.pb", "renamed"):
        said = refusal(write(session, plane, name))
        assert "XLA's own format" in said and f"{name} > trace.json" in said
    write(session, plane, "profile/host.xplane.pb")
    assert "xprof" in refusal(Trace(session, "profile"))


# ---- rocprof v1.


def test_rocprof_v1_s_sections_are_one_process_and_its_gpu(session):
    def timed(begin, end, **more):
        return {"BeginNs": str(begin), "EndNs": str(end), "pid": "70", "tid": "71"} | more

    on_gpu = {"dev-id": "2", "queue-id": "0", "stream-id": "3"}
    trace = chrome(
        session,
        {},
        track("Markers and Ranges", 0),
        track("CPU HIP API", 2),
        track("COPY", 1),
        track("4 GPU2", 8),
        on(0, 0, "solve", "1", "90", timed(1000, 91_000)),
        on(2, 71, "hipLaunchKernel", "5", "2", timed(5100, 7200)),
        on(1, 0, "async-copy", "40", "3", timed(40_001, 43_002)),
        on(1, 3, "CopyDeviceToHost", "50", "3", timed(50_000, 53_000) | on_gpu),
        on(1, 3, "FillBuffer", "60", "1", timed(60_000, 60_400) | on_gpu),
        on(8, 3, "add(float*)", "10", "20", timed(10_250, 30_750) | on_gpu),
        on(8, 3, "<barrier packet>", "31", "1", timed(31_000, 32_000) | on_gpu),
    )
    assert trace.rows(
        """SELECT kind, start_ns, end_ns, ordinal, destination FROM gpu_ops
        JOIN devices d ON d.id = device_id ORDER BY start_ns"""
    ) == [
        ("kernel", 10_250, 30_750, 2, None),
        ("copy", 40_001, 43_002, 2, None),
        ("copy", 50_000, 53_000, 2, "host"),
        ("fill", 60_000, 60_400, 2, None),
    ]
    assert trace.rows(
        "SELECT pid, c.name, z.name AS z FROM processes, calls c JOIN zones z ON z.id = zone_id"
    ) == [(70, "hipLaunchKernel", "solve")]


# ---- ONNX Runtime.


def test_onnx_runtime_s_copies_are_copies(session):
    trace = Trace(session, ANSWERS / "onnx-copies-counted-as-compute.json")
    assert trace.rows(TOTALS) == [("copy", 10, 20_000_000), ("kernel", 10, 9_000_000)]
    (device,) = trace.summary()["devices"]
    assert (device["compute_ns"], device["exposed_copy_ns"]) == (9_000_000, 20_000_000)


def test_a_kernel_that_is_only_named_like_a_copy_is_a_kernel(session):
    kinds = {
        "MemcpyDeviceArrayToHost": "copy",
        "hipMemcpyDtoHAsync": "copy",
        "hipMemsetD32Async": "fill",
        "MemcpyKernel": "kernel",
        "CopyHostData(float*)": "kernel",
        "Fill": "kernel",
        "memcpy32_post": "kernel",
    }
    items = [span("Kernel", name, 10 * at + 10, stream="1") for at, name in enumerate(kinds)]
    assert dict(write(session, events(*items)).rows("SELECT name, kind FROM gpu_ops")) == kinds


# ---- Names.


def test_work_has_a_short_name(session):
    names = ["void at::native::fill<float>(float*, int)", "gemm"]
    items = [span("kernel", name, 10 * at + 10) for at, name in enumerate(names)]
    assert write(session, events(*items)).rows("SELECT short_name FROM gpu_ops") == [
        ("fill<float>",),
        ("gemm",),
    ]

"""Other profilers' files that lack kernels, or have times that cannot be true."""

import json

import pytest
from foreign import ANSWERS, database, events, notes, span, write
from harness import Trace
from public_traces import PUBLIC, public

LOSSES = "SELECT source, reason, count FROM losses"
STATES = "SELECT state, count(*) FROM gpu_ops GROUP BY 1"


def call(name, at, number=0, dur=5, tid=100, **args):
    return span("cuda_runtime", name, at, dur, pid=100, correlation=number, **args) | {"tid": tid}


def kernel(at, dur, number=0, stream=7, name="k"):
    return span("kernel", name, at, dur, pid=0, device=0, stream=stream, correlation=number)


def launches(count, missing=(), name="cudaLaunchKernel"):
    """One each millisecond, from 1 ms on."""
    numbers = range(1, count + 1)
    return [call(name, 1000 * number, number) for number in numbers] + [
        kernel(1000 * number + 10, 900, number) for number in numbers if number not in missing
    ]


def lost(trace):
    """In which milliseconds the lost launches were made."""
    rows = trace.rows(
        """SELECT c.start_ns / 1000000 FROM gpu_ops o JOIN calls c ON c.id = call_id
        WHERE state = 'lost' ORDER BY 1"""
    )
    assert trace.rows(LOSSES) == ([("gpu_ops", "not_in_file", len(rows))] if rows else [])
    return [time for (time,) in rows]


# ---- Launches with no kernel.


def test_launches_with_no_kernel_are_a_loss_and_the_host_is_not_blamed(session):
    source = Trace(session, ANSWERS / "launches-without-kernels.json")
    assert session.gpurec("convert", *source.paths, "-o", session.path).returncode == 0
    for trace in (source, session.trace):
        assert trace.rows(LOSSES) == [("gpu_ops", "not_in_file", 20)]
        assert trace.rows(
            "SELECT state, count(call_id), count(device_id), count(end_ns) FROM gpu_ops GROUP BY 1"
        ) == [("done", 20, 20, 20), ("lost", 20, 20, 0)]
        assert trace.summary()["findings"] == []
        assert "nothing lost" not in trace.read("summary")


BEGIN = call("cudaStreamBeginCapture", 2950, 900)
END = call("cudaStreamEndCapture", 4500, 901)
WINDOWS = {
    "in the middle": (launches(8, {3, 4}), [3, 4]),
    "replays": (launches(8, {3}, "cudaGraphLaunch"), [3]),
    "HIP": (launches(8, {3}, "hipExtModuleLaunchKernel"), [3]),
    "at the edges": (launches(8, {1, 2, 7, 8}), []),
    "before a wait": ([*launches(8, {7, 8}), call("cudaDeviceSynchronize", 7500, 900)], [7]),
    "every one": (launches(9, range(10)), list(range(1, 10))),
    "all of a short window": (launches(2, {1, 2}), []),
    "more than a queue holds": (launches(4100, range(3, 4101)), [3, 4]),
    "captured": ([*launches(8, {3, 4, 6}), BEGIN, END], [6]),
    "captured by another thread": (
        [*launches(8, {3, 4}), BEGIN | {"tid": 101}, END | {"tid": 101}],
        [],
    ),
    "captured since before the window": ([*launches(8, {3, 4, 6}), END], [6]),
    "failed": ([*launches(8), call("cudaLaunchKernel", 3500, 900, status=9)], []),
    "copies and host functions": (
        [*launches(8), call("cudaMemsetAsync", 3500, 900), call("cudaLaunchHostFunc", 3600, 901)],
        [],
    ),
    "the driver's call has the id": (
        [*launches(8, {3}), call("cuLaunchKernel", 3001, 3, dur=2), kernel(3010, 5, 3)],
        [],
    ),
    "kernels have no id": ([*launches(8, {3}), kernel(3010, 5)], []),
    "a stream is behind as the window closes": (
        [
            *launches(8),
            *(call("cudaLaunchKernel", at, at) for at in (1500, 2500)),
            kernel(1510, 7000, 1500, stream=8),
        ],
        [],
    ),
    "another stream was done long before": (
        [*launches(8, {5}), call("cudaLaunchKernel", 1500, 900), kernel(1510, 5, 900, stream=8)],
        [5],
    ),
}


@pytest.mark.parametrize("case", WINDOWS)
def test_only_launches_that_ran_inside_the_window_are_lost(session, case):
    items, expected = WINDOWS[case]
    assert lost(write(session, events(*items))) == expected


def test_a_launch_is_not_lost_if_a_call_inside_it_has_the_kernel(session):
    items = [*launches(2), call("hipLaunchKernel", 1500, 3), call("hsa_store", 1501, 4, dur=1)]
    assert lost(write(session, events(*items, kernel(1950, 5, 4)))) == []


def test_captured_launches_say_so(session):
    trace = write(session, events(*launches(8, {3, 4}), BEGIN, END))
    assert trace.value("SELECT count(*) FROM calls WHERE outcome = 'captured'") == 2


def test_our_export_keeps_its_lost_work_and_gains_none(session):
    source = write(session, events(*launches(8, {3, 4, 6}), BEGIN, END))
    source.read("export", "--format", "chrome", "-o", "export.json")
    exported = json.loads((session.folder / "export.json").read_text())["traceEvents"]
    trace = write(session, events(*(e for e in exported if "Capture" not in e["name"])), "again")
    assert trace.rows(STATES) == [("done", 5), ("lost", 1)]


def test_nsys_has_lost_only_the_launch_that_did_not_fail(session):
    trace = database(
        session,
        "nsys.sql",
        """INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
        (200, 210, 117440519, 8, 2, 0), (220, 230, 117440519, 9, 2, 701)""",
    )
    assert trace.rows(LOSSES) == [("gpu_ops", "not_in_file", 1)]
    assert trace.rows(
        """SELECT rank, d.name, c.start_ns FROM gpu_ops o JOIN calls c ON c.id = call_id
        JOIN devices d ON d.id = device_id WHERE state = 'lost'"""
    ) == [(0, "First", 200)]


def rocprof_csv(session, kernels):
    """Ten launches, and `kernels` as (id, start, end)."""
    calls = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
    calls += "".join(
        f"HIP_RUNTIME_API,hipLaunchKernel,7,7,{n},{n}000,{n}005\n" for n in range(1, 11)
    )
    write(session, calls.encode(), "run/7_hip_api_trace.csv")
    table = "Kernel_Name,Agent_Id,Stream_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
    table += "".join(f"k,1,0,{number},{start},{end}\n" for number, start, end in kernels)
    if kernels:
        write(session, table.encode(), "run/7_kernel_trace.csv")
    return Trace(session, "run")


def test_rocprofv3_has_lost_kernels_only_if_it_traced_them(session):
    assert rocprof_csv(session, []).rows(LOSSES) == []
    trace = rocprof_csv(session, [(n, n * 1000 + 10, n * 1000 + 900) for n in (1, 2, 10)])
    assert trace.rows(LOSSES) == [("gpu_ops", "not_in_file", 7)]


@public
def test_no_public_trace_has_a_loss_or_a_clipped_time(session):
    kinds = {".gz", ".json", ".sqlite", ".rpd"}
    paths = [path for path in PUBLIC.rglob("*") if path.suffix in kinds]
    assert len(paths) > 20
    for path in [*paths, PUBLIC / "rocprofiler-sdk"]:
        doubts = """SELECT reason FROM losses UNION ALL SELECT text FROM notes
            WHERE text LIKE '%clipped%' OR text LIKE '%untimed%' OR text LIKE '%merges%'"""
        assert Trace(session, path).rows(doubts) == [], path


# ---- Zero times.


def test_work_with_zero_times_is_untimed(session):
    trace = Trace(session, ANSWERS / "zero-times-taken-as-real.sqlite")
    assert trace.rows(STATES) == [("done", 15), ("untimed", 5)]
    assert trace.value("SELECT count(call_id) FROM gpu_ops") == 20
    summary = trace.summary()
    assert (summary["devices"][0]["span_ns"], summary["findings"]) == (19_995_000, [])


ZEROS = {
    "both": ([*launches(3, {2}), kernel(0, 0, 2)], 1),
    "the start, after its launch": ([*launches(3, {2}), kernel(0, 2900, 2)], 1),
    "the start, with no launch": ([kernel(0, 5), kernel(2e6, 5), kernel(2.1e6, 5)], 1),
    "a file that starts with a kernel": ([kernel(0, 5), kernel(10, 5)], 0),
    "a file that starts with a long one": ([kernel(0, 2e6), kernel(2e6, 5)], 0),
    "a file that starts with a launch": ([call("cudaLaunchKernel", 0, 1), kernel(0, 5, 1)], 0),
}


@pytest.mark.parametrize("case", ZEROS)
def test_a_zero_is_real_only_where_the_file_starts_there(session, case):
    items, untimed = ZEROS[case]
    trace = write(session, events(*items))
    assert trace.value("SELECT count(*) FROM gpu_ops WHERE state != 'done'") == untimed


def test_zero_times_in_rocm_s_formats(session):
    rpd = database(session, "rpd.sql", "UPDATE rocpd_op SET start = 0, end = 0")
    assert {state for state, _ in rpd.rows(STATES)} == {"untimed"}
    assert rocprof_csv(session, [(1, 1010, 1900), (2, 0, 0)]).rows(STATES) == [
        ("done", 1),
        ("untimed", 1),
    ]


# ---- Durations that cannot be true.


def test_a_kernel_that_outlasts_its_successors_is_clipped_with_a_note(session):
    trace = Trace(session, ANSWERS / "overlong-duration-unflagged.json")
    assert trace.rows(
        "SELECT count(*), sum(end_ns - start_ns) FROM gpu_ops WHERE name = 'attn_backward'"
    ) == [(20, 8_010_000)]
    assert "attn_backward runs past 33 later kernels of its stream" in notes(trace)


def short_ones(count, **where):
    return [kernel(20 + 10 * at, 5, **where) for at in range(count)]


OVERLAPS = {
    "its own stream": ([kernel(10, 500), *short_ones(8)], 10),
    "a few": ([kernel(10, 500), *short_ones(2)], 500),
    "another stream": ([kernel(10, 500), *short_ones(20, stream=8)], 500),
    "no known stream": ([kernel(10, 500, stream=0), *short_ones(20, stream=0)], 500),
    "nodes of its graph": ([kernel(10, 500, 1), *short_ones(20, number=1)], 500),
}


@pytest.mark.parametrize("case", OVERLAPS)
def test_overlaps_that_can_be_true_are_kept(session, case):
    items, length = OVERLAPS[case]
    trace = write(session, events(*items))
    assert (
        trace.value("SELECT end_ns - start_ns FROM gpu_ops WHERE start_ns = 10000") == length * 1000
    )
    assert ("clipped" in notes(trace)) == (length == 10)


def test_hip_s_default_stream_runs_in_order_too(session):
    later = [(n, n * 1000 + 10, n * 1000 + 900) for n in range(2, 11)]
    trace = rocprof_csv(session, [(1, 1010, 99_000), *later])
    assert trace.value("SELECT max(end_ns - start_ns) FROM gpu_ops") == 1000
    assert "runs past 9 later kernels" in notes(trace)

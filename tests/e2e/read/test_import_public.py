"""Real traces, as their makers published them."""

import gzip
import json

import pytest
from harness import Trace
from public_traces import PUBLIC, public, timelines

# The durations of multimem_all_reduce_kernel, which runs beside no other, summed from the file.
MULTIMEM_NS = {"tracelens/b200/eager_trace.json.gz": 2_119_548}


@public
@pytest.mark.parametrize("row", timelines(), ids=lambda row: row["file"])
def test_kineto_figures_hold_to_the_nanosecond(session, row):
    expected = {key: int(value) for key, value in row.items() if key != "file"}
    # The table counts only NCCL's kernels as communication.
    moved = MULTIMEM_NS.get(row["file"], 0)
    for key, sign in (("compute_ns", -1), ("comm_ns", 1), ("exposed_comm_ns", 1)):
        expected[key] += sign * moved
    assert session.gpurec("convert", PUBLIC / row["file"], "-o", session.path).returncode == 0
    for trace in (Trace(session, PUBLIC / row["file"]), session.trace):
        summary = trace.summary()
        (device,) = summary["devices"]
        assert {key: device[key] for key in expected} == expected
        assert summary["complete"]


TOTAL = "SELECT count(*), sum(end_ns - start_ns) FROM gpu_ops"
OVERLAPS = """SELECT sum(start_ns < before) FROM (SELECT start_ns, lag(end_ns) OVER
    (PARTITION BY stream ORDER BY start_ns) AS before FROM gpu_ops WHERE kind = 'kernel')"""


@public
@pytest.mark.parametrize(
    ("path", "sql", "expected"),
    [
        ("nsys-ai/mfu_2gpu_before.sqlite", TOTAL + " WHERE kind = 'kernel'", (4010, 535_200_650)),
        ("nsys-ai/mfu_2gpu_after.sqlite", TOTAL + " WHERE kind = 'kernel'", (3587, 488_835_406)),
        ("tracelens/rocprof", TOTAL, (43_915, 4_441_741_378)),
        ("rocm-rpd", TOTAL, (85, 183_918_056)),
        ("rocm-rpd", "SELECT count(*) FROM calls", (125,)),
        ("rocprofiler-sdk", TOTAL, (9, 1_941_133)),
        ("hta/nccl_parser_config", "SELECT count(*) FROM gpu_ops WHERE name LIKE '%nccl%'", (21,)),
        ("tracelens/b200", OVERLAPS, (74,)),
        (
            "tracelens/h100/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz",
            "SELECT count(*) FROM gpu_ops WHERE call_id IS NULL",
            (509,),
        ),
        (
            "tracelens/inference/vllm_decode_full",
            "SELECT count(DISTINCT call_id), count(*) FROM gpu_ops WHERE graph",
            (1, 421),
        ),
    ],
)
def test_public_totals(session, path, sql, expected):
    assert Trace(session, PUBLIC / path).rows(sql) == [expected]


@public
def test_the_nsys_pair_by_kernel_and_span(session):
    before, after = (
        Trace(session, PUBLIC / f"nsys-ai/mfu_2gpu_{when}.sqlite") for when in ("before", "after")
    )
    for name, counts, change_ms in [
        ("flash_fwd_kernel", (68, 60), -31.56),
        ("ncclDevKernel_SendRecv", (66, 62), 8.34),
    ]:
        ((count_before, was),), ((count_after, now),) = (
            trace.rows(f"{TOTAL} WHERE name LIKE '%{name}%'") for trace in (before, after)
        )
        assert ((count_before, count_after), round((now - was) / 1e6, 2)) == (counts, change_ms)
    sql = "SELECT round((max(end_ns) - min(start_ns)) / 1e6, 2) FROM gpu_ops WHERE kind = 'kernel'"
    assert (before.value(sql), after.value(sql)) == (299.88, 299.24)


@public
def test_the_ranks_of_an_archive(session):
    assert session.gpurec("convert", PUBLIC / "param", "-o", "ranks").returncode == 0
    sql = "SELECT rank, sum(end_ns - start_ns) FROM gpu_ops WHERE name LIKE 'nccl%' GROUP BY 1"
    for path in (PUBLIC / "param/dlrm_kineto.tar.gz", "ranks"):
        in_collectives = dict(Trace(session, path).rows(sql))
        assert sorted(in_collectives) == list(range(8))
        assert (in_collectives[7], in_collectives[1]) == (1_746_000, 11_336_000)


@public
def test_the_peak_of_memory_is_the_one_that_pytorch_counted(session):
    path = PUBLIC / "tracelens/h100/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz"
    arguments = [
        event.get("args", {})
        for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    ]
    peak = max(args["Total Allocated"] for args in arguments if args.get("Device Type") == 1)
    assert (
        Trace(session, path).value("SELECT peak_bytes FROM pools WHERE memory = 'device'") == peak
    )


@public
def test_traces_with_no_gpu_work_say_so_and_keep_their_zones(session):
    for path in [*PUBLIC.glob("hta/cpu_only/*"), *PUBLIC.glob("catapult/*.json")]:
        raw = json.loads((gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()))
        begun = [
            event
            for event in (raw if isinstance(raw, list) else raw["traceEvents"])
            if event["ph"] in "XBbS" and event.get("cat") != "Trace"
        ]
        trace = Trace(session, path)
        assert trace.value("SELECT count(*) FROM zones") == len(begun), path
        assert "no GPU work" in trace.read("summary")
    nanoseconds = Trace(session, PUBLIC / "catapult/nanoseconds.json")
    assert nanoseconds.rows("SELECT end_ns - start_ns FROM zones WHERE name LIKE 'ns%'") == [
        (11,),
        (2,),
        (3,),
        (4,),
    ]

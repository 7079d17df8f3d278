"""Files that were merged from those of several ranks."""

import json

import pytest
from foreign import ANSWERS, events, notes, span, write
from harness import Trace

MERGED = ANSWERS / "merged-ranks-wrong-origin.json"
EVENTS = json.loads(MERGED.read_text())["traceEvents"]
BY_ZONE = """SELECT z.name, sum(o.end_ns - o.start_ns) FROM gpu_ops o
    LEFT JOIN zones z ON z.id = zone_id WHERE o.name = 'matmul' GROUP BY 1"""
RIGHT = [("attention", 20_000_000), ("experts", 30_000_000)]


def by_time(items):
    return sorted(items, key=lambda event: event["ts"])


def unlabelled(items):
    return [event | {"pid": int(event["pid"].split()[1])} for event in items]


def part(rank):
    items = unlabelled(event for event in EVENTS if event["pid"].startswith(f"[TP0{rank}]"))
    return json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": items}).encode()


def test_labels_tell_whose_the_work_is(session):
    in_time = {"distributedInfo": {"rank": 0, "world_size": 2}, "traceEvents": by_time(EVENTS)}
    for trace in (Trace(session, MERGED), write(session, json.dumps(in_time).encode())):
        assert trace.rows(BY_ZONE) == RIGHT and notes(trace) == ""
        assert trace.rows(
            """SELECT DISTINCT pid, o.rank, ordinal FROM gpu_ops o
            JOIN processes p ON p.id = process_id JOIN devices d ON d.id = device_id ORDER BY 1"""
        ) == [(100, 0, 0), (101, 1, 1)]


def test_work_whose_launch_is_missing_does_not_take_another_rank_s(session):
    items = [e for e in EVENTS if (e["pid"], e["cat"]) != ("[TP01] 101", "cuda_runtime")]
    trace = write(session, events(*items))
    assert trace.rows("SELECT rank, count(*), count(call_id) FROM gpu_ops GROUP BY 1") == [
        (0, 10, 10),
        (1, 10, 0),
    ]


def test_nor_does_it_in_a_file_with_no_labels(session):
    third = ("[TP01] 101", {"correlation": 3})
    items = unlabelled(e for e in EVENTS if (e["pid"], e.get("args")) != third)
    assert write(session, events(*items)).rows(
        "SELECT pid FROM gpu_ops JOIN processes p ON p.id = process_id WHERE call_id IS NULL"
    ) == [(101,)]


WITHOUT_LABELS = {
    "one after another": unlabelled(EVENTS),
    "a pid for each rank": [event | {"pid": event["pid"][:6]} for event in by_time(EVENTS)],
    "the rank as the pid": [event | {"pid": int(event["pid"][4])} for event in by_time(EVENTS)],
}


@pytest.mark.parametrize("form", WITHOUT_LABELS)
def test_other_ways_to_merge(session, form):
    assert write(session, events(*WITHOUT_LABELS[form])).rows(BY_ZONE) == RIGHT


def test_where_the_file_cannot_tell_no_origin_is_given(session):
    trace = write(session, events(*unlabelled(by_time(EVENTS))))
    assert trace.rows(BY_ZONE) == [(None, 50_000_000)]
    assert "cannot tell whose" in notes(trace)
    assert trace.rows("SELECT * FROM losses") == []


def test_runs_that_follow_each_other_are_told_apart_by_time(session):
    calls = [
        span("cuda_runtime", "cudaLaunchKernel", at, pid=at, correlation=1) for at in (10, 900)
    ]
    kernels = [span("kernel", "k", at, pid=0, correlation=1) for at in (15, 905)]
    assert write(session, events(*calls, *kernels)).rows(
        "SELECT pid FROM gpu_ops o JOIN processes p ON p.id = process_id ORDER BY o.start_ns"
    ) == [(10,), (900,)]


@pytest.mark.parametrize(
    ("ranks", "read", "skipped"),
    [((0, 1), ["rank0", "rank1"], "merged was skipped"), ((1,), ["merged"], "rank1 was skipped")],
)
def test_a_merged_file_beside_its_parts_is_counted_once(session, ranks, read, skipped):
    write(session, MERGED.read_bytes(), "job/merged")
    for rank in ranks:
        write(session, part(rank), f"job/rank{rank}")
    trace = Trace(session, "job")
    assert trace.rows(BY_ZONE) == RIGHT and skipped in notes(trace)
    assert trace.rows("SELECT path FROM runs") == [(f"job/{name}",) for name in read]


def test_a_rank_that_is_not_in_the_merged_file_is_read_too(session):
    write(session, MERGED.read_bytes(), "job/merged")
    write(session, part(1).replace(b'"device": 1', b'"device": 2'), "job/rank2")
    assert Trace(session, "job").value("SELECT count(*) FROM gpu_ops") == 30

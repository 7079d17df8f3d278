"""Steps, origins, findings, ranks and narrowing, on real traces and on recordings."""

import json
import re

import hardware
import pytest
from harness import Trace
from public_traces import NO_WORKERS, PUBLIC, WORKERS, public, timelines

pytestmark = pytest.mark.host

DLRM = PUBLIC / "param/dlrm_kineto.tar.gz"


def summary_of(session, path, *flags):
    return json.loads(Trace(session, path).read("summary", "--json", *flags))


def ids(summary):
    return [finding["id"] for finding in summary["findings"]]


@public
def test_the_loader_is_the_top_finding_with_no_workers_and_gone_with_four(session):
    summary = summary_of(session, NO_WORKERS)
    finding = summary["findings"][0]
    assert finding["id"] == "data_loading" and "num_workers" in finding["remedy"]
    assert "resnet50_profiler_api.py:44" in finding["origin"]
    (loader,) = [zone for zone in summary["host_zones"] if "DataLoader" in zone["name"]]
    assert 0.75 * loader["total_ns"] < finding["cost_ns"] < loader["total_ns"]
    assert (summary["steps"]["name"], summary["steps"]["count"]) == ("ProfilerStep", 6)
    assert "data_loading" not in ids(summary_of(session, WORKERS))


@public
def test_the_range_of_a_finding_can_be_given_to_another_verb(session):
    trace = Trace(session, NO_WORKERS)
    window = re.search(r"worst: +(.*)", trace.read("summary"))[1].split()
    assert "DataLoader" in trace.read("query", "SELECT name FROM zones", *window)
    kernels = trace.read("query", "SELECT count(*) FROM gpu_ops WHERE kind = 'kernel'", *window)
    assert int(kernels.split()[1]) <= 1


@public
def test_rank_7_holds_the_others_up(session):
    summary = summary_of(session, DLRM)
    assert summary["straggler"]["rank"] == 7 and "straggler" in ids(summary)
    spent = {row["rank"]: row["waiting_ns"] + row["transfer_ns"] for row in summary["ranks"]}
    assert (spent[7], spent[1]) == (1_746_000, 11_336_000)
    assert all(row["clock_error_ns"] <= 2000 for row in summary["ranks"])
    some = summary_of(session, DLRM, "--rank", "0,4-5")
    assert ([row["rank"] for row in some["devices"]], some["missing_ranks"]) == ([0, 4, 5], [])
    assert "missing: 2-127" in Trace(session, PUBLIC / "hta/trace_filter").read("summary")


def test_align_puts_hosts_on_the_clock_of_their_collectives(session):
    for rank, clock in [(0, 0), (1, 700)]:
        kernel = {"ph": "X", "cat": "kernel", "name": "ncclAllReduce", "pid": 0, "tid": 7}
        kernel["args"] = {"device": 0, "stream": 7}
        events = [kernel | {"ts": clock + 1000 * n + rank, "dur": 90 - rank} for n in (1, 2, 3)]
        trace = {"host_name": f"node{rank}", "distributedInfo": {"rank": rank}}
        (session.folder / f"{rank}.json").write_text(json.dumps(trace | {"traceEvents": events}))
    both = Trace(session, session.folder)
    assert [row["clock_offset_ns"] for row in both.summary()["ranks"]] == [0, -700_000]
    sql = "SELECT count(DISTINCT end_ns) FROM gpu_ops"
    assert (both.value(sql), both.read("query", sql, "--align").split()[-1]) == (6, "3")
    done = session.gpurec("summary", session.folder, "--align", "--rank", "1")
    assert done.returncode == 1 and "nothing to align by" in done.stderr


@public
@pytest.mark.parametrize("row", timelines(), ids=lambda row: row["file"])
def test_idle_time_adds_up_and_a_busy_gpu_has_only_findings_of_kernels(session, row):
    summary = summary_of(session, PUBLIC / row["file"])
    (device,) = summary["devices"]
    assert min(device["idle"].values()) >= 0
    assert sum(device["idle"].values()) == int(row["span_ns"]) - int(row["busy_ns"])
    assert (set(ids(summary)) <= hardware.FINDINGS) == (
        int(row["busy_ns"]) > 0.9 * int(row["span_ns"])
    )


@public
def test_a_kernel_that_now_and_then_comes_twice_does_not_split_a_step(session):
    rows = summary_of(session, PUBLIC / "tracelens/rocprof/908_results.json.gz", "--by", "step")
    assert [row["ops"] for row in rows["rows"][2:]] == [822] * 48


@public
def test_the_layers_in_one_graph_are_not_steps(session):
    assert summary_of(session, PUBLIC / "tracelens/inference/vllm_decode_full")["steps"] is None


@public
@pytest.mark.parametrize("by", ["kernel", "line", "function", "op"])
def test_a_breakdown_counts_all_work_once(session, by):
    summary = summary_of(session, NO_WORKERS, "--by", by)
    work = summary["kernels"] + summary["transfers"]
    assert sum(row["total_ns"] for row in summary["rows"]) == sum(row["total_ns"] for row in work)
    assert len(summary["rows"]) > 1 or by == "function"
    assert f" {by}\n" in Trace(session, NO_WORKERS).read("summary", "--by", by)


@public
def test_steps_are_the_same_when_they_are_asked_for_alone(session):
    steps = summary_of(session, NO_WORKERS, "--by", "step")["rows"]
    some = summary_of(session, NO_WORKERS, "--by", "step", "--steps", "3-4")
    assert some["rows"] == steps[2:4] and some["devices"][0]["kernels"] == 8772 / 3


def test_steps_are_found_in_a_recording_and_narrow_a_query(session, backend):
    session.play(backend, "tick=1 tock=2 sync sleep=10 " * 12)
    steps = session.trace.summary()["steps"]
    assert (steps["source"], steps["count"]) == ("sequence", 12)
    sql = "SELECT count(*) FROM gpu_ops"
    for flags, count in [
        (["--steps", "3-5"], 9),
        (["--steps", "11-", "--name", "TOCK"], 4),
        (["--from", "1h"], 0),
        (["--to", "1h", "--device", "0"], 36),
        (["--device", "1-7"], 0),
        (["--rank", "0"], 0),
    ]:
        assert session.trace.read("query", sql, *flags).split()[1] == str(count), flags
    assert "recording cost an estimated" in session.trace.read("summary")
    assert "part that was asked for" in session.trace.read("summary", "--from", "1h")
    assert summary_of(session, session.path, "--name", "tick")["devices"][0]["idle"] is None
    done = session.gpurec("summary", session.path, "--steps", "13")
    assert done.returncode == 1 and "the trace has 12 steps" in done.stderr


@pytest.mark.parametrize(
    "flags",
    ["--by file", "--from soon", "--to 5", "--from 2s --to 1s", "--steps 0", "--rank 1,x"],
)
def test_a_malformed_flag_is_bad_usage(session, flags):
    done = session.gpurec("summary", "missing.gpurec", *flags.split())
    assert (done.returncode, done.stdout) == (2, "") and flags.split()[0] in done.stderr

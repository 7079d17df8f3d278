"""Who held up whom, on recordings of real NCCL and on inputs that are easy to misread."""

import json

import pytest
from foreign import ANSWERS
from harness import Trace
from samples import public, sample

pytestmark = pytest.mark.host

MS = 1_000_000


def findings(summary):
    return {each["id"]: each for each in summary["findings"]}


def test_a_rank_that_sleeps_is_named_with_its_line(session):
    summary = sample(session, "ranks/straggler").summary()
    straggler = findings(summary)["straggler"]
    assert (straggler["rank"], straggler["origin"]) == (1, "/srv/jobs/ddp.py:24 in <module>")
    assert straggler["cost_ns"] / summary["steps"]["steady_count"] == pytest.approx(
        50 * MS, rel=0.05
    )
    assert sorted(
        (row["function"], row["bytes"], row["count"]) for row in summary["bandwidths"]
    ) == [
        ("AllReduce", 1_050_624, 23),
        ("AllReduce", 3_151_872, 23),
    ]


def test_without_the_straggler_every_rank_is_faster(session):
    said = sample(session, "ranks/straggler").read("predict", "--fix", "straggler", "--json")
    rows = json.loads(said)["devices"]
    assert len(rows) == 2
    for row in rows:
        assert row["step_ns"] - row["predicted_ns"] == pytest.approx(50 * MS, rel=0.05)


def test_a_real_hang_is_named_by_both_verbs(session):
    trace = sample(session, "ranks/hang")
    first, _, last_seen = trace.read("postmortem").splitlines()[:3]
    assert "1,050,624 bytes of float32 at /srv/jobs/ddp.py:25 in <module>, collective 25 " in first
    assert first.startswith("rank 0 waits") and first.endswith("which rank 1 did not reach")
    assert last_seen == "    it was last seen sleeping at /srv/jobs/ddp.py:24 in <module>"
    hang = findings(trace.summary())["collective_hang"]
    assert (hang["rank"], hang["origin"]) == (1, "/srv/jobs/ddp.py:24 in <module>")


def test_a_real_mismatch_is_named(session):
    trace = sample(session, "ranks/other-size")
    (call,) = json.loads(trace.read("postmortem", "--json"))["collectives"]
    assert (call["mismatch"], call["sequence"]) == (True, 2)
    assert [(each["rank"], each["bytes"]) for each in call["entered"]] == [(0, 1 << 24), (1, 4000)]


def test_a_real_pipelines_waiting_is_a_bubble(session):
    found = findings(sample(session, "ranks/pipeline").summary())
    assert "straggler" not in found and "rank 1 has" in found["pipeline_bubble"]["text"]


def test_one_rank_alone_gives_only_bounds(session):
    trace = sample(session, "ranks/straggler")
    summary = json.loads(trace.read("summary", "--json", "--rank=0"))
    assert summary["straggler"] is None and summary["partial_collectives"] == 46
    assert {(row["lower_bound"], row["waiting_ns"]) for row in summary["bandwidths"]} == {
        (True, None)
    }


def test_a_chrome_export_keeps_the_collectives(session):
    trace = sample(session, "ranks/straggler")
    trace.read("export", "--format=chrome", "-o", "out.json")
    before, after = trace.summary(), Trace(session, "out.json").summary()
    assert after["bandwidths"] == before["bandwidths"] and after["straggler"]["rank"] == 1


def test_waiting_is_followed_back_through_the_groups(session):
    summary = Trace(session, ANSWERS / "straggler-wrong-rank-in-groups").summary()
    assert (summary["straggler"]["rank"], summary["straggler"]["cost_ns"]) == (3, 8 * MS)
    assert "rank 2 waited for it" in findings(summary)["straggler"]["text"]


def test_workers_that_each_see_their_gpu_as_the_first_have_two(session):
    summary = Trace(session, ANSWERS / "ranks-folded-onto-one-gpu").summary()
    assert [round(100 * row["compute_ns"] / row["span_ns"]) for row in summary["devices"]] == [
        57,
        86,
    ]
    straggler = findings(summary)["straggler"]
    assert straggler["cost_ns"] == 10 * MS and "worker1.json" in straggler["text"]


def test_other_libraries_communicate_too(session):
    summary = Trace(session, ANSWERS / "comm-counted-as-compute.json").summary()
    assert findings(summary)["exposed_comm"]["cost_ns"] == 24 * MS


def test_kernels_that_pair_up_badly_at_every_shift_keep_their_clocks(session):
    ranks = public(session, "hta/trace_filter").summary()["ranks"]
    assert abs(ranks[1]["clock_offset_ns"]) < 100_000


def test_recordings_that_began_at_different_steps_are_matched(session):
    summary = Trace(session, ANSWERS / "shifted-windows-hide-straggler").summary()
    assert (summary["collectives"][0]["count"], summary["unmatched_collectives"]) == (5, 1)
    straggler = findings(summary)["straggler"]
    assert (straggler["rank"], straggler["cost_ns"]) == (1, 10 * MS)
    assert straggler["saving_ns"] == pytest.approx(2 * MS, rel=0.01)
    assert "it began" not in straggler["text"]

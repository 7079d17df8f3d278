"""Idle time, steps and verdicts on inputs that are easy to misread."""

import json

import pytest
from foreign import ANSWERS
from harness import Trace
from samples import recording, sample

pytestmark = pytest.mark.host

MS = 1_000_000


def summary_of(trace, *flags):
    return json.loads(trace.read("summary", "--json", *flags))


def gate(session, name):
    sides = (next((ANSWERS / name).glob(f"{side}*")) for side in ("before", "after"))
    done = session.gpurec("diff", *sides, "--fail-above", "5%", "--json")
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("whole-graph-time-dropped", 9_130_000, 18_130_000),
        ("later-profiler-cycles-ignored", 10 * MS, 20 * MS),
        ("diff-spans-of-unequal-steps", 10 * MS, 13 * MS),
    ],
)
def test_a_slower_step_fails_the_gate(session, name, before, after):
    code, diff = gate(session, name)
    assert (code, diff["verdict"], diff["basis"]) == (3, "slower", "steps")
    assert [diff[side]["median_step_ns"] for side in ("before", "after")] == [before, after]


def test_guessed_steps_of_other_work_leave_the_verdict_to_the_span(session):
    code, diff = gate(session, "guessed-steps-flip-diff")
    assert (code, diff["verdict"], diff["basis"], diff["per_step"]) == (0, "faster", "span", False)


def test_a_graph_that_was_timed_as_a_whole_is_busy_time(session):
    trace = Trace(session, ANSWERS / "whole-graph-time-dropped/before.sqlite")
    assert trace.summary()["devices"][0]["busy_ns"] == 109_200_000


def test_the_time_between_a_profilers_files_is_not_idle(session):
    trace = Trace(session, ANSWERS / "later-profiler-cycles-ignored/before")
    assert trace.rows("SELECT count(*), sum(steady), max(end_ns - start_ns) FROM steps") == [
        (12, 12, 10 * MS)
    ]
    assert trace.value("SELECT sum(end_ns - start_ns) FROM idle") < MS
    assert "GPU busy 100%" in trace.read("summary")


def test_time_inside_a_slow_launch_is_that_calls(session):
    trace = Trace(session, ANSWERS / "slow-launch-called-queued.json")
    first = trace.summary()["findings"][0]
    assert first["id"] == "slow_launches" and "cudaLaunchKernel" in first["text"]
    assert first["cost_ns"] == pytest.approx(160 * MS, rel=0.001)
    assert idle_by_call(trace)["cudaLaunchKernel"] == pytest.approx(160 * MS, rel=0.001)


def test_copies_with_nothing_beside_them_are_a_finding(session):
    (finding,) = Trace(session, ANSWERS / "copy-bound-no-finding.sqlite").summary()["findings"]
    assert (finding["id"], finding["cost_ns"]) == ("exposed_copies", 135 * MS)


def idle_by_call(trace):
    return dict(
        trace.rows(
            "SELECT c.name, sum(i.end_ns - i.start_ns) FROM idle i "
            "JOIN calls c ON c.id = i.call_id GROUP BY 1"
        )
    )


def test_a_servers_idle_time_is_mostly_the_recorders_and_its_stall_has_its_line(session):
    trace = recording(session, "serve")
    calls = idle_by_call(trace)
    assert calls["cuGraphLaunch"] == pytest.approx(513 * MS, rel=0.01)
    assert calls["cuMemcpyDtoHAsync"] == pytest.approx(13 * MS, rel=0.05)
    summary = trace.summary()
    idle, steady = (summary["devices"][0][key] for key in ("idle", "steady"))
    assert steady["critical_path"]["work_ns"] == pytest.approx(steady["busy_ns"], rel=0.01)
    assert idle["recorder_ns"] > 0.9 * calls["cuGraphLaunch"]
    assert sum(idle.values()) == trace.value("SELECT sum(end_ns - start_ns) FROM idle")
    start = summary["steps"]["steady_start_ns"]
    lines = trace.rows(f"SELECT DISTINCT own_line FROM idle WHERE start_ns >= {start} ORDER BY 1")
    assert lines == [(None,), (14,), (20,), (21,)]  # Never 10, where the graph was captured.
    budget = recording(session, "serve-budget").summary()
    assert budget["steps"]["count"] == 3000
    for each in (summary, summary_of(trace, "--steps", "2001"), budget):
        (finding,) = each["findings"]
        assert finding["id"] == "allocation" and "serve.py:14 " in finding["origin"]
        assert finding["cost_ns"] == pytest.approx(103 * MS, rel=0.01)


@pytest.mark.parametrize("name", ["generate", "generate-compiled"])
def test_generation_is_tokens_in_requests_of_which_the_first_is_start_up(session, name):
    rows = recording(session, name).rows(
        "SELECT request, count(*), sum(steady), min(CASE WHEN phase = 'prefill' THEN step END), "
        "sum(phase = 'decode'), source FROM steps GROUP BY 1"
    )
    assert rows == [(n + 1, 40, 40 * (n > 0), 40 * n + 1, 39, "sequence") for n in range(6)]


def test_planning_for_each_new_length_is_told_apart_from_the_steady_state(session):
    trace = recording(session, "generate")
    steady, warm_up = trace.summary()["findings"]
    assert (steady["id"], warm_up["id"], warm_up["saving_ns"]) == ("launch_bound", "warm_up", None)
    assert "generate.py:12" in warm_up["origin"] and "sdpa_attention.py:158" in warm_up["origin"]
    assert "39 times" in warm_up["text"] and "cudnn" in warm_up["text"]
    assert warm_up["cost_ns"] == pytest.approx(2100 * MS, rel=0.01)
    first = summary_of(trace, "--idle", "--by", "line", "--libraries")["rows"][0]
    assert first["file"].endswith("sdpa_attention.py") and first["line"] == 158


def test_a_wait_saves_about_what_the_run_without_its_line_gains(session):
    slow, healthy = (recording(session, f"resnet-{name}").summary() for name in ("item", "healthy"))
    finding, *others = slow["findings"]
    assert finding["id"] == "sync" and "resnet.py:45" in finding["origin"]
    gain = slow["steps"]["median_ns"] - healthy["steps"]["median_ns"]
    assert finding["saving_ns"] == pytest.approx(gain, rel=0.2)
    for rest in (others, healthy["findings"]):
        assert [row["id"] for row in rest] == ["fusion"]


def test_a_summary_leads_with_the_steady_state_and_its_rows_differ(session):
    text = recording(session, "resnet-healthy").read("summary", "--top", "0")
    assert text.splitlines()[2].startswith("steady state: 29 steps") and "busy 98%" in text[:200]
    table = text.split("longest  kernel\n")[1].split("\n\n")[0].splitlines()
    names = [line[table[0].rindex("  ") :] for line in table]
    assert len(set(names)) == len(names) > 50


@pytest.mark.parametrize(
    ("name", "ending", "line"), [("oom-pools", "out_of_memory", 14), ("index", "gpu_fault", 12)]
)
def test_what_the_program_died_of_comes_first(session, name, ending, line):
    trace = recording(session, name)
    assert trace.summary()["findings"][0]["id"] == ending
    lead = trace.read("summary").split("\n\n")[1]
    assert lead.startswith(ending) and f"die.py:{line}" in lead and "gpurec postmortem" in lead


def test_accumulation_and_changing_batches_have_a_step_for_each_update(session):
    steps = sample(session, "accumulation").summary()["steps"]
    assert (steps["count"], steps["micro_batches"]) == (10, 4)
    steps = sample(session, "batches").summary()["steps"]
    assert (steps["count"], steps["requests"]) == (40, None)


def test_idle_time_is_the_same_in_the_table_the_rows_and_the_flame_graph(session):
    trace = sample(session, "accumulation")
    idle = sum(trace.summary()["devices"][0]["idle"].values())
    assert trace.value("SELECT sum(end_ns - start_ns) FROM idle") == idle
    for by in ("line", "function", "zone"):
        rows = summary_of(trace, "--idle", "--by", by)["rows"]
        assert sum(row["total_ns"] for row in rows) == idle
    folded = trace.read("export", "--format", "folded", "--idle", "-o", "-").splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == idle
    assert any("pairs.py:167 in accumulation;allocation " in line for line in folded)
    assert summary_of(trace, "--critical")["rows"][0]["file"].endswith("pairs.py")

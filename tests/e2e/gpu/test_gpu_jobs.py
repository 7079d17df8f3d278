"""Ordinary jobs on a real GPU."""

import json
import sys

import pytest
from harness import GPUREC, PACKAGE, Trace
from jobs import ENV, job, line_with, on_ranks, seeded, sums, until_it_hangs

from scripts import PROGRAMS

pytestmark = pytest.mark.gpu


def check_accounted(trace):
    """What holds however a job ends. Returns the summary."""
    summary = json.loads(trace.read("summary", "--by", "line", "--json"))
    assert summary["lost"] == 0 and summary["origin_share"] >= 0.99
    return summary


def check_whole(trace):
    summary = check_accounted(trace)
    assert (summary["untimed"], summary["notes"], summary["complete"]) == ([], [], True)


def record_whole(session, command, flags=()):
    done = session.record(command, flags, env=ENV)
    assert done.returncode == 0, done.stderr
    check_whole(session.trace)
    return done.stdout


@pytest.mark.parametrize("words", ["generate compiled", "generate eager", "jax_train", "mixed"])
def test_a_job_computes_what_it_does_alone(session, words):
    alone = session.start(*job(words), env=ENV)
    ours = record_whole(session, job(words)).split()[-1]
    # XLA picks its kernels by timing them, and they round differently.
    exact = pytest.approx(float(ours), rel=0.05 if words == "jax_train" else 0)
    assert float(session.finish(alone).stdout.split()[-1]) == exact


@pytest.mark.parametrize(
    ("words", "ranks"), [("resnet loader", 1), ("serve", 1), ("ddp straggler", 2)]
)
def test_a_job_that_prints_no_result_computes_what_it_does_alone(session, words, ranks):
    def command():
        return on_ranks(2, seeded(words)) if ranks == 2 else seeded(words)

    alone = session.start(*command(), env=ENV)
    ours = sums(record_whole(session, command()))
    assert len(ours) == ranks and sums(session.finish(alone).stdout) == ours


@pytest.mark.parametrize(
    "mode",
    [
        # Each takes 15 GB of the GPU, so only two run at once.
        pytest.param(mode, marks=pytest.mark.xdist_group(f"resnet{index % 2}"))
        for index, mode in enumerate(["gil", "healthy", "loader", "item", "gc", "sleep"])
    ],
)
def test_training_is_recorded_whole(session, mode):
    assert record_whole(session, job(f"resnet {mode}")) == "ok\n"


def test_training_is_recorded_whole_with_its_operators_and_tensors(session):
    flags = ["--torch-ops", "--memory", "pools"]
    assert record_whole(session, job("resnet loader"), flags) == "ok\n"


def test_a_servers_stall_is_a_call_with_its_line(session):
    assert record_whole(session, job("serve")) == "ok\n"
    assert session.trace.rows(
        """SELECT name, own_line FROM calls
           WHERE start_ns > (SELECT min(end_ns) FROM calls WHERE name = 'cuMemcpyDtoHAsync')
           AND name NOT LIKE 'cuMemcpy%' ORDER BY end_ns - start_ns DESC LIMIT 1"""
    ) == [("cuMemHostAlloc", line_with("serve", "pin_memory"))]


def test_two_ranks_are_recorded_whole_and_their_ranges_end(session):
    assert record_whole(session, on_ranks(2, job("ddp straggler"))).count("ok") == 2
    assert session.trace.rows("SELECT DISTINCT state FROM zones") == [("done",)]


@pytest.mark.alone
@pytest.mark.parametrize("ranks", [8, 40])
def test_ranks_with_loaders_are_recorded_whole_in_a_containers_shared_memory(session, ranks):
    command = on_ranks(ranks, [sys.executable, PROGRAMS / "jobs/loaders.py"])
    done = session.run_in_tmpfs("64m", [GPUREC, "run", "-o", session.path, "--", *command], env=ENV)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"ok {ranks}") == ranks and "nothing lost" in done.stderr
    assert session.trace.rows(
        """SELECT count(DISTINCT process_id), count(DISTINCT state) FROM gpu_ops
           WHERE name LIKE 'nccl%AllReduce%'"""
    ) == [(ranks, 1)]
    check_accounted(session.trace)


def test_a_hang_names_the_rank_that_stopped(session):
    said = until_it_hangs(session, "ddp hang", [], "AllReduce.*which rank 1 did not reach")
    collective = said["collective"]
    assert (collective["waiting"], collective["absent"]) == ([0], [1])
    check_accounted(session.trace)


@pytest.mark.parametrize(("mode", "text"), [("index", "embed(ids)"), ("label", "cross_entropy")])
def test_an_assertion_on_the_device_is_laid_to_its_line(session, mode, text):
    done = session.record(job(f"die {mode}"))
    assert done.returncode == 1 and "device-side assert" in done.stderr
    (process,) = json.loads(session.trace.read("postmortem", "--json"))["processes"]
    assert process["fault"]["candidates"][0]["origin"]["line"] == line_with("die", text)
    check_accounted(session.trace)


@pytest.mark.parametrize(
    ("memory", "allocator"),
    [
        ("backing", "backend:native"),
        ("pools", "backend:native"),
        ("pools", "expandable_segments:True"),
        ("pools", "backend:cudaMallocAsync"),
    ],
)
def test_a_job_that_runs_out_of_memory_is_told_so(session, memory, allocator):
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    done = session.record(job("die oom"), ["--memory", memory], env=env)
    assert done.returncode == 1 and "gpurec: out of memory" in done.stderr
    check_accounted(session.trace)
    if memory == "pools":
        failure = json.loads(session.trace.read("postmortem", "--json"))["out_of_memory"]
        largest = next(owner for owner in failure["owners"] if not owner["cached"])
        assert largest["origin"]["line"] == line_with("die", "embed(ids)")


def test_a_notebook_takes_turns_with_torch_profiler(session):
    done = session.run(*job("notebook"), env={"PYTHONPATH": str(PACKAGE)})
    first, second, theirs, last = done.stdout.splitlines()
    assert (first, second, last) == ("a 10", "b 10", "ok") and theirs.count("(") >= 10
    for name in "abc":
        check_whole(Trace(session, session.folder / f"{name}.gpurec"))


def test_kernels_that_take_turns_with_others_are_counted_at_every_launch(session):
    flags = ["--counters", "sass", "--counters-kernels", "triton_add,numba_scale"]
    assert session.record(job("mixed"), flags).stdout == "ok 20.0\n"
    counted = json.loads(session.trace.read("counters", "--json"))
    threads = sorted(row["calls"] for row in counted["profiles"][0]["functions"])
    assert (threads, counted["notes"]) == ([20 * 1024 * 128, 20 * 4096 * 256], [])

"""--overhead on a real GPU: the program's results, and the answers that it must still give."""

import json
import re
import subprocess
import sys

import pytest
from harness import PACKAGE, Trace, wait_for
from jobs import ENV, job, line_with, on_ranks, seeded, sums

from scripts import PROGRAMS

pytestmark = pytest.mark.gpu

BUDGET = ["--overhead", "1%"]
WHOLE = "a CUDA graph is timed only as a whole, under the name Graph, because "


def record(session, command, flags=BUDGET, code=0, env=ENV):
    done = session.record(command, flags, env=env)
    assert done.returncode == code, done.stderr
    summary = session.trace.summary()
    assert summary["lost"] == 0 and summary["recorder_cost"]["setup_ns"] > 0, done.stderr
    return done.stdout


def counts(trace):
    summary = trace.summary()
    rows = summary["kernels"] + [row for row in summary["untimed"] if row["kind"] == "kernel"]
    return {row["name"]: row["count"] for row in rows}


@pytest.fixture(scope="module", params=["static legacy", "shared per-thread"])
def awkward(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("nvcc") / "awkward"
    runtime, stream = request.param.split()
    flags = ["-std=c++20", "-arch=native", "--cudart", runtime, "--default-stream", stream]
    subprocess.run(["nvcc", *flags, "-o", program, PROGRAMS / "awkward.cu"], check=True)
    return program


@pytest.mark.xdist_group("awkward")
@pytest.mark.parametrize(
    ("case", "kernels", "reason"),
    [
        ("branches", {"stir": 6000, "blend": 2000}, None),
        ("streams", {"stir": 4000}, None),
        ("parameters", {"stir": 20, "Graph": 1990}, "the program changed it"),
        ("updates", {"stir": 20, "Graph": 1990}, "the program changed it"),
        ("memory", {"Graph": 2000}, "it has memory nodes"),
        ("conditions", {"Graph": 2000}, "it has conditional nodes"),
        ("meetings", {"meet": 4000}, None),
        ("resets", {"stir": 6006}, None),
    ],
)
def test_awkward_work_computes_what_it_does_alone(session, awkward, case, kernels, reason):
    alone = session.run(awkward, case)
    assert alone.returncode == 0, alone.stderr
    assert record(session, [awkward, case], ["--overhead", "50%"]) == alone.stdout
    assert counts(session.trace) == kernels
    notes = session.trace.summary()["notes"]
    assert [note.startswith(WHOLE + reason) for note in notes] == [True] * bool(reason)


@pytest.mark.parametrize("words", ["generate compiled", "generate eager", "jax_train", "mixed"])
def test_a_job_computes_what_it_does_alone(session, words):
    alone = session.start(*job(words), env=ENV)
    ours = record(session, job(words)).split()[-1]
    # XLA picks its kernels by timing them, and they round differently.
    exact = pytest.approx(float(ours), rel=0.05 if words == "jax_train" else 0)
    assert float(session.finish(alone).stdout.split()[-1]) == exact
    assert sum(counts(session.trace).values()) > 100


@pytest.mark.parametrize(
    ("words", "ranks"), [("resnet loader", 1), ("serve", 1), ("ddp straggler", 2)]
)
def test_a_seeded_job_computes_the_same_bits(session, words, ranks):
    def command():
        return on_ranks(2, seeded(words)) if ranks == 2 else seeded(words)

    alone = session.start(*command(), env=ENV)
    ours = sums(record(session, command()))
    assert len(ours) == ranks and sums(session.finish(alone).stdout) == ours


@pytest.mark.parametrize("words", ["mixed", "generate eager", "serve"])
def test_every_kernel_that_cupti_sees_is_counted(session, words):
    full = Trace(session, session.folder / "full.gpurec")
    assert session.gpurec("run", "-o", *full.paths, "--", *job(words)).returncode == 0
    record(session, job(words))
    assert counts(session.trace) == counts(full)


@pytest.mark.xdist_group("resnet0")
@pytest.mark.parametrize("mode", ["gil", "healthy", "item", "gc", "sleep"])
def test_training_runs_to_its_end(session, mode):
    assert record(session, job(f"resnet {mode}")) == "ok\n"


@pytest.mark.alone
def test_a_servers_slow_step_is_found_at_its_line(session):
    record(session, job("serve"))
    steps = session.trace.summary()["steps"]
    assert abs(steps["count"] - 3000) <= 1 and abs(steps["slowest"]["step"] - 2001) <= 1
    line = line_with("serve", "pin_memory")
    assert re.search(
        rf"cuMemHostAlloc was called at \S*serve.py:{line}", session.trace.read("summary")
    )


def test_torch_profiler_gets_the_programs_kernels_and_none_of_ours(session):
    def theirs():
        events = json.loads((session.folder / "1.json").read_text())["traceEvents"]
        return sorted(event["name"] for event in events if event.get("cat") == "kernel")

    command = [sys.executable, PROGRAMS / "torch_beside.py", "twice"]
    env = {"PYTHONPATH": str(PACKAGE)}
    assert session.run(*command, env=env).returncode == 0
    alone = theirs()
    record(session, command, env=env)
    assert theirs() == alone and len(alone) > 100


@pytest.mark.parametrize(("mode", "kernel"), [("index", "gather"), ("label", "nll_loss_forward")])
def test_a_fault_is_among_a_few_launches(session, mode, kernel):
    record(session, job(f"die {mode}"), code=1)
    (process,) = json.loads(session.trace.read("postmortem", "--json"))["processes"]
    names = [op["name"] for op in process["fault"]["candidates"]]
    assert any(kernel in name for name in names) and len(names) <= 256, names
    text = session.trace.read("postmortem")
    print(text)
    assert len(names) == 1 or f"one of these {len(names)} launches" in text


def test_running_out_of_memory_is_told(session):
    done = session.record(job("die oom"), [*BUDGET, "--memory", "pools"])
    assert done.returncode == 1 and "gpurec: out of memory" in done.stderr


def test_a_hang_is_among_a_few_launches(session):
    command = session.recording(on_ranks(2, job("ddp hang")), [*BUDGET, "--hang-after", "4s"])
    log = session.folder / "log"
    with log.open("w") as stderr:
        launcher = session.start(*command, env=ENV, stderr=stderr)
    steps_done = "SELECT count(*) FROM calls WHERE name = 'cuCtxSynchronize'"
    try:
        wait_for(lambda: "AllReduce" in log.read_text() and session.trace.value(steps_done) > 20)
        processes = json.loads(session.trace.read("postmortem", "--json"))["processes"]
        print(session.trace.read("postmortem"))
    finally:
        launcher.terminate()  # The ranks have process groups of their own, which torchrun ends.
        session.finish(launcher)
    names = {
        process["rank"]: [op["name"] for each in process["streams"] for op in each["candidates"]]
        for process in processes
    }
    assert any("AllReduce" in name for name in names[0]) and len(names[0]) < 100
    assert names[1] == []

"""What `--overhead` costs on an NVIDIA GPU, and how near its answers are to those of a full trace.

Every figure is a mean with its 95% interval, and no turn is left out.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from overhead import (
    GPUREC,
    HERE,
    WORKLOADS,
    Worker,
    build_launcher,
    find_nvcc,
    stop_all,
    tracer_commands,
)

MODELS = ("train", "graph", "eager")

# The shorter the turns, the less of the machine's own drift lies between them.
STEPS_IN_A_TURN = {"train": 1, "graph": 10, "eager": 4, "launch": 1}


def recording(trace: Path, budget: str | None = None) -> list[str]:
    flags = ["--overhead", budget] if budget else []
    return [GPUREC, "run", "--force", "-o", str(trace), *flags, "--"]


def summary_of(trace: Path, *flags: str) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(
        subprocess.check_output([GPUREC, "summary", "--json", *flags, trace])
    )
    return summary


def added(pairs: Sequence[Sequence[float]]) -> str:
    """How much longer the first of each pair took than the second."""
    base = statistics.mean(second for _, second in pairs)
    more = [(first - second) / base for first, second in pairs]
    reach = 2 + 4 / (len(more) - 1)  # Close to Student's t.
    return f"{statistics.mean(more):+.2%} ± {reach * statistics.stdev(more) / len(more) ** 0.5:.2%}"


def started(workers: Iterable[Worker]) -> list[Worker]:
    """Nothing is measured while any of them starts."""
    everyone = list(workers)
    for worker in everyone:
        worker.answer()
    return everyone


def pass_through(folder: Path, _launcher: Path, _seconds: int) -> None:
    program = folder / "pass_through"
    subprocess.run(
        [find_nvcc(), "-O2", "-arch=native", "-o", program, HERE / "pass_through.cu"], check=True
    )
    command = [*recording(folder / "paused.gpurec", "1%")[:-1], "--paused", "--", str(program)]
    lines = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()
    pairs = [[float(word) for word in line.split()] for line in lines]
    more = statistics.mean(hooked - plain for hooked, plain in pairs)
    print(f"Passing an empty launch through: {more * 1e9:+.0f} ns, {added(pairs)}")


def in_one_process(folder: Path, launcher: Path, seconds: int) -> None:
    cases = [(name, "1%") for name in (*MODELS, "launch")] + [("graph", "50%")]
    traces = [folder / f"alternating{index}.gpurec" for index in range(len(cases))]
    workers = started(
        Worker(budget, recording(trace, budget), launcher, name)
        for trace, (name, budget) in zip(traces, cases, strict=True)
    )
    # Eager work varies most, and the last two cases have much to show.
    lengths = [seconds * (4 if name == "eager" else 1) for name in MODELS] + [2, 2]
    figures = [
        json.loads(worker.ask(f"alternate {name} {STEPS_IN_A_TURN[name]} {length}"))
        for worker, (name, _), length in zip(workers, cases, lengths, strict=True)
    ]
    stop_all(workers)
    for (name, budget), pairs, trace in zip(cases, figures, traces, strict=True):
        summary = summary_of(trace)
        query = "SELECT count(*) AS n FROM gpu_ops WHERE kind = 'kernel' AND state = 'done'"
        (timed,) = json.loads(subprocess.check_output([GPUREC, "query", "--json", trace, query]))
        print(
            f"{WORKLOADS[name]}, --overhead {budget} against no hooks: {added(pairs)} in "
            f"{len(pairs)} pairs; its receipt says {summary['recorder_cost']['share']:.2%}, and "
            f"{timed['n'] / summary['devices'][0]['kernels']:.1%} of kernels were timed"
        )


def across_processes(folder: Path, launcher: Path, seconds: int) -> None:
    """A process has a speed of its own, so the spread is that of the processes' means."""
    teams = []
    for index in range(6):
        commands = {"none": [], "1%": recording(folder / f"team{index}.gpurec", "1%")}
        if index < 3:
            others = tracer_commands(folder / str(index))
            commands |= {name: others[name] for name in ("nsys", "torch") if name in others}
        teams.append([Worker(name, prefix, launcher) for name, prefix in commands.items()])
    everyone = started(worker for team in teams for worker in team)
    for name in MODELS:
        times = defaultdict(list)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for worker in random.sample(everyone, len(everyone)):
                times[worker].append(
                    worker.measure(name, {"train": 6, "graph": 200, "eager": 25}[name])
                )
        pairs = defaultdict(list)
        for alone, *traced in teams:
            for worker in traced:
                pairs[worker.tracer].append(
                    [statistics.mean(times[each]) for each in (worker, alone)]
                )
        step = statistics.mean(statistics.mean(times[team[0]]) for team in teams)
        cells = "; ".join(f"{tracer} {added(each)}" for tracer, each in pairs.items())
        print(f"{WORKLOADS[name]}, {step * 1e3:.3f} ms with no tracer: {cells}", flush=True)
    stop_all(everyone)


def by_name(summary: dict[str, Any]) -> dict[str, Any]:
    return {row["name"]: row for row in summary["kernels"]}


def compare_counts(name: str, full: dict[str, Any], ours: dict[str, Any]) -> None:
    theirs, estimates = by_name(full), by_name(ours)
    miscounted = sum(
        theirs.get(kernel, {}).get("count") != estimates.get(kernel, {}).get("count")
        for kernel in theirs | estimates
    )
    print(f"{WORKLOADS[name]}: {miscounted} of {len(theirs)} kernels have another count")


def compare_totals(full: dict[str, Any], again: dict[str, Any], ours: dict[str, Any]) -> None:
    repeated, estimates = by_name(again), by_name(ours)
    for kernel, row in list(by_name(full).items())[:10]:
        estimate = estimates[kernel]
        off = estimate["total_ns"] - row["total_ns"]
        total, error = row["total_ns"], estimate["error_ns"]
        print(
            f"  {off / total:+6.1%}, stated ±{error / total:5.1%}"
            f"{'' if abs(off) <= error else ' OUTSIDE'}, another full trace "
            f"{repeated[kernel]['total_ns'] / total - 1:+6.1%}: {row['count']:7} of "
            f"{total / row['count']:9.0f} ns, {kernel[:50]}"
        )


def accuracy(folder: Path, launcher: Path, _seconds: int) -> None:
    """Three processes run the same steps, for ten seconds of the one under the budget.

    Times are compared only for those, since the processes share the GPU as they start.
    """
    budgets = {"full": None, "again": None, "budget": "1%"}
    traces = {(name, run): folder / f"{name}-{run}.gpurec" for name in MODELS for run in budgets}
    workers = {
        (name, run): Worker("gpurec", recording(trace, budgets[run]), launcher, name)
        for (name, run), trace in traces.items()
    }
    started(workers.values())
    began = {}
    for name in MODELS:
        lengths = {run: workers[name, run].measure(name, 20) for run in budgets}
        for run in budgets:
            began[name, run] = time.monotonic_ns()
            workers[name, run].measure(name, round(10 / lengths["budget"]))
    stop_all(list(workers.values()))
    wholes = {key: summary_of(trace) for key, trace in traces.items()}

    def in_steps(key: tuple[str, str]) -> dict[str, Any]:
        start = began[key] - wholes[key]["start_ns"]
        return summary_of(traces[key], "--from", f"{start // 1000}us")

    for name in MODELS:
        full, again, ours = (in_steps((name, run)) for run in budgets)
        compare_counts(name, wholes[name, "full"], wholes[name, "budget"])
        compare_totals(full, again, ours)
        full_device, our_device = full["devices"][0], ours["devices"][0]
        # A full trace makes the steps longer, so its busy time is held against our span.
        span, untimed = our_device["span_ns"], our_device["untimed_ns"]
        print(
            f"  busy {our_device['busy_ns'] / (span - untimed):.1%} "
            f"±{our_device['busy_error_ns'] / span:.1%}, with {untimed / span:.1%} not timed; "
            f"by the full trace {full_device['busy_ns'] / span:.1%}, which itself ran at "
            f"{full_device['busy_ns'] / full_device['span_ns']:.1%}"
        )


def on_the_driver(prefix: Sequence[str], text: str) -> bytes:
    env = os.environ | {"PYTHONPATH": str(HERE.parents[1] / "tests/e2e/programs")}
    command = [*prefix, sys.executable, "-c", "from on_cuda import *" + text]
    return subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL)


EMPTY = """
import time
graph = instantiate(capture(lambda: [launch("tock") for _ in range(512)]))
start = time.perf_counter()
for _ in range(200): replay(graph)
sync()
print((time.perf_counter() - start) / (200 * 512) * 1e9)
for _ in range(20_000): launch("tick"); sync()
"""


def empty_kernel(folder: Path, _launcher: Path, _seconds: int) -> None:
    """Where neither a full trace nor stamps can be exact."""
    print(f"With no tracer, an empty node takes {float(on_the_driver([], EMPTY)):.0f} ns in all")
    for budget in (None, "50%"):
        on_the_driver(recording(folder / "empty.gpurec", budget), EMPTY)
        kernels = summary_of(folder / "empty.gpurec")["kernels"]
        means = {row["name"]: row["total_ns"] / row["count"] for row in kernels}
        print(
            f"  {'stamps give' if budget else 'a full trace gives'} it {means['tock']:.0f} ns, "
            f"and an empty launch {means['tick']:.0f} ns"
        )


TWINS = """
def used():
    unused, total = c_size_t(), c_size_t()
    call("cuMemGetInfo_v2", byref(unused), byref(total))
    return total.value - unused.value
before = used()
for _ in range(64):
    replay(instantiate(capture(lambda: [launch() for _ in range(512)])))
sync()
print(used() - before)
"""


def twin_memory(folder: Path, _launcher: Path, _seconds: int) -> None:
    """With as many nodes as may have twins, each of which is replayed."""
    alone, ours = (
        int(on_the_driver(prefix, TWINS))
        for prefix in ([], recording(folder / "twins.gpurec", "50%"))
    )
    print(
        f"Graphs of 32,768 nodes take {alone >> 20} MiB of the GPU, and with twins {ours >> 20} MiB"
    )


PARTS = {
    each.__name__: each
    for each in (
        pass_through,
        in_one_process,
        across_processes,
        accuracy,
        empty_kernel,
        twin_memory,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--seconds", type=int, default=10, help="for each cost of each workload")
    parser.add_argument("--keep", type=Path, help="a folder for the traces")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        launcher = build_launcher(Path(name))
        for part in options.parts or PARTS:
            PARTS[part](options.keep or Path(name), launcher, options.seconds)


if __name__ == "__main__":
    main()

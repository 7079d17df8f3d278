"""What `--overhead 1%` and `--memory pools` cost on an NVIDIA GPU, and how good the estimates are.

Sampling makes a few turns slow, so this takes means where overhead.py takes medians.
"""

import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from overhead import GPUREC, WORKLOADS, Worker, build_launcher

FLAGS = {"full": [], "budget": ["--overhead", "1%"], "pools": ["--memory", "pools"]}
ROUNDS = 10
UNITS_IN_A_ROUND = {"train": 5, "graph": 30, "eager": 5}  # Turns in a row: about a second.


def slowdown(ours: list[float], floor: list[float]) -> str:
    ratios = [a / b - 1 for a, b in zip(ours, floor, strict=True)]
    error = 2 * statistics.stdev(ratios) / len(ratios) ** 0.5
    return f"{sum(ours) / sum(floor) - 1:+.2%} ± {error:.2%}"


def kernel_totals(trace: Path) -> dict[str, int]:
    summary = json.loads(subprocess.check_output([GPUREC, "summary", "--json", trace]))
    return {row["name"]: row["total_ns"] for row in summary["kernels"]}


def compare(workload: str, tracers: list[str], launcher: Path) -> dict[str, list[float]]:
    workers = [Worker("none", [], launcher, workload)] if "budget" in tracers else []
    for tracer in tracers:
        record = [
            GPUREC,
            "run",
            "--force",
            "-o",
            f"{launcher.parent}/{tracer}",
            *FLAGS[tracer],
            "--",
        ]
        workers.append(Worker(tracer, record, launcher, workload))
    for worker in workers:
        worker.answer()
    times: dict[str, list[float]] = {worker.tracer: [] for worker in workers}
    for _ in range(ROUNDS):
        for worker in random.sample(workers, len(workers)):
            turns = range(UNITS_IN_A_ROUND[workload])
            times[worker.tracer].append(sum(worker.measure(workload) for _ in turns))
    for worker in workers:
        worker.stop()
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        launcher = build_launcher(Path(name))
        for workload in ("train", "graph"):
            times = compare(workload, ["full", "budget"], launcher)
            full, sampled = (kernel_totals(Path(name, tracer)) for tracer in ("full", "budget"))
            worst = max(
                abs(sampled.get(kernel, 0) / full[kernel] - 1) for kernel in list(full)[:10]
            )
            print(
                f"{WORKLOADS[workload]}: {slowdown(times['budget'], times['none'])} on a budget, "
                f"{slowdown(times['full'], times['none'])} without; "
                f"the top ten kernels' totals are within {worst:.1%}"
            )
        times = compare("eager", ["full", "pools"], launcher)
        print(f"{WORKLOADS['eager']}: pools add {slowdown(times['pools'], times['full'])}")


if __name__ == "__main__":
    main()

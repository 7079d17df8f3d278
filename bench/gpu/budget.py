"""What default flags and `--overhead 1%` cost on an NVIDIA GPU, against what `summary` estimates.

Each runs one long turn, since a budget is spent over seconds, between two turns with no tracer.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from overhead import GPUREC, WORKLOADS, Worker, build_launcher, stop_all

FLAGS = {"default flags": [], "--overhead 1%": ["--overhead", "1%"]}
STEPS = {"graph": 4000, "eager": 400, "train": 50}


def compare(workload: str, alone: Worker, recorded: dict[Path, Worker]) -> None:
    steps = STEPS[workload]
    after = alone.measure(workload, steps // 2)
    times = []
    for worker in recorded.values():
        before, step = after, worker.measure(workload, steps)
        after = alone.measure(workload, steps // 2)
        times.append((step * steps, (before + after) / 2 * steps))
    stop_all([alone, *recorded.values()])
    totals = []
    for (trace, worker), (seconds, floor) in zip(recorded.items(), times, strict=True):
        summary = json.loads(subprocess.check_output([GPUREC, "summary", "--json", trace]))
        totals.append({row["name"]: row["total_ns"] for row in summary["kernels"]})
        estimate = summary["recorder_cost"]["ns"] / 1e9
        print(
            f"{WORKLOADS[workload]}, {worker.tracer}: {seconds / floor - 1:+.1%}, "
            f"estimated as {estimate / floor:+.1%}"
        )
    full, sampled = totals
    # A graph has fewer than ten, and the next are those of the start-up.
    top = [kernel for kernel in list(full)[:10] if full[kernel] >= sum(full.values()) / 100]
    worst = max(abs(sampled.get(kernel, 0) / full[kernel] - 1) for kernel in top)
    print(
        f"  The budget's kernel time is {sum(sampled.values()) / sum(full.values()) - 1:+.1%} off, "
        f"and that of its worst of the top {len(top)} kernels {worst:.1%}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        launcher = build_launcher(Path(name))
        teams = {}
        for workload in STEPS:
            recorded = {}
            for index, (title, flags) in enumerate(FLAGS.items()):
                trace = Path(name, f"{workload}{index}.gpurec")
                command = [GPUREC, "run", "-o", str(trace), *flags, "--"]
                recorded[trace] = Worker(title, command, launcher, workload)
            teams[workload] = Worker("none", [], launcher, workload), recorded
        for alone, recorded in teams.values():
            for worker in (alone, *recorded.values()):
                worker.answer()
        for workload, team in teams.items():
            compare(workload, *team)


if __name__ == "__main__":
    main()

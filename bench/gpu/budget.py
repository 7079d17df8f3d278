"""What default flags and `--overhead 1%` cost on an NVIDIA GPU, against what `summary` estimates.

Each worker runs one long turn, since a budget is spent over seconds, and only that turn is read.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from overhead import GPUREC, WORKLOADS, Worker, build_launcher

FLAGS = {"default flags": [], "--overhead 1%": ["--overhead", "1%"]}
STEPS = {"graph": 4000, "eager": 400, "train": 50}


def read(*words: object) -> Any:
    return json.loads(subprocess.check_output([GPUREC, *map(str, words), "--json"]))


def summarize_last(trace: Path, seconds: float) -> Any:
    end = (
        "SELECT max(end_ns) - (SELECT start_ns FROM runs) AS ns FROM calls WHERE name LIKE '%Sync%'"
    )
    end_ns = read("query", trace, end)[0]["ns"]
    return read(
        "summary", trace, "--from", f"{end_ns - int(seconds * 1e9)}ns", "--to", f"{end_ns}ns"
    )


def compare(workload: str, alone: Worker, recorded: dict[Path, Worker]) -> None:
    steps = STEPS[workload]
    floor = alone.measure(workload, steps) * steps
    alone.stop()
    totals = []
    for trace, worker in recorded.items():
        seconds = worker.measure(workload, steps) * steps
        worker.stop()
        summary = summarize_last(trace, seconds)
        totals.append({row["name"]: row["total_ns"] for row in summary["kernels"]})
        estimate = summary["recorder_cost"]["ns"] / 1e9
        print(
            f"{WORKLOADS[workload]}, {worker.tracer}: {seconds / floor - 1:+.1%}, "
            f"estimated as {estimate / floor:+.1%}"
        )
    full, sampled = totals
    worst = max(abs(sampled.get(kernel, 0) / full[kernel] - 1) for kernel in list(full)[:10])
    print(
        f"  The budget's kernel time is {sum(sampled.values()) / sum(full.values()) - 1:+.1%} off, "
        f"and that of its worst of the top ten kernels {worst:.1%}"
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
                recorded[trace] = Worker(title, command, launcher)
            teams[workload] = Worker("none", [], launcher), recorded
        for alone, recorded in teams.values():
            for worker in (alone, *recorded.values()):
                worker.answer()
                worker.measure("train")
        for workload, team in teams.items():
            compare(workload, *team)


if __name__ == "__main__":
    main()

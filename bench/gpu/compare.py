"""What ways of recording cost against the first of them, on an NVIDIA GPU.

    compare.py "old/bin/gpurec run" "build/dist/bin/gpurec run" "... run --sample-rate 0"

Teams of processes, one under each, take turns on one core. Each figure is a mean with its 95%
interval. To see what chance alone gives, name the first way twice.
"""

import argparse
import random
import shlex
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from budget import added, started
from overhead import WORKLOADS, Worker, build_launcher, stop_all

STEPS_IN_A_TURN = {"train": 4, "eager": 20, "graph": 100, "launch": 4}


def start_team(ways: list[str], stem: Path, launcher: Path) -> list[Worker]:
    """In a random order, in case that of their starts matters."""
    workers = {}
    for index in random.sample(range(len(ways)), len(ways)):
        prefix = [*shlex.split(ways[index]), "-o", f"{stem}-{index}.gpurec", "--"]
        workers[index] = Worker("gpurec", prefix, launcher)
    return [workers[index] for index in range(len(ways))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="+")
    parser.add_argument("--teams", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=30, help="for each workload")
    parser.add_argument("--work", nargs="+", choices=WORKLOADS, default=["train", "eager"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        launcher = build_launcher(folder)
        teams = [start_team(options.ways, folder / str(n), launcher) for n in range(options.teams)]
        everyone = started(worker for team in teams for worker in team)
        for work in options.work:
            times = defaultdict(list)
            deadline = time.monotonic() + options.seconds
            while time.monotonic() < deadline:
                for team in teams:
                    for worker in random.sample(team, len(team)):
                        times[worker].append(worker.measure(work, STEPS_IN_A_TURN[work]))
            means = [[statistics.mean(times[worker]) for worker in team] for team in teams]
            print(f"{WORKLOADS[work]}, {statistics.mean(row[0] for row in means) * 1e3:.3f} ms")
            for index, way in enumerate(options.ways[1:], 1):
                print(f"  {added([(row[index], row[0]) for row in means])}  {way}", flush=True)
        stop_all(everyone)


if __name__ == "__main__":
    main()

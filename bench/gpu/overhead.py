"""What recording costs on an NVIDIA GPU, beside no tracer, bare CUPTI, nsys and torch.profiler.

Each generation starts one worker process for each tracer, and they take turns on one core. A
generation gives one pair for each tracer: the time of all its turns against that of no tracer.
No turn is left out, since tracers stall now and then to hand over a buffer.
"""

import argparse
import glob
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
PACKAGE = BUILD / "dist/lib/gpurec/python"
WORKLOADS = {
    "launch": "Empty launch",
    "train": "Training step",
    "eager": "Eager decode",
    "graph": "Decode as a graph",
}

# Seconds for one unit, by workload and tracer, one for each generation.
Results = dict[tuple[str, str], list[float]]


def find_nvcc() -> str:
    return shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"


def find_nsys() -> str | None:
    bundled = glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys")
    return shutil.which("nsys") or next(iter(bundled), None)


def tracer_commands(stem: Path) -> dict[str, list[str]]:
    commands = {
        "none": [],
        "bare": ["env", f"CUDA_INJECTION64_PATH={BUILD / 'kit/libbare_cupti.so'}"],
        "gpurec": [GPUREC, "run", "--force", "-o", f"{stem}.gpurec", "--"],
        "pools": [
            GPUREC,
            "run",
            "--memory",
            "pools",
            "-o",
            f"{stem}-pools.gpurec",
            "--force",
            "--",
        ],
        "torch": [],
    }
    if nsys := find_nsys():
        # Its cheapest setting that still records kernels and the calls behind them.
        flags = ["--trace=cuda", "--sample=none", "--cpuctxsw=none", "--cuda-graph-trace=node"]
        commands["nsys"] = [nsys, "profile", *flags, "-f", "true", "-o", f"{stem}-nsys"]
    return commands


class Worker:
    def __init__(self, tracer: str, prefix: Sequence[str], launcher: Path, *only: str) -> None:
        core = max(os.sched_getaffinity(0))
        self.tracer = tracer
        self.process = subprocess.Popen(
            [
                *prefix,
                sys.executable,
                str(HERE / "worker.py"),
                str(launcher),
                tracer,
                str(core),
                *only,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(PACKAGE)},
            text=True,
            start_new_session=True,
        )

    def answer(self) -> str:
        assert self.process.stdout
        chatter = ""
        while not (line := self.process.stdout.readline()).startswith("="):
            if not line:
                sys.exit(f"the worker under {self.tracer} ended early:\n{chatter}")
            chatter += line
        return line[1:]

    def measure(self, workload: str, steps: int | None = None) -> float:
        return float(self.ask(f"{workload} {steps or ''}"))

    def ask(self, line: str) -> str:
        print(line, file=self.process.stdin, flush=True)
        return self.answer()

    def stop(self) -> None:
        """Ends it, and makes sure that its figures are those of a tracer at work."""
        try:
            output, _ = self.process.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            raise
        proofs = {"none": "", "torch": "", "bare": "kernels", "nsys": "Generat"}
        proof = proofs.get(self.tracer, "nothing lost")
        if proof not in output or "bare: 0 kernels" in output:
            sys.exit(f"{self.tracer} did not record the run:\n{output}")


def stop_all(workers: list[Worker]) -> None:
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(Worker.stop, workers))


def start_generation(stem: Path, launcher: Path) -> list[Worker]:
    return [Worker(tracer, prefix, launcher) for tracer, prefix in tracer_commands(stem).items()]


def take_turns(workers: list[Worker], turns: int, results: Results) -> None:
    for workload in WORKLOADS:
        times = defaultdict(list)
        # A training step is long, and the GPU sets its pace.
        for _ in range(1 if workload == "train" else turns):
            for worker in random.sample(workers, len(workers)):
                times[worker.tracer].append(worker.measure(workload))
        for tracer, values in times.items():
            results[workload, tracer].append(statistics.mean(values))


def run_generations(generations: list[list[Worker]], turns: int, results: Results) -> None:
    """Nothing is measured while any worker starts or stops."""
    began = time.monotonic()
    everyone = [worker for workers in generations for worker in workers]
    for worker in everyone:
        worker.answer()
    for workers in generations:
        take_turns(workers, turns, results)
    stop_all(everyone)
    print(f"{len(generations)} generations took {time.monotonic() - began:.0f} s", file=sys.stderr)


def added(results: Results, workload: str, tracer: str) -> list[float]:
    pairs = zip(results[workload, tracer], results[workload, "none"], strict=True)
    return [traced - alone for traced, alone in pairs]


def print_table(results: Results, tracers: Sequence[str]) -> None:
    print("| Work | No tracer | " + " | ".join(tracers) + " |")
    print("|---" * (len(tracers) + 2) + "|")
    for workload, title in WORKLOADS.items():
        alone = statistics.median(results[workload, "none"])
        scale, unit = (1e6, " µs") if workload == "launch" else (100 / alone, "%")
        cells = [f"{alone * 1e6:,.2f} µs"]
        for tracer in tracers:
            values = [value * scale for value in added(results, workload, tracer)]
            low, middle, high = statistics.quantiles(values, method="inclusive")
            cells.append(f"{middle:+.2f}{unit} ({low:+.2f} to {high:+.2f})")
        print(f"| {title} | " + " | ".join(cells) + " |")


def print_targets(results: Results) -> None:
    def slower(workload: str, tracer: str, other: str = "none") -> float:
        pairs = zip(results[workload, tracer], results[workload, other], strict=True)
        return statistics.median(ours / theirs - 1 for ours, theirs in pairs)

    def judge(what: str, value: float, limit: float) -> None:
        print(
            f"{what}: {value:+.1%}, at most {limit:+.1%}: {'met' if value <= limit else 'NOT MET'}"
        )

    judge("Training", slower("train", "gpurec"), max(0.02, slower("train", "bare") + 0.005))
    if ("eager", "nsys") in results:
        judge("Eager decode", slower("eager", "gpurec"), slower("eager", "nsys") / 3)
    judge("Graph decode, over bare CUPTI", slower("graph", "gpurec", "bare"), 0)
    for workload in ("train", "eager"):
        judge(f"--memory pools, {workload}", slower(workload, "pools", "gpurec"), 0.03)


def print_size(trace: Path) -> None:
    summary = json.loads(subprocess.check_output([GPUREC, "summary", "--json", str(trace)]))
    kernels = sum(device["kernels"] for device in summary["devices"])
    print(f"On disk: {trace.stat().st_size / kernels:.1f} bytes for each of {kernels:,} kernels")


def build_launcher(folder: Path) -> Path:
    launcher = folder / "empty_launch.so"
    flags = ["-O2", "-arch=native", "-shared", "-Xcompiler", "-fPIC", "-std=c++20"]
    flags.append(f"-I{HERE.parents[1] / 'src'}")
    sources = [HERE / "empty_launch.cu", HERE / "bypass.cpp"]
    subprocess.run([find_nvcc(), *flags, "-o", launcher, *sources], check=True)
    return launcher


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=10)
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=600, help="start no generation after this")
    parser.add_argument(
        "--at-once",
        type=int,
        default=5,
        help="generations to start together, at 12 GB of the GPU each",
    )
    options = parser.parse_args()

    results: Results = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        launcher = build_launcher(folder)
        deadline = time.monotonic() + options.seconds
        done = 0
        while done < 2 or (done < options.generations and time.monotonic() < deadline):
            stems = [folder / str(done + index) for index in range(options.at_once)]
            generations = [start_generation(stem, launcher) for stem in stems]
            run_generations(generations, options.turns, results)
            done += options.at_once
        print_table(results, [tracer for tracer in tracer_commands(folder) if tracer != "none"])
        print(f"\nMedians of {done} pairs, with their quartiles.\n")
        print_targets(results)
        print_size(folder / "0.gpurec")


if __name__ == "__main__":
    main()

"""Runs a workload each time its name comes on stdin, and prints the seconds that one unit took.

A number after the name says how many steps to run. The host waits for the GPU after every step.
"alternate NAME STEPS SECONDS" runs pairs of turns, with gpurec's hooks bypassed in one of each.
"""

import contextlib
import ctypes
import json
import os
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch


@dataclass(frozen=True)
class Workload:
    run: Callable[[], object]
    repeats: int
    units: int = 1  # In one run.
    # For one that takes much of the GPU, and so gives it back after a turn: a small run that loads
    # its code while other workers do the same.
    rehearse: Callable[[], object] | None = None


def transformer(layers: int, width: int) -> torch.nn.Module:
    options = {"device": "cuda", "dtype": torch.bfloat16}
    layer = torch.nn.TransformerEncoderLayer(
        width, 16, 4 * width, dropout=0.0, batch_first=True, norm_first=True, **options
    )
    return torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def make_workloads(launcher: str) -> dict[str, Workload]:
    launch_empty = ctypes.CDLL(launcher).launch_empty
    model = transformer(layers=12, width=1024)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    batch = torch.randn(16, 1024, 1024, device="cuda", dtype=torch.bfloat16)
    token = batch[:1, :1].clone()

    def train(sequences: int = len(batch)) -> None:
        model(batch[:sequences]).float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    def decode() -> None:
        with torch.no_grad():
            model(token)

    decode()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        decode()
    return {
        "launch": Workload(lambda: launch_empty(2000), repeats=1, units=2000),
        "train": Workload(train, repeats=2, rehearse=lambda: train(1)),
        "eager": Workload(decode, repeats=12),
        "graph": Workload(graph.replay, repeats=50),
    }


def time_steps(workload: Workload, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        workload.run()
        torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(workload: Workload, repeats: int) -> float:
    time_steps(workload, 1)  # Another worker has had the caches and the GPU.
    seconds = time_steps(workload, repeats)
    if workload.rehearse:
        torch.cuda.empty_cache()
    return seconds / (repeats * workload.units)


def alternate(
    workload: Workload, launcher: str, steps: int, seconds: int
) -> list[tuple[float, float]]:
    import gpurec

    bypass_hooks = ctypes.CDLL(launcher).bypass_hooks

    def turn(recorded: bool) -> float:
        gpurec.resume() if recorded else gpurec.pause()
        time_steps(workload, 1)  # The recorder notes the change, which no user's step pays for.
        if recorded:
            return time_steps(workload, steps)
        bypass_hooks(True)
        length = time_steps(workload, steps)
        bypass_hooks(False)
        return length

    measure(replace(workload, rehearse=None), 1)
    turns = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        turns.append({on: turn(on) for on in random.sample([True, False], 2)})
    gpurec.resume()
    return [(pair[True], pair[False]) for pair in turns]


def main() -> None:
    launcher, tracer, core, *only = sys.argv[1:]
    workloads = make_workloads(launcher)
    with torch.profiler.profile() if tracer == "torch" else contextlib.nullcontext():
        for name in only or workloads:
            (workloads[name].rehearse or workloads[name].run)()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        # Only this thread, and only now, so that a tracer's own threads keep every core.
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {int(core)})
        print("=ready", flush=True)
        for line in sys.stdin:
            name, *steps = line.split()
            if name == "alternate":
                pairs = alternate(workloads[steps[0]], launcher, *map(int, steps[1:]))
                print(f"={json.dumps(pairs)}", flush=True)
                continue
            workload = workloads[name]
            print(f"={measure(workload, int(steps[0]) if steps else workload.repeats)}", flush=True)
        os.sched_setaffinity(0, cores)  # Or all the workers would exit on that one core.
        if tracer == "torch":
            os._exit(0)  # Stopping it takes minutes, and is not what is measured.


if __name__ == "__main__":
    main()

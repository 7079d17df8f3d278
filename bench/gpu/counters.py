"""What device counters cost on an NVIDIA GPU, and what a profile-guided build gains.

Four builds of one divergent kernel take turns in one process. Exits 1 if counting by the warp
costs more than half of what an atomic for each thread costs.
"""

import argparse
import ctypes
import random
import statistics
import sys
import time
from pathlib import Path

FILES = Path(__file__).resolve().parents[2] / "build/kit/counters"
BUILDS = {
    "plain": "No counters",
    "first": "One atomic for each warp",
    "per_thread": "One atomic for each thread",
    "guided": "Guided by a profile",
}
BLOCK = 256
TARGET = 0.5


class Gpu:
    def __init__(self, blocks: int) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.blocks = blocks
        self.results = ctypes.c_uint64()
        self.call("cuInit", 0)
        self.call("cuCtxCreate_v4", ctypes.byref(ctypes.c_void_p()), None, 0, 0)
        self.call("cuMemAlloc_v2", ctypes.byref(self.results), ctypes.c_size_t(blocks * BLOCK * 4))

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self.driver, name)(*arguments):
            sys.exit(f"{name} failed with CUDA error {code}")

    def load(self, build: str) -> ctypes.c_void_p:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoad", ctypes.byref(module), bytes(FILES / f"{build}.ptx"))
        self.call("cuModuleGetFunction", ctypes.byref(function), module, b"first")
        return function

    def seconds(self, function: ctypes.c_void_p, launches: int) -> float:
        """For one launch."""
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(self.results))
        shape = (self.blocks, 1, 1, BLOCK, 1, 1)
        start = time.perf_counter()
        for _ in range(launches):
            self.call("cuLaunchKernel", function, *shape, 0, None, parameters, None)
        self.call("cuCtxSynchronize")
        return (time.perf_counter() - start) / launches


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=4096, help=f"of {BLOCK} threads")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()

    gpu = Gpu(options.blocks)
    functions = {build: gpu.load(build) for build in BUILDS}
    # A turn takes about 50 ms, so that launching and waiting do not show.
    launches = {build: int(0.05 / gpu.seconds(one, 2)) + 1 for build, one in functions.items()}
    rounds = [
        {
            build: gpu.seconds(functions[build], launches[build])
            for build in random.sample(list(BUILDS), len(BUILDS))
        }
        for _ in range(options.rounds)
    ]

    print("| Build | ms | Against no counters |\n|---|---|---|")
    for build, title in BUILDS.items():
        ms = statistics.median(one[build] for one in rounds) * 1000
        print(f"| {title} | {ms:.3f} | {spread([one[build] / one['plain'] for one in rounds])} |")
    shares = [(one["first"] - one["plain"]) / (one["per_thread"] - one["plain"]) for one in rounds]
    print(f"\nThe cost by the warp, as a share of that by the thread: {spread(shares)}")
    return int(statistics.median(shares) > TARGET)


if __name__ == "__main__":
    sys.exit(main())

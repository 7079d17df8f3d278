"""Records 50 million kernels, from graphs and eager, and watches the memory on both sides."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GPUREC = str(ROOT / "build/dist/bin/gpurec")
PARTS = 5
KERNELS_IN_A_ROUND = 1000

PROGRAM = """
import sys
from on_cuda import *
executable = instantiate(capture(lambda: [launch("tick") for _ in range(490)]))
for part in range(int(sys.argv[1])):
    for _ in range(int(sys.argv[2])):
        replay(executable)
        for _ in range(20):
            launch("tock")
        replay(executable)
        sync()
    resident = int(open("/proc/self/statm").read().split()[1]) * 4096
    unused, total = c_size_t(), c_size_t()
    if hasattr(cuda, "cuMemGetInfo_v2"):
        call("cuMemGetInfo_v2", byref(unused), byref(total))
    used = total.value - unused.value
    print(f"Part {part + 1}: host {resident >> 20} MiB, device {used >> 20} MiB")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=50_000_000)
    rounds = parser.parse_args().kernels // (PARTS * KERNELS_IN_A_ROUND)
    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/soak.gpurec"
        subprocess.run(
            [GPUREC, "run", "-o", trace, sys.executable, "-c", PROGRAM, str(PARTS), str(rounds)],
            env=os.environ | {"PYTHONPATH": str(ROOT / "tests/e2e/programs")},
            check=True,
        )
        summary = json.loads(subprocess.check_output([GPUREC, "summary", "--json", trace]))
    timed = sum(row["count"] for row in summary["kernels"])
    longest = max(row["max_ns"] for row in summary["kernels"])
    print(
        f"{timed:,} of {PARTS * rounds * KERNELS_IN_A_ROUND:,} kernels have times, "
        f"the longest {longest / 1e3:.0f} µs; {summary['lost']} lost; untimed: {summary['untimed']}"
    )
    sys.exit(timed != PARTS * rounds * KERNELS_IN_A_ROUND or summary["lost"] > 0)


if __name__ == "__main__":
    main()

"""What the Python package costs.

Run it with build/dist/lib/gpurec/python on PYTHONPATH.
"""

import contextlib
import statistics
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import gpurec

BUILD = Path(__file__).resolve().parents[1] / "build"
ROUNDS = 201
CALLS = 500
BASELINE = "with nullcontext('x'): pass"
STATEMENTS = ["with gpurec.zone('x'): pass", "gpurec.step()", "gpurec.counter('x', 1)"]


def nanoseconds(timer: timeit.Timer) -> float:
    return timer.timeit(CALLS) / CALLS * 1e9


def annotations(state: str) -> None:
    names = {"gpurec": gpurec, "nullcontext": contextlib.nullcontext}
    baseline = timeit.Timer(BASELINE, globals=names)
    for statement in STATEMENTS:
        timer = timeit.Timer(statement, globals=names)
        pairs = [(nanoseconds(timer), nanoseconds(baseline)) for _ in range(ROUNDS)]
        cost = statistics.median(ours for ours, _ in pairs)
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        print(f"{statement}, {state}: {cost:.0f} ns, {ratio:.2f} times an empty with")


def tables(folder: Path) -> None:
    subprocess.run([BUILD / "kit/sample_trace", folder / "job.gpurec", "steps=8000"], check=True)
    start = time.process_time()
    rows = gpurec.open(folder / "job.gpurec").table("gpu_ops").to_arrow().num_rows
    rate = rows / (time.process_time() - start)
    print(f"gpu_ops to pyarrow: {rate / 1e6:.1f} million rows a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        annotations("with no recording")
        with gpurec.record(Path(name, "own.gpurec"), gpu=False):
            annotations("recording")
        tables(Path(name))

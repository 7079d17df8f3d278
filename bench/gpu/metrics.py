"""What `run --metrics` costs the program, and the collector.

The counters are the whole GPU's, so two programs cannot take turns on it. Each run is a process of
its own, and the order of the runs changes from round to round.
"""

import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import monotonic

ROOT = Path(__file__).resolve().parents[2]
GPUREC = ROOT / "build/dist/bin/gpurec"
JOB = ROOT / "tests/e2e/programs/jobs/hardware.py"
ROUNDS = 6
# The first is not counted: sampling begins during it. The last two run at the power limit.
LOOPS = [
    "copy 1500",
    "copy 500",
    "product 400 zeros",
    "mixed 1000 zeros",
    "product 700",
    "mixed 2000",
]
SETUPS = {"alone": None, "run": [], "run --metrics": ["--metrics"]}


def work() -> None:
    for loop in LOOPS:
        sys.argv[1:] = loop.split()
        runpy.run_path(str(JOB))


def collectors_seconds(launcher: int) -> float:
    for child in Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split():
        name, _, rest = Path(f"/proc/{child}/stat").read_text().rpartition(") ")
        if name.endswith("gpurec-collect"):
            return sum(map(int, rest.split()[11:13])) / os.sysconf("SC_CLK_TCK")
    return 0


def measure(flags: list[str] | None, trace: Path) -> tuple[list[float], float]:
    """The seconds of a round of each loop, and the collector's share of a core during them."""
    command = [sys.executable, "-u", __file__, "work"]
    if flags is not None:
        command = [str(GPUREC), "run", "--force", "-o", str(trace), *flags, "--", *command]
    times, marks = [], []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout and run.stderr
        for line in run.stdout:
            if line.startswith("round="):
                times.append(float(line.removeprefix("round=")))
                marks.append((collectors_seconds(run.pid), monotonic()))
        said = run.stderr.read()
    if flags is not None and (said.count("gpurec: ") != 2 or "nothing lost" not in said):
        sys.exit(said)
    return times[1:], (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def main() -> None:
    results: dict[str, list[tuple[list[float], float]]] = {name: [] for name in SETUPS}
    with tempfile.TemporaryDirectory() as folder:
        for index in range(ROUNDS):
            for name in (list(SETUPS) * 2)[index % 3 :][:3]:
                results[name].append(measure(SETUPS[name], Path(folder) / "run.gpurec"))
    for place, loop in enumerate(LOOPS[1:]):
        for base in ("run", "alone"):
            pairs = zip(results["run --metrics"], results[base], strict=True)
            slower = [100 * (ours[0][place] / theirs[0][place] - 1) for ours, theirs in pairs]
            error = 2 * statistics.stdev(slower) / ROUNDS**0.5
            print(f"{loop:18} {statistics.mean(slower):+.2f}% ±{error:.2f} against {base}")
    for name in ("run", "run --metrics"):
        share = statistics.mean(cpu for _, cpu in results[name])
        print(f"the collector of {name}: {100 * share:.1f}% of a core")


if __name__ == "__main__":
    work() if sys.argv[1:] == ["work"] else main()

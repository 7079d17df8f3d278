"""How `summary` scales with the size of a trace, and what the collector takes when idle."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
STEPS_FOR_TEN_MILLION = 20_700
IDLE_SECONDS = 20


@dataclass(frozen=True)
class Reading:
    seconds: float
    processor_seconds: float
    peak_mib: float
    events: int
    span_seconds: float


def summarise(trace: Path, *flags: str) -> Reading:
    """The quickest of three, by the clock."""
    readings = []
    for _ in range(3):
        with tempfile.TemporaryFile() as output:
            start = time.monotonic()
            process = subprocess.Popen([GPUREC, "summary", "--json", trace, *flags], stdout=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - start
            output.seek(0)
            summary = json.load(output)
        tables = ("kernels", "transfers", "calls")
        events = sum(row["count"] for table in tables for row in summary[table])
        span = summary["devices"][0]["span_ns"] / 1e9
        readings.append(
            Reading(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, events, span)
        )
    return min(readings, key=lambda reading: reading.seconds)


def sizes(folder: Path) -> None:
    readings = []
    trace = folder / "large.gpurec"
    for factor in (1, 10):
        trace.unlink(missing_ok=True)
        steps = f"steps={STEPS_FOR_TEN_MILLION * factor}"
        subprocess.run([BUILD / "kit/sample_trace", trace, steps], check=True)
        readings.append(whole := summarise(trace))
        print(
            f"summary of {whole.events:,} calls and operations: {whole.seconds:.2f} s, "
            f"{whole.events / whole.seconds / 1e6:.1f} million a second, "
            f"{whole.processor_seconds / whole.seconds:.1f} cores, {whole.peak_mib:.0f} MiB"
        )
    print(
        f"Ten times the events take {readings[1].seconds / readings[0].seconds:.1f} times as long"
    )
    middle = int(whole.span_seconds / 2)
    window = summarise(trace, "--from", f"{middle}s", "--to", f"{middle + 1}s")
    print(f"One second in the middle ({window.events:,} events): {window.seconds * 1e3:.0f} ms")


def idle(folder: Path) -> None:
    def busy_seconds(pid: str) -> float:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    stand_ins = ":".join(str(BUILD / "kit" / name) for name in ("driver", "cupti", "nvml"))
    program = [str(BUILD / "kit/workload_cuda"), "tick=1", "sync", "read"]
    with subprocess.Popen(
        [GPUREC, "run", "-o", folder / "idle.gpurec", *program],
        env=os.environ | {"LD_LIBRARY_PATH": stand_ins},
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as launcher:
        time.sleep(3)
        collector = (
            Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()[-1]
        )
        before = busy_seconds(collector)
        time.sleep(IDLE_SECONDS)
        share = (busy_seconds(collector) - before) / IDLE_SECONDS
        print(f"An idle collector takes {share:.2%} of a core")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sizes(Path(name))
        idle(Path(name))

"""How fast a PyTorch trace is summarised, against Python's own tools, and in how much memory.

The trace is hta/df_index_resolver under GPUREC_PUBLIC_TRACES. Holistic Trace Analysis is installed
into build/hta the first time.
"""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
HTA_PACKAGES = ["HolisticTraceAnalysis==0.5.0", "pandas==2.3.3"]
LARGE_BYTES = 2_000_000_000

# Each prints the seconds of its work alone, without Python's start or its imports.
TIMED = """
import os, sys, time
{imports}
wall, cpu = time.perf_counter(), sum(os.times()[:4])
{work}
print(time.perf_counter() - wall, sum(os.times()[:4]) - cpu)
"""
JSON_LOAD = TIMED.format(imports="import json", work="trace = json.load(open(sys.argv[1]))")
HTA = TIMED.format(
    imports="from hta.trace_analysis import TraceAnalysis",
    work="TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)",
)


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mib: float = 0
    kernels: int = 0


def summarise(trace: Path) -> Cost:
    """The whole process, from its start to its exit."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen([GPUREC, "summary", "--json", trace], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"gpurec failed on {trace}")
        output.seek(0)
        kernels = sum(device["kernels"] for device in json.load(output)["devices"])
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, kernels)


def in_python(python: str, program: str, path: Path) -> Cost:
    done = subprocess.run([python, "-c", program, path], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    wall, cpu = done.stdout.splitlines()[-1].split()
    return Cost(float(wall), float(cpu))


def python_with_hta() -> str:
    python = BUILD / "hta/bin/python"
    if not python.exists():
        subprocess.check_call([sys.executable, "-m", "venv", BUILD / "hta"])
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", *HTA_PACKAGES])
    return str(python)


def compare(title: str, ours: list[Cost], theirs: list[Cost]) -> None:
    pairs = list(zip(ours, theirs, strict=True))
    wall = sorted(other.wall / our.wall for our, other in pairs)
    cpu = sorted(other.cpu / our.cpu for our, other in pairs)
    print(
        f"{title}: {statistics.median(wall):.1f} times as fast ({wall[0]:.1f} to {wall[-1]:.1f}), "
        f"{statistics.median(cpu):.1f} in CPU time; "
        f"{statistics.median(cost.wall for cost in ours):.3f} s against "
        f"{statistics.median(cost.wall for cost in theirs):.2f} s"
    )


def speed(packed: Path, plain: Path, rounds: int) -> None:
    hta_python = python_with_hta()
    from_plain, from_packed, load, hta = [], [], [], []
    for _ in range(rounds):
        from_plain.append(summarise(plain))
        load.append(in_python(sys.executable, JSON_LOAD, plain))
        from_packed.append(summarise(packed))
        hta.append(in_python(hta_python, HTA, packed.parent))
    compare("JSON, against json.load", from_plain, load)
    compare("gzip, against json.load of the unpacked JSON", from_packed, load)
    compare("gzip, against HTA's load and temporal breakdown", from_packed, hta)


def write_repeated(plain: Path, large: Path) -> None:
    """The trace's events again and again, each time later and with other ids."""
    head, _, rest = plain.read_bytes().partition(b'"traceEvents": [')
    events, _, tail = rest.rpartition(b"]")
    copies = -(-LARGE_BYTES // len(events))
    with large.open("wb") as output:
        output.write(head + b'"traceEvents": [')
        for copy in range(copies):
            later = events.replace(b'"ts": 16697836', b'"ts": %d' % (16697836 + copy))
            output.write(later.replace(b'"correlation": ', b'"correlation": %d' % (100 + copy)))
            output.write(b"," if copy + 1 < copies else b"]" + tail)


def memory(plain: Path) -> None:
    large = plain.with_name("large.json")
    # In a child, because a process starts with the peak memory of the one that made it.
    if (writer := os.fork()) == 0:
        write_repeated(plain, large)
        os._exit(0)
    os.waitpid(writer, 0)
    one, cost = summarise(plain), summarise(large)
    if cost.kernels != one.kernels * round(large.stat().st_size / plain.stat().st_size):
        sys.exit(f"{cost.kernels} kernels were read, which is not {one.kernels} for each copy")
    print(
        f"{large.stat().st_size / 1e9:.2f} GB with {cost.kernels:,} kernels: "
        f"{cost.peak_mib:.0f} MiB at the peak, {cost.cpu:.1f} s of CPU time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=["speed", "memory"])
    options = parser.parse_args()
    if "GPUREC_PUBLIC_TRACES" not in os.environ:
        print("Import: skipped, as GPUREC_PUBLIC_TRACES is not set")
        return
    folder = Path(os.environ["GPUREC_PUBLIC_TRACES"]) / "hta/df_index_resolver"
    packed = folder / "df_index_resolver.json.gz"
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / "trace.json"
        with gzip.open(packed) as source, plain.open("wb") as output:
            shutil.copyfileobj(source, output)
        if options.only != "memory":
            speed(packed, plain, options.rounds)
        if options.only != "speed":
            memory(plain)


if __name__ == "__main__":
    main()

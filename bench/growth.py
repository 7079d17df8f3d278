"""Takes each verb through each dimension of a trace, at one size and at ten times that.

It fails if ten times the size takes more than twelve times the processor time. No peak of memory
reads lower than this script's own, which its children inherit.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
GPUREC = BUILD / "dist/bin/gpurec"
KIT = BUILD / "kit"
FACTOR = 10
TARGET = 12
MOST_ROUNDS = 5  # Noise only ever adds time, so a miss is tried again.
HOPELESS = 2 * TARGET
PROCESSES_WITH_SETS = 20
SQL = "SELECT name, count(*), sum(end_ns - start_ns) FROM gpu_ops GROUP BY 1"

# Relative to the folder in which it all runs.
OUTPUT = Path("output")
COUNTED = Path("counted.gpurec")

Word = str | Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float


def call(*words: Word) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, words[:6]))} failed: {done.stderr}")
    return done.stdout


# ---- Dimensions. Each writes a trace of a given size.


def record(trace: Path, ring: str, *command: Word) -> None:
    call(GPUREC, "run", "-o", trace, "--ring-size", ring, "--", *command)
    if call(GPUREC, "query", "--json", trace, "SELECT * FROM losses").strip() != "[]":
        raise SystemExit(f"events of {trace} were lost; try again on a quieter machine")


def loaded(steps: str, ring: str = "128MiB") -> Callable[[Path, int], None]:
    """Some verbs refuse a trace with no kernels, so each has two, which are too few for steps."""
    return lambda trace, size: record(
        trace, ring, KIT / "load", "kernels=2", *steps.format(size).split()
    )


def ranks(trace: Path, size: int, *settings: str) -> None:
    call(KIT / "sample_trace", trace, f"ranks={size}", "steps=4", *settings)


def rank_files(folder: Path, size: int) -> None:
    folder.mkdir()
    ranks(folder, size, "per_host=8")


def counter_sets(trace: Path, size: int) -> None:
    """From several processes, since all would not fit on one command line."""
    one = f"load {KIT}/counters/gfx90a.co gfx90a add __profc_collatz 0 64 remove"
    script = f"{KIT}/load kernels=10" + f" && {KIT}/counters_sdk $@" * PROCESSES_WITH_SETS
    record(trace, "128MiB", "sh", "-c", script, "-", *one.split() * (size // PROCESSES_WITH_SETS))


# The larger sizes stay within the limits of docs/limits.md, past which the work would be less.
DIMENSIONS: dict[str, tuple[int, Callable[[Path, int], None]]] = {
    "kernels": (40_000, loaded("kernels={}")),
    "processes": (400, loaded("processes={}", ring="512KiB")),
    "ranks": (40, ranks),
    "rank_files": (40, rank_files),
    "threads": (6_000, loaded("threads={}")),
    "streams": (6_000, loaded("streams={}")),
    "kernel_names": (6_000, loaded("kernel_names={}")),
    "zone_names": (6_000, loaded("zone_names={}")),
    "steps": (6_000, loaded("steps={}")),
    "allocations": (60_000, loaded("allocations={}")),
    "ranges": (6_000, loaded("ranges={0} " * 10)),
    "queue": (12_000, loaded("queue={0} " * 2)),
    "counter_sets": (3_000, counter_sets),
}


# ---- Verbs. Each gives what one reading of a trace costs.


def cost_of(process: "subprocess.Popen[bytes]") -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run(*words: Word, output: int = subprocess.DEVNULL) -> Cost:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(words, stdout=output, stderr=errors)
        cost = cost_of(process)
        if process.returncode != 0:
            errors.seek(0)
            raise SystemExit(f"{' '.join(map(str, words))} failed: {errors.read()}")
    return cost


def verb(*words: Word) -> Callable[[Path], Cost]:
    return lambda trace: run(GPUREC, *words, trace)


def export(form: str) -> Callable[[Path], Cost]:
    return verb("export", "--format", form, "-o", OUTPUT / form)


def convert(trace: Path) -> Cost:
    """Of the trace as Chrome's JSON, in as many files."""
    foreign = trace.with_suffix(".chrome")
    if not foreign.exists():
        foreign.mkdir()
        name = "%r.json" if trace.is_dir() else "all.json"
        call(GPUREC, "export", "--format", "chrome", "-o", foreign / name, trace)
    return run(GPUREC, "convert", "-o", OUTPUT, foreign)


def wait_until_idle(pid: int) -> None:
    """Asking the viewer would add work for as long as it reads."""
    before = None
    while (now := Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()) != before:
        before = now if now[0] in "SZ" else None
        time.sleep(0.03)


def view(trace: Path) -> Cost:
    """To the end of the trace, with what the page first asks for."""
    command: list[Word] = [GPUREC, "view", "--port", "0", "--json", trace]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    try:
        url = json.loads(process.stdout.readline())["url"]

        def start_of(route: str) -> str:
            """A child's peak memory starts from ours, so we keep little."""
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(url + route) as answer:
                return str(answer.read(4096).decode(errors="replace"))

        overview = ""
        while '"state":"done"' not in overview:
            wait_until_idle(process.pid)
            overview = start_of("overview")
        lanes = ",".join(re.findall(r'"id":(\d+),', overview)[:20])
        ((start, end),) = re.findall(r'"extent":{"from":(-?\d+),"to":(-?\d+)', overview)
        start_of(f"scene?lanes={lanes}&from={start}&to={end}&columns=2000")
    finally:
        os.kill(process.pid, signal.SIGTERM)  # terminate() might reap it before we can.
        process.stdout.close()
    return cost_of(process)


def in_python(setup: str, work: str) -> Callable[[Path], Cost]:
    """Without the time of `setup`, since starting pyarrow or Dask would hide that of the work."""
    program = (
        f"import os, sys, time, gpurec._verbs; {setup}; start = time.process_time(); {work}; "
        "print(time.process_time() - start, flush=True); os._exit(0)"
    )

    def measure(trace: Path) -> Cost:
        with tempfile.TemporaryFile() as seconds:
            cost = run(sys.executable, "-c", program, trace, output=seconds.fileno())
            seconds.seek(0)
            return replace(cost, seconds=float(seconds.read()))

    return measure


VERBS: dict[str, Callable[[Path], Cost]] = {
    "summary": verb("summary"),
    "postmortem": verb("postmortem"),
    "memory": verb("memory"),
    "diff": lambda trace: run(GPUREC, "diff", trace, trace),
    "query": lambda trace: run(GPUREC, "query", trace, SQL),
    **{form: export(form) for form in ("perfetto", "chrome", "sqlite", "folded")},
    "parquet": in_python(
        "import pyarrow.parquet; pyarrow.array([0])",
        f"assert not gpurec._verbs.main(['export', 'output={OUTPUT}', '--', sys.argv[1]])",
    ),
    "convert": convert,
    "report": verb("report", "-o", OUTPUT / "report.html"),
    "view": view,
    "top": verb("top", "--once"),
    "fleet": in_python(
        "import distributed; client = distributed.Client(processes=False, protocol='tcp://', "
        "n_workers=1, threads_per_worker=1, host='127.0.0.1', dashboard_address='127.0.0.1:0', "
        "worker_dashboard_address='127.0.0.1:0', scheduler_kwargs={'dashboard': False})",
        "str(gpurec.fleet(sys.argv[1], scheduler=client))",
    ),
    "counters": verb("counters", COUNTED),
}


# ---- The table.


def compare(measure: Callable[[Path], Cost], traces: Sequence[Path]) -> tuple[Cost, Cost]:
    """The least of each, in rounds of the small trace twice and the large one between."""
    small: list[Cost] = []
    large: list[Cost] = []
    for _ in range(MOST_ROUNDS):
        for costs, trace in ((small, traces[0]), (large, traces[1]), (small, traces[0])):
            costs.append(measure(trace))
        one, ten = (min(costs, key=lambda cost: cost.seconds) for costs in (small, large))
        if not TARGET < ten.seconds / one.seconds < HOPELESS:
            break
    return one, ten


def grow(dimension: str, start_up: dict[str, float]) -> list[str]:
    """Prints the rows of one dimension, and returns its misses."""
    size, write = DIMENSIONS[dimension]
    print(f"\n{dimension}: {size:,} and {size * FACTOR:,}", flush=True)
    misses = []
    with tempfile.TemporaryDirectory(dir=".") as folder:
        traces = [Path(folder, f"{dimension}-{factor}.gpurec") for factor in (1, FACTOR)]
        write(traces[0], size)
        write(traces[1], size * FACTOR)
        for name, least in start_up.items():
            one, ten = compare(VERBS[name], traces)
            ratio = ten.seconds / one.seconds
            remark = "mostly start-up" if one.seconds < 2 * least else ""
            if ratio > TARGET:
                remark = "MISSED"
                misses.append(f"{name} of {dimension} ({ratio:.1f} times)")
            print(
                f"  {name:<10} {one.seconds:7.3f} {ten.seconds:7.3f} s {ratio:6.1f} times "
                f"{one.peak_mib:5.0f} {ten.peak_mib:5.0f} MiB  {remark}".rstrip(),
                flush=True,
            )
    return misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", nargs="+", choices=DIMENSIONS, default=DIMENSIONS)
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=VERBS)
    options = parser.parse_args()
    os.environ["LD_LIBRARY_PATH"] = f"{KIT / 'driver'}:{KIT / 'cupti'}"
    os.environ["PYTHONPATH"] = str(BUILD / "dist/lib/gpurec/python")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # `counters` reads this with each trace, and so has counts to give.
        counter_sets(COUNTED, PROCESSES_WITH_SETS)
        loaded("")(tiny := Path("tiny.gpurec"), 0)
        start_up = {
            name: min(VERBS[name](tiny).seconds for _ in range(3)) for name in options.verbs
        }
        misses = [miss for name in options.dimensions for miss in grow(name, start_up)]
    if misses:
        raise SystemExit(f"\nOver {TARGET} times: {', '.join(misses)}")
    print(f"\nAll are within {TARGET} times")


if __name__ == "__main__":
    main()

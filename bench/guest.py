"""What a recording takes from its job: shared memory, time for threads and children, and memory.

It runs on the stand-in for CUDA, needs mount namespaces, and exits 1 if a target is missed.
"""

import argparse
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
LOAD = str(BUILD / "kit/load")
TRACE = "guest.gpurec"
RECORD = [GPUREC, "run", "--force", "-o", TRACE]
IN_A_CONTAINER = [
    "unshare",
    "-rm",
    "sh",
    "-c",
    'mount -t tmpfs -o size=64m none /dev/shm && exec "$@"',
    "-",
]
COUNTS = """SELECT count(DISTINCT process_id) AS processes, count(*) AS zones,
            (SELECT coalesce(sum(count), 0) FROM losses) AS lost FROM zones"""


def recorded() -> tuple[int, ...]:
    (row,) = json.loads(
        subprocess.run(
            [GPUREC, "query", "--json", TRACE, COUNTS], capture_output=True, check=True
        ).stdout
    )
    return tuple(row.values())


def report(text: str, met: bool) -> bool:
    print(text + ("" if met else "; NOT MET"), flush=True)
    return met


def ranks(runs: int) -> bool:
    """Between them the ranks take 47 of the 64 MiB."""
    zones = 2000
    met = True
    for count, apart in itertools.product((8, 40), (0, 10)):
        numbers = (count, apart, zones, 47 * 1024 // count // 4 * 4)
        job = [sys.executable, str(ROOT / "tests/e2e/programs/ranks.py"), *map(str, numbers)]
        died = whole = 0
        for _ in range(runs):
            died += subprocess.run(
                [*IN_A_CONTAINER, *RECORD, "--", *job], capture_output=True, check=False
            ).returncode
            whole += recorded() == (count, count * zones, 0)
        met &= report(
            f"{count} ranks, {apart} ms apart, in 64 MB of /dev/shm: "
            f"{died} died, and {whole} of {runs} runs are whole",
            died == 0 and whole == runs,
        )
    return met


def status_bytes(pid: int, key: str) -> int:
    """0 once the process has ended."""
    found = re.search(rf"{key}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def resident_bytes(prefix: list[str], threads: int) -> int:
    """Of the program, with its ring, once that many threads have recorded and gone idle."""
    script = 'echo $$; exec "$@"'
    steps = ["nap=0", f"idle_threads={threads}", "sleep=3000"]
    with subprocess.Popen(
        [*prefix, "sh", "-c", script, "-", LOAD, *steps],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout
        pid = int(process.stdout.readline())
        while len(os.listdir(f"/proc/{pid}/task")) <= threads:
            time.sleep(0.1)
        time.sleep(1)
        return status_bytes(pid, "VmRSS")


def threads(_: int) -> bool:
    count = 5000
    alone, ours = (resident_bytes(prefix, count) for prefix in ([], [*RECORD, "--"]))
    _, zones, lost = recorded()
    each = (ours - alone) / count
    return report(
        f"{count:,} idle threads: {each / 1000:.1f} kB each, {zones:,} zones, {lost} lost",
        each <= 32_000 and (zones, lost) == (count, 0),
    )


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def children(_: int) -> bool:
    count = 1000
    job = [LOAD, f"processes={count}"]
    met = True
    for title, place in [("", []), (", in 64 MB of /dev/shm", IN_A_CONTAINER)]:
        pairs = [seconds([*place, *RECORD, "--", *job]) - seconds([*place, *job]) for _ in range(7)]
        each = statistics.median(pairs) / count
        met &= report(
            f"A forked child with one zone{title}: {each * 1e3:.2f} ms added",
            each <= 2e-3 and recorded() == (count, count, 0),
        )
    return met


def launcher(_: int) -> bool:
    met = True
    for step in ("allocations=5000000", "streams=400000", "processes=132000", "zone_names=1000000"):
        pipe = subprocess.PIPE
        with subprocess.Popen([*RECORD, "--", LOAD, step], stderr=pipe, text=True) as process:
            assert process.stderr
            peak = 0
            while process.poll() is None:
                peak = max(peak, status_bytes(process.pid, "VmHWM"))
                time.sleep(0.005)
            headline = process.stderr.read().splitlines()[-2]
        met &= report(
            f"gpurec run of {step}: {peak / 2**20:.0f} MiB ({headline})",
            0 < peak < 64 * 2**20 and process.returncode == 0,
        )
    return met


def main() -> int:
    measurements = {"ranks": ranks, "threads": threads, "children": children, "launcher": launcher}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=measurements)
    parser.add_argument("--runs", type=int, default=100, help="of each case of ranks")
    options = parser.parse_args()
    os.environ["LD_LIBRARY_PATH"] = f"{BUILD / 'kit/driver'}:{BUILD / 'kit/cupti'}"
    os.environ["PYTHONPATH"] = str(BUILD / "dist/lib/gpurec/python")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        chosen = [measurements[options.only]] if options.only else measurements.values()
        return sum(not measure(options.runs) for measure in chosen) and 1


if __name__ == "__main__":
    sys.exit(main())

"""How `gpurec fleet` scales with the number of ranks. The ranks are synthetic.

Run it with build/dist/lib/gpurec/python on PYTHONPATH.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster
from gpurec import _digest
from gpurec._narrowing import Narrowing

BUILD = Path(__file__).resolve().parents[1] / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
SIZES = (100, 1000)
STEPS = 200
ROUNDS = 3


def generate(folder: Path, ranks: int) -> None:
    folder.mkdir()
    settings = [f"ranks={ranks}", f"steps={STEPS}", "names=120", "per_host=8", "slower=20"]
    subprocess.run([BUILD / "kit/sample_trace", folder, *settings], check=True)


def measure(folder: Path, address: str) -> tuple[float, float]:
    """The seconds that pass, and the client's peak in MiB."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [GPUREC, "fleet", str(folder), "--scheduler", address, "--json"]
        process = subprocess.Popen(command, stdout=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        slow = [host["host"] for host in json.load(output)["hosts"] if host["slow"]]
    if slow != ["synthetic-0"]:
        raise SystemExit(f"the planted slow host was not found: {slow}")
    return seconds, usage.ru_maxrss / 1024


def digest_bytes(folder: Path, ranks: int) -> tuple[int, int]:
    """Of one rank alone, and of each further rank that is merged with it."""
    first, second = (
        _digest.reduce([str(path)], ranks, Narrowing(), b"")
        for path in sorted(folder.iterdir())[:2]
    )
    return len(first.digest), len(_digest.merge(first, second).digest) - len(first.digest)


def main() -> None:
    here = "127.0.0.1:0"
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=here,
            worker_dashboard_address=here,
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        folders = {ranks: Path(name, str(ranks)) for ranks in SIZES}
        for ranks, folder in folders.items():
            generate(folder, ranks)
        rounds = [
            {ranks: measure(folder, cluster.scheduler_address) for ranks, folder in folders.items()}
            for _ in range(ROUNDS)
        ]
        for ranks, folder in folders.items():
            seconds = statistics.median(each[ranks][0] for each in rounds)
            peak = max(each[ranks][1] for each in rounds)
            alone, further = digest_bytes(folder, ranks)
            trace = sum(path.stat().st_size for path in folder.iterdir()) // ranks
            print(
                f"fleet of {ranks:,} ranks: {seconds:.1f} s, client {peak:.0f} MiB; a rank's trace "
                f"has {trace:,} bytes and its digest {alone:,}, or {further:,} once merged"
            )
        ratios = sorted(each[SIZES[1]][0] / each[SIZES[0]][0] for each in rounds)
        print(
            f"Ten times the ranks take {statistics.median(ratios):.1f} times as long "
            f"({ratios[0]:.1f} to {ratios[-1]:.1f})"
        )


if __name__ == "__main__":
    main()

"""What a recording takes besides time: disk, memory and delay at exit; and what a kill costs.

It runs on the stand-in for CUDA and on PoCL, or with --gpu on a real NVIDIA GPU.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
WORKLOAD = str(BUILD / "kit/workload_cuda")
TRACE = "footprint.gpurec"
RECORD = [GPUREC, "run", "--force", "-o", TRACE, "--"]


def start(prefix: list[str], script: str) -> "subprocess.Popen[str]":
    pipe = subprocess.PIPE
    command = [*prefix, WORKLOAD, *script.split()]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def next_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    return process.stdout.readline()


def value(sql: str) -> float:
    (row,) = json.loads(subprocess.check_output([GPUREC, "query", "--json", TRACE, sql]))
    return float(*row.values())


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def size_on_disk(title: str) -> None:
    summary = json.loads(subprocess.check_output([GPUREC, "summary", "--json", TRACE]))
    kernels = sum(device["kernels"] for device in summary["devices"])
    size = os.path.getsize(TRACE) / kernels
    print(f"{title}: {kernels:,} kernels, {summary['lost']} lost, {size:.1f} bytes each")


def memory() -> None:
    script = "steady=3000 pid read steady=27000 pid read"
    with start([], "steady=1000 pid read") as alone:
        baseline = peak_mib(int(next_line(alone)))
    with start(RECORD, script) as launcher:
        for seconds in (3, 30):
            added = peak_mib(int(next_line(launcher))) - baseline
            children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text()
            collector = int(children.split()[-1])
            print(
                f"Peak memory after {seconds} s: the program {added:+.1f} MiB "
                f"(CUPTI's own included), collector {peak_mib(collector):.1f} MiB, "
                f"launcher {peak_mib(launcher.pid):.1f} MiB"
            )
            print(file=launcher.stdin, flush=True)
        launcher.communicate()
    size_on_disk("That run")


def exit_seconds(prefix: list[str], script: str) -> float:
    with start(prefix, script + " say=leaving exit=0") as process:
        next_line(process)
        begun = time.perf_counter()
        process.communicate()
        return time.perf_counter() - begun


def delay_at_exit() -> None:
    for title, script in [("under load", "steady=1200"), ("with a stuck kernel", "tick=1 hang")]:
        pairs = [exit_seconds(RECORD, script) - exit_seconds([], script) for _ in range(5)]
        print(
            f"Added at exit {title}: median {statistics.median(pairs) * 1e3:.0f} ms, "
            f"at most {max(pairs) * 1e3:.0f} ms"
        )


def lag_at_a_kill() -> None:
    lags = []
    for _ in range(10):
        start(RECORD, f"tick=1 sync steady={random.randrange(300, 500)} kill").communicate()
        lags.append(value("SELECT (SELECT max(start_ns) FROM calls) - max(end_ns) FROM gpu_ops"))
    print(f"Device times behind at a kill: at most {max(lags) / 1e6:.0f} ms in {len(lags)} kills")


def bursts() -> None:
    start(RECORD, "tick=50000 sync sleep=20 " * 20).communicate()
    rate = value("SELECT count(*) * 1e9 / (max(end_ns) - min(start_ns)) FROM calls")
    size_on_disk(f"Bursts of 50,000 launches, {rate:,.0f} a second overall")


MEASUREMENTS = {"bursts": bursts, "memory": memory, "exit": delay_at_exit, "kill": lag_at_a_kill}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--only", choices=MEASUREMENTS)
    options = parser.parse_args()
    if not options.gpu:
        os.environ["LD_LIBRARY_PATH"] = f"{BUILD / 'kit/driver'}:{BUILD / 'kit/cupti'}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not options.gpu and not options.only:
            subprocess.run([*RECORD, "clpeak", "--kernel-latency"], capture_output=True, check=True)
            size_on_disk("clpeak --kernel-latency")
        for name, measure in MEASUREMENTS.items():
            if options.only in (None, name):
                measure()


if __name__ == "__main__":
    main()

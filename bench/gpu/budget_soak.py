"""Mixed load on several threads under `--overhead 1%`, with the memory on both sides watched."""

import argparse
import json
import os
import subprocess
import sys
import tempfile

from overhead import GPUREC, HERE

PROGRAM = """
import os, subprocess, sys, threading, time
from on_cuda import *

def graph_on(on, nodes):
    call("cuStreamBeginCapture_v2", on, 2)
    for _ in range(nodes): launch("tock", on)
    graph = c_void_p()
    call("cuStreamEndCapture", on, byref(graph))
    executable = instantiate(graph)
    call("cuGraphDestroy", graph)
    return executable

def eager(on):
    for _ in range(200): launch("tick", on)
    time.sleep(0.002)
    return 200

def replays(on, kept={}):
    if not kept: kept[0] = graph_on(on, 100)
    for _ in range(5): call("cuGraphLaunch", kept[0], on)
    time.sleep(0.005)
    return 500

def new_graphs(on):
    executable = graph_on(on, 20)
    for _ in range(5): call("cuGraphLaunch", executable, on)
    call("cuGraphExecDestroy", executable)
    time.sleep(0.05)
    return 100

def new_streams(_):
    on, memory = new_stream(), make("cuMemAlloc_v2", c_size_t(1 << 20))
    call("cuMemsetD8Async", memory, 0, c_size_t(1 << 20), on)
    launch("tick", on); sync(on); free(memory)
    call("cuStreamDestroy_v2", on)
    time.sleep(0.01)
    return 1

def new_threads(on):
    thread = threading.Thread(target=lambda: (call("cuCtxSetCurrent", context), eager(on)))
    thread.start(); thread.join()
    return 200

def keep(work):
    call("cuCtxSetCurrent", context)
    on = new_stream()
    while not stop.is_set():
        kernels[work] += work(on); sync(on)

def on_device():
    rows = subprocess.getoutput("nvidia-smi --query-compute-apps=pid,used_memory --format=csv")
    rows = rows.splitlines()
    return next((row.split(", ")[1] for row in rows if row.startswith(f"{os.getpid()},")), "?")

stop = threading.Event()
works = (eager, replays, new_graphs, new_streams, new_threads)
kernels.update(dict.fromkeys(works, 0))
threads = [threading.Thread(target=keep, args=[work], daemon=True) for work in works]
for thread in threads: thread.start()
for part in range(10):
    time.sleep(int(sys.argv[1]) / 10)
    resident = int(open("/proc/self/statm").read().split()[1]) * 4096
    print(f"{part + 1}0%: host {resident / 2**20:.1f} MiB, device {on_device()}", file=sys.stderr)
stop.set()
for thread in threads: thread.join()
print(sum(kernels[work] for work in works))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/soak.gpurec"
        program = [sys.executable, "-c", PROGRAM, str(parser.parse_args().seconds)]
        launched = int(
            subprocess.check_output(
                [GPUREC, "run", "-o", trace, "--overhead", "1%", "--", *program],
                env=os.environ | {"PYTHONPATH": str(HERE.parents[1] / "tests/e2e/programs")},
            )
        )
        summary = json.loads(subprocess.check_output([GPUREC, "summary", "--json", trace]))
    # A graph that is timed as a whole is one of those that are made anew.
    counted = sum(
        row["count"] * (20 if row["name"] == "Graph" else 1) for row in summary["kernels"]
    )
    print(f"{counted:,} of {launched:,} kernels were counted, and {summary['lost']} events lost")
    sys.exit(counted != launched or summary["lost"] > 0)


if __name__ == "__main__":
    main()

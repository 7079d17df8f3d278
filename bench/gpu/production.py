"""A server's loop with three planted stalls, recorded as it would be in production.

"saves" runs it straight through, and checks what was saved. "cost" runs it in pairs of short turns.
In one of each pair the hooks are bypassed and gpurec's three processes are stopped, so that the
figure has their work too.
"""

import argparse
import ctypes
import importlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from budget import added, summary_of
from overhead import GPUREC, HERE, PACKAGE, build_launcher

JOB = HERE.parents[1] / "tests/e2e/programs/jobs/server.py"
CAUSES = {"pin": "allocation", "collect": "garbage_collection", "report": "network_io"}
ENV = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": f"{PACKAGE}:{JOB.parent}:{HERE}"}
STEPS_IN_A_TURN = 25


def record(folder: Path, *command: str | Path) -> str:
    flags = "--overhead 1% --keep 10s --save-when all --save-to saves --prometheus run.prom"
    words = [GPUREC, "run", "-o", "run.gpurec", *flags.split(), "--", sys.executable, *command]
    return subprocess.check_output(words, cwd=folder, env=ENV, text=True)


def check_saves(folder: Path) -> bool:
    lines = JOB.read_text().splitlines()
    wanted = []
    for stall, cause in CAUSES.items():
        number = next(at for at, line in enumerate(lines, 1) if line.endswith(f"@{stall}"))
        wanted.append([(cause, f"{JOB}:{number}")])
    found = []
    for save in sorted((folder / "saves").glob("*.gpurec")):
        triggers = summary_of(save)["triggers"]
        found.append([(each["cause"], (each["origin"] or " ").split(" ")[0]) for each in triggers])
        print(save.name, save.stat().st_size, "bytes", *(each["text"] for each in triggers))
    print("the saves are", "those planted" if found == wanted else f"{found}, and not {wanted}")
    return found == wanted


def metric(folder: Path, name: str) -> float:
    text = (folder / "run.prom").read_text()
    return sum(map(float, re.findall(rf"^gpurec_{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))


def saves(folder: Path, seconds: int) -> bool:
    step = float(record(folder, JOB, str(seconds), *CAUSES))
    print(
        f"{metric(folder, 'step_duration_seconds_count'):,.0f} steps of {step * 1e6:.1f} µs and "
        f"{metric(folder, 'kernels_total'):,.0f} kernels, with {metric(folder, 'lost_total'):.0f} "
        f"lost; recording measured its cost as "
        f"{metric(folder, 'overhead_seconds_total') / seconds:.2%}, and the watcher took "
        f"{metric(folder, 'watcher_cpu_seconds_total') / seconds:.1%} of a core"
    )
    return check_saves(folder)


def cost(folder: Path, seconds: int) -> bool:
    code = f"import production; production.take_turns({str(build_launcher(folder))!r}, {seconds})"
    pairs = json.loads(record(folder, "-c", code))
    print(f"against no hooks and no helpers: {added(pairs)} in {len(pairs)} pairs")
    return check_saves(folder)


def take_turns(launcher: str, seconds: int) -> None:
    """Runs inside the recording."""
    gpurec = importlib.import_module("gpurec")
    job = importlib.import_module("server")
    bypass_hooks = ctypes.CDLL(launcher).bypass_hooks
    run = os.getppid()
    children = map(int, Path(f"/proc/{run}/task/{run}/children").read_text().split())
    helpers = [run] + [
        pid for pid in children if "gpurec-" in Path(f"/proc/{pid}/comm").read_text()
    ]

    def steps(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            job.step()
        return time.perf_counter() - start

    def turn(recorded: bool) -> float:
        gpurec.resume() if recorded else gpurec.pause()
        for pid in helpers:
            os.kill(pid, signal.SIGCONT if recorded else signal.SIGSTOP)
        steps(1)  # The recorder notes the change, which no user's step pays for.
        if not recorded:
            bypass_hooks(True)
        length = steps(STEPS_IN_A_TURN)
        if not recorded:
            bypass_hooks(False)
        return length

    steps(5000)
    pairs = []
    try:
        for stall in [*CAUSES, None]:
            deadline = time.monotonic() + seconds / (len(CAUSES) + 1)
            while time.monotonic() < deadline:
                lengths = {on: turn(on) for on in random.sample([True, False], 2)}
                pairs.append((lengths[True], lengths[False]))
            turn(True)
            if stall:
                getattr(job, stall)()
                steps(STEPS_IN_A_TURN)
    finally:
        turn(True)
    print(json.dumps(pairs))


def main() -> None:
    parts = {"saves": saves, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--folder", type=Path, help="an empty one, to keep the saves in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not parts[options.part](options.folder or Path(folder), options.seconds))


if __name__ == "__main__":
    main()

"""A program at full rate with every trigger firing, while gpurec's memory and disk are watched.

It runs on the stand-ins for CUDA and NVML. With --gpu it runs on a real GPU, which has no errors
of its own.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KIT, DIST = ROOT / "build/kit", ROOT / "build/dist"
FLAGS = (
    "--keep 10s --save-when all,hang:2s,zone:work:20ms --save-to saves --save-space 50MB "
    "--prometheus run.prom"
)

PROGRAM = """
import os, random, subprocess, sys, threading, time, gpurec
from on_cuda import *

def misbehave():
    while True:
        open("events", "a").write("8 48\\n")
        for ending in ("launch('fault'); sync()", "hang(); time.sleep(6); os._exit(1)"):
            code = f"import os, time; from on_cuda import *; launch(); sync(); {ending}"
            subprocess.run([sys.executable, "-c", code], env=os.environ | {"RANK": "1"},
                           stderr=subprocess.DEVNULL)
        time.sleep(20)

threading.Thread(target=misbehave, daemon=True).start()
executable = instantiate(capture(lambda: [launch("tock") for _ in range(20)]))
end, due, launched = time.monotonic() + int(sys.argv[1]), 0, 0
while (now := time.monotonic()) < end:
    with gpurec.zone("work", request=launched):
        replay(executable)
        for _ in range(20): launch()
        if now > due:
            due = now + 1
            gpurec.save("a second has passed")
            cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(1 << 45))
            time.sleep(random.uniform(0.06, 0.08))
        sync()
    launched += 40
print(launched)
"""


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256


def disk_mb(folder: Path, pids: list[int]) -> tuple[float, float]:
    """Of the saves, and of the trace with those of its earlier files that are still open."""
    saves, traces = 0, {}
    for path in folder.glob("saves/[!.]*"):
        with contextlib.suppress(FileNotFoundError):
            saves += path.stat().st_size
    for link in (link for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            if str(link.readlink()).startswith(f"{folder}/run.gpurec"):
                status = link.stat()
                traces[status.st_ino] = status.st_size
    return saves / 1e6, sum(traces.values()) / 1e6


def watch(folder: Path, run: int, seconds: int) -> None:
    time.sleep(1)
    children = map(int, Path(f"/proc/{run}/task/{run}/children").read_text().split())
    names = {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in children}
    pids = [run, names["gpurec-collect"], names["gpurec-watch"]]
    print(
        "the most in each tenth: MiB of run, the collector and the watcher; MB of saves and trace"
    )
    for _ in range(10):
        rows = []
        deadline = time.monotonic() + (seconds - 2) / 10
        while time.monotonic() < deadline:
            rows.append([*map(resident_mib, pids), *disk_mb(folder, pids)])
            time.sleep(0.1)
        print(*(f"{max(column):8.1f}" for column in zip(*rows, strict=True)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()
    env = os.environ | {"PYTHONPATH": f"{ROOT}/tests/e2e/programs:{DIST}/lib/gpurec/python"}
    if not options.gpu:
        env["LD_LIBRARY_PATH"] = f"{KIT}/driver:{KIT}/cupti:{KIT}/nvml"
        env["GPUREC_CUPTI"] = f"{KIT}/cupti/libcupti.so.13"
        env["STAND_IN_EVENTS"] = "events"
    run = [str(DIST / "bin/gpurec"), "run", "-o", "run.gpurec", *FLAGS.split(), "--"]
    with tempfile.TemporaryDirectory() as name, open(f"{name}/log", "w+") as log:
        folder = Path(name)
        command = [*run, sys.executable, "-c", PROGRAM, str(options.seconds)]
        launcher = subprocess.Popen(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log
        )
        watch(folder, launcher.pid, options.seconds)
        launched = int(launcher.communicate()[0])
        print(f"{launched:,} kernels were launched, {launched // options.seconds:,} a second")
        wanted = "kernels_total|triggers_|saves_total|lost_total|watcher_"
        print(
            *re.findall(rf"^gpurec_(?:{wanted}).*", (folder / "run.prom").read_text(), re.M),
            sep="\n",
        )
        log.seek(0)
        print(*(line for line in log if not line.startswith("gpurec: saved")), sep="", end="")


if __name__ == "__main__":
    main()

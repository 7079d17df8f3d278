"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import signal
import subprocess
import sys

from harness import PACKAGE, wait_for

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# Or each would call a dead worker for half a minute.
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "8s"}


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "scheduler.json"
        self.processes = []

    def __enter__(self):
        self.start("scheduler", "--port", "0")
        self.address = wait_for(self.read_address)
        self.workers = [self.start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        from distributed import Client

        self.client = Client(self.address, set_as_default=False)
        self.client.wait_for_workers(2)
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in self.processes:
            process.send_signal(signal.SIGKILL)
            process.wait()

    def start(self, *words):
        process = subprocess.Popen(
            [*DASK, *words, *LOOPBACK, "--scheduler-file", self.file],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(PACKAGE), "TMPDIR": str(self.folder)} | IMPATIENT,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process

    def read_address(self):
        try:
            return json.loads(self.file.read_text())["address"]
        except (FileNotFoundError, json.JSONDecodeError):
            return None

"""The commands that run the ordinary jobs."""

import os
import re
import socket
import sys
from pathlib import Path

from scripts import PROGRAMS

JOBS = Path(os.environ.get("GPUREC_JOBS", PROGRAMS / "jobs"))
ENV = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "GLOO_SOCKET_IFNAME": "lo"}


def job(words):
    name, *arguments = words.split()
    return [sys.executable, JOBS / f"{name}.py", *arguments]


def seeded(words):
    return [sys.executable, PROGRAMS / "seeded.py", *job(words)[1:]]


def on_ranks(count, command):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    launcher = f"-m torch.distributed.run --master-addr 127.0.0.1 --master-port {port}"
    return [sys.executable, *launcher.split(), "--nproc-per-node", str(count), *command[1:]]


def line_with(name, text):
    lines = (JOBS / f"{name}.py").read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if text in line)
    return number


def sums(output):
    """What a seeded job has printed, for each rank."""
    return re.findall(r"sum=(\d\S*)", output)

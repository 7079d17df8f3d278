"""The commands that run the ordinary jobs."""

import json
import os
import re
import socket
import sys
from pathlib import Path

from harness import wait_for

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


def until_it_hangs(session, words, flags, text):
    """Runs two ranks until gpurec has said `text`, and gives the post-mortem."""
    command = session.recording(on_ranks(2, job(words)), ["--hang-after", "4s", *flags])
    log = session.folder / "log"
    with log.open("w") as stderr:
        launcher = session.start(*command, env=ENV, stderr=stderr)
    try:
        wait_for(lambda: re.search(text, log.read_text()))
    finally:
        launcher.terminate()  # The ranks have process groups of their own, which torchrun ends.
        session.finish(launcher)
    return json.loads(session.trace.read("postmortem", "--json"))


def line_with(name, text):
    lines = (JOBS / f"{name}.py").read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if text in line)
    return number


def sums(output):
    """What a seeded job has printed, for each rank."""
    return re.findall(r"sum=(\d\S*)", output)

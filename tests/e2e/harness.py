"""Runs the installed gpurec as a user would."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUREC_BUILD", ROOT / "build"))
DIST = BUILD / "dist"
KIT = BUILD / "kit"
GPUREC = DIST / "bin/gpurec"
PACKAGE = DIST / "lib/gpurec/python"
DEADLINE = 180


@dataclass(frozen=True)
class Backend:
    name: str
    program: Path
    env: dict
    launch_call: str
    sync_call: str

    def command(self, script):
        return [self.program, *script.split()]

    def with_env(self, **env):
        return replace(self, env=self.env | env)

    def beside(self, program):
        return replace(self, program=self.program.with_name(program))


class Trace:
    def __init__(self, session, *paths):
        self.session = session
        self.paths = paths

    def read(self, verb, *words):
        done = self.session.gpurec(verb, *self.paths, *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def summary(self):
        return json.loads(self.read("summary", "--json"))

    def rows(self, sql):
        return [tuple(row.values()) for row in json.loads(self.read("query", sql, "--json"))]

    def value(self, sql):
        ((value,),) = self.rows(sql)
        return value

    def ops(self):
        """How many operations there are of each name and state."""
        rows = self.rows("SELECT name, state, count(*) FROM gpu_ops GROUP BY 1, 2")
        return {(name, state): count for name, state, count in rows}


class Session:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "run.gpurec"
        self.trace = Trace(self, self.path)
        self.ring_dir = Path(tempfile.mkdtemp(prefix="test-", dir="/dev/shm"))
        self.started = []

    def start(self, *words, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [str(word) for word in words],
            **{"cwd": self.folder, "start_new_session": True, **pipes, **options},
            env=os.environ | (env or {}),
            text=True,
            errors="surrogateescape",
        )
        self.started.append(process)
        return process

    def finish(self, process, given=None):
        stdout, stderr = process.communicate(given, timeout=DEADLINE)
        self.started.remove(process)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *words, given=None, **options):
        return self.finish(self.start(*words, **options), given)

    def run_in_tmpfs(self, size, words, **options):
        """Runs `words` with a private /dev/shm."""
        mount = f'mount -t tmpfs -o size={size} none /dev/shm && exec "$@"'
        if self.run("unshare", "-rm", "sh", "-c", mount, "-", "true").returncode != 0:
            pytest.skip("no mount namespaces here")
        return self.run("unshare", "-rm", "sh", "-c", mount, "-", *words, **options)

    def gpurec(self, *words, **options):
        return self.run(GPUREC, *words, **options)

    def recording(self, command, flags=()):
        return [GPUREC, "run", "-o", self.path, "--ring-dir", self.ring_dir, *flags, "--", *command]

    def record(self, command, flags=(), **options):
        return self.run(*self.recording(command, flags), **options)

    def play(self, backend, script, code=0, flags=()):
        """Records a script of the workload program to its end."""
        done = self.record(backend.command(script), flags, env=backend.env)
        assert done.returncode == code, done.stderr
        return done

    def begin(self, backend, script, flags=()):
        """Starts one, and returns when it has printed its first line."""
        process = self.start(*self.recording(backend.command(script), flags), env=backend.env)
        assert process.stdout.readline(), process.stderr.read()
        return process

    def rings(self):
        return sorted(self.ring_dir.rglob("*"))

    def close(self):
        left = self.rings()
        shutil.rmtree(self.ring_dir)
        return left


def messages(done):
    """What gpurec said, apart from the receipt for the file."""
    lines = [line for line in done.stderr.splitlines() if line.startswith("gpurec: ")]
    return [line for line in lines if not line.startswith("gpurec: wrote ")]


def wait_for(condition):
    deadline = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def child_named(parent, name):
    for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        if is_running(pid) and Path(f"/proc/{pid}/comm").read_text().strip() == name:
            return int(pid)
    return None


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def collector_of(launcher):
    return wait_for(lambda: child_named(launcher.pid, "gpurec-collect"))


def go_on_uncollected(launcher):
    """Lets a script run from its `read` to its next `say`, with the collector stopped."""
    collector = collector_of(launcher)
    os.kill(collector, signal.SIGSTOP)
    print(file=launcher.stdin, flush=True)
    launcher.stdout.readline()
    os.kill(collector, signal.SIGCONT)

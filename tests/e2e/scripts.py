"""Small Python programs that tests write and record."""

import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from harness import PACKAGE, ROOT

PROGRAMS = Path(__file__).parent / "programs"
SYSTEM_PYTHON = "/usr/bin/python3"  # The one that has the system's pyopencl.

on_cuda_and_opencl = pytest.mark.parametrize("backend", ["cuda", "opencl"], indirect=True)
each_python = pytest.mark.parametrize("series", ["3.10", "3.11", "3.12", "3.13", "3.14"])


def python_of(series):
    python = ROOT / f"build/deps/python{series}/bin/python"
    if not python.exists() and not shutil.which("micromamba"):
        pytest.skip("the other Pythons come from conda-forge; install micromamba")
    return python


def line_of(path, tag):
    """The number of the line that ends in `@tag`."""
    lines = Path(path).read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if line.endswith(f"@{tag}"))
    return number


class Script:
    """It has all of programs/on_cuda.py or programs/on_opencl.py, as if from a package."""

    def __init__(self, session, backend, text, python=None):
        if backend.name == "opencl" and "LD_PRELOAD" in backend.env:
            pytest.skip("pyopencl is not asked of a machine with a GPU")
        self.session = session
        self.path = session.folder / "job.py"
        self.path.write_text(f"from on_{backend.name} import *\n{textwrap.dedent(text)}")
        packages = session.folder / "site-packages"
        packages.mkdir(exist_ok=True)
        for module in PROGRAMS.glob("on_*.py"):
            (packages / module.name).write_text(module.read_text())
        self.env = backend.env | {"PYTHONPATH": f"{packages}:{PACKAGE}", "PYOPENCL_NO_CACHE": "1"}
        usual = sys.executable if backend.name == "cuda" else SYSTEM_PYTHON
        self.command = [python or usual, self.path]

    def without_hooks(self):
        """So that a budget falls back on CUPTI."""
        self.command = ["env", "--unset=LD_PRELOAD", *self.command]
        return self

    def line(self, tag):
        return line_of(self.path, tag)

    def run(self, code=0):
        """With no launcher."""
        done = self.session.run(*self.command, env=self.env)
        assert done.returncode == code, done.stderr
        return done

    def record(self, *flags, code=0):
        done = self.session.record(self.command, flags, env=self.env)
        assert done.returncode == code, done.stderr
        return done

    def begin(self, *flags):
        """Returns when it has printed its first line."""
        process = self.session.start(*self.session.recording(self.command, flags), env=self.env)
        assert process.stdout.readline(), process.stderr.read()
        return process

"""Runs the commands in the README and the docs, in a folder that has what they name."""

import os
import re
import shlex
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

import pytest
from harness import DIST, KIT, PACKAGE, ROOT
from manual import WORKED
from samples import made_up, public

from scripts import PROGRAMS

pytestmark = pytest.mark.host

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

# These build or install the project, so they are run from outside the tests or by others of them.
RUN_ELSEWHERE = {
    "make demo": (".ci/run", "make demo"),
    "make test": (".ci/run", "make test"),
    "pip install .": ("tests/e2e/project/test_install.py", "pip_install(session, ROOT)"),
}

# A command with one of these words needs a part of the kit that not every machine can build.
NEEDS = {
    "hip_program": ("workload_hsa", "the HSA backend"),
    "--offload-arch": ("counters/runtime", "the CUDA toolkit"),
}

TRAINING = """
from on_cuda import *

batches = range(3)

def model(batch):
    launch(), sync()
    return 1 / (batch + 1)
"""

# Stand-ins for launchers and for users' programs.
COMMANDS = {
    "python": f'exec {sys.executable} "$@"',
    "torchrun": 'RANK=0 exec python "${@: -1}"',
    "srun": 'exec "$@"',
    "mpirun": 'OMPI_COMM_WORLD_RANK=1 exec "$@"',
    "dask": '[[ $1 == scheduler ]] && set -- "$@" --port 0\n'
    'exec python -m dask "$@" --host 127.0.0.1 --dashboard-address 127.0.0.1:0',
    "solver": f"exec {KIT}/workload_cuda tick=3 sync",
    "runtime_opencl": f'POCL_CACHE_DIR={KIT.parent}/pocl-cache exec {KIT}/runtime_opencl "$@"',
    "hip_program": f"LD_LIBRARY_PATH={KIT}/hsa WORKLOAD_KERNELS={KIT}/hsa/gfx90a.co "
    f"exec {KIT}/workload_hsa tick=3 sync",
}

# It is built as the page says, and then has the stand-in for CUDA run the same kernel.
COLLATZ = f"""
#include <unistd.h>
#define KERNEL first
#include "{PROGRAMS}/counters/collatz.cu"
int main() {{
  setenv("LD_LIBRARY_PATH", "{KIT}/counters/driver:{KIT}/cupti", 1);
  execl("{KIT}/counters_cuda", "collatz", "context", "0", "file", "{KIT}/counters/first.sim",
        "launch", "first", "64", nullptr);
}}
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.M | re.S)
    return [text for language, text in found if language in languages]


def commands(page):
    # test_manual.py runs the console blocks of the worked examples, on their own recordings.
    for text in blocks(page, "sh") if page in WORKED else blocks(page, "sh", "console"):
        if text.startswith("#!"):
            yield text
        else:
            yield from re.findall(r"^\$ (.*)" if text.startswith("$") else ".+", text, re.M)


def furnish(session, page):
    """Makes the files that a page reads and does not make itself."""
    folder, text = session.folder, page.read_text()
    for name, body in COMMANDS.items():
        (folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / name).chmod(0o755)
    for name in ("train.py", "server.py"):
        (folder / name).write_text(TRAINING + "for batch in batches: model(batch)")
    (folder / "collatz.cu").write_text(COLLATZ)
    for name in ("traces", "ranks"):
        (folder / name).mkdir()
        made_up(session, name, ranks=2, per_host=1)
    for name in re.findall(r"\b(?:train\.4711|main|change|before|after)\.gpurec", text):
        made_up(session, name)
    for name in {"before.sqlite", "after.sqlite"} & set(text.split()):
        with sqlite3.connect(folder / name) as database:
            database.executescript((ROOT / "tests/read/files/samples/nsys.sql").read_text())
    shutil.copy(ROOT / "tests/read/files/samples/kineto.json", folder / "worker0.pt.trace.json.gz")
    for name in re.findall(r"resnet50_num_workers_\d", " ".join(commands(page))):
        (folder / name).symlink_to(public(session, f"kineto/samples/{name}").paths[0])


@each_page
def test_commands_and_examples_work(session, cuda, page):
    for word, (built, what) in NEEDS.items():
        if word in " ".join(commands(page)) and not (KIT / built).exists():
            pytest.skip(f"built without {what}")
    furnish(session, page)
    env = cuda.env | {
        "PATH": f"{session.folder}:{DIST / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": f"{PACKAGE}:{PROGRAMS}",
        "TMPDIR": str(session.folder),
    }
    for command in commands(page):
        if elsewhere := RUN_ELSEWHERE.get(command.partition("#")[0].strip()):
            assert elsewhere[1] in (ROOT / elsewhere[0]).read_text()
            continue
        process = session.start("bash", "-e", "-c", command, env=env)
        serves = command.startswith("gpurec view")
        if serves:
            assert process.stdout.readline().startswith("http://127.0.0.1:")
            os.killpg(process.pid, signal.SIGTERM)
        done = session.finish(process)
        assert serves or done.returncode == 0, f"{command}\n{done.stderr}"
    if examples := blocks(page, "python"):
        done = session.run(sys.executable, "-c", TRAINING + "".join(examples), env=env)
        assert (done.returncode, done.stderr) == (0, "")
    for query in blocks(page, "sql"):
        assert made_up(session).read("query", "--", query).count("\n") > 1


@each_page
def test_the_verbs_flags_targets_and_scripts_that_a_page_names_exist(session, page):
    inline = re.findall(
        r"`([^`\n]+)`", re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)
    )
    synopses = [line for text in blocks(page, "text") for line in text.splitlines()]
    for line in inline + synopses:
        if match := re.match(r"gpurec ([a-z]+)(.*?)(?: -- .*)?$", line):
            usage = session.gpurec(match[1], "--help")
            flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", match[2]))
            assert usage.returncode == 0 and flags <= set(re.findall(r"-[a-z-]+", usage.stdout)), (
                line
            )
        elif line.startswith("make "):
            assert session.run(*shlex.split(line), "--dry-run", cwd=ROOT).returncode == 0, line
        elif match := re.match(r"(?:python3 )?((?:bench|scripts)/\S+)", line):
            assert list(ROOT.glob(f"{match[1]}*")), line


def test_the_sdks_page_quotes_the_example_as_it_is():
    for text in blocks(ROOT / "docs/sdk.md", "cpp"):
        name, _, quoted = text.removeprefix("// ").partition("\n")
        source = (ROOT / "examples/runtime" / name).read_text()
        assert [
            part for part in re.split(r"^ *\.\.\.\n", quoted, flags=re.M) if part not in source
        ] == []


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = Path(page.parent, path) if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    links = set(re.findall(r"\]\((docs/[^)#]+)", readme.read_text()))
    assert {str(page.relative_to(ROOT)) for page in others} <= links

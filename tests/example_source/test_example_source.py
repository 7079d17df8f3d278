"""Adds the source in `usage` to a copy of the project, as docs/architecture.md says to.

The copy is built with no unity build, so this also shows that each file of src compiles alone.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness import GPUREC, ROOT

COPY = ROOT / "build/example"
FOLDER = "src/record/sources/usage"
DIST = COPY / "build/debug/dist"

EVENT = """
struct ProcessUsage {
  Time time;
  uint64_t peak_bytes = 0;
  NameId moment{};
  uint32_t number = 0;

  using E = ProcessUsage;
  static constexpr uint8_t kType = 127;
  using Stored = Fields<&E::time, &E::moment, &E::number, &E::peak_bytes>;
  static constexpr const char* kTable = "process_usage";
  static constexpr std::array kColumns{"time_ns", "moment", "number", "peak_bytes"};
};
"""

# All that it takes outside its folder: a file, a text in it, and what goes after that.
EDITS = [
    ("src/record/sources/list.h", 'torch/entry.h"\n', '#include "record/sources/usage/entry.h"\n'),
    ("src/record/sources/list.h", "torch::kEntry,", " usage::kEntry,"),
    ("src/trace/event/events.h", "namespace gpurec::event {\n", EVENT),
    ("src/trace/event/events.h", "CounterSection, CounterSet", ", ProcessUsage"),
    ("src/trace/event/values.h", "kWorkOmitted = 35,\n", "  kUsageRingFull = 47,\n"),
    (
        "src/read/model/enum_names.cpp",
        '{"calls", "ring_full", kRingFull};\n',
        '    case kUsageRingFull: return {"process_usage", "ring_full", kRingFull};\n',
    ),
]

PROGRAM = """
import os, sys, gpurec
gpurec.mark("begun")
gpurec.pause()
gpurec.resume()
gpurec.snapshot("snapshot.gpurec")
if os.fork() == 0:
    sys.exit()
os.wait()
"""

SESSION = """
import gpurec
with gpurec.record("run.gpurec"):
    gpurec.pause()
"""


def succeed(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def built():
    shutil.rmtree(COPY, ignore_errors=True)
    (COPY / "build").mkdir(parents=True)
    (COPY / "build/deps").symlink_to(ROOT / "build/deps")
    for name in succeed("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (COPY / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, COPY / name)
    shutil.copytree(ROOT / "tests/example_source/usage", COPY / FOLDER)
    for name, before, addition in EDITS:
        text = (COPY / name).read_text()
        assert text.count(before) == 1, (name, before)
        (COPY / name).write_text(text.replace(before, before + addition))

    strict = f"-DGPUREC_STRICT={os.environ.get('GPUREC_STRICT', 'OFF')}"
    succeed("cmake", "--preset", "debug", strict, cwd=COPY)
    succeed("cmake", "--build", "build/debug", "-j", len(os.sched_getaffinity(0)), cwd=COPY)
    succeed("cmake", "--install", "build/debug", cwd=COPY)


@pytest.fixture
def gpurec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(DIST / "lib/gpurec/python"))
    return lambda *words: succeed(DIST / "bin/gpurec", *words)


def usage(gpurec, *flags):
    sql = "SELECT * FROM process_usage ORDER BY process_id, time_ns"
    return json.loads(gpurec("query", "run.gpurec", sql, "--json", *flags))


def test_it_touches_few_files_and_keeps_the_rules():
    assert len({name for name, _, _ in EDITS}) <= 5
    succeed(sys.executable, ROOT / "scripts/check_layers.py", COPY / "src")
    succeed("clang-tidy-22", "--quiet", "-p", COPY / "build/debug", *(COPY / FOLDER).glob("*.cpp"))


def test_it_hears_of_every_turn_of_a_run_and_has_a_table(gpurec):
    gpurec("run", "-o", "run.gpurec", "--", sys.executable, "-c", PROGRAM)
    rows = usage(gpurec)
    assert list(rows[0]) == ["process_id", "time_ns", "moment", "number", "peak_bytes"]
    assert [(row["process_id"], row["number"], row["moment"]) for row in rows] == [
        (1, 1, "start"),
        (1, 2, "pause"),
        (1, 3, "resume"),
        (1, 4, "flush"),
        (1, 5, "stop"),
        (2, 1, "stop"),
    ]
    assert all(1e6 < row["peak_bytes"] < 1e10 for row in rows)

    (run,) = json.loads(gpurec("query", "run.gpurec", "SELECT start_ns FROM runs", "--json"))
    assert usage(gpurec, "--to", f"{rows[2]['time_ns'] - run['start_ns']}ns") == rows[:2]

    # A build that does not know the event passes over it.
    assert json.loads(succeed(GPUREC, "summary", "--json", "run.gpurec"))["complete"]


def test_it_takes_part_in_a_session(gpurec):
    succeed(sys.executable, "-c", SESSION)
    assert [row["moment"] for row in usage(gpurec)] == ["pause", "flush", "stop"]


def test_it_has_a_line_in_doctor(gpurec):
    checks = json.loads(gpurec("doctor", "--json"))["checks"]
    assert {"check": "usage", "status": "ok", "detail": "through getrusage"} in checks

"""The check of the layers can fail."""

import sys

import pytest
from harness import ROOT

pytestmark = pytest.mark.host


def check(session):
    return session.run(sys.executable, ROOT / "scripts/check_layers.py", session.folder)


@pytest.mark.parametrize(
    ("file", "include", "allowed"),
    [
        ("record/collector/a.h", '"base/file.h"', True),
        ("record/sources/cuda/cupti/a.h", "<cupti.h>", True),
        ("record/sources/cuda/cupti/a.h", '"record/sources/cuda/calls.h"', True),
        ("record/sources/list.h", '"record/sources/cuda/entry.h"', True),
        ("record/sources/list.h", '"record/sources/cuda/calls.h"', False),
        ("record/launch/a.h", '"record/sources/cuda/entry.h"', False),
        ("record/sources/cuda/a.h", '"record/sources/opencl/tracer.h"', False),
        ("record/sources/common/a.h", "<CL/cl.h>", False),
        ("record/ring/a.h", '"trace/format/chunk.h"', False),
        ("record/launch/a.h", '"read/model/rows.h"', False),
        ("read/files/nsys/a.h", '"read/files/chrome/chrome.h"', False),
        ("analysis/steps/a.cpp", '"trace/format/chunk.h"', False),
        ("analysis/a.cpp", '"show/text/table.h"', False),
        ("utils/a.h", "<string>", False),
    ],
)
def test_includes(session, file, include, allowed):
    path = session.folder / file
    path.parent.mkdir(parents=True)
    path.write_text(f"#include {include}\n")
    done = check(session)
    assert (done.returncode, file in done.stdout) == ((0, False) if allowed else (1, True))


def test_a_heap_of_files(session):
    (session.folder / "base").mkdir()
    for number in range(31):
        (session.folder / f"base/{number}.h").touch()
    assert "31 files are too many" in check(session).stdout

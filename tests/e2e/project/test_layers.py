"""The check of the layers can fail."""

import sys

import pytest
from harness import ROOT

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    ("file", "include", "allowed"),
    [
        ("collector/a.h", '"base/file.h"', True),
        ("backends/cuda/a.h", "<cupti.h>", True),
        ("ring/a.h", '"format/chunk.h"', False),
        ("analysis/a.cpp", '"format/chunk.h"', False),
        ("cli/a.cpp", '"backends/cuda/calls.h"', False),
        ("backends/cuda/a.h", '"backends/opencl/tracer.h"', False),
        ("model/a.h", "<CL/cl.h>", False),
        ("utils/a.h", "<string>", False),
    ],
)
def test_includes(session, file, include, allowed):
    path = session.folder / file
    path.parent.mkdir(parents=True)
    path.write_text(f"#include {include}\n")
    done = session.run(sys.executable, ROOT / "scripts/check_layers.py", session.folder)
    assert (done.returncode, file in done.stdout) == ((0, False) if allowed else (1, True))

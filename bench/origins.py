"""What a Python or a native stack adds to a launch, and what an NVTX range costs."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
GPUREC = str(BUILD / "dist/bin/gpurec")
DEPTH = 40


def measure() -> bool:
    """Under as many different functions as make the depth, and without the GIL."""
    functions: dict[str, Any] = {"f0": ctypes.CDLL(str(BUILD / "kit/libbench_origins.so")).Measure}
    functions["f0"].restype = ctypes.c_bool
    for level in range(1, DEPTH - 1):
        exec(f"def f{level}(): return f{level - 1}()", functions)
    return bool(functions[f"f{DEPTH - 2}"]())


if __name__ == "__main__":
    if "GPUREC_RUN" in os.environ:
        sys.exit(0 if measure() else "no stack was recorded")
    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/origins.gpurec"
        subprocess.run([GPUREC, "run", "-o", trace, sys.executable, __file__], check=True)
        lost = json.loads(subprocess.check_output([GPUREC, "summary", "--json", trace]))["lost"]
        sys.exit(f"{lost} ranges were dropped, which is cheaper" if lost else 0)

"""PyTorch's own wheels for CUDA, on the stand-in driver.

NVIDIA's libraries are gigabytes, and need a GPU. In their place is one in which every function does
nothing, under the few of stand_ins/torch/runtime.cpp.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, KIT

from scripts import line_of

DEPS = BUILD / "deps"
NVIDIAS = re.compile(r"(lib|_*)(cu|nccl|nv)")


def releases():
    """The folders that scripts/setup has filled, or those that GPUREC_TEST_TORCH lists."""
    if listed := os.environ.get("GPUREC_TEST_TORCH"):
        return [Path(folder) for folder in listed.split(":")]
    return [DEPS / "torch-oldest", DEPS / "torch-newest"]


def each_release():
    return [
        pytest.param(folder, id=folder.name, marks=pytest.mark.xdist_group(folder.name))
        for folder in releases()
    ]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_empty_libraries(release, folder):
    libraries = sorted((release / "torch/lib").glob("lib*.so"))
    needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", *libraries))
    imports = re.findall(r" U (\w+)@?(\S*)", output_of("nm", "-Du", *libraries))
    versions = {name: version for name, version in imports if NVIDIAS.match(name)}
    (folder / "empty.c").write_text("".join(f"int {name}() {{ return 0; }}\n" for name in versions))
    (folder / "empty.map").write_text(
        "".join(
            f"{node} {{ {''.join(f'{name};' for name in versions if versions[name] == node)} }};\n"
            for node in set(versions.values()) - {""}
        )
    )
    script = f"-Wl,--version-script={folder / 'empty.map'}"
    output_of("cc", "-shared", "-fPIC", script, "-o", folder / "empty.so", folder / "empty.c")
    for name in set(filter(NVIDIAS.match, needed)) - {"libcuda.so.1"}:
        (folder / name).symlink_to("empty.so")


def environment(release, folder):
    """For a Python that imports this release. `folder` is a new one, for the libraries."""
    make_empty_libraries(release, folder)
    packages = folder / "site-packages"  # Or its frames would count as the user's own.
    packages.symlink_to(release)
    return {
        "PYTHONPATH": f"{packages}:{DEPS / 'torch-requirements'}",
        "PYTHONDONTWRITEBYTECODE": "",  # Compiling is most of an import's time.
        "LD_LIBRARY_PATH": f"{folder}:{KIT / 'driver'}",
        "LD_PRELOAD": str(KIT / "torch_runtime/libtorch_runtime.so.1"),
        "GPUREC_CUPTI": str(KIT / "cupti/libcupti.so.13"),
    }


def check_leak(trace, program, kept):
    """For programs/torch_leak.py, which has kept so many tensors."""
    line = line_of(program, "leak")
    failure = json.loads(trace.read("postmortem", "--json"))["out_of_memory"]
    assert (failure["bytes"], failure["origin"]["line"]) == (16 << 20, line)
    assert trace.value("SELECT count(*) FROM allocation_failures") == 1
    owner = failure["owners"][0]
    assert owner["origin"]["line"] == line and owner["bytes"] >= kept * (16 << 20)

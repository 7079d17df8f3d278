"""Checks that each folder under src includes only what docs/architecture.md allows it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may also use whatever these may use.
USES: dict[str, set[str]] = {
    "base": set(),
    "event": {"base"},
    "ring": {"event"},
    "recorder": {"ring"},
    "counters": {"recorder"},
    "backends": {"counters"},
    "format": {"event"},
    "collector": {"ring", "format"},
    "c_abi": {"base"},
    "sdk": {"c_abi", "counters", "collector"},
    "probe": {"collector"},
    "launch": {"probe"},
    "model": {"format"},
    "import": {"model"},
    "source": {"collector", "import"},
    "analysis": {"model"},
    "export": {"model"},
    "view": {"analysis", "source"},
    "report": {"export", "view"},
    "reader": {"c_abi", "report"},
    "cli": {"launch", "report"},
}

# These answer from the model alone, and know no file format.
FORMAT_BLIND = {"analysis", "export"}

# Each folder inside these stands alone.
SUBDIVIDED = {"backends", "export"}

VENDOR_HEADER = re.compile(r"cuda|cupti|CL/|hsa|nvtx|nvml")
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]', re.MULTILINE)


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(used) for used in USES[layer]))


def faults(file: Path, text: str) -> Iterator[str]:
    """What is wrong with a file, whose path starts below src."""
    layer = file.parts[0]
    if layer not in USES:
        yield f"{layer} is not a known layer"
        return
    allowed = reachable(layer) - ({"format"} if layer in FORMAT_BLIND else set())
    for bracket, header in INCLUDE.findall(text):
        parts = Path(header).parts
        if bracket == "<":
            if VENDOR_HEADER.match(header) and layer not in ("backends", "probe"):
                yield f"{header} is a vendor's header, for backends and probes only"
        elif parts[0] not in allowed:
            yield f"{layer} may not use {header}"
        elif parts[0] == layer and layer in SUBDIVIDED and parts[1] != file.parts[1]:
            yield f"{file.parts[1]} may not use {header}"


def main() -> int:
    root = Path(sys.argv[1])
    found = [
        f"{path}: {fault}"
        for path in sorted(root.rglob("*"))
        if path.suffix in (".h", ".cpp")
        for fault in faults(path.relative_to(root), path.read_text())
    ]
    print("\n".join(found), end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

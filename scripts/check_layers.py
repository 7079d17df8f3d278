"""Checks that each folder under src includes only what docs/architecture.md allows it."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SOURCE = "record/sources/*"
SOURCE_LIST = "record/sources/list.h"

# A layer has all that lies below it and is not a layer itself. Each may also use whatever these
# may use. A * is any one folder, and those folders do not use each other.
USES: dict[str, set[str]] = {
    "base": set(),
    "trace/event": {"base"},
    "trace/format": {"trace/event"},
    "record/ring": {"trace/event"},
    "record/collector": {"record/ring", "trace/format"},
    "record/sources/interface": {"trace/event"},
    "record/recorder": {"record/ring", "record/sources/interface"},
    "record/counters": {"record/recorder"},
    "record/sources/common": {"record/recorder"},
    SOURCE: {"record/sources/common", "record/counters", "record/collector"},
    SOURCE_LIST: {"record/sources/interface"},
    "record/sdk": {SOURCE_LIST, "record/sources/common", "record/counters", "record/collector"},
    "record/launch": {SOURCE_LIST, "record/collector"},
    "read/model": {"trace/format"},
    "read/replay": {"read/model"},
    "read/files/parse": {"base"},
    "read/files/capture": {"read/files/parse", "read/replay"},
    "read/files/*": {"read/files/capture", "record/collector"},
    "read/files": {"read/files/*"},
    "analysis": {"read/model"},
    "show/export/*": {"analysis"},
    "show/view": {"analysis", "read/files"},
    "show/text": {"show/view"},
    "show/json": {"show/text"},
    "show/request": {"show/json"},
    "show/html": {"show/request", "show/export/*"},
    "show/reader": {"show/html"},
    "cli": {"show/html", "record/launch"},
}

# These answer from the model alone, and know no file format.
FORMAT_BLIND = {"analysis", "show/export/*"}

MOST_FILES = 30  # In one folder.
VENDOR_HEADER = re.compile(r"cuda|cupti|CL/|hip/|hsa|rocprofiler|nvtx|nvml")
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]', re.MULTILINE)


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(used) for used in USES[layer]))


def layer_of(file: Path) -> tuple[str, Path]:
    """With the folder that stands for it. The layer is empty if there is none."""
    for place in (file, *file.parents):
        if str(place) in USES:
            return str(place), place
        if place != file and f"{place.parent}/*" in USES:
            return f"{place.parent}/*", place
    return "", file.parent


def may_use(file: Path, header: Path) -> bool:
    (layer, folder), (used, its_folder) = layer_of(file), layer_of(header)
    if used == layer:
        return its_folder == folder
    if layer == SOURCE_LIST and used == SOURCE:
        return header.name == "entry.h"
    return used in reachable(layer) and not (used == "trace/format" and layer in FORMAT_BLIND)


def faults(file: Path, text: str) -> Iterator[str]:
    """What is wrong with a file, whose path starts below src."""
    layer, folder = layer_of(file)
    if not layer:
        yield f"{folder} is not a known layer"
        return
    for bracket, header in INCLUDE.findall(text):
        if bracket == "<":
            if VENDOR_HEADER.match(header) and layer != SOURCE:
                yield f"{header} is a vendor's header, for sources only"
        elif not may_use(file, Path(header)):
            yield f"{folder} may not use {header}"


def main() -> int:
    root = Path(sys.argv[1])
    paths = [path for path in sorted(root.rglob("*")) if path.suffix in (".h", ".cpp")]
    found = [
        f"{path}: {fault}"
        for path in paths
        for fault in faults(path.relative_to(root), path.read_text())
    ]
    for folder, count in Counter(path.parent for path in paths).items():
        if count > MOST_FILES:
            found.append(f"{folder}: {count} files are too many for one folder; split it")
    print("\n".join(found), end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

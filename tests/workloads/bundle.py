"""Puts a gfx90a code object in an offload bundle. Clang's own bundler is a package of its own.

bundle.py plain|compressed OBJECT -o BUNDLE
"""

import struct
import sys
import zlib
from pathlib import Path

ALIGNMENT = 4096


def bundle(code: bytes) -> bytes:
    entries = {b"host-x86_64-unknown-linux-gnu-": 0, b"hipv4-amdgcn-amd-amdhsa--gfx90a": len(code)}
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    for target, size in entries.items():
        header += struct.pack("<3Q", ALIGNMENT, size, len(target)) + target
    return header.ljust(ALIGNMENT, b"\0") + code


def compressed(plain: bytes) -> bytes:
    """Version 1, with zlib and a blank hash."""
    return b"CCOB" + struct.pack("<HHIQ", 1, 0, len(plain), 0) + zlib.compress(plain)


if __name__ == "__main__":
    form, source, _, target = sys.argv[1:]
    whole = bundle(Path(source).read_bytes())
    Path(target).write_bytes(whole if form == "plain" else compressed(whole))

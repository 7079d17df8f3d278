"""Where the native half of the package is."""

import ctypes
import functools
import os
from pathlib import Path

from gpurec._errors import Error, UsageError

StrPath = str | os.PathLike[str]


@functools.cache
def prefix() -> Path:
    """The folder with gpurec's bin, include and lib. CMake takes it as CMAKE_PREFIX_PATH."""
    package = Path(__file__).absolute().parent
    for folder in package.parents:
        if (folder / "lib/libgpurec.so").exists():
            return folder
    raise Error(f"no folder above {package} has lib/libgpurec.so; install gpurec with pip")


def is_loaded(library: StrPath) -> bool:
    try:
        ctypes.CDLL(os.fspath(library), os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise UsageError(f"{path!r} is not a path: it has a zero byte")
    return encoded


def encode_text(text: str) -> bytes:
    """Whatever C cannot take is spelled out."""
    return text.encode(errors="backslashreplace").replace(b"\0", rb"\x00")

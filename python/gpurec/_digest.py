"""The tasks of `gpurec fleet`. They run on the workers, and all their work is the C++ analysis."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpurec import _reader
from gpurec._errors import Error, UnrelatedFileError, UsageError
from gpurec._narrowing import Narrowing
from gpurec._reader import Bytes


@dataclass(frozen=True)
class Reduced:
    """What became of the files of one run."""

    digest: bytes = b""
    runs: bytes = b""  # The same in every copy.
    file_bytes: int = 0
    has_digest: bool = False
    error: str = ""  # Empty too for a file that is no trace, such as a log.


def reduce(paths: Sequence[str], parts: int, narrowing: Narrowing, clock: bytes | None) -> Reduced:
    """With no clock of the job, the digest is one to find that from."""
    digest, runs = Bytes(), Bytes()
    try:
        known = None if clock is None else Bytes.over(clock)
        _reader.call("part_digest", narrowing.options(paths), known, parts, digest, runs)
        file_bytes = sum(map(os.path.getsize, paths))
    except UnrelatedFileError:
        return Reduced()
    except UsageError:
        raise
    except (Error, OSError) as error:
        return Reduced(error=str(error))
    return Reduced(digest.take(), runs.take(), file_bytes, True)


def describe(reduced: Reduced) -> Reduced:
    """For the client, while the digest stays where it is."""
    return replace(reduced, digest=b"")


def merge(*parts: Reduced) -> Reduced:
    digests = (Bytes * len(parts))(*(Bytes.over(part.digest) for part in parts))
    merged = Bytes()
    _reader.call("digest_merge", digests, len(parts), merged)
    return Reduced(merged.take(), has_digest=True)

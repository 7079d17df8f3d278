"""The summary of a job that is too large for one machine."""

import ctypes
import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpurec import _cluster, _digest, _reader
from gpurec._digest import Reduced
from gpurec._errors import Error, UsageError
from gpurec._install import StrPath, encode_path, encode_text
from gpurec._narrowing import Narrowing, Numbers, as_flags
from gpurec._summary import Summary

_MERGED_AT_ONCE = 32


@dataclass(frozen=True)
class Job:
    """The digest of all that could be read, and why each of the other files could not."""

    digest: bytes
    unread: dict[str, str]
    step_zone: str

    def render(self, options: _reader.PrintOptions) -> bytes:
        unread = [
            _reader.Unread(encode_path(path), encode_text(why)) for path, why in self.unread.items()
        ]
        fleet_options = _reader.FleetOptions(
            print=ctypes.pointer(options),
            step_zone=encode_text(self.step_zone),
            unread=(_reader.Unread * len(unread))(*unread),
            unread_count=len(unread),
        )
        text = _reader.Bytes()
        _reader.call("digest_print", _reader.Bytes.over(self.digest), fleet_options, text)
        return text.take()


def _files_in(path: StrPath) -> list[str]:
    """Workers have other current folders, so the paths are absolute."""
    try:
        with os.scandir(os.path.abspath(path)) as entries:
            files = sorted(entry.path for entry in entries if not entry.is_dir())
        # rocprofv3 writes to a folder for each host.
        return files or sorted(map(str, Path(path).absolute().glob("[!.]*/*.*")))
    except NotADirectoryError:
        return [os.path.abspath(path)]
    except OSError as error:
        raise Error(
            f"cannot open {path}: {error.strerror}; name the folder of a job's traces"
        ) from None


def _runs_in(paths: Iterable[StrPath]) -> list[list[str]]:
    """The files of each run. Ours come first, so that the clock is that of `summary`."""
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
    runs: dict[bytes, list[str]] = {}
    for file in sorted(files, key=lambda file: not file.endswith(".gpurec")):
        _reader.call("run_key", encode_path(file), key := _reader.Bytes())
        runs.setdefault(key.take(), []).append(file)
    return list(runs.values())


def _outcome(described: Any, files: list[str]) -> Reduced:
    try:
        return _result(described)
    except Error as error:
        if not isinstance(error.__cause__, _cluster.distributed().KilledWorker):
            raise
        return Reduced(error=f"{files[0]} ended each worker that read it; give them more memory")


def _result(future: Any) -> Reduced:
    try:
        reduced: Reduced = future.result()
    except Error:
        raise
    except Exception as failure:
        raise Error(
            f"Dask failed: {failure!r}; see that the scheduler runs, and that it and every worker "
            "have this same gpurec"
        ) from failure
    return reduced


def _without_repeats(outcomes: Sequence[Reduced]) -> list[int]:
    """The indices of the digests to merge."""
    read = [index for index, outcome in enumerate(outcomes) if outcome.has_digest]
    runs = (_reader.Bytes * len(read))(*(_reader.Bytes.over(outcomes[at].runs) for at in read))
    sizes = (ctypes.c_uint64 * len(read))(*(outcomes[at].file_bytes for at in read))
    _reader.call("digest_choose", runs, sizes, len(read), chosen := _reader.Bytes())
    return [read[at] for at in memoryview(chosen.take()).cast("Q")]


def _reduce_runs(
    client: Any, runs: list[list[str]], narrowing: Narrowing, clock: bytes | None
) -> Job:
    """Its digest is empty if no run could be read."""
    reduce = functools.partial(_digest.reduce, parts=len(runs), narrowing=narrowing, clock=clock)
    parts = client.map(reduce, runs, pure=False)
    outcomes = list(map(_outcome, client.map(_digest.describe, parts, pure=False), runs))
    unread = {run[0]: got.error for run, got in zip(runs, outcomes, strict=True) if got.error}
    parts = [parts[index] for index in _without_repeats(outcomes)]
    while len(parts) > 1:
        parts = [
            client.submit(_digest.merge, *parts[first : first + _MERGED_AT_ONCE], pure=False)
            for first in range(0, len(parts), _MERGED_AT_ONCE)
        ]
    digest = _result(parts[0]).digest if parts else b""
    return Job(digest, unread, narrowing.flags.get("step_zone", ""))


def _clock_of(client: Any, runs: list[list[str]], narrowing: Narrowing) -> bytes:
    """Takes a pass over all the runs, so it is found only for the flags that need it."""
    needed = narrowing.align or narrowing.flags.get("start") or narrowing.flags.get("end")
    if not (needed and (digest := _reduce_runs(client, runs, narrowing, None).digest)):
        return b""
    clock = _reader.Bytes()
    _reader.call("digest_clock", _reader.Bytes.over(digest), narrowing.options(), clock)
    return clock.take()


def reduce_job(paths: Sequence[StrPath], scheduler: Any, workers: int, narrowing: Narrowing) -> Job:
    if not paths or workers < 0:
        raise UsageError("name the folder of a job's traces, and no fewer than 0 workers")
    runs = _runs_in(paths)
    nothing = f"{os.fspath(paths[0])} holds no traces; "
    advice = "name the folder that the profiler wrote to"
    if not runs:
        raise Error(nothing + advice)
    workers = workers or min(len(runs), len(os.sched_getaffinity(0)))
    with _cluster.client_of(scheduler, workers) as client:
        job = _reduce_runs(client, runs, narrowing, _clock_of(client, runs, narrowing))
    if not job.digest:
        raise Error(nothing + next(iter(job.unread.values()), advice))
    return job


def fleet(
    *paths: StrPath,
    scheduler: Any = None,
    workers: int = 0,
    start: float | str | None = None,
    end: float | str | None = None,
    steps: int | str | range | None = None,
    rank: Numbers | None = None,
    device: Numbers | None = None,
    name: str = "",
    align: bool = False,
    step_zone: str = "",
    comm: str | Iterable[str] = "",
) -> Summary:
    """Sums up a job on Dask, as `gpurec fleet` does.

    `scheduler` is an address, a scheduler file or a distributed.Client. With none, a cluster of
    `workers` processes is started here, so a script needs `if __name__ == "__main__"`. The other
    keywords are those of `gpurec.open`.
    """
    flags = as_flags(start, end, steps, rank, device, name, step_zone, comm)
    return Summary(reduce_job(paths, scheduler, workers, Narrowing(align, flags)).render)

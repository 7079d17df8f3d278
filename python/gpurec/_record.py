"""Recording from inside a program, and steering a recording."""

import contextlib
import ctypes
import os
import re
import shlex
import warnings
from collections.abc import Iterator
from typing import Literal

from gpurec import _sdk, _torch_profiler
from gpurec._errors import TraceWarning, UsageError
from gpurec._install import StrPath, encode_path


@contextlib.contextmanager
def _offering_backends() -> Iterator[None]:
    """To the runtimes that start in the block. Another tool's variable is left as it is."""
    offered = dict(_sdk.told("backends_offer", 2))
    os.environ.update(offered)
    try:
        yield
    finally:
        for variable in offered:
            os.environ.pop(variable, None)


def _warn_of_unseen_runtimes() -> None:
    for (runtime,) in _sdk.told("backends_unseen", 1):
        warnings.warn(
            f"{runtime} was not recorded, as it did not start inside the block; start it in "
            "the first gpurec.record, or use: gpurec run -- COMMAND",
            TraceWarning,
            stacklevel=4,
        )


@contextlib.contextmanager
def record(
    path: StrPath,
    *,
    force: bool = False,
    gpu: bool = True,
    memory: Literal["backing", "pools"] = "backing",
    overhead: str | None = None,
) -> Iterator[None]:
    """Records this process into `path` for the length of a `with`.

    `force` replaces a finished trace. With `gpu=False`, only zones, counters and pools are
    recorded. With `memory="pools"`, so are pools of the level "pool". `overhead` is a budget such
    as "1%". A wrong argument raises; a lack of room only warns.
    """
    if memory not in ("backing", "pools"):
        raise UsageError(f'memory is "backing" or "pools", and not {memory!r}')
    if gpu:
        _torch_profiler.refuse_if_out_of_reach()
    flags = (
        _sdk.SESSION_REPLACE * force
        | _sdk.SESSION_BACKENDS * gpu
        | _sdk.SESSION_POOL_LEVEL * (memory == "pools")
    )
    size = ctypes.sizeof(_sdk.SessionOptions)
    options = _sdk.SessionOptions(size, encode_path(path), flags=flags, overhead=_share(overhead))
    status = _sdk.session_start(options)
    if status == _sdk.ERROR_SYSTEM:
        warnings.warn(f"the block runs unrecorded: {_sdk.error_text()}", TraceWarning, stacklevel=3)
        yield
        return
    _sdk.check(status)
    owner = os.getpid()
    try:
        for (caveat,) in _sdk.told("backends_budget_caveats", 1) if overhead and gpu else ():
            warnings.warn(caveat, TraceWarning, stacklevel=3)
        with _offering_backends() if gpu else contextlib.nullcontext():
            yield
    finally:
        if os.getpid() == owner:  # A forked child has no session.
            _stop(path)
    if gpu:
        _warn_of_unseen_runtimes()


def _share(overhead: str | None) -> float:
    if overhead is None:
        return 0
    match = re.fullmatch(r"(\d*\.?\d+)%", str(overhead))
    if not match or not 0.1 <= float(match[1]) <= 50:
        raise UsageError(f'overhead is a share from "0.1%" to "50%", and not {overhead!r}')
    return float(match[1]) / 100


def _stop(path: StrPath) -> None:
    if _sdk.session_stop() >= 0:
        return
    cause = _sdk.error_text().partition("; ")[0]
    _sdk.session_defer()
    warnings.warn(
        f"{cause}; the trace is cut short until there is room and you run, on this machine: "
        f"gpurec summary {shlex.quote(os.fsdecode(path))}",
        TraceWarning,
        stacklevel=4,
    )


def recording() -> bool:
    """Whether `gpurec run` or `gpurec.record` is recording this process, paused or not."""
    return bool(_sdk.switches.value)


def pause() -> None:
    """Stops recording GPU work. Under `gpurec run`, every process pauses."""
    _sdk.pause()


def resume() -> None:
    _sdk.resume()


def snapshot(path: StrPath, *, force: bool = False) -> bool:
    """Saves the recording so far as a trace of its own. False if there is no recording."""
    status = _sdk.snapshot(encode_path(path), _sdk.SESSION_REPLACE * force)
    return _sdk.check(status) != _sdk.NOT_RECORDING

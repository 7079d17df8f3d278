"""Getting hold of a Dask cluster."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from gpurec._errors import Error, require

_WORKER_PATIENCE_SECONDS = 30


def distributed() -> Any:
    return require("distributed", "dask[distributed]")


def _wait_for_file(path: str) -> None:
    """A job's script starts the scheduler just before us."""
    dask = require("dask", "dask[distributed]")
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    due = time.monotonic() + patience
    while not os.path.isfile(path):
        if time.monotonic() > due:
            raise Error(f"{path} is neither a scheduler file nor an address, as tcp://HOST:8786 is")
        time.sleep(0.1)


def _connect(scheduler: str) -> Any:
    client = distributed().Client
    is_file = "://" not in scheduler and (os.path.exists(scheduler) or ":" not in scheduler)
    if is_file:
        _wait_for_file(scheduler)
    try:
        where = {"scheduler_file" if is_file else "address": scheduler}
        return client(**where, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise Error(
            f"no Dask scheduler answers at {scheduler}: {error}; start one with: dask scheduler"
        ) from error


def _wait_for_a_worker(client: Any) -> None:
    """A queued job may take hours to bring one, so this says why it waits and never gives up."""
    due = time.monotonic() + _WORKER_PATIENCE_SECONDS
    while not client.nthreads():
        if time.monotonic() > due:
            print("gpurec: waiting for a worker; start one with: dask worker", file=sys.stderr)
            return
        time.sleep(0.1)


@contextlib.contextmanager
def client_of(scheduler: Any, workers: int) -> Iterator[Any]:
    """`scheduler` is an address, a scheduler file, a Client, or None for a local cluster."""
    if scheduler is None:
        # The analysis holds no GIL, but processes keep one file's crash from ending the rest.
        local = distributed().LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        with local, distributed().Client(local, set_as_default=False) as client:
            yield client
    elif isinstance(scheduler, str | os.PathLike):
        with _connect(os.fspath(scheduler)) as client:
            _wait_for_a_worker(client)
            yield client
    else:
        yield scheduler

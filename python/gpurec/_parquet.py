"""`gpurec export --format parquet`."""

import contextlib
import ctypes
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpurec import _reader
from gpurec._errors import Error, UsageError, require
from gpurec._trace import Trace

# What Hive, and so pyarrow, DuckDB, Polars and Spark, take for NULL.
_NO_RANK = "__HIVE_DEFAULT_PARTITION__"


def _remove_at_a_signal(draft: str) -> None:
    """Not by an exception, which Python drops if the signal finds it in a destructor."""

    def remove_and_die(number: int, _frame: object) -> None:
        shutil.rmtree(draft, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, remove_and_die)


@contextlib.contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """It takes its name only once it is whole, and never replaces anything."""
    if str(folder) == "-":
        raise UsageError("Parquet needs a folder; name one with -o")
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise Error(f"{folder} exists; remove it, or name a new folder with -o")
        whole = folder.resolve()
        holder = tempfile.mkdtemp(".part", f"{whole.name}.", whole.parent)
        try:
            _remove_at_a_signal(holder)
            (draft := Path(holder, "draft")).mkdir()  # With the user's usual permissions.
            yield draft
            os.rename(draft, whole)
        finally:
            shutil.rmtree(holder, ignore_errors=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise Error(f"cannot write {folder}: {cause}; choose another place with -o") from error


def export(trace: Trace, folder: Path) -> list[str]:
    """Writes FOLDER/TABLE/rank=N/part-0.parquet, and returns what is wrong with the trace."""
    arrow = require("pyarrow", "pyarrow")
    parquet = require("pyarrow.parquet", "pyarrow")
    schemas = {name: arrow.schema(trace.table(name)) for name in trace.tables}
    writers: dict[Path, Any] = {}
    with _new_folder(folder) as draft, contextlib.ExitStack() as files:
        # Readers cannot type a partition that is always NULL.
        ranks = trace.table("processes").to_arrow()["rank"]
        has_ranks = ranks.null_count < len(ranks)

        @files.callback
        def close_the_rest() -> None:
            for writer in writers.values():
                writer.close()

        def write(table: str, rank: int, rows: Any, last: bool) -> None:
            path = draft / table
            if has_ranks and (table == "processes" or "process_id" in rows.schema.names):
                path /= f"rank={rank if rank >= 0 else _NO_RANK}"
                rows = rows.select([name for name in rows.schema.names if name != "rank"])
            if path not in writers:
                path.mkdir(parents=True)
                writers[path] = parquet.ParquetWriter(
                    path / "part-0.parquet", rows.schema, compression="zstd"
                )
            writers[path].write(rows)
            if last:  # A job may have more ranks than we may have files open.
                writers.pop(path).close()

        scan, piece, caveats = _reader.Handle("scan"), _reader.Piece(), _reader.Bytes()
        _reader.call("scan_open", trace._handle, scan)
        _reader.call("scan_next", scan, piece)
        while piece.table:
            table = piece.table.decode()
            rows = arrow.RecordBatch._import_from_c(ctypes.addressof(piece.rows), schemas[table])
            write(table, piece.rank, rows, bool(piece.last))
            _reader.call("scan_next", scan, piece)
        for table, schema in schemas.items():
            if not (draft / table).exists():  # So that a query of it finds its columns.
                rank = min(ranks.drop_null().to_pylist(), default=-1)
                write(table, rank, schema.empty_table(), last=True)
        _reader.call("scan_caveats", scan, caveats)
    return caveats.take().decode().splitlines()

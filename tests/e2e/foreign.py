"""Makes other profilers' files for tests."""

import io
import json
import re
import sqlite3
import tarfile
from contextlib import closing

from harness import ROOT, Trace

SAMPLES = ROOT / "tests/read/files/samples"
ANSWERS = ROOT / "tests/samples/answers"
KINETO = (SAMPLES / "kineto.json").read_bytes()
KERNELS_CSV = (SAMPLES / "70_kernel_trace.csv").read_bytes()
TABLES = [
    "gpu_ops",
    "calls",
    "zones",
    "marks",
    "counter_values",
    "allocations",
    "scratch",
    "frames",
    "devices",
    "processes",
    "labels",
]


def write(session, content, name="file"):
    (session.folder / name).parent.mkdir(exist_ok=True)
    (session.folder / name).write_bytes(content)
    return Trace(session, name)


def database(session, sample, change="", name="file"):
    with closing(sqlite3.connect(session.folder / name)) as connection:
        connection.executescript((SAMPLES / sample).read_text() + change)
    return Trace(session, name)


def tables(trace):
    return {table: trace.rows(f"SELECT * FROM {table}") for table in TABLES}


def since_start(trace, sql):
    """With every time counted from the start of the run."""
    return trace.rows(re.sub(r"[\w.]+_ns", r"\g<0> - (SELECT min(start_ns) FROM runs)", sql))


def notes(trace):
    return "\n".join(text for (text,) in trace.rows("SELECT text FROM notes"))


def refusal(trace, verb="summary"):
    done = trace.session.gpurec(verb, *trace.paths)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def events(*items):
    return json.dumps({"schemaVersion": 1, "traceEvents": items}).encode()


def span(category, name, ts, dur=1, pid=1, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": pid,
        "ts": ts,
        "dur": dur,
        "args": args,
    }


def zstd(start, run_blocks=0):
    """A frame of one stored block, and then blocks of 128 KiB of spaces."""
    blocks = [(0, len(start), start)] + [(1, 128 * 1024, b" ")] * run_blocks
    frame = b"\x28\xb5\x2f\xfd\x00\x50"
    for index, (kind, size, content) in enumerate(blocks, 1):
        frame += (size << 3 | kind << 1 | (index == len(blocks))).to_bytes(3, "little") + content
    return frame


def tar(members, tar_format=tarfile.PAX_FORMAT):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tar_format) as writer:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            writer.addfile(member, io.BytesIO(content))
    return archive.getvalue()

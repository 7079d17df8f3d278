"""Makes other profilers' files for tests."""

import io
import json
import re
import sqlite3
import tarfile
from contextlib import closing
from itertools import product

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


# What turns rocpd.sql into each schema. In 4, events have tracks, categories have a table, and a
# range's text is its name. In 4.0, times have a table too.
_PLACES = {
    "region": (1, "pid tid"),
    "kernel_dispatch": (2, "pid tid agent_id stream_id"),
    "memory_copy": (3, "pid tid stream_id"),
    "memory_allocate": (4, "pid tid agent_id queue_id"),
}
_WITH_TRACKS = """
    CREATE TABLE rocpd_info_category_ab (id INTEGER PRIMARY KEY, name);
    INSERT INTO rocpd_info_category_ab VALUES (11, 'hip_api'), (12, 'marker_api');
    UPDATE rocpd_event_ab SET category_id = category_id + 10;
    UPDATE rocpd_event_ab SET extdata = '{"message": "roctxThreadRangeA"}' WHERE id IN (1, 4);
    REPLACE INTO rocpd_string_ab VALUES (5, 'solve'), (7, 'done');
    ALTER TABLE rocpd_sample_ab ADD name_id DEFAULT 7;
    DROP TABLE rocpd_track_ab;
    CREATE TABLE rocpd_track_ab (id INTEGER PRIMARY KEY, pid, tid, agent_id, queue_id, stream_id);
    INSERT INTO rocpd_track_ab VALUES (1, 1, 5, NULL, NULL, NULL), (2, 1, 5, 1, 1, 3),
        (3, 1, 5, 0, NULL, 3), (4, 1, 5, 1, 1, 0);
""" + "".join(
    f"ALTER TABLE rocpd_{table}_ab ADD track_id DEFAULT {track};"
    + "".join(f"ALTER TABLE rocpd_{table}_ab DROP {column};" for column in columns.split())
    for table, (track, columns) in _PLACES.items()
)
_WITH_TIMES = "CREATE TABLE rocpd_timestamp_ab (id INTEGER PRIMARY KEY, value);" + "".join(
    f"""INSERT INTO rocpd_timestamp_ab (value) SELECT "{column}" FROM rocpd_{table}_ab;
    UPDATE rocpd_{table}_ab
        SET "{column}" = (SELECT id FROM rocpd_timestamp_ab WHERE value = "{column}");
    ALTER TABLE rocpd_{table}_ab RENAME "{column}" TO {column}_id;"""
    for table, column in [*product(_PLACES, ["start", "end"]), ("sample", "timestamp")]
)
ROCPD_SCHEMAS = {"3": "", "4.0": _WITH_TRACKS + _WITH_TIMES, "4.1": _WITH_TRACKS}


def write(session, content, name="file"):
    (session.folder / name).parent.mkdir(parents=True, exist_ok=True)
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

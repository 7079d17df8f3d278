"""Other profilers' files as they really come: packed, cut, edited or hostile."""

import csv
import gzip
import json
import os
import sqlite3
from contextlib import closing

import pytest
from foreign import (
    KERNELS_CSV,
    KINETO,
    SAMPLES,
    database,
    events,
    notes,
    refusal,
    span,
    tables,
    tar,
    write,
    zstd,
)

# ---- Files as they come.

SAME = {
    "gzip": gzip.compress,
    "gzip twice": lambda text: gzip.compress(gzip.compress(text)),
    "gzip in parts": lambda text: gzip.compress(text[:99]) + gzip.compress(text[99:]) + bytes(9),
    "zstd": zstd,
    "tar": lambda text: gzip.compress(tar({"README": b"hello", "n" * 120: gzip.compress(text)})),
    "mark and CRLF": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "UTF-16": lambda text: text.decode().encode("utf-16"),
    "UTF-16 BE": lambda text: ("\ufeff" + text.decode()).encode("utf-16-be"),
}


@pytest.mark.parametrize("form", SAME)
def test_packing_and_encoding_change_nothing(session, form):
    sql = "SELECT *, (SELECT count(*) FROM notes) FROM gpu_ops"
    for content in (KINETO, KERNELS_CSV):
        assert write(session, SAME[form](content)).rows(sql) == write(session, content).rows(sql)


def test_numbers_may_be_strings_and_keys_in_any_order(session):
    as_text = json.loads(KINETO, parse_float=str, parse_int=str)
    assert tables(write(session, json.dumps(as_text, sort_keys=True).encode())) == tables(
        write(session, KINETO)
    )


def test_a_packed_database_leaves_nothing_behind(session):
    expected = database(session, "nsys.sql").read("query", "SELECT * FROM gpu_ops")
    write(session, gzip.compress((session.folder / "file").read_bytes()))
    done = session.gpurec("query", "file", "SELECT * FROM gpu_ops", env={"TMPDIR": "."})
    assert (done.stdout, os.listdir(session.folder)) == (expected, ["file"])
    assert "set TMPDIR" in session.gpurec("summary", "file", env={"TMPDIR": "missing"}).stderr


UNTIDY = {
    "cut": (KINETO[: KINETO.index(b'"late"')], 3, False, "the JSON is cut short at byte"),
    "cut gzip": (
        gzip.compress(KINETO, 0)[: KINETO.index(b'"late"')],
        3,
        False,
        "compressed data is cut short",
    ),
    "bad checksum": (
        gzip.compress(KINETO)[:-8] + bytes(8),
        5,
        False,
        "corrupt (incorrect data check)",
    ),
    "unclosed array": (
        KINETO[KINETO.index(b"[\n") : KINETO.rindex(b"]")] + b",",
        5,
        True,
        "not closed",
    ),
    "bare quote": (
        KINETO.replace(b'"late"', b'"la"te"'),
        4,
        False,
        "not valid JSON were skipped (1)",
    ),
    "bad UTF-8": (KINETO.replace(b"late", b"l\xe4te"), 5, True, "not valid UTF-8"),
    "zero time": (KINETO.replace(b"1700000000000066", b"0"), 4, True, "kept as untimed (1)"),
    "wild time": (
        KINETO.replace(b"1700000000000066", b"9000000000000066"),
        4,
        True,
        "kept as untimed (1)",
    ),
    "negative duration": (KINETO.replace(b"10.002", b"-3"), 4, True, "kept as untimed (1)"),
    "no time": (
        KINETO.replace(b"1700000000000025", b"null"),
        5,
        False,
        "no valid time were skipped (1)",
    ),
    "rounded": (KINETO.replace(b"1700000000000066", b"1.7e15"), 5, True, "may have lost digits"),
    "two in one": (KINETO + KINETO, 5, False, "where its JSON ends, was skipped"),
    "totals": (KERNELS_CSV + b"Total" + b"," * 9 + b"5,6" + b"," * 9, 1, False, "fit the header"),
    "rounded rocprofv3": (
        (SAMPLES / "rocprofv3.json").read_bytes().replace(b"8819330200000301", b"8.8193302e15"),
        2,
        True,
        "may have lost digits",
    ),
    "short row": (
        KERNELS_CSV + b'"KERNEL_DISPATCH",1\n',
        1,
        False,
        "do not fit the header were skipped (1)",
    ),
    "15 digits": (
        KERNELS_CSV.replace(b"301,", b"300,").replace(b"402,", b"400,") * 2,
        2,
        True,
        "last digits are in doubt",
    ),
}


@pytest.mark.parametrize("flaw", UNTIDY)
def test_an_untidy_file_is_read_and_reported(session, flaw):
    content, timed, complete, note = UNTIDY[flaw]
    trace = write(session, content)
    summary = trace.summary()
    assert trace.value("SELECT count(*) FROM gpu_ops WHERE state = 'done'") == timed
    assert summary["complete"] == complete
    assert any(note in text for text in summary["notes"]), summary["notes"]


def test_a_csv_from_a_spreadsheet(session):
    rows = list(csv.reader(KERNELS_CSV.decode().splitlines()))
    rows[1] = [f"{int(cell):,}".replace(",", ".") if cell.isdigit() else cell for cell in rows[1]]
    saved = (
        "sep=;\nMy run\n\n" + "\n".join(";".join([*reversed(row), ""]) for row in rows) + "\n;;;\n"
    )
    assert tables(write(session, saved.encode())) == tables(write(session, KERNELS_CSV))


REFUSED = {
    "scientific": (
        KERNELS_CSV.replace(b"8819330200000301", b"8.81933E+15"),
        "start_timestamp on line 2 is 8.81933E+15, which has lost digits",
    ),
    "ambiguous": (KERNELS_CSV.replace(b"1030", b"1.000"), "not clearly one whole number"),
    "counters": (KERNELS_CSV.replace(b"Kind", b"Counter_Name"), "not one of rocprofv3's tables"),
    "agents alone": ((SAMPLES / "70_agent_info.csv").read_bytes(), "name the files beside it"),
    "open quote": (KERNELS_CSV + b'"' + b"x" * (2 << 20), "the row on line 3 is over 1 MiB"),
    "deep": (b'{"traceEvents": [{"args": {"a": ' + b"[" * 100_000, "more than 128 deep"),
    "long": (b'{"traceEvents": [{"name": "' + b"x" * (40 << 20), "more than 16 MiB"),
    "bomb": (zstd(b'{"traceEvents": [', run_blocks=8000), "expands more than 500 times"),
    "bomb in an archive": (
        tar({"a": zstd(b'{"traceEvents": [', run_blocks=8000)}),
        "expands more than 500 times",
    ),
    "processes": (
        events(*[span("", "a", 1, pid=pid) for pid in range(4097)]),
        "more than 4,096 processes",
    ),
    "report": (b"NVIDIA Tegra Profiler Report 2025", "nsys export --type sqlite 'my file.x'"),
    "other JSON": (b'{"name": [{"ph": 7}]}', "is not a gpurec trace"),
    "other array": (b'[{"name": "lake", "ph": 7.1}]', "is not a gpurec trace"),
    "empty": (b"", "is empty"),
}


@pytest.mark.parametrize("flaw", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(session, flaw):
    content, message = REFUSED[flaw]
    said = refusal(write(session, content, "my file.x"))
    assert message in said and "my file.x" in said


def test_names_past_the_limit_go_to_kernels_first(session):
    zones = [span("", f"zone {at}", at) for at in range(100_000)]
    trace = write(session, events(*zones, span("kernel", "gemm", 5)))
    assert trace.rows("SELECT count(*), (SELECT name FROM gpu_ops) FROM zones") == [
        (100_000, "gemm")
    ]
    assert "more distinct names than a trace holds" in notes(trace)


def test_series_and_scopes_past_their_limits_are_counted(session):
    values = {f"key {at}": at for at in range(1030)} | {"k" * 1025: 1}
    counter = {"ph": "C", "name": "many", "pid": 1, "ts": 1, "args": values}
    nest = [span("", "deep", at, 5000 - 2 * at) for at in range(1003)]
    trace = write(session, events(counter, *nest))
    assert trace.rows("SELECT count(*), (SELECT count(*) FROM counter_values) FROM zones") == [
        (1003, 1024)
    ]
    assert "more than 1 KiB (7)" in notes(trace) and "in the origins of work (3)" in notes(trace)


def test_zones_past_the_limit_take_no_other_s_end(session):
    depth = 65_536 + 2
    halves = [{"ph": "BE"[at >= depth], "pid": 1, "ts": at} for at in range(2 * depth)]
    trace = write(session, events(*halves))
    middles = "SELECT start_ns + end_ns, count(*) FROM zones GROUP BY 1 ORDER BY 1"
    assert trace.rows(middles) == [(None, 2), ((2 * depth - 1) * 1000, 65_536)]
    assert "kept as unfinished (2)" in notes(trace) and "never began" not in notes(trace)


def test_work_is_not_given_to_an_earlier_call_when_too_many_share_its_id(session):
    calls = [span("cuda_runtime", "launch", 2 * at, correlation=1) for at in range(65_537)]
    kernels = [span("kernel", "k", 2 * at + 1, correlation=1) for at in (65_535, 65_536)]
    trace = write(session, events(*calls, *kernels))
    assert trace.rows("SELECT call_id IS NULL FROM gpu_ops ORDER BY start_ns") == [(0,), (1,)]
    assert "calls have their id (1)" in notes(trace)


# ---- Databases.


def test_none_of_a_database_s_own_sql_runs(session):
    endless = (
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT x AS start FROM n"
    )
    trace = database(
        session,
        "nsys.sql",
        f"""
        DROP TABLE NVTX_EVENTS; CREATE VIEW NVTX_EVENTS AS {endless};
        ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD registersPerThread AS (40 + 2);""",
    )
    assert trace.rows(
        "SELECT count(*), max(registers), (SELECT count(*) FROM zones) FROM gpu_ops"
    ) == [(3, None, 0)]


def test_a_database_is_left_as_it_was_and_its_log_is_reported(session):
    trace = database(session, "nsys.sql", name="a?b#c%20")
    with closing(sqlite3.connect(session.folder / "a?b#c%20")) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; DELETE FROM NVTX_EVENTS")
        before = {path: path.read_bytes() for path in session.folder.iterdir()}
        assert not trace.summary()["complete"] and "-wal was not read" in notes(trace)
        assert {path: path.read_bytes() for path in session.folder.iterdir()} == before


@pytest.mark.parametrize(
    ("change", "ops", "note"),
    [
        ("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL", 1, "no table of kernels"),
        ("DROP TABLE StringIds", 3, "names that its events refer to are not in it"),
        ("ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY DROP start", 2, "has no column start"),
        ("UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET end = 1.7e18", 3, "stored as floating point"),
        (
            "CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 5 start, 9 end",
            4,
            "--cuda-graph-trace=node",
        ),
    ],
)
def test_a_database_that_lacks_something_says_so(session, change, ops, note):
    trace = database(session, "nsys.sql", change)
    assert trace.value("SELECT count(*) FROM gpu_ops") == ops and note in notes(trace)


def test_databases_that_cannot_be_read(session):
    database(session, "rocpd.sql", name="new")
    assert "more than 1 MiB" in refusal(
        database(session, "nsys.sql", "UPDATE StringIds SET value = zeroblob(2e6)", "long")
    )
    assert "not one from Nsight" in refusal(
        database(session, "rpd.sql", "DROP TABLE rocpd_op; DROP TABLE rocpd_api")
    )
    assert "copy it again" in refusal(write(session, (session.folder / "new").read_bytes()[:9000]))

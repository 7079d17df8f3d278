"""summary, query and doctor: their formats, and their answers to bad input."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import struct
import sys

import pytest
from harness import GPUREC, Trace
from samples import made_up

pytestmark = pytest.mark.host

COLUMNS = {
    "processes": "id host pid rank command start_ns end_ns ending",
    "devices": "id host ordinal uuid name memory_bytes",
    "gpu_ops": "id kind name process_id rank device_id stream start_ns end_ns state bytes call_id "
    "zone_id stack_id",
    "calls": "id name process_id tid start_ns end_ns",
    "zones": "id parent_id kind name function file line process_id tid stream start_ns end_ns",
    "allocations": "id pool level process_id device_id address bytes alloc_ns free_ns stack_id",
    "scratch": "op process_id device_id stream gpu_op_id bytes slots use_once alt start_ns end_ns",
    "queue_events": "id session op process_id stream waits signals bytes time_ns",
    "memory_events": "id session op process_id pool allocation_id bytes time_ns",
    "losses": "process_id source reason count start_ns end_ns what",
}
DEVICE_KEYS = "rank device name kernels kernel_ns span_ns busy_ns compute_ns comm_ns"
DEVICE_KEYS += " exposed_comm_ns exposed_copy_ns"


def on_terminal(session, *words):
    main, side = pty.openpty()
    process = session.start(GPUREC, *words, stdout=side, stderr=side)
    os.close(side)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(main, 65536):
            shown += piece
    os.close(main)
    assert session.finish(process).returncode == 0
    return shown.decode().replace("\r\n", "\n")


def record_kernel_named(session, cuda, name):
    script = f"""
import ctypes
cuda, stream, function = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuStreamCreate(ctypes.byref(stream), 0)
cuda.cuModuleGetFunction(ctypes.byref(function), None, {name!r})
cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, None, None)
cuda.cuStreamSynchronize(stream)
"""
    assert session.record([sys.executable, "-c", script], env=cuda.env).returncode == 0


def test_tables_and_keys_have_their_fixed_names(session, cuda):
    session.play(cuda, "tick=3 tock=5 copy=64")
    for table, columns in COLUMNS.items():
        header = session.trace.read("query", f"SELECT * FROM {table} LIMIT 0")
        assert set(columns.split()) <= set(header.strip().split(","))
    summary = session.trace.summary()
    assert {"complete", "lost", "devices", "kernels", "findings", "straggler"} <= set(summary)
    (device,) = summary["devices"]
    assert set(DEVICE_KEYS.split()) <= set(device)
    assert (device["kernels"], device["kernel_ns"], device["busy_ns"]) == (8, 8000, 11000)
    assert (device["compute_ns"], device["exposed_copy_ns"]) == (9000, 2000)
    assert [(row["name"], row["count"], row["total_ns"]) for row in summary["kernels"]] == [
        ("tock", 5, 5000),
        ("tick", 3, 3000),
    ]


def test_the_text_explains_the_run(session, cuda):
    session.play(cuda, "tick=3 tock=5 copy=64 hang exit=2", code=2)
    text = session.trace.read("summary")
    assert "exited with code 2" in text and "0: Stand-in GPU" in text
    assert re.search(r"5\.00 µs +6[23]% +5 +1\.00 µs +1\.00 µs +tock\n", text)
    assert re.search(r"unfinished +1 +spin\n", text)
    assert "and 1 more" in session.trace.read("summary", "--top", "1")


def test_names_are_short_for_people_and_whole_in_json(session, cuda):
    record_kernel_named(session, cuda, b"_ZN2at6native4fillIfEEvPT_i")
    assert (
        session.trace.summary()["kernels"][0]["name"] == "void at::native::fill<float>(float*, int)"
    )
    assert " fill<float>\n" in session.trace.read("summary")


def test_any_bytes_in_a_name_stay_text(session, cuda):
    record_kernel_named(session, cuda, b"a\"b\\c,d\ne\x1b[2J\xc2\x9b\xff\xe2\x80\xae\xc3\xa9');--")
    name = "a\"b\\c,d\ne\x1b[2J\x9b\\xff\u202eé');--"
    sql = "SELECT name, id FROM gpu_ops"
    assert session.trace.summary()["kernels"][0]["name"] == name
    assert session.trace.rows(sql) == [(name, 1)]
    assert list(csv.reader(io.StringIO(session.trace.read("query", sql)))) == [
        ["name", "id"],
        [name, "1"],
    ]
    assert json.loads(session.trace.read("top", "--json"))["kernels"][0]["name"] == name
    for words in (
        *(
            [*verb, *form]
            for verb in (["summary"], ["top"], ["query", sql])
            for form in ([], ["--json"])
        ),
        ["export", "--format=chrome", "-o", "-"],
    ):
        shown = on_terminal(session, words[0], session.path, *words[1:])
        assert "2J" in shown and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown)


def test_a_name_longer_than_a_block_is_whole(session, cuda):
    record_kernel_named(session, cuda, b"0123456789" * 3000)
    assert session.trace.ops() == {("0123456789" * 3000, "done"): 1}


def test_query_prints_csv_to_a_pipe_and_a_table_to_a_terminal(session):
    session.record(["true"])
    sql = "SELECT 'x' AS word, 12 AS n, NULL AS gap, -1.5 AS real, '=1+1' AS formula"
    assert session.trace.read("query", sql) == "word,n,gap,real,formula\nx,12,,-1.5,'=1+1\n"
    assert on_terminal(session, "query", session.path, sql).splitlines() == [
        "word   n  gap  real  formula",
        "x     12       -1.5  =1+1",
    ]
    assert session.trace.rows("SELECT 1 AS id, 2 AS id, '=1'") == [(1, 2, "=1")]


def test_a_long_table_comes_in_pages_with_every_row(session):
    session.record(["true"])
    sql = (
        "WITH RECURSIVE t(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t LIMIT 2000) SELECT n FROM t"
    )
    pages = on_terminal(session, "query", session.path, sql).split("\n\n")
    assert [page.splitlines() for page in pages] == [
        ["  n", *(f"{n:3}" for n in range(1000))],
        ["   n", *map(str, range(1000, 2000))],
    ]


@pytest.mark.parametrize("source", ["GPU_OPS", "gpu_ops JOIN calls USING (process_id, id)"])
def test_a_table_is_loaded_however_the_query_uses_it(session, cuda, source):
    session.play(cuda, "tick=3 sync")
    assert session.trace.value(f"SELECT count(*) FROM {source}") == 3


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM kernels", "the tables are gpu_ops, calls"),
        ("DELETE FROM gpu_ops", "only reads"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("", "one statement"),
        ("ATTACH 'made.db' AS x", "not authorized"),
        ("VACUUM INTO 'made.db'", "only reads"),
    ],
)
def test_bad_sql_is_bad_input(session, sql, cause):
    session.record(["true"])
    done = session.gpurec("query", session.path, sql)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
    assert not (session.folder / "made.db").exists()


def test_what_is_not_a_trace_is_refused_with_a_remedy(session):
    (session.folder / "text").write_text("hello, this is no trace")
    (session.folder / "empty").mkdir()
    (session.folder / "later").write_bytes(b"\x89GPUREC\n" + struct.pack("<II", 9, 0))
    os.mkfifo(session.folder / "pipe")
    for path, cause in [
        ("missing", "No such file or directory; name a .gpurec file"),
        ("text", "is not a gpurec trace; record one"),
        ("empty", "holds no traces"),
        ("later", "is format 9 and this build reads up to 1; upgrade gpurec"),
        ("pipe", "not a regular file"),
    ]:
        done = session.gpurec("summary", path)
        assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


@pytest.mark.parametrize(
    "words",
    [[], ["sumary"], ["summary"], ["query", "x"], ["summary", "x", "--top", "-1"], ["doctor", "x"]],
)
def test_bad_usage_exits_with_2(session, words):
    done = session.gpurec(*words)
    assert (done.returncode, done.stdout) == (2, "") and "--help" in done.stderr


def test_output_that_cannot_be_written_is_an_error(session):
    session.record(["true"])
    with open("/dev/full", "w") as full:
        done = session.gpurec("summary", session.path, stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_traces_of_different_runs_share_one_clock(session, cuda):
    session.play(cuda, "tick=1 sync")
    first = session.path.rename(session.folder / "z.gpurec")
    session.play(cuda, "tock=1 sync")
    both = Trace(session, session.path, first)
    assert both.rows("SELECT name FROM gpu_ops ORDER BY start_ns") == [("tick",), ("tock",)]
    assert both.summary()["devices"][0]["busy_ns"] == 2000


def test_doctor_tries_each_backend(session, cuda, opencl):
    report = json.loads(session.gpurec("doctor", "--json", env=cuda.env | opencl.env).stdout)
    statuses = {check["check"]: check["status"] for check in report["checks"]}
    assert (statuses["cuda"], statuses["opencl"]) == ("ok", "ok")
    no_platform = session.gpurec("doctor", env={"OCL_ICD_VENDORS": str(session.folder)})
    assert re.search("opencl +absent +no platform; install", no_platform.stdout)


def test_memory_says_whose_owners_it_leaves_out(session):
    trace = made_up(session, ranks=6, steps=1)
    assert "and the owners of 2 more pools" in trace.read("memory")
    assert trace.read("memory", "--top=0").count("owners of") == 6

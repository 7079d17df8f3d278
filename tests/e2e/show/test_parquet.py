"""export --format parquet."""

import json
import os
import resource

import pytest
from harness import ROOT, messages
from samples import made_up, public

duckdb, parquet = map(pytest.importorskip, ["duckdb", "pyarrow.parquet"])
pytestmark = pytest.mark.host


def export(trace, *flags, output="out", code=0, **options):
    words = ["export", "--format", "parquet", "-o", output, *trace.paths, *flags]
    done = trace.session.gpurec(*words, **options)
    assert done.returncode == code, done.stderr
    return done


def same_rows(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def test_every_table_is_there_whole_and_by_rank(session):
    trace = made_up(session, ranks=3, steps=3, mishaps=1)
    assert "51 events lost" in export(trace).stderr
    out = session.folder / "out"
    ranks = dict(trace.rows("SELECT id, rank FROM processes"))
    assert sorted(os.listdir(out / "calls")) == ["rank=0", "rank=1", "rank=2"]
    assert os.listdir(out / "devices") == ["part-0.parquet"]
    for (table,) in trace.rows("SELECT name FROM sqlite_schema"):
        rows = json.loads(trace.read("query", f"SELECT * FROM {table}", "--json"))
        rows = [r | {"rank": ranks[r["process_id"]]} if "process_id" in r else r for r in rows]
        assert same_rows(parquet.read_table(out / table).to_pylist()) == same_rows(rows), table
    sql = "SELECT rank, count(*), sum(end_ns - start_ns) FROM {} GROUP BY 1 ORDER BY 1"
    files = f"'{out}/gpu_ops/*/*.parquet'"
    assert duckdb.sql(sql.format(files)).fetchall() == trace.rows(sql.format("gpu_ops"))


def test_many_ranks_need_few_open_files_and_each_has_whole_row_groups(session):
    trace = made_up(session, ranks=20, steps=40)
    export(trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    out = session.folder / "out"
    assert parquet.read_metadata(out / "gpu_ops/rank=7/part-0.parquet").num_row_groups == 1
    rows = json.loads(trace.read("query", "SELECT * FROM gpu_ops", "--json", "--rank=7"))
    assert parquet.read_table(out / "gpu_ops", filters=[("rank", "=", 7)]).to_pylist() == rows


def test_with_no_ranks_there_are_no_partitions(session):
    trace = public(session, "rocm-rpd/matmul_result.rpd")
    export(trace)
    assert os.listdir(session.folder / "out/gpu_ops") == ["part-0.parquet"]
    assert parquet.read_table(session.folder / "out/gpu_ops")["rank"].to_pylist() == [None] * 85


def test_a_process_with_no_rank_beside_ranks_is_null(session):
    trace = made_up(session, steps=1)
    trace.paths += (ROOT / "tests/read/files/samples/chrome.json",)
    export(trace)
    ranks = parquet.read_table(session.folder / "out/processes")["rank"].to_pylist()
    assert set(ranks) == {0, None}


def test_flags_narrow_it(session):
    export(made_up(session, ranks=3), "--rank", "2", "--steps", "4", "--name", "reduce")
    assert parquet.read_table(session.folder / "out/gpu_ops")["rank"].to_pylist() == [2]


def test_a_refusal_leaves_everything_as_it_was(session):
    trace = made_up(session, steps=1)
    (session.folder / "out").mkdir()
    (session.folder / "out/mine").write_text("kept")
    # A module beside the traces is not ours to run.
    (session.folder / "pyarrow.py").write_text("raise SystemExit('it ran')")
    (session.folder / "hidden").mkdir()
    (session.folder / "hidden/pyarrow.py").write_text("raise ImportError('not installed')")
    before = sorted(session.folder.rglob("*"))
    hidden = {"PYTHONPATH": "hidden", "PYTHONDONTWRITEBYTECODE": "1"}
    for done, words in [
        (export(trace, code=1), "out exists; remove it"),
        (export(trace, output="job.gpurec", code=1), "job.gpurec exists"),
        (export(trace, output="no/such/place", code=1), "cannot write no/such/place"),
        (export(trace, output="-", code=2), "needs a folder"),
        (export(trace, "--to", "soon", output="new", code=2), "--to takes a time"),
        (export(trace, output="new", code=1, env=hidden), "-m pip install 'pyarrow'"),
        (export(trace, output="new", code=1, env={"GPUREC_PYTHON": "/absent"}), "GPUREC_PYTHON"),
    ]:
        assert done.stderr.splitlines() == messages(done) and words in done.stderr
    assert sorted(session.folder.rglob("*")) == before

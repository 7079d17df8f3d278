"""`gpurec strip`: a copy that can be shared."""

import socket
import sqlite3

import pytest
from harness import Trace
from samples import sample
from saves import LOOP, saves_in

from scripts import Script

pytestmark = pytest.mark.host


def dump(session, trace):
    (session.folder / "all.sqlite").unlink(missing_ok=True)
    trace.read("export", "--format", "sqlite", "-o", "all.sqlite")
    with sqlite3.connect(session.folder / "all.sqlite") as database:
        rows = "\n".join(database.iterdump())
    return rows.replace(str(trace.paths[0]), "")


def stripped(session, trace):
    assert session.gpurec("strip", *trace.paths, "--force", "-o", "copy.gpurec").returncode == 0
    return Trace(session, "copy.gpurec")


def test_a_copy_has_no_folder_argument_host_or_id(session, cuda):
    text = """
import subprocess
subprocess.run(["sleep", "1.0001"])
with gpurec.zone(f"load {__file__}", request="alice-7"):
    steps(50), gpurec.save()
"""
    script = Script(session, cuda, LOOP + text)
    script.command.append("--token=hunter2")
    script.record("--stacks", "native", "--save-when", "call", "--save-to", "saves")
    secrets = [session.folder.name, "hunter2", "alice", f"'{socket.gethostname()}'", "01020300-"]
    for trace in (session.trace, *saves_in(session)):
        before, copy = dump(session, trace), stripped(session, trace)
        assert [word for word in secrets if word in before] == secrets
        after = dump(session, copy)
        assert [word for word in [*secrets, "1.0001"] if word in after] == []
        assert "'request-1'" in after and "'job.py'" in after and copy.ops() == trace.ops()


def test_a_copy_of_a_real_recording_has_its_figures_and_findings(session):
    trace = sample(session, "serve-budget")
    before, after = trace.summary(), stripped(session, trace).summary()
    assert after["kernels"] == before["kernels"]
    assert after["steps"]["median_ns"] == before["steps"]["median_ns"]
    assert [each["id"] for each in after["findings"]] == [each["id"] for each in before["findings"]]


def test_it_replaces_nothing_unasked(session):
    session.path.write_bytes(sample(session, "xid").paths[0].read_bytes())
    (session.folder / "notes").write_text("mine")
    for words in (
        ["notes"],
        ["run.gpurec", "-o", "notes"],
        ["run.gpurec", "--force", "-o", "./run.gpurec"],
    ):
        assert session.gpurec("strip", *words).returncode == 1
    assert (session.folder / "notes").read_text() == "mine" and session.trace.summary()["complete"]

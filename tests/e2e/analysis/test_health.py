"""What a GPU reports of its health, from a stand-in for NVML, and who a post-mortem blames."""

import json

import pytest
from harness import GPUREC
from samples import sample
from saves import LOOP, triggers_in, with_nvml

from scripts import Script

pytestmark = pytest.mark.host

# By NVML's numbers for its events. The stand-in takes 0 for a GPU that is lost.
XID, CORRECTED, UNCORRECTED, LOST = 8, 1, 2, 0

# It waits until the collector has found its GPU.
REPORTS = """
import subprocess
query = [sys.argv[1], "query", "run.gpurec", "SELECT kind FROM device_events"]
while "throttled" not in subprocess.run(query, capture_output=True, text=True).stdout: steps(20)
open("events", "w").write(sys.argv[2])
"""


def record(session, cuda, events, ending, code, *flags):
    script = Script(session, with_nvml(session, cuda), LOOP + REPORTS + ending)
    script.command += [GPUREC, "".join(f"{a} {b}\n" for a, b in events)]
    done = script.record(*flags, code=code)
    return done, json.loads(session.trace.read("postmortem", "--json"))


@pytest.mark.parametrize(
    ("events", "blame", "words"),
    [
        ([], "program", "the program is the likely cause"),
        ([(XID, 31), (CORRECTED, 0)], "program", "Xid 31 (a kernel used a bad address)"),
        ([(XID, 31), (XID, 79)], "gpu", "Xid 79 (it has fallen off the bus)"),
        ([(UNCORRECTED, 0)], "gpu", "a memory error that ECC could not correct"),
        ([(LOST, 0)], "gpu", "can no longer be reached"),
        ([(XID, 999)], "unknown", "cannot tell whether the GPU or the program"),
    ],
)
def test_a_fault_is_laid_to_the_gpu_or_to_the_program(session, cuda, events, blame, words):
    done, report = record(session, cuda, events, "launch('fault'), sync()", 1)
    assert report["blame"] == blame and words in done.stderr
    assert report["verdict"][0].startswith("the GPU itself has failed") == (blame == "gpu")
    findings = [each["id"] for each in session.trace.summary()["findings"]]
    assert ("gpu_error" in findings) == (blame == "gpu") and "gpu_fault" in findings


def test_events_that_harm_nothing_are_in_the_trace_and_blame_nobody(session, cuda):
    (session.folder / "rows").write_text("1 1 0 0")
    ending = """
open("rows", "w").write("1 2 1 0")
while "pending" not in subprocess.run(query, capture_output=True, text=True).stdout: steps(20)
"""
    events = [(CORRECTED, 0)] * 3 + [(XID, 13)]
    done, report = record(session, cuda, events, ending, 0, "--save-when", "gpu-error")
    assert dict(session.trace.rows("SELECT kind, sum(value) FROM device_events GROUP BY 1")) == {
        "ecc_corrected": 3,
        "xid": 13,
        "rows_remapped": 1,
        "remap_pending": None,
        "throttled_by_power": None,
    }
    assert (report["blame"], report["verdict"]) == (None, [])
    assert "waits for a reset" in done.stderr and triggers_in(session, "run.saves") == []


def test_an_error_of_the_gpu_is_told_at_once_and_saved(session, cuda):
    done, _ = record(session, cuda, [(XID, 48)], "steps(5); sys.exit(3)", 3, "--save-to", "saves")
    (trigger,) = (each for each in triggers_in(session) if each["kind"] == "gpu-error")
    assert "reported Xid 48" in trigger["text"] and "the GPU itself has failed" in trigger["text"]
    assert "move the job to another GPU" in done.stderr


def test_an_h100s_report_of_a_failed_assertion_blames_the_program(session):
    report = json.loads(sample(session, "xid").read("postmortem", "--json"))
    assert report["blame"] == "program"
    assert [(each["kind"], each["xid"]) for each in report["device_events"]] == [("xid", 43)]

"""Ordinary jobs on a real GPU, recorded with default flags."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
from harness import PACKAGE

from scripts import PROGRAMS

pytestmark = pytest.mark.gpu

JOBS = Path(os.environ.get("GPUREC_JOBS", PROGRAMS / "jobs"))
ENV = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "GLOO_SOCKET_IFNAME": "lo"}


def job(words):
    name, *arguments = words.split()
    return [sys.executable, JOBS / f"{name}.py", *arguments]


def two_ranks(words):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    launcher = f"-m torch.distributed.run --master-addr 127.0.0.1 --master-port {port}"
    return [sys.executable, *launcher.split(), "--nproc-per-node", "2", *job(words)[1:]]


def line_with(name, text):
    lines = (JOBS / f"{name}.py").read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if text in line)
    return number


def record_whole(session, command):
    done = session.record(command, env=ENV)
    assert done.returncode == 0, done.stderr
    summary = json.loads(session.trace.read("summary", "--by", "line", "--json"))
    assert (summary["lost"], summary["untimed"], summary["notes"]) == (0, [], [])
    assert summary["complete"] and summary["origin_share"] >= 0.99
    return done.stdout


@pytest.mark.parametrize("words", ["generate compiled", "generate eager", "jax_train", "mixed"])
def test_a_job_computes_what_it_does_alone(session, words):
    alone = session.start(*job(words), env=ENV)
    ours = record_whole(session, job(words)).split()[-1]
    # XLA picks its kernels by timing them, and they round differently.
    exact = pytest.approx(float(ours), rel=0.05 if words == "jax_train" else 0)
    assert float(session.finish(alone).stdout.split()[-1]) == exact


@pytest.mark.parametrize(
    "mode",
    [
        # Each takes 15 GB of the GPU, so only two run at once.
        pytest.param(mode, marks=pytest.mark.xdist_group(f"resnet{index % 2}"))
        for index, mode in enumerate(["gil", "healthy", "loader", "item", "gc", "sleep"])
    ],
)
def test_training_is_recorded_whole(session, mode):
    assert record_whole(session, job(f"resnet {mode}")) == "ok\n"


def test_a_servers_stall_is_a_call_with_its_line(session):
    assert record_whole(session, job("serve")) == "ok\n"
    assert session.trace.rows(
        """SELECT name, own_line FROM calls
           WHERE start_ns > (SELECT min(end_ns) FROM calls WHERE name = 'cuMemcpyDtoHAsync')
           AND name NOT LIKE 'cuMemcpy%' ORDER BY end_ns - start_ns DESC LIMIT 1"""
    ) == [("cuMemHostAlloc", line_with("serve", "pin_memory"))]


def test_two_ranks_are_recorded_whole_and_their_ranges_end(session):
    assert record_whole(session, two_ranks("ddp straggler")).count("ok") == 2
    assert session.trace.rows("SELECT DISTINCT state FROM zones") == [("done",)]


@pytest.mark.parametrize(("mode", "text"), [("index", "embed(ids)"), ("label", "cross_entropy")])
def test_an_assertion_on_the_device_is_laid_to_its_line(session, mode, text):
    done = session.record(job(f"die {mode}"))
    assert done.returncode == 1 and "device-side assert" in done.stderr
    (process,) = json.loads(session.trace.read("postmortem", "--json"))["processes"]
    assert process["fault"]["candidates"][0]["origin"]["line"] == line_with("die", text)


def test_a_notebook_takes_turns_with_torch_profiler(session):
    done = session.run(*job("notebook"), env={"PYTHONPATH": str(PACKAGE)})
    first, second, theirs, last = done.stdout.splitlines()
    assert (first, second, last) == ("a 10", "b 10", "ok") and theirs.count("(") >= 10


def test_kernels_that_take_turns_with_others_are_counted_at_every_launch(session):
    flags = ["--counters", "sass", "--counters-kernels", "triton_add,numba_scale"]
    assert session.record(job("mixed"), flags).stdout == "ok 20.0\n"
    counted = json.loads(session.trace.read("counters", "--json"))
    threads = sorted(row["calls"] for row in counted["profiles"][0]["functions"])
    assert (threads, counted["notes"]) == ([20 * 1024 * 128, 20 * 4096 * 256], [])

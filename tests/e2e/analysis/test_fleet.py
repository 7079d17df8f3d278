"""gpurec fleet, against a real scheduler and two workers. The generated ranks are synthetic."""

import ctypes
import json
import os
import shutil
import signal
import socket
import tarfile
from pathlib import Path

import gpurec
import pytest
from cluster import Cluster
from foreign import ANSWERS
from gpurec import _reader
from gpurec._fleet import Job
from harness import DIST, GPUREC, ROOT, Trace, messages, wait_for
from samples import MARKUP, made_up, public, sample

pytestmark = [pytest.mark.host, pytest.mark.xdist_group("fleet")]

ONLY_OF_FLEET = {"stragglers", "hosts", "heat_map", "damaged"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def job(session, **settings):
    (session.folder / "job").mkdir()
    return made_up(session, "job", **{"ranks": 8, "per_host": 2, "steps": 6} | settings)


def rank_file(session, rank):
    return session.folder / f"job/rank-{rank:05}.gpurec"


def fleet(trace, cluster, *flags):
    return json.loads(trace.read("fleet", "--scheduler", cluster.address, "--json", *flags))


def in_one_order(summary):
    """Rows that took the same time come in the order in which their names were first read."""
    same = {key: value for key, value in summary.items() if key not in ONLY_OF_FLEET}
    for key in ("kernels", "transfers", "calls", "host_zones", "untimed", "processes"):
        same[key] = sorted(same[key], key=json.dumps)
    return same


def assert_as_summary(result, trace, *flags):
    assert in_one_order(result) == in_one_order(json.loads(trace.read("summary", "--json", *flags)))


def test_slow_hosts_that_are_not_described_are_counted(session, cluster):
    trace = job(session, per_host=1, slower=20)
    (session.folder / "other").mkdir()
    made_up(session, "other", ranks=8, per_host=1, steps=6, slow_host=1, slower=20)
    (session.folder / "other/rank-00001.gpurec").replace(rank_file(session, 1))
    text = trace.read("fleet", "--scheduler", cluster.address, "--top=1")
    assert text.count("is a slow host") == 1 and "and 1 more slow host;" in text


def test_the_slow_host_of_1024_synthetic_ranks_is_found_though_a_worker_dies(session, tmp_path):
    trace = job(session, ranks=1024, per_host=8, steps=4, slow_host=77, slower=20)
    with Cluster(tmp_path) as cluster:
        whole = fleet(trace, cluster)
        wait_for(lambda: not any(cluster.client.has_what().values()))
        process = session.start(GPUREC, "fleet", "job", "--scheduler", cluster.file, "--json")
        wait_for(lambda: all(cluster.client.has_what().values()))
        cluster.workers[0].send_signal(signal.SIGSTOP)  # What it has done is now lost with it.
        assert process.poll() is None
        cluster.workers[0].kill()
        assert json.loads(session.finish(process).stdout) == whole
        assert len(cluster.client.nthreads()) == 1

    assert_as_summary(whole, trace)
    (slow,) = [host for host in whole["hosts"] if host["slow"]]
    planted = list(range(616, 624))
    assert (slow["host"], slow["ranks"], len(whole["hosts"])) == ("synthetic-77", planted, 128)
    assert slow["slowdown"] == pytest.approx(0.2, abs=0.01) and slow["times_last"] == 4
    for kernel in slow["kernels"]:
        assert kernel["mean_ns"] / kernel["usual_ns"] == pytest.approx(1.2, abs=0.01)
    assert whole["stragglers"] and all(row["rank"] in planted for row in whole["stragglers"])
    heat = whole["heat_map"]
    assert (heat["steps_per_column"], len(heat["usual_ns"]), len(heat["rows"])) == (1, 4, 1024)
    for step, usual in enumerate(heat["usual_ns"]):
        assert [row["rank"] for row in heat["rows"] if row["own_ns"][step] > 1.1 * usual] == planted


def test_the_real_ranks_have_the_figures_of_summary(session, cluster):
    archive = public(session, "param/dlrm_kineto.tar.gz")
    with tarfile.open(archive.paths[0]) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (session.folder / Path(member.name).name).write_bytes(packed.extractfile(member).read())
    trace = Trace(session, session.folder)
    result = fleet(trace, cluster)
    assert_as_summary(result, trace)
    assert result["straggler"]["rank"] == result["stragglers"][0]["rank"] == 7
    assert (len(result["devices"]), result["damaged"]) == (8, [])
    assert fleet(archive, cluster)["devices"] == result["devices"]


def test_losses_mishaps_and_flags_are_as_in_summary(session, cluster):
    trace = job(session, mishaps=1, steps=130)
    flags = ["--comm", "kernel_5", "--step-zone", f"forward{MARKUP}"]
    result = fleet(trace, cluster, *flags)
    assert_as_summary(result, trace, *flags)
    assert (result["lost"], result["heat_map"]["steps_per_column"]) == (8 * 17, 4)
    assert not any(host["slow"] for host in result["hosts"])


@pytest.mark.parametrize(
    "flags",
    [
        "--steps 3-5",
        "--rank 2-5",
        "--rank 1,6 --steps 4",
        "--name kernel_1",
        "--device 1",
        "--from 10ms --to 40ms",
        "--align --from 20ms",
    ],
)
def test_the_narrowing_flags_are_those_of_summary(session, cluster, flags):
    trace = job(session, slow_host=1, slower=30)
    result = fleet(trace, cluster, *flags.split())
    assert_as_summary(result, trace, *flags.split())
    assert "--align" in flags or result["kernels"] != trace.summary()["kernels"]


@pytest.mark.parametrize("flags", ["", "--from 15ms", "--align --to 30ms"])
@pytest.mark.parametrize(
    "name", ["straggler-wrong-rank-in-groups", "shifted-windows-hide-straggler"]
)
def test_ranks_in_files_of_their_own_are_matched_as_in_summary(session, cluster, name, flags):
    trace = Trace(session, ANSWERS / name)
    result = fleet(trace, cluster, *flags.split())
    assert_as_summary(result, trace, *flags.split())
    assert result["straggler"]


@pytest.mark.parametrize("name", ["straggler", "hang", "other-size", "kinds", "pipeline"])
def test_real_collectives_are_as_in_summary(session, cluster, name):
    trace = sample(session, f"ranks/{name}")
    assert_as_summary(fleet(trace, cluster), trace)


def test_the_files_of_one_run_are_read_together(session, cluster):
    for path in (ROOT / "tests/read/files/samples").glob("*.csv"):
        shutil.copy(path, session.folder)
    trace = Trace(session, session.folder)
    assert_as_summary(fleet(trace, cluster), trace)


def test_damaged_and_missing_ranks_are_listed_and_the_rest_reported(session, cluster):
    trace = job(session)
    rank_file(session, 1).unlink()
    rank_file(session, 2).write_bytes(b"overwritten" * 100)
    os.truncate(rank_file(session, 3), rank_file(session, 3).stat().st_size * 3 // 4)
    shutil.copy(rank_file(session, 4), session.folder / "job/copy-of-4.gpurec")
    (session.folder / "job/slurm-1.out").write_text("a log")
    result = fleet(trace, cluster)
    assert [row["rank"] for row in result["devices"]] == [0, 3, 4, 5, 6, 7]
    assert (result["missing_ranks"], result["complete"]) == ([1, 2], False)
    damaged = [(row["path"], row["read"]) for row in result["damaged"]]
    assert damaged == [(str(rank_file(session, 2)), False), (str(rank_file(session, 3)), True)]
    text = trace.read("fleet", "--scheduler", cluster.address)
    assert "missing: 1-2" in text and "1 file could not be read" in text and "00003" in text


def test_a_local_cluster_tells_of_the_slow_host_and_listens_on_loopback_only(session):
    import psutil

    job(session, slow_host=2, slower=40)
    process = session.start(GPUREC, "fleet", "job", "--workers", "2")
    listening = set()

    def look():
        try:
            parent = psutil.Process(process.pid)
            for each in [parent, *parent.children(recursive=True)]:
                listening.update(c.laddr.ip for c in each.net_connections() if c.status == "LISTEN")
        except psutil.Error:
            pass
        return process.poll() is not None

    wait_for(look)
    done = session.finish(process)
    assert (done.returncode, done.stderr, listening) == (0, "", {"127.0.0.1"})
    assert "synthetic-2 is a slow host: the same kernels take 40% longer" in done.stdout
    assert "   3  ······\n   4  ██████\n" in done.stdout


def test_python_takes_a_client(session, cluster):
    trace = job(session)
    result = gpurec.fleet(session.folder / "job", scheduler=cluster.client)
    assert result == fleet(trace, cluster) and str(result).startswith("8 traces from 4 hosts")
    narrowed = gpurec.fleet(session.folder / "job", scheduler=cluster.client, rank=[2, 3], end=0.04)
    assert narrowed == fleet(trace, cluster, "--rank=2,3", "--to=40ms") != result


def test_the_digest_of_an_open_trace_is_that_of_fleet(session, cluster):
    trace = sample(session, "ranks/straggler")
    library = ctypes.CDLL(str(DIST / "lib/libgpurec_reader.so"))
    opened, digest, runs = gpurec.open(*trace.paths), _reader.Bytes(), _reader.Bytes()
    places = map(ctypes.byref, (digest, runs))
    assert library.gpurec_trace_digest(opened._handle, ctypes.c_size_t(1), *places) == 0
    options = _reader.PrintOptions(flags=_reader.PRINT_JSON)
    assert json.loads(Job(digest.take(), {}, "").render(options)) == fleet(trace, cluster)


def test_bad_input_gets_its_cause(session, cluster):
    job(session, ranks=2, steps=1)
    for name in ("empty", "logs"):
        (session.folder / name).mkdir()
    (session.folder / "logs/train.log").write_text("no trace")
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        for words, code, text in [
            (["absent"], 1, "cannot open absent"),
            (["empty"], 1, "empty holds no traces"),
            (["logs", "--scheduler", cluster.address], 1, "logs holds no traces"),
            (["job", "--scheduler", "absent.json"], 1, "neither a scheduler file nor an address"),
            (
                ["job", "--scheduler", f"127.0.0.1:{nobody.getsockname()[1]}"],
                1,
                "no Dask scheduler",
            ),
            (["job", "--scheduler", cluster.address, "--from", "soon"], 2, "--from takes a time"),
            (["job", "--scheduler", cluster.address, "--workers", "2"], 2, "--workers is for"),
        ]:
            done = session.gpurec(
                "fleet", *words, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
            )
            assert done.returncode == code and text in done.stderr, done.stderr
            assert done.stderr.splitlines() == messages(done)

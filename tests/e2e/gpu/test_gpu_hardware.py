"""Hardware metrics against ncu, FLOPs against PyTorch, and the findings against their gains."""

import json
import os
import re
import shutil
import signal
import sys
import time

import hardware
import pytest
from harness import Trace, collector_of, messages, wait_for
from jobs import ENV, JOBS, job, on_ranks

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


def count_of_samples(trace):
    return trace.value("SELECT count(*) FROM device_metrics WHERE name = 'sm_active_percent'")


@pytest.mark.skipif(not shutil.which("ncu"), reason="no Nsight Compute")
@pytest.mark.parametrize(
    ("name", "rounds", "kernels"), [("copy", 1600, 1), ("product", 450, 1), ("mixed", 3600, 7)]
)
def test_each_kernel_has_the_metrics_that_ncu_measures(session, name, rounds, kernels):
    done = session.record(job(f"hardware {name} {rounds} rests"), ["--metrics"])
    assert "nothing lost" in done.stderr and len(messages(done)) == 1
    launches = hardware.ncu_rows(
        session.run(*hardware.ncu_command(job(f"hardware {name} 6"))).stdout
    )
    launches = launches[2 * kernels :]  # The first find the caches as ncu has left them.
    (session.folder / "ncu.json").write_text(json.dumps(launches))
    hardware.check_against_ncu(session.trace, launches, kernels)
    assert (
        session.trace.value("SELECT max(value) FROM device_metrics WHERE name LIKE '%cent'") < 102
    )


@pytest.mark.parametrize("name", ["transformer", "resnet"])
def test_flops_are_those_that_pytorch_counts(session, name):
    counted = re.search(r"flops=(\d+)", session.run(*job(f"hardware {name} count")).stdout)
    assert session.record(job(f"hardware {name} 6"), ["--torch-ops"]).returncode == 0
    print(counted[0])
    hardware.check_flops(session.trace, int(counted[1]), 6)


@pytest.mark.parametrize("name", hardware.PLANTED)
def test_a_planted_waste_is_found_with_its_saving(session, name):
    traces = []
    for variant in ("slow", "mended"):
        assert session.record(job(f"hardware {name} {variant}")).returncode == 0
        traces.append(Trace(session, session.path.rename(session.folder / f"{variant}.gpurec")))
    predicted, measured = hardware.check_planted(name, *traces)
    print(f"{name}: predicted {predicted} ns, measured {measured} ns")


def test_a_planted_dependent_load_comes_first(session):
    built = session.run(
        "nvcc", "-O2", "-lineinfo", "-arch=native", JOBS / "chase.cu", "-o", "chase"
    )
    assert built.returncode == 0, built.stderr
    done = session.record(["./chase"], ["--counters", "stalls", "--counters-kernels", "chase"])
    assert done.stdout == "cudaSuccess\n" and "12,000 kernels" in done.stderr
    assert "nothing lost" in done.stderr
    hardware.check_stalls(session.trace)


def test_one_sampler_serves_two_ranks_and_a_second_run_is_told(session):
    command = on_ranks(2, job("hardware copy 4000"))
    first = session.start(*session.recording(command, ["--metrics"]), env=ENV)
    wait_for(lambda: session.path.exists() and count_of_samples(session.trace))
    done = session.gpurec(
        "run", "--metrics", "-o", "second.gpurec", "--", *job("hardware copy 2000")
    )
    assert sum("another tool holds its counters" in line for line in messages(done)) == 1
    assert Trace(session, "second.gpurec").rows(
        """SELECT max(value) > 70, max(end_ns - start_ns) > 90e6 FROM device_metrics
           WHERE name = 'dram_active_percent'"""
    ) == [(1, 1)]
    assert len(messages(session.finish(first))) == 1
    assert session.trace.rows(
        """SELECT count(DISTINCT device_id), count(*) = count(DISTINCT start_ns)
           FROM device_metrics WHERE name = 'sm_active_percent'"""
    ) == [(1, 1)]


@pytest.mark.parametrize("rate", [100, 10_000])
def test_samples_that_a_stopped_collector_misses_are_counted(session, rate):
    program = "import torch, sys; x = torch.ones(1 << 28, device='cuda')\n"
    program += "import select\nwhile not select.select([0], [], [], 0)[0]: x.neg_()[0].item()"
    flags = ["--metrics-rate", str(rate)]
    launcher = session.start(*session.recording([sys.executable, "-c", program], flags))
    before = wait_for(lambda: session.path.exists() and count_of_samples(session.trace))
    collector = collector_of(launcher)
    os.kill(collector, signal.SIGSTOP)
    time.sleep(5)
    os.kill(collector, signal.SIGCONT)
    wait_for(lambda: count_of_samples(session.trace) > before + 2 * rate)
    assert session.finish(launcher, "\n").returncode == 0
    ((span, covered, mean),) = session.trace.rows(
        """SELECT max(end_ns) - min(start_ns), sum(end_ns - start_ns), avg(end_ns - start_ns)
           FROM device_metrics WHERE name = 'sm_active_percent'"""
    )
    lost = session.trace.value("SELECT sum(count) FROM losses WHERE what = 'device_metrics'")
    assert lost * 1e9 / max(rate, 1000) == pytest.approx(span - covered, rel=0.01)
    assert mean == pytest.approx(1e9 / rate, rel=0.3)

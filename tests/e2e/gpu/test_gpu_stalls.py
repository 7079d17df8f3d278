"""Stalls on the host and time by module, in ordinary jobs on a real GPU."""

import sys

import pytest
from harness import Session
from jobs import JOBS, job
from stalls import TROUBLES, check_healthy, check_trouble, module_times, twin_of

from scripts import PROGRAMS

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    traces = {}

    def once(name, command):
        if name not in traces:
            session = Session(tmp_path_factory.mktemp(name))
            done = session.record(command)
            assert session.close() == [] and done.returncode == 0, done.stderr
            traces[name] = session.trace
        return traces[name]

    return once


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_stall_comes_first_with_its_line_and_its_cost(record, trouble):
    traces = (
        record(f"resnet-{mode}", job(f"resnet {mode}")) for mode in (trouble, twin_of(trouble))
    )
    print(trouble, check_trouble(trouble, *traces))


def test_healthy_training_has_no_stall_and_its_backward_pass_has_the_forward_line(record):
    print(check_healthy(record("resnet-healthy", job("resnet healthy"))))


def test_time_by_module_is_that_of_a_range_round_each(record):
    """Kernels of a few microseconds differ from run to run, so each side has three."""
    in_ranges = [sys.executable, PROGRAMS / "in_ranges.py", JOBS / "generate.py", "eager"]
    runs = [
        module_times(
            record(f"generate{run}-", job("generate eager")), record(f"ranges{run}-", in_ranges)
        )
        for run in range(3)
    ]
    apart = [
        abs(sum(run[name][0] for run in runs) / sum(run[name][1] for run in runs) - 1)
        for name in runs[0]
    ]
    print(max(apart))
    assert max(apart) <= 0.02

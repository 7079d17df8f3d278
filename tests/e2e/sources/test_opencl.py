"""Real OpenCL programs on PoCL."""

import re

import pytest
from harness import KIT, messages

from scripts import PROGRAMS

pytestmark = pytest.mark.host

PYTHON = "/usr/bin/python3"  # The one that has the system's pyopencl.


def test_clpeak_gives_20002_kernels(session, opencl):
    done = session.record(["clpeak", "--kernel-latency"], env=opencl.env)
    assert done.returncode == 0 and "Kernel launch latency" in done.stdout
    summary = session.trace.summary()
    assert [device["kernels"] for device in summary["devices"]] == [20002]
    assert (summary["complete"], summary["lost"]) == (True, 0)


@pytest.mark.parametrize("routine", ["xaxpy", "xdot"])
def test_clblast_still_passes(session, opencl, routine):
    done = session.record([f"clblast_test_{routine}", "-q"], env=opencl.env)
    assert done.returncode == 0, done.stdout
    assert sum(map(int, re.findall(r"(\d+) test\(s\) passed", done.stdout))) > 0
    assert {state for _, state in session.trace.ops()} == {"done"}
    assert session.trace.summary()["kernels"][0]["name"].lower().startswith(routine)


def test_every_kind_of_transfer_is_recorded_and_still_right(session, opencl):
    done = session.record([PYTHON, PROGRAMS / "opencl_transfers.py"], env=opencl.env)
    assert done.returncode == 0, done.stderr
    assert session.trace.rows("SELECT kind, name, bytes FROM gpu_ops ORDER BY call_id") == [
        ("copy", "WriteBuffer", 1024),
        ("kernel", "twice", None),
        ("copy", "CopyBuffer", 1024),
        ("copy", "MapBuffer", 1024),
        ("copy", "UnmapMemObject", None),
        ("copy", "ReadBufferRect", 64),
        ("copy", "WriteImage", 1024),
        ("copy", "ReadImage", 1024),
        ("fill", "SVMMemFill", 1024),
        ("copy", "SVMMap", 1024),
        ("copy", "SVMUnmap", None),
        ("copy", "SVMMemcpy", 1024),
    ]
    assert session.trace.rows("SELECT DISTINCT state FROM gpu_ops") == [("done",)]
    assert session.trace.rows("SELECT grid_x, block_x FROM gpu_ops WHERE name = 'twice'") == [
        (256, None)
    ]


def test_the_program_cannot_tell_that_profiling_is_on(session, opencl):
    program = [PYTHON, PROGRAMS / "opencl_queues.py"]
    alone = session.run(*program, env=opencl.env)
    recorded = session.record(program, env=opencl.env)
    assert "PROFILING_INFO_NOT_AVAILABLE" in alone.stdout and "timed" in alone.stdout
    assert (recorded.returncode, recorded.stdout) == (0, alone.stdout)
    assert session.trace.ops() == {("tick", "done"): 7}


def test_a_stuck_command_does_not_hide_the_rest_of_an_out_of_order_queue(session, opencl):
    script = """
import os, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
any_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
queue = cl.CommandQueue(context, properties=any_order)
program = cl.Program(context, "kernel void spin() {} kernel void tick() {}").build()
never = cl.UserEvent(context)
program.spin(queue, (1,), None, wait_for=[never])
program.tick(queue, (1,), None).wait()
os._exit(0)
"""
    session.record([PYTHON, "-c", script], env=opencl.env)
    assert session.trace.ops() == {("spin", "unfinished"): 1, ("tick", "done"): 1}


def test_the_users_layer_is_kept_and_sees_only_the_program(session, opencl):
    layered = opencl.with_env(OPENCL_LAYERS=str(KIT / "libcounting_layer.so"))
    assert session.play(layered, "tick=6 sync").stdout == "6 kernels, 0 events\n"
    assert session.trace.ops() == {("tick", "done"): 6}


def test_a_loader_without_layers_is_named(session):
    loader = KIT / "loader/libOpenCL.so.1"
    done = session.record(["env", f"LD_PRELOAD={loader}", "sleep", "2"])
    (message,) = messages(done)
    assert f"{loader} has no support for layers" in message and "LD_PRELOAD=/usr/lib" in message
    assert session.trace.summary()["why_empty"] in message

    env = {"LD_LIBRARY_PATH": str(loader.parent)}
    assert "no support for layers" in session.record(["true"], ["--force"], env=env).stderr
    assert "no support for layers" in session.gpurec("doctor", env=env).stdout

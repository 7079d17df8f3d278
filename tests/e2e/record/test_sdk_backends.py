"""Sessions of a C program that ask for the backends."""

from pathlib import Path

import pytest
from harness import DIST, KIT, ROOT, Trace
from sdk import compile_source

pytestmark = pytest.mark.host

TICKS = {("tick", "done"): 20}
LAYER = DIST / "lib/gpurec/libgpurec_opencl.so"


@pytest.fixture
def play(session, opencl):
    program = compile_source(session, ROOT / "tests/e2e/programs/opencl_session.c", "-lOpenCL")

    def play(when, *paths, **env):
        done = session.run(program, when, session.path, *paths, env=opencl.env | env)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return play


def notes(trace):
    return [text for (text,) in trace.rows("SELECT text FROM notes")]


def test_sessions_have_the_kernels_and_the_steps_of_a_run(session, opencl, play):
    assert play("during", "again.gpurec") == "unset"
    done = session.gpurec("run", "-o", "whole.gpurec", "--", "./program", "during", env=opencl.env)
    assert done.returncode == 0, done.stderr
    for trace in (session.trace, Trace(session, "again.gpurec"), Trace(session, "whole.gpurec")):
        assert (trace.ops(), trace.summary()["steps"]["count"], notes(trace)) == (TICKS, 20, [])


def test_the_users_own_layer_stays(session, play):
    own = str(KIT / "libcounting_layer.so")
    assert play("during", OPENCL_LAYERS=own).splitlines() == [own, "20 kernels, 0 events"]
    assert session.trace.ops() == TICKS


def test_opencl_that_started_first_leaves_a_note_whose_remedy_works(session, play):
    play("before")
    (note,) = notes(session.trace)
    assert note.startswith("OpenCL was not recorded") and note in session.trace.read("summary")
    session.path.unlink()
    play("before", OPENCL_LAYERS=note.partition("OPENCL_LAYERS=")[2])
    assert (session.trace.ops(), notes(session.trace)) == (TICKS, [])


def test_an_older_queue_with_no_profiling_is_said_to_have_no_times(session, play):
    play("before-unprofiled", OPENCL_LAYERS=str(LAYER))
    assert session.trace.ops() == {("tick", "untimed"): 20}
    assert any(note.endswith("CL_QUEUE_PROFILING_ENABLE") for note in notes(session.trace))


def test_opencl_that_is_linked_and_never_used_leaves_no_note(session, play):
    play("never")
    assert notes(session.trace) == []


def test_rocm_that_a_session_did_not_see_start_leaves_a_note(session, play, hsa):
    play("never", LD_PRELOAD=str(KIT / "hsa/libhsa-runtime64.so.1"))
    (note,) = notes(session.trace)
    assert note.startswith("ROCm is loaded and was not recorded") and "gpurec run" in note


def test_a_loader_with_no_layers_is_named(session, play):
    loader = Path(session.run("gcc", "-print-file-name=libOpenCL.so.1").stdout.strip()).read_bytes()
    (session.folder / "libOpenCL.so.1").write_bytes(loader.replace(b"OPENCL_LAYERS", b"x" * 13))
    play("during", LD_LIBRARY_PATH=str(session.folder))
    (note,) = notes(session.trace)
    assert "has no support for layers" in note

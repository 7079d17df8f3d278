"""torch.profiler beside gpurec, against the stand-ins for Kineto and CUPTI."""

import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from harness import KIT, Trace, messages

from scripts import PROGRAMS, Script

pytestmark = pytest.mark.host

WORK = """
def work(count, name="tick"):
    for _ in range(count): launch(name)
    sync()
"""
either_release = pytest.mark.parametrize(
    "start", ["assert kineto.subscribe()", ""], ids=["up to 2.14", "from 2.15"]
)


def script(session, cuda, text, first="import kineto"):
    """`first` runs before CUDA starts."""
    made = Script(session, cuda.with_env(KINETO=str(KIT / "kineto/libtorch_cpu.so")), "")
    made.path.write_text(f"{first}\nfrom on_cuda import *\n{WORK}\n{textwrap.dedent(text)}")
    made.env["PYTHONPATH"] += f":{PROGRAMS}"
    return made


def assert_whole(trace, **counts):
    assert trace.ops() == {(name, "done"): count for name, count in counts.items()}
    assert trace.rows("SELECT DISTINCT end_ns - start_ns FROM gpu_ops") == [(1000,)]
    summary = trace.summary()
    assert (summary["complete"], summary["lost"], summary["notes"]) == (True, 0, [])


@either_release
def test_both_get_every_kernel_of_each_profile(session, cuda, start):
    text = f"""
    {start}
    graph = instantiate(capture(lambda: (launch(), launch())))
    for count in (1, 6000, 0, 3):
        launch("tock")
        with kineto.Profile() as profile:
            replay(graph), work(count)
        assert profile.kernels == {{"tick": count + 2}}, profile.kernels
    work(1, "tock")
    """
    script(session, cuda, text).record()
    assert_whole(session.trace, tick=6012, tock=5)


def test_the_longer_records_of_a_later_cupti_are_passed_on(session, cuda):
    text = "with kineto.Profile() as profile: work(999)\nassert profile.kernels == {'tick': 999}"
    script(session, cuda.with_env(STAND_IN="longer_records"), text).record()
    assert_whole(session.trace, tick=999)


def test_callbacks_reach_both_and_a_teardown_ends_only_its_own(session, cuda):
    text = """
    work(1)
    assert kineto.subscribe() and not kineto.library.KinetoLaunchesSeen()
    with kineto.Profile(): work(3)
    kineto.tear_down()
    work(5)
    assert kineto.launches_seen() == 3 and kineto.subscribe()
    with kineto.Profile() as profile: work(7)
    assert (kineto.launches_seen(), profile.kernels) == (10, {"tick": 7})
    """
    script(session, cuda, text).record()
    assert_whole(session.trace, tick=16)


def test_neither_ones_pause_is_the_others(session, cuda):
    text = """
    import gpurec
    with kineto.Profile() as profile:
        work(1)
        gpurec.pause(), work(2, "tock"), gpurec.resume()
        kineto.disable(), work(4), kineto.enable()
        work(8)
    assert profile.kernels == {"tick": 9, "tock": 2}, profile.kernels
    """
    script(session, cuda, text).record()
    assert_whole(session.trace, tick=13)


@pytest.mark.parametrize("hooks", [True, False])
def test_under_a_budget_it_gets_every_kernel_and_we_get_each_once(session, cuda, hooks):
    text = """
    import time; work(1); time.sleep(0.5)
    with kineto.Profile() as profile: work(19_999)
    assert profile.kernels == {"tick": 19_999}, profile.kernels
    """
    program = script(session, cuda, text)
    (program if hooks else program.without_hooks()).record("--overhead", "0.1%")
    ops = session.trace.ops()
    assert ops["tick", "done"] + ops["tick", "unsampled"] == sum(ops.values()) == 20_000
    assert session.trace.summary()["lost"] == 0


def test_another_threads_work_is_ours_whole_while_profiles_come_and_go(session, cuda):
    text = """
    import threading
    other = new_stream()
    def keep_busy():
        for _ in range(10_000): launch("tock", other), sync(other)
    thread = threading.Thread(target=keep_busy)
    thread.start()
    for _ in range(20):
        with kineto.Profile() as profile: work(10)
        assert profile.kernels["tick"] == 10
    thread.join()
    """
    script(session, cuda, text).record()
    assert_whole(session.trace, tick=200, tock=10_000)


def test_its_last_flush_leaves_running_work_to_us_and_that_is_said(session, cuda):
    text = """
    with kineto.Profile() as profile: work(2), hang()
    assert profile.kernels == {"tick": 2}, profile.kernels
    """
    done = script(session, cuda, text).record()
    assert session.trace.ops() == {("tick", "done"): 2, ("spin", "unfinished"): 1}
    assert any("torch.profiler stopped while GPU work" in line for line in messages(done))


def test_it_may_subscribe_before_cuda_starts(session, cuda):
    text = """
    with kineto.Profile() as profile: work(3)
    assert (profile.kernels, kineto.launches_seen()) == ({"tick": 3}, 3)
    """
    script(session, cuda, text, first="import kineto\nassert kineto.subscribe()").record()
    assert_whole(session.trace, tick=3)


def test_it_may_be_imported_after_cuda_has_started(session, cuda):
    text = """
    work(1, "tock")
    import time, kineto
    while not kineto.is_served(): time.sleep(0.01)
    assert kineto.subscribe()
    with kineto.Profile() as profile: work(3)
    assert profile.kernels == {"tick": 3}
    """
    script(session, cuda, text, first="").record()
    assert_whole(session.trace, tick=3, tock=1)


@either_release
def test_record_works_after_a_profile_and_round_one(session, cuda, start):
    text = f"""
    {start}
    with kineto.Profile() as before: work(1)
    import gpurec
    with gpurec.record("run.gpurec"):
        work(2)
        with kineto.Profile() as during: work(4)
        work(8)
    with kineto.Profile() as after: work(16)
    with gpurec.record("again.gpurec"): work(32)
    assert [each.kernels["tick"] for each in (before, during, after)] == [1, 4, 16]
    assert kineto.launches_seen() == {63 if start else 0}
    """
    script(session, cuda, text).run()
    assert_whole(session.trace, tick=14)
    assert_whole(Trace(session, "again.gpurec"), tick=32)


def fake_torch(session):
    """A package that loads its library and then its modules, as PyTorch does."""
    package = session.folder / "torch/autograd"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").write_text("import kineto, torch.autograd.profiler")
    (package / "__init__.py").touch()
    (package / "profiler.py").write_text("_is_profiler_enabled = False")


@pytest.mark.parametrize("first", ["import gpurec, torch, kineto", "import torch, gpurec, kineto"])
def test_record_begins_and_ends_inside_a_profile(session, cuda, first):
    fake_torch(session)
    text = """
    assert kineto.subscribe()
    with kineto.Profile() as profile:
        for name in ("run", "again"):
            launch("tock")
            with gpurec.record(f"{name}.gpurec"): work(3)
        work(1, "tock")
    assert profile.kernels == {"tick": 6, "tock": 3}, profile.kernels
    """
    script(session, cuda, text, first).run()
    assert_whole(session.trace, tick=3)
    assert_whole(Trace(session, "again.gpurec"), tick=3)


def test_record_refuses_inside_a_profile_that_began_before_the_import(session, cuda):
    fake_torch(session)
    text = """
    with kineto.Profile() as profile:
        torch.autograd.profiler._is_profiler_enabled = True
        import gpurec
        try:
            with gpurec.record("run.gpurec"): pass
        except gpurec.Error as error:
            print(error)
        work(2)
    assert profile.kernels == {"tick": 2}
    with kineto.Profile(), gpurec.record("run.gpurec"): work(1)
    """
    done = script(session, cuda, text, first="import torch, kineto").run()
    assert "import gpurec before it starts" in done.stdout
    assert_whole(session.trace, tick=1)


def test_a_tool_that_is_not_served_is_a_counted_loss_and_no_hang(session, cuda):
    text = """
    import time
    launch("tock")
    # Its buffers do not come zeroed, as ours do.
    ctypes.CDLL("libcupti.so.13").cuptiActivitySetAttribute(5, None, byref(ctypes.c_uint8(0)))
    kineto.enable()  # The buffer that CUPTI has of ours now goes to it.
    for _ in range(30): launch(), time.sleep(0.1)
    """
    job = script(session, cuda, text)
    job.env["KINETO"] = shutil.copy(job.env["KINETO"], session.folder / "libother.so")
    job.env["LD_LIBRARY_PATH"] += f":{KIT / 'kineto'}"
    said = "\n".join(messages(job.record("--hang-after", "2s")))
    assert "another profiler" in said and "pending" not in said and "nothing lost" not in said
    assert session.trace.summary()["lost"] >= 29


def test_a_pytorch_with_another_cupti_is_named(session, cuda):
    other = shutil.copy(KIT / "cupti/libcupti.so.13", session.folder)
    done = script(session, cuda.with_env(GPUREC_CUPTI=str(other)), "work(1)").record()
    assert any("set GPUREC_CUPTI to PyTorch's" in line for line in messages(done))


@pytest.mark.parametrize("place", ["environment", "PYTHONPATH"])
def test_cuda_before_the_import_does_not_shadow_the_cupti_of_a_wheel(session, cuda, place):
    job = script(session, cuda, "work(1)\nprint(open('/proc/self/maps').read())", first="")
    packages = session.folder / "site-packages"
    if place == "environment":
        venv = session.folder / "venv"
        packages = venv / "lib/python{}.{}/site-packages".format(*sys.version_info)
        session.run(sys.executable, "-m", "venv", "--without-pip", venv)
        job.command[0] = "python"
        job.env["PATH"] = f"{venv}/bin"
    (packages / "nvidia/cu13/lib").mkdir(parents=True)
    wheels = Path(shutil.copy(KIT / "cupti/libcupti.so.13", packages / "nvidia/cu13/lib"))
    loaded = {line.split()[-1] for line in job.record().stdout.splitlines() if "libcupti" in line}
    assert loaded == {str(wheels.resolve())}
    assert_whole(session.trace, tick=1)

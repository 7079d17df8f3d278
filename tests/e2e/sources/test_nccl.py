"""NCCL's profiler plugin, against a stand-in for NCCL. tests/e2e/gpu has the real one."""

import json
import re
import textwrap

import pytest
from harness import KIT, messages

from scripts import Script

pytestmark = pytest.mark.host

BUDGETS = pytest.mark.parametrize("flags", [[], ["--overhead", "1%"]], ids=["whole", "budget"])
TWO_CALLS = """
    group.run(Call("AllReduce", 10))
    group.run(Call("AllGather", 10, "ncclBfloat16"))
    group.destroy()
"""


def on_nccl(session, cuda, text, **env):
    start = "from on_nccl import *\ngroup = Communicator(0xABC, 4, 1)\n"
    end = "sync()\nprint('version', version)\n"
    return Script(session, cuda.with_env(**env), start + textwrap.dedent(text) + end)


def calls(session, columns="function, bytes"):
    return session.trace.rows(f"SELECT {columns} FROM collectives ORDER BY called_ns, sequence")


def theirs(version):
    return str(KIT / f"nccl/libnccl-profiler-v{version}.so")


@BUDGETS
def test_a_call_has_its_group_sequence_bytes_line_and_kernel(session, cuda, flags):
    text = """
        group.run(Call("AllReduce", 10))  # @reduce
        launch()
        group.run(Call("ReduceScatter", 5, "ncclBfloat16"))  # @scatter
        group.run(Call("Broadcast", 3, peer=2))  # @broadcast
        group.run(Call("Send", 7, peer=3))  # @send
    """
    script = on_nccl(session, cuda, text)
    script.record(*flags)
    assert calls(session, "sequence, function, datatype, bytes, peer, own_line") == [
        (1, "AllReduce", "float32", 40, None, script.line("reduce")),
        (2, "ReduceScatter", "bfloat16", 40, None, script.line("scatter")),
        (3, "Broadcast", "float32", 12, 2, script.line("broadcast")),
        (1, "Send", "float32", 28, 3, script.line("send")),
    ]
    assert set(calls(session, "group_id, group_size, group_rank")) == {(0xABC, 4, 1)}
    assert calls(session, "gpu_op_id") == session.trace.rows(
        "SELECT id FROM gpu_ops WHERE name LIKE 'nccl%' ORDER BY call_id"
    )


def test_a_group_of_calls_is_shared_out_among_its_kernels(session, cuda):
    text = 'group.run(*(Call("AllReduce", count) for count in range(1, 6)), each=2)\n'
    on_nccl(session, cuda, text).record()
    assert session.trace.rows(
        "SELECT min(sequence), count(*), sum(bytes) FROM collectives GROUP BY gpu_op_id ORDER BY 1"
    ) == [(1, 2, 12), (3, 2, 28), (5, 1, 20)]


def test_a_call_that_needs_no_kernel_takes_no_other(session, cuda):
    text = """
        group.run(Call("AllGather", 1), kernel=None)
        launch()
        group.run(Call("AllReduce", 1))
    """
    on_nccl(session, cuda, text).record()
    assert calls(session, "function, gpu_op_id NOT NULL") == [("AllGather", 0), ("AllReduce", 1)]


@BUDGETS
def test_captured_calls_count_at_each_replay_and_not_at_the_capture(session, cuda, flags):
    text = """
        def body():
            group.run(Call("AllReduce", 1), captured=True)
            launch()
            group.run(Call("AllReduce", 2), captured=True)
        graph = instantiate(capture(body))
        for _ in range(3):
            replay(graph)
        group.run(Call("AllReduce", 3))
    """
    on_nccl(session, cuda, text).record(*flags)
    assert sorted(calls(session, "sequence, bytes")) == list(enumerate([4, 8] * 3 + [12], 1))
    if not flags:
        assert len({op for (op,) in calls(session, "gpu_op_id")} - {None}) == 7


@pytest.mark.parametrize("newest", [1, 2, 3, 4, 5, 6, 8])
def test_every_version_of_nccl_is_served(session, cuda, newest):
    done = on_nccl(session, cuda, TWO_CALLS, NCCL_NEWEST=str(newest)).record()
    assert (done.stdout, messages(done)[1:]) == (f"version {min(newest, 6)}\n", [])
    assert calls(
        session, "group_id, group_rank, sequence, function, bytes, gpu_op_id NOT NULL"
    ) == [
        (0xABC, 1, 1, "AllReduce", 40, 1),
        (0xABC, 1, 2, "AllGather", 20, 1),
    ]


def test_an_nccl_that_takes_none_of_our_versions_gets_a_note(session, cuda):
    done = on_nccl(session, cuda, TWO_CALLS, NCCL_NEWEST="12", NCCL_OLDEST="9").record()
    assert (done.stdout, calls(session)) == ("version 0\n", [])
    assert any("takes no version of its profiler interface" in note for note in notes(session))


def notes(session):
    return [text for (text,) in session.trace.rows("SELECT text FROM notes")]


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5, 6])
@pytest.mark.parametrize("mask", ["2", "0xfff"])
def test_a_users_own_plugin_sees_what_it_would_alone(session, cuda, version, mask):
    script = on_nccl(
        session, cuda, TWO_CALLS, NCCL_PROFILER_PLUGIN=theirs(version), PLUGIN_MASK=mask
    )
    alone = script.run().stdout
    assert alone.count("plugin: start 2\n") == 2
    assert script.record().stdout == alone
    assert calls(session) == [("AllReduce", 40), ("AllGather", 20)]


def test_a_users_plugin_of_an_unknown_version_is_left_to_itself(session, cuda):
    script = on_nccl(session, cuda, TWO_CALLS, NCCL_PROFILER_PLUGIN=theirs(8), PLUGIN_MASK="2")
    assert script.record().stdout == script.run().stdout
    assert calls(session) == [] and any("version 8" in note for note in notes(session))


def test_it_can_be_turned_off(session, cuda):
    done = on_nccl(session, cuda, TWO_CALLS, NCCL_PROFILER_PLUGIN="none").record()
    assert (done.stdout, calls(session)) == ("version 0\n", [])


def test_a_window_keeps_the_sequences_of_what_it_has_dropped(session, cuda):
    text = """
        import time
        for count in range(40):
            group.run(Call("AllReduce", count + 1))
            sync()
            time.sleep(0.1)
    """
    on_nccl(session, cuda, text).record("--keep", "1s")
    rows = calls(session, "sequence, bytes, gpu_op_id NOT NULL")
    assert rows == [(nth, 4 * nth, 1) for nth in range(rows[0][0], 41)] and len(rows) < 40


def two_ranks(session, cuda, text, *flags):
    """Each is killed a while after its text ends."""
    start = "import os, time\nfrom on_nccl import *\nrank = int(os.environ['RANK'])\n"
    start += "group = Communicator(0xABC, int(os.environ['WORLD_SIZE']), rank)\n"
    end = "time.sleep(0.7)\nos.kill(os.getpid(), 9)\n"
    script = Script(session, cuda, start + textwrap.dedent(text) + end)
    loop = 'for rank in 0 1; do RANK=$rank "$@" & done; wait'
    script.command = ["sh", "-c", loop, "sh", *script.command]
    script.env = {"WORLD_SIZE": "2"} | script.env
    script.record(*flags)
    return script


STUCK = """
    group.run(Call("AllReduce", 1))
    sync()
    if rank == 0:
        group.run(Call("AllReduce", 2), kernel="ncclDevKernel_AllReduce")  # @waits
"""


@BUDGETS
def test_a_hang_says_who_has_entered_and_who_has_not(session, cuda, flags):
    script = two_ranks(session, cuda, STUCK, *flags)
    assert re.match(
        rf"rank 0 waits in AllReduce of 8 bytes of float32 at \S+:{script.line('waits')} .*"
        "collective 2 of group abc, which rank 1 did not reach",
        session.trace.read("postmortem"),
    )


def test_a_member_with_no_trace_is_not_guessed_at(session, cuda):
    two_ranks(session, cuda.with_env(WORLD_SIZE="3"), STUCK.replace("rank == 0", "True"))
    said = session.trace.read("postmortem")
    assert "in no trace, so it is not known who is late" in said and "did not reach" not in said


def test_a_rank_that_waits_in_another_group_is_followed_there(session, cuda):
    text = """
        other = Communicator(0xDEF, 2, rank)
        (other if rank else group).run(Call("AllReduce", 1), kernel="ncclDevKernel_AllReduce")
    """
    two_ranks(session, cuda, text)
    found = json.loads(session.trace.read("postmortem", "--json"))["collectives"]
    assert sorted((each["group_id"], each["absent"]) for each in found) == [
        (0xABC, [1]),
        (0xDEF, [0]),
    ]
    assert re.search(r"\n  rank . waits in AllReduce", session.trace.read("postmortem"))


def test_a_call_that_hangs_before_its_launch_counts(session, cuda):
    text = """
        if rank == 1:
            group.run(Call("AllReduce", 1), connect=lambda: os.kill(os.getpid(), 9))
    """
    two_ranks(session, cuda, text)
    assert re.match("rank 1 waits in .*which rank 0 did not", session.trace.read("postmortem"))


def test_calls_that_differ_are_named_though_they_ended(session, cuda):
    text = """
        for step in range(400):
            group.run(Call("AllReduce", 5 + (rank if step == 2 else 0)))
        sync()
    """
    two_ranks(session, cuda, text)
    (finding,) = (
        f for f in session.trace.summary()["findings"] if f["id"] == "collective_mismatch"
    )
    assert "collective 3 of group abc, rank 0 called AllReduce of 20 bytes" in finding["text"]
    assert "rank 1 called AllReduce of 24 bytes" in finding["text"]

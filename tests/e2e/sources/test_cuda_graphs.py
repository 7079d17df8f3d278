"""Graphs that are changed, paused over, or launched by kernels."""

import pytest

from scripts import Script

# The replays that ran past the return of the wait that followed them.
OVERLONG = """SELECT count(*) FROM gpu_ops o WHERE o.end_ns > 20000 + (
    SELECT end_ns FROM calls WHERE id > o.call_id AND name = 'cuStreamSynchronize'
    ORDER BY id LIMIT 1)"""


def test_replacing_a_child_changes_the_origin_of_its_nodes_only(session, cuda):
    text = """
        def add(graph, after):
            return make("cuGraphAddChildGraphNode", parent, after, c_size_t(bool(after)), graph)
        parent = make("cuGraphCreate", 0)
        kept = add(capture(lambda: launch("tick")), None)  # @kept
        changed = add(capture(lambda: launch("tock")), byref(kept))  # @old
        executable = instantiate(parent)
        replay(executable)
        other = capture(lambda: launch("tock"))  # @new
        call("cuGraphExecChildGraphNodeSetParams", executable, changed, other)
        replay(executable); sync()
    """
    script = Script(session, cuda, text)
    script.record()
    assert session.trace.rows("SELECT own_line, origin FROM gpu_ops ORDER BY start_ns") == [
        (script.line(tag), "capture") for tag in ("kept", "old", "kept", "new")
    ]


@pytest.mark.parametrize("flags", ["--capture-range=profiler", "--overhead=5%"])
def test_an_untimed_replay_spoils_no_timed_one(session, cuda, flags):
    text = """
        graphs = [instantiate(capture(lambda: [launch() for _ in range(9)])) for _ in range(2)]
        for round in range(400):
            call("cuProfilerStart" if round % 8 == 0 else "cuProfilerStop")
            for executable in graphs: replay(executable); sync()
    """
    Script(session, cuda, text).without_hooks().record(flags)
    ops = session.trace.ops()
    assert set(ops) <= {("tick", "done"), ("Graph", "unsampled")}
    assert ops["tick", "done"] == 9 * (
        (100 if "range" in flags else 800) - ops.get(("Graph", "unsampled"), 0)
    )
    assert session.trace.value(OVERLONG) == 0


def test_a_graph_that_kernels_can_launch_is_said_to_go_unseen(session, cuda):
    text = 'replay(make("cuGraphInstantiateWithFlags", capture(launch), c_uint64(4))); sync()'
    assert "kernels can launch" in Script(session, cuda, text).record().stderr
    assert session.trace.ops() == {("tick", "done"): 1}

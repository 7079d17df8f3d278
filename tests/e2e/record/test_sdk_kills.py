"""What a SIGKILL leaves of the SDK's events."""

import pytest
from harness import ROOT, Session, Trace
from sdk import compile_source

pytestmark = pytest.mark.host

FAMILIES = ("queue_events", "memory_events")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    builder = Session(tmp_path_factory.mktemp("killed"))
    yield compile_source(builder, ROOT / "tests/e2e/programs/killed.cpp", "-pthread")
    builder.close()


@pytest.fixture(params=["run", "session", "both"])
def kill(request, session, program):
    """Returns the traces."""

    def kill(scene, count):
        if request.param == "session":
            assert session.run(program, scene, count, session.path).returncode == -9
            return [session.trace]
        copies = ["copy.gpurec"] if request.param == "both" else []
        assert session.record([program, scene, count, *copies]).returncode == 137
        return [session.trace, *(Trace(session, copy) for copy in copies)]

    return kill


def test_events_that_waited_are_recovered_and_cleared_ones_are_not(kill):
    for trace in kill("waiting", 5000):
        for table in FAMILIES:
            by_fate = f"SELECT bytes, count(*) FROM {table} GROUP BY 1"
            assert trace.rows(by_fate) == [(1, 200), (3, 5000)]
        numbers = " UNION ".join(f"SELECT number FROM {table}" for table in FAMILIES)
        assert trace.rows(f"SELECT count(*), max(number) FROM ({numbers})") == [(10400, 10400)]
        assert trace.summary()["lost"] == 0


@pytest.mark.parametrize("scene", ["waiting", "flushing"])
def test_more_events_than_the_ring_holds_back_are_counted_exactly(kill, scene):
    for trace in kill(scene, 60_000):
        for table in FAMILIES:
            ((rows, distinct),) = trace.rows(
                f"SELECT count(*), count(DISTINCT number) FROM {table}"
            )
            lost = trace.value(
                f"SELECT total(count) FROM losses WHERE source = '{table}' AND reason = 'unflushed'"
            )
            assert (distinct, rows + lost) == (rows, 60_200)
            assert rows > 30_000 and (lost > 0 or scene == "flushing")


def test_each_zone_that_a_kill_cuts_off_is_there_as_unfinished(kill):
    for trace in kill("zones", 300):
        assert trace.rows("SELECT name, state, count(*) FROM zones GROUP BY 1, 2") == [
            ("collected", "done", 300),
            ("open", "unfinished", 1),
            ("recorded", "unfinished", 300),
            ("submitted", "unfinished", 300),
        ]

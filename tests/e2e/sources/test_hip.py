"""HIP programs on AMD's own runtime. The steps are in tests/workloads/hip_steps.cpp."""

from collections import Counter


def test_the_trace_has_what_the_driver_saw(session, hip):
    log = session.folder / "driver.log"
    session.play(hip.with_env(KFD_LOG=str(log)), "tick=300 tock=200 graph=10 sync")
    seen = Counter(line.split()[1] for line in log.read_text().splitlines())
    assert seen == {"tick": 320, "tock": 210}
    assert session.trace.ops() == {(name, "done"): count for name, count in seen.items()}

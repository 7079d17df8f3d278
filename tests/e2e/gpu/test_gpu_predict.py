"""Predictions against the gain that a real GPU then shows."""

import pytest
from harness import Trace
from jobs import job
from pairs import PAIRS, check_pair

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


@pytest.mark.parametrize("name", PAIRS)
def test_the_right_finding_comes_first_and_predicts_the_gain(session, name):
    traces = []
    for variant in ("slow", "mended"):
        assert session.record(job(f"pairs {name} {variant}")).returncode == 0
        traces.append(Trace(session, session.path.rename(session.folder / f"{variant}.gpurec")))
    predicted, measured = check_pair(PAIRS[name], "pairs.py", *traces)
    print(f"{name}: predicted {predicted} ns, measured {measured} ns")

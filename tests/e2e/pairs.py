"""What must hold of a slow loop and its mended twin."""

import json

import pytest

# For each loop of programs/jobs/pairs.py: the finding that must come first,
# or else the kernel that is made faster.
PAIRS = {
    "sync": "sync",
    "sync_each_layer": "sync",
    "read_back": "sync",
    "pageable": "pageable_copies",
    "pageable_results": "pageable_copies",
    "overlap": "exposed_copies",
    "loader": "data_loading",
    "graph": "launch_bound",
    "graph_ahead": "launch_bound",
    "allocation": "allocation",
    "pinning": "allocation",
    "kernel": "spin_kernel=0.5",
    "kernel_past_the_host": "spin_kernel=0.125",
}


def predict(trace, *flags):
    return json.loads(trace.read("predict", "--json", *flags))


def check_pair(mend, program, slow, mended):
    """Returns the predicted gain and the measured one."""
    answer = predict(slow, "--scale" if "=" in mend else "--fix", mend)
    gain = answer["replayed_ns"] - answer["predicted_ns"]
    if "=" not in mend:
        first = slow.summary()["findings"][0]
        assert first["id"] == mend and program in first["origin"]
        assert first["saving_ns"] == pytest.approx(gain, abs=2)
        assert mend not in [row["id"] for row in mended.summary()["findings"]]
    measured = answer["step_ns"] - predict(mended)["step_ns"]
    assert gain == pytest.approx(measured, rel=0.25)
    return gain, measured

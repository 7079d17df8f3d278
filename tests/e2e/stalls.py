"""What must hold of recordings of programs/jobs/resnet.py and generate.py with default flags."""

import json

import pytest
from jobs import line_with

# For each trouble: the finding that must come first, and the code that it must name.
TROUBLES = {
    "gc": ("garbage_collection", "gc.collect()", "<module>"),
    "gil": ("gil", "sum(i * i", "hog"),
    "sleep": ("host_wait", "time.sleep(", "write_checkpoint"),
    "loader": ("data_loading", "torch.rand(3, 224, 224)", "decode"),
}


def twin_of(trouble):
    return "loaded" if trouble == "loader" else "healthy"


def check_trouble(trouble, trace, twin):
    """`twin` is the same loop without it. Returns the finding's cost and the measured one."""
    finding, code, function = TROUBLES[trouble]
    summary = trace.summary()
    first, steps = summary["findings"][0], summary["steps"]
    assert (
        first["id"] == finding
        and f"resnet.py:{line_with('resnet', code)} in {function}" in first["origin"]
    )
    slower = steps["mean_ns"] - twin.summary()["steps"]["mean_ns"]
    planted = slower * steps["steady_count"]
    assert first["cost_ns"] == pytest.approx(planted, rel=0.2)
    return first["cost_ns"], planted


def check_healthy(trace):
    """Returns the share of the backward pass that is at its forward line."""
    found = {finding["id"] for finding in trace.summary()["findings"]}
    assert not found & {finding for finding, _, _ in TROUBLES.values()}
    share = trace.value(
        f"""SELECT 1.0 * sum((end_ns - start_ns) * (own_line IS {line_with("resnet", "model(x)")}))
            / sum(end_ns - start_ns) FROM gpu_ops WHERE phase = 'backward'"""
    )
    assert share >= 0.95
    return share


def rows_by(trace, grouping):
    rows = json.loads(trace.read("summary", "--by", grouping, "--json"))["rows"]
    return {row["name"]: row for row in rows}


def module_times(trace, in_ranges):
    """The second has each module in an NVTX range. Returns both runs' times, by module."""
    ours, theirs, ranges = (
        rows_by(trace, "module"),
        rows_by(in_ranges, "module"),
        rows_by(in_ranges, "zone"),
    )
    ranges["(LlamaForCausalLM)"] = ranges.pop("(model)")
    names = ours.keys() - {None, "model.layers"}  # A list is never called, so it has no range.
    assert len(names) == 58 and "model.layers.3.self_attn.q_proj" in names
    for name in names:
        assert ours[name]["count"] == ranges[name]["count"]
        assert theirs[name]["total_ns"] == ranges[name]["total_ns"]
    return {name: (ours[name]["total_ns"], ranges[name]["total_ns"]) for name in names}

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


def check_modules(trace, in_ranges):
    """The second has each module in an NVTX range. Returns how far apart the worst is."""

    def totals(of, by):
        rows = json.loads(of.read("summary", "--by", by, "--json"))["rows"]
        return {row["name"]: row["total_ns"] for row in rows}

    modules = totals(trace, "module")
    modules["(model)"] = modules.pop("(LlamaForCausalLM)")
    del modules[None], modules["model.layers"]  # A list is never called, so it has no range.
    ranges = totals(in_ranges, "zone")
    assert len(modules) == 58 and "model.layers.3.self_attn.q_proj" in modules
    worst = max(abs(total / ranges[name] - 1) for name, total in modules.items())
    assert worst <= 0.02
    return worst

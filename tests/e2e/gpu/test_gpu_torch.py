"""Origins, memory and faults of real PyTorch, on a real GPU."""

import json
import sys

import pytest
import real_torch
from harness import messages

from scripts import PROGRAMS, line_of

pytestmark = pytest.mark.gpu


def record(session, text, *flags, env=None):
    job = session.folder / "job.py"
    job.write_text(text)
    return job, session.record([sys.executable, job], flags, env=env)


def read(session, *words):
    return json.loads(session.trace.read(*words, "--json"))


@pytest.mark.parametrize("mode", ["eager", "compiled", "graph"])
def test_a_transformers_steps_are_broken_down_by_line(session, mode):
    program = PROGRAMS / "hf_steps.py"
    done = session.record([sys.executable, program, mode], ["--capture-range", "profiler"])
    assert done.returncode == 0, done.stderr
    summary = read(session, "summary", "--by", "line")
    rows = {row["line"]: row for row in summary["rows"]}
    forward, backward, update = (
        rows[line_of(program, tag)] for tag in ("forward", "backward", "update")
    )
    total = sum(row["total_ns"] for row in rows.values())
    assert sum(row["total_ns"] for row in (forward, backward, update)) >= 0.99 * total
    assert forward["inherited_ns"] > 0.5 * forward["total_ns"] and summary["lost"] == 0
    assert backward["total_ns"] < 0.05 * forward["inherited_ns"]
    assert (summary["origins"]["captured_ns"] >= 0.99 * total) == (mode == "graph")


def test_operators_cover_the_backward_pass(session):
    text = """import torch
weights = torch.randn(64, 32, device="cuda", requires_grad=True)
(torch.randn(8, 64, device="cuda") @ weights).sum().backward()
"""
    record(session, text, "--torch-ops")
    shapes = (
        "SELECT z.detail FROM gpu_ops o JOIN zones z ON z.id = o.zone_id WHERE z.name = 'aten::mm'"
    )
    assert set(session.trace.rows(shapes)) == {("[[8, 64], [64, 32]]",), ("[[64, 8], [8, 32]]",)}


def test_hooks_hold_when_cuda_starts_before_pytorch_is_imported(session):
    text = f"""import ctypes, runpy
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
runpy.run_path("{PROGRAMS / "torch_hooks.py"}")
"""
    _, done = record(session, text, "--torch-ops")
    assert done.stdout == "twice: True\nrows: 2 2\nasked: 0\ncompiled: [15, 21]\n", done.stderr
    assert not any("PyTorch" in line for line in messages(done))
    assert session.trace.rows(
        """SELECT z.detail, o.inherited, count(*) FROM gpu_ops o JOIN zones z ON z.id = o.zone_id
           WHERE z.name = 'aten::mul' GROUP BY 1, 2"""
    ) == [("[[64, 32], [32]]", 0, 3), ("[[64, 32], [32]]", 1, 3)]


def test_the_peak_is_pytorchs_own_and_a_leak_is_charged_to_its_line(session):
    text = """import torch
model = torch.nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.AdamW(model.parameters())
kept = []
for _ in range(40):
    model(torch.randn(256, 1024, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    kept.append(torch.ones(1 << 16, device="cuda"))  # @leak
print(torch.cuda.max_memory_allocated())
"""
    job, done = record(session, text, "--memory", "pools")
    report = read(session, "memory")
    (tensors,) = (pool for pool in report["pools"] if pool["level"] == "pool")
    assert (tensors["peak_bytes"], tensors["bound"]) == (int(done.stdout), "exact")
    assert tensors["reserved_bytes"] >= tensors["peak_bytes"]
    assert [row["origin"]["line"] for row in report["growth"] if row["level"] == "pool"] == [
        line_of(job, "leak")
    ]


@pytest.mark.parametrize(
    "allocator", ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]
)
def test_a_request_past_pytorchs_own_limit_is_one_failure(session, allocator):
    program = PROGRAMS / "torch_leak.py"
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    done = session.record([sys.executable, program], ["--memory", "pools"], env=env)
    assert done.returncode == 0, done.stderr
    real_torch.check_leak(session.trace, program, int(done.stdout))


@pytest.mark.parametrize(
    "allocator",
    [
        "backend:native",
        # It takes all of the GPU before it fails.
        pytest.param("expandable_segments:True", marks=pytest.mark.alone),
        "backend:cudaMallocAsync",
    ],
)
def test_running_out_names_the_request(session, allocator):
    text = 'import torch\ntorch.empty(1 << 40, dtype=torch.uint8, device="cuda")  # @all'
    job, _ = record(session, text, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    failure = read(session, "postmortem")["out_of_memory"]
    assert (failure["pool"], failure["bytes"]) == ("PyTorch tensors", 1 << 40)
    assert failure["origin"]["line"] == line_of(job, "all")


def test_a_bad_write_as_launch_37_of_50_is_named(session):
    text = """import torch
good = torch.zeros(1024, device="cuda")
view = {"shape": (1024,), "typestr": "<f4", "data": (good.data_ptr(), False), "version": 3}
view["strides"] = (1 << 36,)
bad = torch.as_tensor(type("Stray", (), {"__cuda_array_interface__": view})(), device="cuda")
torch.cuda.synchronize()
for _ in range(36): good.add_(1)
bad.fill_(1)  # @bad
for _ in range(13): good.add_(1)
torch.cuda.synchronize()
"""
    job, done = record(session, text)
    fault = read(session, "postmortem")["processes"][0]["fault"]
    assert done.returncode != 0 and fault["certain"]
    assert fault["candidates"][0]["origin"]["line"] == line_of(job, "bad")

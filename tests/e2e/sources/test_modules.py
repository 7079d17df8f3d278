"""Kernels by the module that launched them, and by the forward line of a backward pass."""

import json
import sys

import pytest
import real_torch
from harness import ROOT, Session, Trace
from samples import public
from stalls import rows_by

from scripts import PROGRAMS, Script, each_python, line_of, python_of

pytestmark = pytest.mark.host

MODEL = PROGRAMS / "torch_modules.py"
BY_MODULE = "SELECT module, count(*) FROM gpu_ops GROUP BY 1"

# All of torch.nn.Module that the recorder reads. The tests on PyTorch's own wheels hold it to that.
STAND_IN = """
class Module:
    def __init__(self, **children):
        self.training = True
        self.__dict__["_modules"] = children
    def _wrapped_call_impl(self, *arguments):
        return self.forward(*arguments)
    __call__ = _wrapped_call_impl
"""


@each_python
def test_each_python_gives_modules_their_paths(session, cuda, series):
    text = f"""
        exec(compile({STAND_IN!r}, "/site-packages/torch/nn/modules/module.py", "exec"))
        class Leaf(Module):
            def forward(self): launch()
        class Chain(Module):
            def forward(self):
                for child in self._modules.values(): child()
        class Model(Module):
            def forward(self):
                for layer in self._modules["layers"]._modules.values(): layer()
                Leaf()()
            def generate(self):
                (lambda: self._modules["tête"]())()
        shared = Leaf()
        layers = Module(**{{str(n): Chain(q=Leaf(), act=shared) for n in range(300)}})
        model = Model(layers=layers, tête=Leaf())
        Chain(_orig_mod=model)()
        model.generate()
        for number in range(50):  # Each is freed, and the next takes its addresses.
            Chain(**{{f"part{{number}}": Leaf()}})()
        launch(); sync()
    """
    Script(session, cuda, text, python_of(series)).record()
    names = [f"layers.{n}.{part}" for n in range(300) for part in ("q", "act")]
    names += ["(Leaf)", "tête", None, *(f"part{number}" for number in range(50))]
    assert dict(session.trace.rows(BY_MODULE)) == dict.fromkeys(names, 1)
    rows = rows_by(session.trace, "module")
    assert [rows["layers.7"][key] for key in ("model", "class", "count")] == ["(Model)", "Chain", 2]
    assert "layers.*.act ×300 (Leaf)" in session.trace.read("summary", "--by", "module")


@pytest.fixture(scope="module", params=real_torch.each_release())
def trained(request, tmp_path_factory):
    env = real_torch.environment(request.param, tmp_path_factory.mktemp("nvidia"))
    session = Session(tmp_path_factory.mktemp("modules"))
    done = session.record([sys.executable, MODEL], ["--memory", "pools"], env=env)
    assert session.close() == [] and done.returncode == 0, done.stderr
    return session.trace


def test_a_backward_kernel_has_the_line_and_the_module_of_its_forward_operator(trained):
    """The last layer is run again for its backward pass, and the input's gradient is summed."""
    scale, block = line_of(MODEL, "scale"), line_of(MODEL, "block")
    expected = {("optimizer", None, line_of(MODEL, "optimizer")): 24}
    for phase in ("forward", "backward"):
        expected[phase, None, line_of(MODEL, "loss")] = 4
        for layer in range(3):
            expected[phase, f"layers.{layer}", block] = 4
            for part in ("q_proj", "k_proj"):
                count = 4 if phase == "forward" else (12 if layer == 2 else 8)
                expected[phase, f"layers.{layer}.attention.{part}", scale] = count
    expected["backward", "layers.0.attention.q_proj", scale] += 3
    rows = trained.rows("SELECT phase, module, own_line, count(*) FROM gpu_ops GROUP BY 1, 2, 3")
    assert {row[:3]: row[3] for row in rows} == expected


def test_a_modules_time_holds_that_of_its_parts_with_the_two_passes_apart(trained):
    rows = rows_by(trained, "module")
    inside = """SELECT sum(end_ns - start_ns) FROM gpu_ops
                WHERE module LIKE 'layers.1%' AND phase = '{}'"""
    layer = rows["layers.1"]
    assert layer["forward_ns"] == trained.value(inside.format("forward"))
    assert layer["backward_ns"] == trained.value(inside.format("backward"))
    assert layer["total_ns"] == layer["self_ns"] + rows["layers.1.attention"]["total_ns"]
    everything = trained.value("SELECT sum(end_ns - start_ns) FROM gpu_ops")
    assert sum(row["self_ns"] for row in rows.values()) == everything


def test_memory_owners_have_their_modules(trained):
    pools = json.loads(trained.read("memory", "--json"))["pools"]
    (tensors,) = (pool for pool in pools if pool["level"] == "pool")
    owners = {owner["origin"]["line"]: owner for owner in tensors["owners"]}
    owner = owners[line_of(MODEL, "scale")]
    assert sum(module["bytes"] for module in owner["modules"]) == owner["bytes"]
    assert owner["module"].endswith("_proj") and owners[line_of(MODEL, "loss")]["module"] is None


def test_a_flame_graph_has_modules_and_no_frames_that_only_dispatch(trained):
    folded = trained.read("export", "--format", "folded", "-o", "-")
    assert "_call_impl" not in folded and "_contextlib" not in folded
    assert "in Scale.forward;layers.*.attention.k_proj;backward;" in folded


def test_torch_profilers_modules_and_backward_passes_are_imported(session):
    """Of two blocks in a Sequential, each with two Linears and a residual, on an H100."""
    trace = Trace(session, ROOT / "tests/samples/modules.json.gz")
    rows = rows_by(trace, "module")
    linears = ["Block_0.Linear_0", "Block_0.Linear_1", "Block_1.Linear_2", "Block_1.Linear_3"]
    assert set(rows) == {None, "Sequential_0", "Block_0", "Block_1", *linears}
    products = """SELECT module, phase, count(DISTINCT zone_id) FROM gpu_ops
                  WHERE name LIKE '%gemm%' GROUP BY 1, 2"""
    expected = {(name, "forward"): 1 for name in linears} | {(n, "backward"): 2 for n in linears}
    expected[linears[0], "backward"] = 1  # Its input needs no gradient.
    assert {row[:2]: row[2] for row in trace.rows(products)} == expected


def test_the_layers_of_a_public_trace_are_folded(session):
    trace = public(session, "tracelens/h100/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz")
    assert "Qwen2DecoderLayer_*.Qwen2MLP_*.Linear_* ×72" in trace.read("summary", "--by", "module")


def test_a_trace_with_no_modules_says_how_to_get_them(session, cuda):
    session.play(cuda, "tick=2 sync")
    assert "the trace has no modules" in session.trace.read("summary", "--by", "module")

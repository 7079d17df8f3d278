"""Meets each of the recorder's hooks in PyTorch. No result depends on what a kernel computes."""

import contextlib

import torch


class Counting(torch.Tensor):
    """It counts how often anyone asks for its sizes."""

    asked = 0

    @staticmethod
    def __new__(cls):
        return cls._make_wrapper_subclass(cls, (3,), dispatch_sizes_strides_policy="sizes")

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), keywords=None):
        if "size" in str(operator):
            cls.asked += 1
            return (3,)
        return torch.empty(3)


def ask_too_much_at_first():
    torch.cuda.set_per_process_memory_fraction(0.5)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")


def train():
    weights = torch.empty(64, 32, device="cuda", requires_grad=True)  # @weights
    inputs = torch.empty(32, device="cuda")
    for _ in range(3):
        with torch.profiler.record_function("step"):
            hidden = weights * inputs  # @forward
            hidden.backward(torch.empty_like(hidden))  # @backward
    try:
        hidden.backward(torch.empty_like(hidden))
    except RuntimeError as error:
        print("twice:", "a second time" in str(error))


def use_odd_tensors():
    rows = [torch.ones(2, 4), torch.ones(3, 4)]
    with torch.profiler.record_function("nested"):
        nested = torch.nested.nested_tensor(rows).relu()
    with torch.profiler.record_function("jagged"):
        jagged = torch.nested.nested_tensor(rows, layout=torch.jagged).sin()
    print("rows:", len(nested.unbind()), len(jagged.unbind()))
    with torch.profiler.record_function("plain"):
        torch.ones(1, 2, 3, 4, 5, 6, 7).tanh()
        torch.ones(0, 9).exp()
        torch.eye(5).to_sparse().sqrt()
    Counting().lgamma()
    print("asked:", Counting.asked)


def compile_with_symbols():
    function = torch.compile(lambda x: x.cos().sum(), backend="aot_eager", dynamic=True)
    with torch.profiler.record_function("compiled"):
        print("compiled:", [int(function(torch.zeros(size, 3))) for size in (5, 7)])


ask_too_much_at_first()
train()
use_odd_tensors()
compile_with_symbols()

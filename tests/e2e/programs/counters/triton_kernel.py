"""A Triton kernel with a loop, between two of PyTorch's own."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rounds"])
def repeat(pointer, rounds, size: tl.constexpr):
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    for _ in range(rounds):
        values = tl.load(pointer + offsets, volatile=True)
        tl.store(pointer + offsets, values + 1)


data = torch.zeros(256, device="cuda")
repeat[(2,)](data, 3, 128, num_warps=4)
assert data.sum().item() == 256 * 3

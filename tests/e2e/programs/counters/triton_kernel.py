"""A Triton kernel with a loop, between two of PyTorch's own.

Written otherwise, the compiler would give the first line no instruction, and unroll the loop.
"""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rounds"])
def repeat(pointer, rounds, size: tl.constexpr):
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    tl.store(pointer + offsets, 0)
    while rounds > 0:
        values = tl.load(pointer + offsets, volatile=True)
        tl.store(pointer + offsets, values + 1)
        rounds = rounds >> 1


data = torch.zeros(256, device="cuda")
repeat[(2,)](data, 0b111, 128, num_warps=4)
assert data.sum().item() == 256 * 3

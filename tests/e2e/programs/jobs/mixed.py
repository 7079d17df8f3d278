"""CuPy, Numba and Triton in one process, with managed memory."""

import cupy
import numpy
import torch
import triton
import triton.language as tl

numpy.row_stack = numpy.vstack  # numba-cuda still wants it
from numba import cuda


@cuda.jit
def numba_scale(a):
    i = cuda.grid(1)
    if i < a.size:
        a[i] *= 2


@triton.jit
def triton_add(p, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(p + at, tl.load(p + at, at < n) + 1, at < n)


a = cupy.ones((2048, 2048), dtype=cupy.float32)
t = torch.zeros(1 << 20, device="cuda")
d = cuda.to_device(numpy.ones(1 << 20, numpy.float32))
for _ in range(20):
    cupy.fft.fft2(a @ a).real.sum()
    numba_scale[4096, 256](d)
    triton_add[(1024,)](t, 1 << 20, BLOCK=1024)
torch.cuda.synchronize()
print("ok", t[0].item())

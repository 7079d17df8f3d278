"""Loops that keep a GPU busy.

usage: hardware.py copy|product|mixed ROUNDS [rests|zeros]
       hardware.py transformer|resnet STEPS|count
       hardware.py fusion|tensor_cores|layout|tiles|waves|occupancy slow|mended
"""

import sys
import time

import torch
from torch import nn

name, variant = sys.argv[1:3]
slow = variant == "slow"
STEPS = 40
torch.manual_seed(0)


def random(*shape, dtype=torch.bfloat16):
    """Zeros take far less power."""
    return (torch.zeros if "zeros" in sys.argv else torch.randn)(*shape, device="cuda", dtype=dtype)


def timed(one_round, rounds_in_a_burst):
    """Prints the seconds that a round takes. Only the rounds are inside the profiler's range.

    With rests, the GPU stays below its power limit, and so has the clock that it has under ncu.
    """
    rounds = int(variant)
    one_round()
    torch.cuda.synchronize()
    with torch.cuda.profiler.profile():
        start = time.perf_counter()
        for index in range(rounds):
            one_round()
            if "rests" in sys.argv and index % rounds_in_a_burst == 0:
                torch.cuda.synchronize()
                time.sleep(0.004)
        torch.cuda.synchronize()
        print(f"round={(time.perf_counter() - start) / rounds}")


def copy():
    source, target = random(1 << 29), random(1 << 29)
    timed(lambda: torch.neg(source, out=target), 8)


def product():
    a, b, c = (random(8192, 8192) for _ in range(3))
    timed(lambda: torch.mm(a, b, out=c), 1)


def mixed():
    """Seven kernels of 20 to 200 µs, each with a name of its own."""
    square, wide, tall = random(3, 4096, 4096), random(1024, 8192), random(8192, 1024)
    product, floats = random(1024, 1024), random(2, 1024, 1024, dtype=torch.float32)
    long, short, rows = random(2, 1 << 26), random(3, 12 << 20), random(8192, 4096)

    def one_round():
        torch.mm(square[0], square[1], out=square[2])
        torch.neg(long[0], out=long[1])
        torch.mm(wide, tall, out=product)
        torch.add(short[0], short[1], out=short[2])
        torch.mm(floats[0], floats[0], out=floats[1])
        rows.sum(1)
        rows.softmax(1)

    timed(one_round, 8)


def train(model, x):
    """With `count`, prints what PyTorch counts for one step."""
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    if variant == "count":
        from torch.utils.flop_counter import FlopCounterMode

        with FlopCounterMode(display=False) as counter:
            step()
        print(f"flops={counter.get_total_flops()}")
        return
    for _ in range(int(variant)):
        step()


def transformer():
    layer = nn.TransformerEncoderLayer(1024, 16, 4096, 0.0, "gelu", batch_first=True)
    model = nn.TransformerEncoder(layer, 3, enable_nested_tensor=False).cuda()
    train(model, random(32, 1024, 1024, dtype=torch.float32))


def resnet():
    import torchvision

    model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
    x = random(256, 3, 224, 224, dtype=torch.float32)
    train(model, x.contiguous(memory_format=torch.channels_last))


def fusion():
    def activate(x):
        return (x * 0.5 + 1).tanh().square()

    if not slow:
        activate = torch.compile(activate)
    x, weight = random(65536, 2048), random(2048, 2048)
    for _ in range(STEPS):
        activate(x @ weight)


def tensor_cores():
    torch.backends.cuda.matmul.allow_tf32 = not slow
    x, weight = (random(4096, 4096, dtype=torch.float32) for _ in range(2))
    for _ in range(STEPS):
        (x @ weight).relu_()


def layout():
    order = torch.contiguous_format if slow else torch.channels_last
    model = nn.Sequential(*(nn.Conv2d(128, 128, 3, padding=1, bias=False) for _ in range(3)))
    model = model.to("cuda", torch.bfloat16, memory_format=order).requires_grad_(False)
    x = random(128, 128, 56, 56).contiguous(memory_format=order)
    for _ in range(STEPS):
        model(x).relu_()


def tiles():
    x, vocabulary = random(4096, 1024), random(50257 if slow else 50304, 1024)
    for _ in range(STEPS):
        (x @ vocabulary.T)[:, 0].relu_()


def raw_kernel(source, kernel):
    import cupy

    return cupy.RawKernel(f'extern "C" __global__ void {kernel}{source}', kernel)


def waves():
    """The same work in one block more than there are multiprocessors, or in as many."""
    tile = raw_kernel(
        """(float* out, int terms) {
          float sum = threadIdx.x;
          for (int term = 0; term < terms; ++term) sum = sum * 0.999f + 1;
          out[threadIdx.x] = sum;
        }""",
        "tile",
    )
    tile.max_dynamic_shared_size_bytes = shared = 160 << 10
    out = random(1024, dtype=torch.float32)
    blocks = torch.cuda.get_device_properties().multi_processor_count + slow
    for _ in range(STEPS):
        tile((blocks,), (1024,), (out.data_ptr(), 30_000_000 // blocks), shared_mem=shared)
        out.relu_()


def occupancy():
    scale = raw_kernel(
        "(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f; }",
        "scale",
    )
    x = random(1 << 27, dtype=torch.float32)
    for _ in range(STEPS):
        scale((1 << 20,), (128,), (x.data_ptr(),), shared_mem=(48 << 10) if slow else 0)
        x[:1].relu_()


globals()[name]()
torch.cuda.synchronize()
print("ok")

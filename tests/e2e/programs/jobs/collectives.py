"""Two NCCL ranks that share one GPU over loopback. usage, under torchrun: collectives.py MODE"""

import os
import sys
import time

rank = int(os.environ["RANK"])
os.environ.update(
    NCCL_HOSTID=f"host{rank}",
    NCCL_SOCKET_IFNAME="lo",
    NCCL_IB_DISABLE="1",
    NCCL_P2P_DISABLE="1",
    NCCL_SHM_DISABLE="1",
)
import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard


def ones(count, dtype=torch.float32):
    return torch.ones(count, dtype=dtype, device="cuda")


def kinds():
    """One of each, and a group of calls."""
    dist.all_reduce(ones(1000))
    dist.all_gather_into_tensor(ones(600, torch.bfloat16), ones(300, torch.bfloat16))
    dist.reduce_scatter_tensor(ones(200, torch.float16), ones(400, torch.float16))
    dist.broadcast(ones(70, torch.uint8), src=1)
    dist.reduce(ones(50, torch.int64), dst=0)
    with dist._coalescing_manager():
        for count in (10, 30, 20):
            dist.all_reduce(ones(count))
    dist.all_to_all_single(ones(64), ones(64))
    (dist.send if rank == 0 else dist.recv)(ones(33), 1 - rank)


def many():
    """A group of calls that needs several kernels."""
    tensors = [ones(1000 + index) for index in range(9000)]
    with dist._coalescing_manager():
        for tensor in tensors:
            dist.all_reduce(tensor)


def fsdp():
    model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(4)]).cuda()
    for part in [*model, model]:
        fully_shard(part)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(6):
        model(torch.randn(256, 512, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def graph(stop_at=None):
    small, large = ones(256), ones(4096)
    dist.all_reduce(small)
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        dist.all_reduce(small)
        large.mul_(0.5)
        dist.all_reduce(large)
    for step in range(10):
        if rank == 1 and step == stop_at:
            time.sleep(3600)  # Between two replays.
        captured.replay()
        torch.cuda.synchronize()
    dist.all_reduce(ones(8))
    assert large[0].item() == 1


def graph_hang():
    graph(stop_at=4)


def pipeline():
    """Two stages, of which the second has twice the work."""
    weights, passed = torch.randn(4096, 4096, device="cuda"), ones(1 << 16)
    for _ in range(12):
        if rank == 1:
            dist.recv(passed, 0)
        for _ in range(4 << rank):
            weights @ weights
        dist.send(passed, 1 - rank)
        if rank == 0:
            dist.recv(passed, 1)
        torch.cuda.synchronize()


def other_size():
    dist.all_reduce(ones(1000))
    dist.all_reduce(ones(1 << 22 if rank == 0 else 1000))  # The sizes differ.


def other_function():
    dist.all_reduce(ones(1000))
    if rank == 0:
        dist.all_reduce(ones(1 << 20))  # Rank 1 broadcasts.
    else:
        dist.broadcast(ones(1 << 20), src=0)


dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
for mode in sys.argv[1:]:
    globals()[mode]()
torch.cuda.synchronize()
dist.destroy_process_group()
print("ok")

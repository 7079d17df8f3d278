"""NCCL ranks on one GPU, each with a data loader's workers. usage, under torchrun: loaders.py

The job keeps some 46 MB in /dev/shm: 34 MB of NCCL's, and 12 MB of batches. Ranks can share a GPU
only by posing as hosts, and NCCL takes that much for each host. So all but the first start NCCL on
a thread with a /dev/shm of its own, which needs the right to mount.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
import torch
import torch.distributed as dist

CLONE_NEWNS = 0x20000


def count_ranks():
    total = torch.ones(1, device="cuda")
    dist.all_reduce(total)
    return int(total)


def connect():
    libc = ctypes.CDLL(None)
    if rank > 0:
        assert libc.unshare(CLONE_NEWNS) == 0
        assert libc.mount(b"none", b"/dev/shm", b"tmpfs", 0, b"size=64m") == 0
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    count_ranks()


model = torch.nn.Linear(256, 8).cuda()
with ThreadPoolExecutor() as thread:
    thread.submit(connect).result()
rows = 12_000_000 // ranks // (5 * 4 * 256)  # Four batches wait, and one is in use.
data = torch.utils.data.TensorDataset(torch.ones(12 * rows, 256))
for (batch,) in torch.utils.data.DataLoader(data, batch_size=rows, num_workers=2):
    on_gpu = batch.cuda()
    for _ in range(20):
        model(on_gpu).sum().backward()
print(f"ok {count_ranks()}\n", end="")
dist.destroy_process_group()

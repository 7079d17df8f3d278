"""NCCL ranks that share one GPU, each with a data loader's workers. usage, under torchrun: loaders.py

Each rank keeps some 36 MB / ranks in /dev/shm, so the job just fits in Docker's default.
"""

import os

rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
import torch
import torch.distributed as dist

dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
rows = 36_000_000 // ranks // (5 * 4 * 256)  # Four batches wait, and one is in use.
data = torch.utils.data.TensorDataset(torch.ones(12 * rows, 256))
model = torch.nn.Linear(256, 8).cuda()
for (batch,) in torch.utils.data.DataLoader(data, batch_size=rows, num_workers=2):
    on_gpu = batch.cuda()
    for _ in range(20):
        model(on_gpu).sum().backward()
total = torch.ones(1, device="cuda")
dist.all_reduce(total)
print(f"ok {int(total)}\n", end="")
dist.destroy_process_group()

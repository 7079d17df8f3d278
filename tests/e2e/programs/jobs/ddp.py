"""Two NCCL ranks that share one GPU over loopback. usage, under torchrun: ddp.py straggler|hang"""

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

dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(4)]).cuda()
model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(25):
    if rank == 1:
        time.sleep(3600 if sys.argv[1] == "hang" and step == 10 else 0.05)
    model(torch.randn(256, 512, device="cuda")).sum().backward()
    optimizer.step()
    torch.cuda.synchronize()
dist.destroy_process_group()
print("ok")

"""ResNet-50 with AMP. usage: resnet.py healthy|loader|loaded|item|gc|gil|sleep"""

import gc
import sys
import threading
import time

import torch
import torchvision

mode = sys.argv[1]


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 64 * 30

    def __getitem__(self, index):
        return decode(index), index % 1000


def decode(index):
    return torch.rand(3, 224, 224).pow(2.2).sqrt()


def write_checkpoint():
    time.sleep(0.15)


def hog():
    while True:
        sum(i * i for i in range(100000))


model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
if mode == "loader":
    batches = torch.utils.data.DataLoader(Pictures(), batch_size=64)
elif mode == "loaded":  # The same batches, made before the loop.
    batches = list(torch.utils.data.DataLoader(Pictures(), batch_size=64))
else:
    batches = [
        (
            torch.rand(256, 3, 224, 224, device="cuda"),
            torch.zeros(256, dtype=torch.long, device="cuda"),
        )
    ] * 30
junk = [[i] for i in range(3_000_000)] if mode == "gc" else None
if mode == "gil":
    threading.Thread(target=hog, daemon=True).start()
    batches = batches[:6]
for step, (x, y) in enumerate(batches):
    x, y = x.cuda().contiguous(memory_format=torch.channels_last), y.cuda()
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(x), y)
    loss.backward()
    if mode == "item":
        norm = sum(p.grad.norm().item() for p in model.parameters())
    optimizer.step()
    optimizer.zero_grad()
    if mode == "gc" and step % 3 == 0:
        gc.collect()
    if mode == "sleep" and step % 3 == 0:
        write_checkpoint()
torch.cuda.synchronize()
print("ok")

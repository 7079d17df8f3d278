"""The usual deaths of a PyTorch job. usage: die.py index|label|oom"""

import sys

import torch

mode = sys.argv[1]
torch.cuda.set_per_process_memory_fraction(0.05)
embed, head = torch.nn.Embedding(1000, 512).cuda(), torch.nn.Linear(512, 10).cuda()
history = []
for step in range(2000):
    ids = torch.full((8192,), 1000 if mode == "index" and step == 20 else 1, device="cuda")
    labels = torch.full((8192,), 10 if mode == "label" and step == 20 else 1, device="cuda")
    hidden = embed(ids)  # index, oom
    loss = torch.nn.functional.cross_entropy(head(hidden), labels)  # label
    loss.backward()
    if mode == "oom":
        history.append(hidden.detach())
    if step % 10 == 9:
        loss.item()

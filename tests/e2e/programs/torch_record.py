"""Records a model that is running already, then prints how many kernels torch.profiler finds."""

import json

import gpurec
import torch

model = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda()
batch = torch.randn(8, 128, 256, device="cuda")


def train():
    for _ in range(5):
        model.zero_grad()
        model(batch).square().mean().backward()
    torch.cuda.synchronize()


train()
with gpurec.record("run.gpurec"):
    train()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
    train()
profiler.export_chrome_trace("torch.json")
with open("torch.json") as file:
    print(sum(event.get("cat") == "kernel" for event in json.load(file)["traceEvents"]))

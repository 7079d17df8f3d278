"""Trains a small transformer. With an argument, prints the kernels that torch.profiler finds."""

import collections
import contextlib
import json
import sys

import torch

profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
with profiler if sys.argv[1:] else contextlib.nullcontext():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 128, 256).cuda().bfloat16()
    for _ in range(5):
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        model(batch)
    for _ in range(7):
        graph.replay()
    torch.cuda.synchronize()

if sys.argv[1:]:
    profiler.export_chrome_trace(sys.argv[1])
    with open(sys.argv[1]) as file:
        events = json.load(file)["traceEvents"]
    print(json.dumps(collections.Counter(e["name"] for e in events if e.get("cat") == "kernel")))

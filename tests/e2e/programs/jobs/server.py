"""A decode loop of graph replays that stalls now and then: server.py SECONDS STALL...

The stalls are spread evenly. It prints the mean of its other steps, in seconds.
"""

import gc
import itertools
import socket
import sys
import threading
import time

import gpurec
import torch

TOKENS = 200

options = {"device": "cuda", "dtype": torch.bfloat16}
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, dropout=0.0, batch_first=True, **options)
model = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False).requires_grad_(False)
token = torch.randn(8, 1, 1024, **options)
weights = torch.randn(16384, 16384, **options)
model(token)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = model(token)

gc.disable()
sessions = [[number] for number in range(6_000_000)]
swap_space = []
ours, theirs = socket.socketpair()


def pin():
    swap_space.append(torch.empty(1 << 30, dtype=torch.uint8, pin_memory=True))  # @pin


def collect():
    gc.collect()  # @collect


def report():
    threading.Timer(0.25, theirs.send, [b"."]).start()
    ours.recv(1)  # @report


def merge():
    for _ in range(24):
        torch.mm(weights, weights)  # @merge


def step():
    graph.replay()
    out.argmax(-1).cpu()


def serve(seconds, stalls):
    start = time.monotonic()
    due = [(seconds * (at + 1) / (len(stalls) + 1), name) for at, name in enumerate(stalls)]
    lengths = []
    for number in itertools.count():
        began = time.monotonic()
        if began - start > seconds:
            break
        stall = due.pop(0)[1] if due and began - start > due[0][0] else None
        with gpurec.zone("request", request=f"{stall or 'fine'}-{number}"):
            for index in range(TOKENS):
                if stall and index == TOKENS // 2:
                    globals()[stall]()
                step()
        if number > 0 and not stall:
            lengths.append(time.monotonic() - began)
    return sum(lengths) / len(lengths) / TOKENS


if __name__ == "__main__":
    torch.mm(weights, weights)
    print(serve(float(sys.argv[1]), sys.argv[2:]))

"""Trains a small model of named parts. No result depends on what a kernel computes."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def tensor():
    return torch.empty(8, 32, device="cuda")


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(tensor())

    def forward(self, x):
        return x * self.weight  # @scale


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.ModuleDict({"q_proj": Scale(), "k_proj": Scale()})
        self.gain = tensor()

    def forward(self, x):
        x = self.attention["k_proj"](self.attention["q_proj"](x))
        return x * self.gain  # @block


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(3))

    def forward(self, x):
        x = self.layers[1](self.layers[0](x))
        return checkpoint(self.layers[2], x, use_reentrant=False, preserve_rng_state=False)


model = Model()
inputs, target = tensor().requires_grad_(), tensor()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
for _ in range(4):
    loss = model(inputs) * target  # @loss
    loss.backward(target)  # @backward
    optimizer.step()  # @optimizer
    optimizer.zero_grad()

"""Runs a script with each of PyTorch's modules in an NVTX range that has its path as a name."""

import runpy
import sys

import torch

names = {}


def push(module, _inputs):
    if module not in names:
        names.update({each: path or "(model)" for path, each in module.named_modules()})
    torch.cuda.nvtx.range_push(names[module])


def pop(_module, _inputs, _output):
    torch.cuda.nvtx.range_pop()


torch.nn.modules.module.register_module_forward_pre_hook(push)
torch.nn.modules.module.register_module_forward_hook(pop)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")

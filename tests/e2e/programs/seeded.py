"""Runs a job from a fixed seed, and prints a sum of what it computed. usage: seeded.py JOB..."""

import runpy
import sys

import torch

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
del sys.argv[0]
names = runpy.run_path(sys.argv[0], run_name="__main__")
results = [names["out"]] if "out" in names else names["model"].parameters()
total = sum(tensor.detach().double().abs().sum().item() for tensor in results)
sys.stdout.write(f"sum={total}\n")  # In one write, or the ranks' lines would mix.

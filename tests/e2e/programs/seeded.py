"""Runs a job from a fixed seed, and prints sums of what it computed. usage: seeded.py JOB...

Training gives one after every step, since a job may diverge and end with nothing but NaN.
"""

import runpy
import sys

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

sums = []


def add_up(tensors):
    sums.append(sum(tensor.detach().double().abs().sum() for tensor in tensors))


torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
register_optimizer_step_post_hook(lambda optimizer, *_: add_up(optimizer.param_groups[0]["params"]))
del sys.argv[0]
names = runpy.run_path(sys.argv[0], run_name="__main__")
if "out" in names:
    add_up([names["out"]])
# In one write, or the ranks' lines would mix.
sys.stdout.write(f"sum={','.join(str(total.item()) for total in sums)}\n")

"""Keeps tensors of 16 MiB until PyTorch's own limit of 200 MiB refuses one."""

import torch

torch.cuda.set_per_process_memory_fraction((200 << 20) / torch.cuda.mem_get_info()[1])
kept = []
try:
    for _ in range(100):
        kept.append(torch.empty(16 << 20, dtype=torch.uint8, device="cuda"))  # @leak
except torch.cuda.OutOfMemoryError:
    print(len(kept))

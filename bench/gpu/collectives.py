"""What recording a collective adds to its call, with two real NCCL ranks on one GPU. usage:

    gpurec run [--overhead 1%] -- torchrun --nproc-per-node 2 bench/gpu/collectives.py

Our plugin is switched on and off at random between calls of torch.distributed.all_reduce.
"""

import ctypes
import os
import random
import statistics
import time
from pathlib import Path

import torch
import torch.distributed as dist

SWITCH = Path(__file__).resolve().parents[2] / "build/kit/libnccl_switch.so"
ROUNDS = 12
BURSTS = 10
CALLS = 64


def median_calls(switch: ctypes.CDLL, tensor: torch.Tensor) -> tuple[float, float]:
    """In nanoseconds, without the plugin and with it."""
    times: tuple[list[int], list[int]] = ([], [])
    for _ in range(BURSTS):
        for _ in range(CALLS):
            on = random.getrandbits(1)
            switch.switch_plugin(on)
            start = time.perf_counter_ns()
            dist.all_reduce(tensor)
            times[on].append(time.perf_counter_ns() - start)
        torch.cuda.synchronize()
    return statistics.median(times[0]), statistics.median(times[1])


def main() -> None:
    rank = os.environ["RANK"]
    os.environ.update(
        REAL_PLUGIN=os.environ["NCCL_PROFILER_PLUGIN"],
        NCCL_PROFILER_PLUGIN=str(SWITCH),
        NCCL_HOSTID=f"host{rank}",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
    )
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    switch, tensor = ctypes.CDLL(str(SWITCH)), torch.zeros(16, device="cuda")
    median_calls(switch, tensor)
    rounds = [median_calls(switch, tensor) for _ in range(ROUNDS)]
    added = [on - off for off, on in rounds]
    call = statistics.mean(off for off, _ in rounds)
    print(
        f"rank {rank}: {statistics.mean(added):.0f} ns "
        f"± {2.2 * statistics.stdev(added) / ROUNDS**0.5:.0f} on a call of {call:.0f} ns "
        f"({1 + statistics.mean(added) / call:.3f} times as long)"
    )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

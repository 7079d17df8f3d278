"""What recording a collective adds to its call, with two real NCCL ranks on one GPU. usage:

    gpurec run [--overhead 1%] -- torchrun --nproc-per-node 2 bench/gpu/collectives.py

Our plugin is switched on and off at random between calls of ncclAllReduce, and then between calls
of torch.distributed.all_reduce.
"""

import ctypes
import os
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist

SWITCH = Path(__file__).resolve().parents[2] / "build/kit/libnccl_switch.so"
ROUNDS = 12
BURSTS = 5
CALLS = 64
FLOAT32, SUM = 7, 0


def median_calls(switch: ctypes.CDLL, call: Callable[[], object]) -> tuple[float, float]:
    """In nanoseconds, without the plugin and with it."""
    times: tuple[list[int], list[int]] = ([], [])
    for _ in range(BURSTS):
        for _ in range(CALLS):
            on = random.getrandbits(1)
            switch.switch_plugin(on)
            start = time.perf_counter_ns()
            call()
            times[on].append(time.perf_counter_ns() - start)
        torch.cuda.synchronize()
    return statistics.median(times[0]), statistics.median(times[1])


def measure(name: str, switch: ctypes.CDLL, call: Callable[[], object]) -> None:
    median_calls(switch, call)
    rounds = [median_calls(switch, call) for _ in range(ROUNDS)]
    added = [on - off for off, on in rounds]
    plain = statistics.mean(off for off, _ in rounds)
    print(
        f"{name}: {statistics.mean(added):.0f} ns "
        f"± {2.2 * statistics.stdev(added) / ROUNDS**0.5:.0f} on a call of {plain:.0f} ns "
        f"({1 + statistics.mean(added) / plain:.3f} times as long)"
    )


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
    address = ctypes.c_void_p(tensor.data_ptr())
    communicator = ctypes.c_void_p(dist.group.WORLD._get_backend(tensor.device)._comm_ptr())
    all_reduce = ctypes.CDLL("libnccl.so.2").ncclAllReduce
    arguments = (address, address, ctypes.c_size_t(16), FLOAT32, SUM, communicator, None)
    measure(f"rank {rank}, NCCL", switch, lambda: all_reduce(*arguments))
    measure(f"rank {rank}, PyTorch", switch, lambda: dist.all_reduce(tensor))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

"""Ranks that record, and then use shared memory as NCCL and data loaders do.

usage: ranks.py RANKS MILLISECONDS_APART ZONES_EACH KIB_EACH
"""

import mmap
import os
import sys
import time

import gpurec

ranks, apart, zones, kib = map(int, sys.argv[1:])
arrived, arrive = os.pipe()
finished, finish = os.pipe()


def meet(wait_on, leave):
    os.close(leave)
    os.read(wait_on, 1)


for _ in range(ranks):
    if os.fork() == 0:
        for _ in range(zones):
            with gpurec.zone("work"):
                pass
        meet(arrived, arrive)
        shared = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)
        os.ftruncate(shared, kib << 10)
        pages = mmap.mmap(shared, kib << 10)
        pages[::4096] = b"x" * (kib // 4)  # With no room, this raises SIGBUS.
        meet(finished, finish)
        os._exit(0)
    time.sleep(apart / 1000)
os.close(arrive)
os.close(finish)
sys.exit(sum(os.wait()[1] != 0 for _ in range(ranks)))

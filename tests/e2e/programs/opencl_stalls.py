"""A loop of kernels with one kind of trouble on the host. usage: opencl_stalls.py TROUBLE

It prints how long each step spent in the trouble, and how much of that it had no core."""

import ctypes
import fcntl
import gc
import json
import os
import socket
import subprocess
import sys
import threading
import time

import pyopencl as cl

STEPS = 30
SOURCE = """
kernel void forward(global float* x) { for (int i = 0; i < 400; ++i) x[0] = sin(x[0]); }
kernel void update(global float* x) { x[0] += 1; }
"""

trouble = sys.argv[1]
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
forward, update = cl.Kernel(program, "forward"), cl.Kernel(program, "update")
weights = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)


schedstat = (
    os.open("/proc/thread-self/schedstat", os.O_RDONLY)
    if os.path.exists("/proc/thread-self/schedstat")
    else -1
)
libc = ctypes.PyDLL(None)  # Its calls keep the GIL.


def clocks():
    text = ctypes.create_string_buffer(b"0 0", 100)
    libc.pread(schedstat, text, 99, 0)
    return time.monotonic_ns(), int(text.value.split()[1])


def decode(index):
    return sum(pixel * index for pixel in range(30_000))  # @loader


class Pictures:
    def __getitem__(self, index):
        return decode(index)


def write_checkpoint():
    time.sleep(0.08)  # @sleep


def hog():
    while True:
        sum(i * i for i in range(100_000))  # @gil


def wait_for_the_disk():
    """A lock stands in for a slow disk."""
    with open("checkpoint", "w") as first, open("checkpoint") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        threading.Timer(0.08, first.close).start()
        fcntl.flock(second, fcntl.LOCK_EX)  # @file


def ask_a_server():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        threading.Timer(0.08, server.accept()[0].close).start()
        client.recv(1)  # @socket


def cause_trouble(step):
    if trouble == "loader":
        return [Pictures()[index] for index in range(16)]
    if trouble == "work":
        sum(number * step for number in range(400_000))  # @work
    if trouble == "gil":
        for _ in range(12):
            time.sleep(0.0001)  # As any call that gives the GIL up.
    if step % 3 != 0:
        return None
    if trouble == "gc":
        gc.collect()  # @gc
    if trouble == "child":
        subprocess.run(["sleep", "0.08"], check=True)  # @child
    if trouble == "compile":
        cl.Program(context, f"// {os.urandom(8).hex()}{SOURCE}").build()  # @compile
    actions = {"sleep": write_checkpoint, "file": wait_for_the_disk, "socket": ask_a_server}
    return actions.get(trouble, tuple)()


junk = [[i] for i in range(1_000_000)] if trouble == "gc" else None
if trouble == "gil":
    threading.Thread(target=hog, daemon=True).start()
times = []
for step in range(STEPS):
    began = clocks()
    cause_trouble(step)
    times.append([now - then for now, then in zip(clocks(), began, strict=True)])
    for _ in range(8):
        forward(queue, (64,), (1,), weights)
    update(queue, (1,), (1,), weights)
    queue.finish()
print(json.dumps(times))

"""The same few words as on_cuda.py, through pyopencl."""

import pyopencl as cl

NAMES = ["tick", "tock", "spin", "ncclDevKernel_AllReduce"]

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
program = cl.Program(context, "".join(f"kernel void {name}() {{}}" for name in NAMES)).build()
kernels = {name: cl.Kernel(program, name) for name in NAMES}
never = cl.UserEvent(context)


def new_stream():
    return cl.CommandQueue(context)


stream = new_stream()


def launch(name="tick", on=stream, after=None):
    cl.enqueue_nd_range_kernel(on, kernels[name], (32,), (32,), wait_for=after)


def hang(name="spin"):
    launch(name, after=[never])


def sync(on=stream):
    on.finish()


def allocate(size):
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)


def free(memory):
    memory.release()

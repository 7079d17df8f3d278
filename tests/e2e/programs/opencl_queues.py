"""Prints all that a program can learn about profiling on queues made in different ways."""

import ctypes

import pyopencl as cl

PROPERTIES, PROPERTIES_ARRAY = 0x1093, 0x1098
api = ctypes.CDLL("libOpenCL.so.1")
api.clCreateCommandQueue.restype = api.clCreateCommandQueueWithProperties.restype = ctypes.c_void_p
context = cl.Context(cl.get_platforms()[0].get_devices())
kernel = cl.Program(context, "kernel void tick() {}").build().tick
where = ctypes.c_void_p(context.int_ptr), ctypes.c_void_p(context.devices[0].int_ptr)


def report(create, properties):
    status = ctypes.c_int(99)
    handle = create(*where, properties, ctypes.byref(status))
    print("status", status.value)
    if not handle:
        return
    for what in (PROPERTIES, PROPERTIES_ARRAY):
        words, size = (ctypes.c_uint64 * 8)(), ctypes.c_size_t()
        room = ctypes.c_size_t(ctypes.sizeof(words))
        result = api.clGetCommandQueueInfo(
            ctypes.c_void_p(handle), what, room, words, ctypes.byref(size)
        )
        print(result, size.value, list(words))
    event = kernel(cl.CommandQueue.from_int_ptr(handle), (1,), None)
    event.wait()
    try:
        print("timed", event.profile.end >= event.profile.start > 0)
    except cl.RuntimeError as error:
        print(error)


for bits in (0, 2, 1 << 40):
    report(api.clCreateCommandQueue, ctypes.c_uint64(bits))
report(api.clCreateCommandQueueWithProperties, None)
for words in ([0], [PROPERTIES, 0, 0], [PROPERTIES, 1, 0], [PROPERTIES, 2, 0], [12345, 1, 0]):
    report(api.clCreateCommandQueueWithProperties, (ctypes.c_uint64 * len(words))(*words))

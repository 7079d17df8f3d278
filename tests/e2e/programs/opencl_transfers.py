"""Moves data in every way that OpenCL has, and checks what arrives."""

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
source = "kernel void twice(global int* x) { x[get_global_id(0)] *= 2; }"
data = np.arange(256, dtype=np.int32)
first, second = (cl.Buffer(context, cl.mem_flags.READ_WRITE, data.nbytes) for _ in range(2))

cl.enqueue_copy(queue, first, data)
cl.Program(context, source).build().twice(queue, data.shape, None, first)
cl.enqueue_copy(queue, second, first)
mapped, _ = cl.enqueue_map_buffer(queue, second, cl.map_flags.READ, 0, data.shape, data.dtype)
assert (mapped == 2 * data).all()
mapped.base.release(queue)

corner = np.zeros((4, 4), np.int32)
origin = {"buffer_origin": (0, 0), "host_origin": (0, 0)}
cl.enqueue_copy(queue, corner, second, **origin, region=(16, 4), buffer_pitches=(64,))
assert (corner == 2 * data.reshape(16, 16)[:4, :4]).all()

pixel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
image = cl.Image(context, cl.mem_flags.READ_WRITE, pixel, shape=(16, 16))
back = np.zeros_like(data)
cl.enqueue_copy(queue, image, data, origin=(0, 0), region=(16, 16))
cl.enqueue_copy(queue, back, image, origin=(0, 0), region=(16, 16))
assert (back == data).all()

shared = cl.SVM(cl.csvm_empty(context, data.shape, data.dtype))
cl.enqueue_svm_memfill(queue, shared, np.int32(7))
with shared.map_ro(queue) as view:
    assert (view == 7).all()
cl.enqueue_copy(queue, back, shared)
assert (back == 7).all()
queue.finish()

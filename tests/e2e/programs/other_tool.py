"""Another user of CUPTI, which does as torch.profiler does and trusts CUPTI's defaults."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, byref, c_size_t, c_uint32, c_uint64, c_void_p

CONCURRENT_KERNEL = 10
START_OFFSET = 16
BUFFER_BYTES = 1 << 16

cupti = ctypes.CDLL("libcupti.so.13")
LEND = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
TAKE = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)


class OtherTool:
    def __enter__(self):
        self.starts = []
        self.buffers = []
        self.callbacks = (CFUNCTYPE(None)(lambda: None), LEND(self.lend), TAKE(self.take))
        self.subscriber = c_void_p()
        assert cupti.cuptiSubscribe(byref(self.subscriber), self.callbacks[0], None) == 0
        assert cupti.cuptiActivityRegisterCallbacks(*self.callbacks[1:]) == 0
        assert cupti.cuptiActivityEnable(CONCURRENT_KERNEL) == 0
        return self

    def __exit__(self, *_):
        cupti.cuptiActivityDisable(CONCURRENT_KERNEL)
        cupti.cuptiActivityFlushAll(1)
        cupti.cuptiUnsubscribe(self.subscriber)

    def lend(self, memory, size, most):
        self.buffers.append(ctypes.create_string_buffer(b"\xff" * BUFFER_BYTES))
        memory[0], size[0], most[0] = ctypes.addressof(self.buffers[-1]), BUFFER_BYTES, 0

    def take(self, _context, _stream, memory, _size, filled):
        record = c_void_p()
        while not cupti.cuptiActivityGetNextRecord(
            c_void_p(memory), c_size_t(filled), byref(record)
        ):
            self.starts.append(c_uint64.from_address(record.value + START_OFFSET).value)

"""Drives the stand-in for Kineto, which KINETO names, as torch.profiler drives the real one."""

import collections
import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint64, c_void_p

CYCLES_PER_NS = 3


class Kernel(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("start", c_uint64), ("end", c_uint64))


library = ctypes.CDLL(os.environ["KINETO"])
library.KinetoSubscribe.restype = ctypes.c_bool
library.KinetoNow.restype = c_uint64
library.KinetoTarget.restype = c_void_p
library.KinetoCollect.restype = POINTER(Kernel)

subscribe = library.KinetoSubscribe
launches_seen = library.KinetoLaunchesSeen
enable = library.KinetoEnable
disable = library.KinetoDisable
tear_down = library.KinetoTearDown


def is_served():
    function = ctypes.CDLL("libcupti.so.13").cuptiActivityRegisterTimestampCallback
    return library.KinetoTarget() != ctypes.cast(function, c_void_p).value


class Profile:
    """Counts kernels by name, and checks that each took its microsecond inside the profile."""

    def __enter__(self):
        # By itself, the stand-in for CUPTI takes any clock's ticks for nanoseconds.
        self.microsecond = 1000 * (CYCLES_PER_NS if is_served() else 1)
        self.began = library.KinetoNow()
        enable()
        return self

    def __exit__(self, *_):
        disable()
        count = c_size_t()
        kernels = library.KinetoCollect(byref(count))[: count.value]
        ended = library.KinetoNow()
        for kernel in kernels:
            assert self.began < kernel.start < kernel.end < ended
            assert abs((kernel.end - kernel.start) / self.microsecond - 1) < 0.05
        self.kernels = dict(collections.Counter(kernel.name.decode() for kernel in kernels))

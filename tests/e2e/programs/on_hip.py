"""Calls HIP and ROCTx as a framework would. Each argument names a function: NAME or NAME=TEXT."""

import ctypes
import os
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

PER_THREAD, TO_DEVICE, TO_HOST, BY_ADDRESS = c_void_p(2), 1, 2, 4
MIB = 1 << 20

everything = ctypes.CDLL(None)
ctypes.CDLL("libamdhip64.so", ctypes.RTLD_GLOBAL)
if not hasattr(everything, "roctxMarkA"):
    ctypes.CDLL("librocprofiler-sdk-roctx.so", ctypes.RTLD_GLOBAL)


def hip(name, *arguments, status=0):
    assert getattr(everything, "hip" + name)(*arguments) == status, name


def made(name, *arguments):
    handle = c_void_p()
    hip(name, byref(handle), *arguments)
    return handle


def launch(count, name=b"tick", stream=None):
    module = made("ModuleLoad", os.fsencode(os.environ["WORKLOAD_KERNELS"]))
    function = made("ModuleGetFunction", module, name)
    for _ in range(int(count)):
        hip("ModuleLaunchKernel", function, 2, 1, 1, 32, 1, 1, 0, stream, None, None)
    hip("DeviceSynchronize")
    hip("ModuleUnload", module)


def reload():
    for name in (b"tick", b"tock") * 3:
        launch(1, name)
    time.sleep(0.1)


def devices():
    streams = []
    for device in (1, 0):
        hip("SetDevice", device)
        streams.append(made("StreamCreateWithFlags", 1))
        hip("Memset", made("Malloc", c_size_t(MIB + device)), 0, c_size_t(100 + device))
    hip("MemsetAsync", made("Malloc", c_size_t(MIB)), 0, c_size_t(200), streams[0])
    hip("StreamSynchronize", streams[0])
    hip("DeviceSynchronize")


def copies():
    pageable = ctypes.create_string_buffer(8 * MIB)
    device, pinned = made("Malloc", c_size_t(8 * MIB)), made("HostMalloc", c_size_t(MIB), 0)
    hip("Memcpy", device, pageable, c_size_t(8 * MIB), TO_DEVICE)
    hip("Memcpy", pinned, device, c_size_t(MIB), BY_ADDRESS)
    hip("MemcpyDtoH", pageable, device, c_size_t(3 * MIB))
    hip("MemsetD32", device, 7, c_size_t(1000))
    hip("Memcpy", device, pinned, c_size_t(0), TO_DEVICE)
    hip("Memcpy_spt", device, pinned, c_size_t(MIB - 1), TO_DEVICE)
    hip("StreamSynchronize", PER_THREAD)


def memory():
    pitch = c_size_t()
    hip("Free", made("MallocPitch", byref(pitch), c_size_t(1000), c_size_t(10)))
    print(pitch.value)
    hip("HostFree", made("HostMalloc", c_size_t(3000), 0))
    made("Malloc", c_size_t(4000))
    hip("Malloc", byref(c_void_p()), c_size_t(1 << 50), status=2)
    hip("GetLastError", status=2)


def annotate():
    everything.roctxRangeStartA.restype = c_uint64
    stream = made("StreamCreateWithFlags", 1)
    everything.roctxNameOsThread(b"trainer")
    everything.roctxNameHipStream(b"compute", stream)
    whole = everything.roctxRangeStartA(b"whole")
    everything.roctxRangePushA(b"outer")
    everything.roctxRangePushA(b"inner")
    launch(2, stream=stream)
    everything.roctxRangePop()
    everything.roctxMarkA(b"half")
    everything.roctxRangeStop(c_uint64(whole))
    launch(3, b"tock", stream)
    everything.roctxRangePop()


def resume():
    everything.roctxProfilerResume(c_uint64(0))


def pause():
    everything.roctxProfilerPause(c_uint64(0))


def load_kernels():
    everything.StandInLoadKernels()


def load(path):
    return ctypes.CDLL(path)


def ask(path):
    load(path).AskToBeConfigured()


def overwrite_tools():
    os.environ["HSA_TOOLS_LIB"] = ""


def record(path):
    import gpurec

    with gpurec.record(path):
        launch(7)


for word in sys.argv[1:]:
    name, *text = word.split("=")
    globals()[name](*text)

"""CUDA's driver API from Python, on a GPU or on the stand-in. No call holds the GIL."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

SPIN = """{ .reg .u64 now; .reg .pred again;
  LOOP: mov.u64 now, %globaltimer; setp.ne.u64 again, now, 0; @again bra LOOP; ret; }"""
KERNELS = {
    "tick": "{ ret; }",
    "tock": "{ ret; }",
    "spin": SPIN,
    "ncclDevKernel_AllReduce": SPIN,
    "ncclDevKernel_Generic": "{ ret; }",
    "fault": "{ .reg .u64 to; mov.u64 to, 8; st.global.u64 [to], to; ret; }",
    "deep": """{ .local .align 8 .b8 stack[32768]; .reg .u64 at, base; .reg .u32 value;
      mov.u64 at, %globaltimer; and.b64 at, at, 32760; mov.u64 base, stack; add.u64 at, at, base;
      st.local.u32 [at], 1; ld.local.u32 value, [base];
      .reg .pred never; setp.eq.u32 never, value, 0x7fedcba9; @never trap; ret; }""",
}

cuda = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)


def call(name, *arguments):
    if status := getattr(cuda, name)(*arguments):
        raise RuntimeError(f"CUDA error {status}")


def make(name, *arguments):
    made = c_void_p()
    call(name, byref(made), *arguments)
    return made


def new_stream():
    return make("cuStreamCreate", 1)


call("cuInit", 0)
context = make("cuDevicePrimaryCtxRetain", 0)
call("cuCtxSetCurrent", context)
entries = "".join(f".visible .entry {name}() {body}\n" for name, body in KERNELS.items())
module = make(
    "cuModuleLoadData", f".version 7.0\n.target sm_70\n.address_size 64\n{entries}".encode()
)
kernels = {name: make("cuModuleGetFunction", module, name.encode()) for name in KERNELS}
stream = new_stream()


def launch(name="tick", on=stream):
    call("cuLaunchKernel", kernels[name], 1, 1, 1, 32, 1, 1, 0, on, None, None)


def hang(name="spin"):
    launch(name)


def sync(on=stream):
    call("cuStreamSynchronize", on)


def allocate(size):
    return make("cuMemAlloc_v2", c_size_t(size))


def free(memory):
    call("cuMemFree_v2", memory)


def capture(work):
    call("cuStreamBeginCapture_v2", stream, 1)
    work()
    graph = c_void_p()
    call("cuStreamEndCapture", stream, byref(graph))
    return graph


def instantiate(graph):
    return make("cuGraphInstantiateWithFlags", graph, c_uint64(0))


def replay(executable):
    call("cuGraphLaunch", executable, stream)

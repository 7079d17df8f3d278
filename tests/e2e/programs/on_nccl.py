"""A stand-in for NCCL, on top of on_cuda. It loads a profiler plugin as NCCL does, and gives it the
events that NCCL 2.28 was seen to, in that order. NCCL_NEWEST and NCCL_OLDEST are the versions of
the plugin's interface that it takes.
"""

import collections
import ctypes
import functools
import os
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_uint8, c_uint64, c_void_p

import on_cuda

GROUP, COLL, P2P = 1, 2, 4
GROUP_API, COLL_API, P2P_API, KERNEL_LAUNCH = 256, 512, 1024, 2048
FUNCTIONS = ["Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce", "", "Send", "Recv"]
TYPES = {"ncclInt8": (0, 1), "Unknown": (1, 1), "ncclFloat32": (7, 4), "ncclBfloat16": (9, 2)}

Call = collections.namedtuple("Call", "function count datatype peer", defaults=["ncclFloat32", 0])


def load():
    """The version and the functions of the plugin, if there is one."""
    name = os.environ.get("NCCL_PROFILER_PLUGIN", "none")
    newest, oldest = (
        int(os.environ.get(*each)) for each in (("NCCL_NEWEST", 8), ("NCCL_OLDEST", 1))
    )
    library = c_void_p(ctypes.CDLL(name)._handle if name != "none" else None)
    find = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p)(("dlsym", ctypes.CDLL(None)))
    for version in range(newest, oldest - 1, -1):
        if table := find(library, f"ncclProfiler_v{version}".encode()):
            addresses = ctypes.cast(table, ctypes.POINTER(c_void_p))[1:6]
            return version, [ctypes.CFUNCTYPE(c_int)(address) for address in addresses]
    return 0, [lambda *_: 0] * 5


version, (init, start, stop, _, finalize) = load()
mask = c_int()


def struct(*values):
    fields = [(f"field{index}", type(value)) for index, value in enumerate(values)]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})(*values)


class Communicator:
    def __init__(self, identity, size, member):
        self.identity, self.member = c_uint64(identity), member
        self.context = c_void_p()
        self.counts = collections.Counter()
        rest = (None, 1, size, member, None)
        if version >= 5:
            init(byref(self.context), self.identity, byref(mask), *rest)
        else:
            init(byref(self.context), byref(mask), None, self.identity, *rest[1:])

    def begin(self, kind, *body, parent=None):
        handle = c_void_p()
        below = {GROUP: GROUP | COLL | P2P, COLL_API: COLL_API | COLL, P2P_API: P2P_API | P2P}
        asked = mask.value if kind == GROUP_API else mask.value & below.get(kind, kind)
        if asked and (version >= 5 or kind < GROUP_API):
            head = c_uint64(kind) if version >= 5 else c_uint8(kind)
            body = struct(*(body or [c_void_p()]))
            event = struct(head, parent or c_void_p(), c_int(self.member), body)
            start(self.context, byref(handle), byref(event))
        return handle

    def end(self, handle):
        if handle:
            stop(handle)

    def announce(self, call, captured):
        words = (c_char_p(literal(call.function)), c_size_t(call.count))
        kind, root = (
            (P2P_API, []) if call.function in FUNCTIONS[6:] else (COLL_API, [c_int(call.peer)])
        )
        datatype = c_char_p(literal(call.datatype))
        self.end(self.begin(kind, *words, datatype, *root, c_void_p(), c_bool(captured)))

    def hand_over(self, call, captured):
        function, count, datatype, peer = call
        if function in ("AllGather", "Broadcast"):
            count, datatype = count * TYPES[datatype][1], "ncclInt8"
        if version == 1:
            function, datatype = c_uint8(FUNCTIONS.index(function)), c_uint8(TYPES[datatype][0])
        else:
            function, datatype = (c_char_p(literal(word)) for word in (function, datatype))
        name = [c_char_p(), self.identity] if version < 4 else []
        if call.function in FUNCTIONS[6:]:
            return self.begin(
                P2P, *name, function, c_void_p(), datatype, c_size_t(count), c_int(peer)
            )
        nth = c_uint64(self.counts[call.function])
        self.counts[call.function] += not captured
        buffers = (c_void_p(), c_void_p())
        return self.begin(
            COLL, *name, nth, function, *buffers, c_size_t(count), c_int(peer), datatype
        )

    def run(self, *calls, captured=False, each=None, kernel="ncclDevKernel_Generic", connect=None):
        """One group of calls, with `each` to a kernel. `connect` comes before the first launch."""
        batch = self.begin(GROUP_API, c_bool(captured))
        for call in calls:
            self.announce(call, captured)
        if connect:
            connect()
        for first in range(0, len(calls) if kernel else 0, each or len(calls)):
            launch = self.begin(KERNEL_LAUNCH, c_void_p())
            on_cuda.launch(kernel)
            self.end(launch)
            group = self.begin(GROUP)
            for handle in [self.hand_over(call, captured) for call in calls[first:][:each]]:
                self.end(handle)
            self.end(group)
        self.end(batch)

    def destroy(self):
        finalize(self.context)


@functools.cache
def literal(word):
    """NCCL's words keep their addresses."""
    return word.encode()

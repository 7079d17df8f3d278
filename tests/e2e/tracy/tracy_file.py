"""Reads what Tracy's capture tool saved, in its format 0.11.2, as far as the pools."""

import ctypes
import struct
from typing import NamedTuple

ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_createDStream.restype = ctypes.c_void_p
BLOCK_BYTES = 64 * 1024


class Zone(NamedTuple):
    name: str
    parent: str | None
    track: str | int  # A GPU context's name, or a thread.
    start: int
    end: int | None
    function: str
    line: int


class Block(NamedTuple):
    pool: str
    address: int
    size: int
    start: int
    end: int | None


class ZstdBuffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t))


def unpack(data):
    """Its blocks are dealt in turn to several streams."""
    assert data[:5] == b"tr\xfdP\x01"
    streams = [ctypes.c_void_p(ZSTD.ZSTD_createDStream()) for _ in range(data[5])]
    room = ctypes.create_string_buffer(BLOCK_BYTES)
    blocks = []
    at = 6
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        given = ZstdBuffer(data[at + 4 : at + 4 + size], size)
        made = ZstdBuffer(ctypes.cast(room, ctypes.c_char_p), BLOCK_BYTES)
        stream = streams[len(blocks) % len(streams)]
        ZSTD.ZSTD_decompressStream(stream, ctypes.byref(made), ctypes.byref(given))
        assert given.at == size
        blocks.append(room[: made.at])
        at += 4 + size
    return b"".join(blocks)


class Capture:
    """Times are nanoseconds. `frames`, `messages` and `plots` hold (name, time, value...)."""

    def __init__(self, path):
        self.data = unpack(path.read_bytes())
        self.at = 0
        self.host, self.gpu, self.contexts = [], [], {}
        self.read_preamble()
        frames = list(self.read_frames())
        self.read_strings()
        self.frames = [(self.strings[name], time) for name, time in frames if name]
        self.read_places()
        assert self.one("Q") == 0, "locks"
        self.messages = list(self.read_messages())
        self.read_threads()
        self.read_contexts()
        self.plots = list(self.read_plots())
        self.blocks = list(self.read_pools())

    def take(self, layout):
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def one(self, layout):
        (value,) = self.take(layout)
        return value

    def each(self, layout):
        return [self.take(layout) for _ in range(self.one("Q"))]

    def text(self):
        return self.one(f"{self.one('Q')}s").decode()

    def time(self):
        self.clock += self.one("q")
        return self.clock

    def referred(self, value, flags):
        if not flags & 2:
            return ""
        return self.stored[value] if flags & 1 else self.strings[value]

    def indexed(self, three_bytes):
        index = int.from_bytes(three_bytes, "little")
        return self.stored[index - 1] if index else ""

    def read_preamble(self):
        assert self.one("8s") == b"tracy\x00\x0b\x02"
        self.on_demand = self.one("73x?")
        self.text(), self.text(), self.take("16x"), self.text()
        for _package in range(self.one("Q")):
            for _die in range(self.one("4xQ")):
                for _core in range(self.one("4xQ")):
                    self.take("4x"), self.each("I")
        assert self.one("Q20x") == 0, "the program crashed"

    def read_frames(self):
        for _ in range(self.one("Q")):
            name, continuous, count = self.take("Q?Q")
            assert continuous
            self.clock = 0
            for _ in range(count):
                yield name, self.time()
                self.take("4x")

    def read_strings(self):
        stored = {self.one("Q"): self.text() for _ in range(self.one("Q"))}
        self.stored = list(stored.values())
        self.strings = {key: stored.get(pointer) for key, pointer in self.each("QQ")}
        for threads in ("QQ", "QQQ", "Q", "Q"):
            self.each(threads)

    def read_places(self):
        def describe(name, name_flags, function, function_flags, line):
            return self.referred(name, name_flags), self.referred(function, function_flags), line

        layout = "QBQB9xI4x"
        static = {key: describe(*rest) for key, *rest in self.each("Q" + layout)}
        self.places = {index: static.get(key) for index, (key,) in enumerate(self.each("Q"))}
        self.places |= {~index: describe(*place) for index, place in enumerate(self.each(layout))}
        self.each("hQ"), self.each("hQ")

    def read_messages(self):
        self.clock = 0
        for _ in range(self.one("Q")):
            self.take("8x")
            time = self.time()
            yield self.referred(*self.take("QB7x")), time

    def read_threads(self):
        self.own_names = [self.indexed(name) for (name,) in self.each("6x3s3x")]
        for _ in range(self.one("16xQ")):
            thread = self.one("Q21x")
            self.clock = 0
            self.read_host_zones(thread, None)
            self.each("Q"), self.each("q3x"), self.each("q3x")

    def read_host_zones(self, thread, parent):
        for _ in range(self.one("I")):
            name, function, line = self.places[self.one("h")]
            start = self.time()
            name = self.own_names[self.one("I")] or name
            self.read_host_zones(thread, name)
            end = self.time()
            self.host.append(Zone(name, parent, thread, start, ended(end), function, line))

    def read_contexts(self):
        for _ in range(self.one("16xQ")):
            kind, name, overflow = self.take("21xB3sQ")
            assert overflow == 0, "Tracy took a time for a counter that had wrapped"
            name = self.indexed(name)
            assert name not in self.contexts
            self.contexts[name] = kind
            for _thread in range(self.one("Q")):
                self.take("8x")
                self.clock = 0
                self.read_gpu_zones(name, None)

    def read_gpu_zones(self, context, parent):
        for _ in range(self.one("Q")):
            self.take("8x")
            start = self.time()
            name, function, line = self.places[self.one("h5x")]
            self.read_gpu_zones(context, name)
            self.take("8x")
            self.gpu.append(Zone(name, parent, context, start, ended(self.time()), function, line))

    def read_plots(self):
        for _ in range(self.one("Q")):
            kind, name, count = self.take("B7xQ24xQ")
            self.clock = 0
            points = [(self.time(), self.one("d")) for _ in range(count)]
            if kind == 0:  # The others are Tracy's own.
                yield from ((self.strings[name], *point) for point in points)

    def read_pools(self):
        for _ in range(self.one("Q8x")):
            name, count = self.take("QQ16x")
            self.clock = 0
            for _ in range(count):
                address, size = self.take("QQ6x")
                start = self.time()
                lived = self.one("q4x")
                yield Block(
                    self.strings[name], address, size, start, start + lived if lived >= 0 else None
                )
            assert self.one("24xQ") == name


def ended(time):
    return time if time >= 0 else None

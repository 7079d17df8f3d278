"""Joins one of Tracy's clients to the capture tool of a neighbouring release.

No package has a capture tool of the same release as a client, and each refuses any other. The tool
speaks protocol 72. From there to 69 (Tracy 0.11) and 76 (0.13), the messages that the adapter
causes differ only in the number of their type. So this renumbers them and pads the greeting. It
drops, adds and reorders nothing.
"""

import contextlib
import ctypes
import re
import socket
import struct
import threading
import time

TOOL_PROTOCOL = 72
FRAME_BYTES = 256 * 1024
HISTORY_BYTES = 64 * 1024
LZ4 = ctypes.CDLL("liblz4.so.1")


class Dialect:
    """A client's protocol: the names of its types from its header, and the rest as it says."""

    def __init__(self, header, numbers):
        self.version, self.welcome_bytes, *self.sizes = numbers
        assert self.version in (69, 76)
        listed = re.search(r"enum class QueueType : uint8_t\s*{(.*?)NUM_TYPES", header, re.DOTALL)
        self.names = re.findall(r"\w+", listed[1])
        assert len(self.names) == len(self.sizes)
        self.first_text = self.names.index("StringData")
        tools = [name for name in self.names if "Annotation" not in name]
        if self.version < TOOL_PROTOCOL:
            at = tools.index("GpuZoneBegin")
            tools[at:at] = ["MemDiscard", "MemDiscardCallstack"]
        self.numbers = {name: number for number, name in enumerate(tools)}

    def greet(self, welcome):
        """The later one lacks the delay of the queue."""
        return welcome if self.version < TOOL_PROTOCOL else welcome[:24] + bytes(8) + welcome[24:]

    def renumber(self, frame):
        frame = bytearray(frame)
        at = 0
        while at < len(frame):
            kind = frame[at]
            name = self.names[kind]
            frame[at] = self.numbers[name]
            at += self.sizes[kind]
            if name in ("FrameImageData", "SymbolCode", "SourceCode"):
                at += 4 + struct.unpack_from("<I", frame, at)[0]
            elif kind >= self.first_text or name in ("SingleStringData", "SecondStringData"):
                at += 2 + struct.unpack_from("<H", frame, at)[0]
        assert at == len(frame)
        return bytes(frame)


def receive(peer, size):
    data = peer.recv(size, socket.MSG_WAITALL)
    if len(data) < size:
        raise ConnectionResetError
    return data


def connect(port):
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            time.sleep(0.01)


class Relay:
    """One connection. It has been greeted once this is made."""

    def __init__(self, dialect, tool, client_port):
        self.dialect = dialect
        self.tool = tool
        self.client = connect(client_port)
        self.passed = bytearray()
        self.over = False
        for peer in (self.tool, self.client):
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        word, version = struct.unpack("<8sI", receive(tool, 12))
        assert version == TOOL_PROTOCOL
        self.client.sendall(struct.pack("<8sI", word, dialect.version))
        status = receive(self.client, 1)
        welcome = dialect.greet(receive(self.client, dialect.welcome_bytes))
        on_demand = welcome[72] & 1
        tool.sendall(status + welcome + (receive(self.client, 16) if on_demand else b""))
        for direction in (self.pass_queries, self.pass_frames):
            threading.Thread(target=self.run, args=[direction], daemon=True).start()

    def run(self, direction):
        try:
            with contextlib.suppress(OSError):
                direction()
        finally:
            self.over = True
            for peer in (self.tool, self.client):
                with contextlib.suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)

    def pass_queries(self):
        while data := self.tool.recv(65536):
            self.client.sendall(data)

    def pass_frames(self):
        room = ctypes.create_string_buffer(2 * FRAME_BYTES)
        while True:
            packed = receive(self.client, *struct.unpack("<I", receive(self.client, 4)))
            history = bytes(self.passed[-HISTORY_BYTES:])
            size = LZ4.LZ4_decompress_safe_usingDict(
                packed, room, len(packed), FRAME_BYTES, history, len(history)
            )
            assert size >= 0
            frame = room[:size]
            size = LZ4.LZ4_compress_default(self.dialect.renumber(frame), room, size, len(room))
            self.tool.sendall(struct.pack("<I", size) + room[:size])
            self.passed += frame

    def close(self):
        self.tool.close()
        self.client.close()

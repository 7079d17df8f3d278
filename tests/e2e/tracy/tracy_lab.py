"""Runs a program that has Tracy's client, and Tracy's capture tool, where nothing can get out.

    unshare -rn python tracy_lab.py CAPTURE_TOOL QUEUE_HEADER PLAY COMMAND...

PLAY is scenes of scenes.cpp with commas between, and `connect` and `disconnect`. Each connection
saves N.tracy, from 0. The scenes' answers are printed.
"""

import fcntl
import itertools
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from tracy_relay import Dialect, Relay

CLIENT_PORT = 8086
RELAY_PORT = 8087
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def bring_up_loopback_alone():
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"Tracy's client would broadcast, and this namespace has {interfaces}")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


class Lab:
    def __init__(self, tool_path, header, command):
        self.tool_path = tool_path
        # The kernel's events are among those that the relay does not translate.
        env = {"TRACY_PORT": str(CLIENT_PORT), "TRACY_NO_SYS_TRACE": "1"}
        env["TRACY_NO_INVARIANT_CHECK"] = "1"
        self.program = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | env
        )
        numbers = [int(word) for word in self.program.stdout.readline().split()]
        self.dialect = Dialect(Path(header).read_text(), numbers)
        self.listener = socket.create_server(("127.0.0.1", RELAY_PORT))
        self.captures = itertools.count()
        self.pings = itertools.count()
        self.tool = None

    def play(self, scene, number=0):
        print(scene, number, file=self.program.stdin, flush=True)
        return int(self.program.stdout.readline())

    def connect(self):
        words = ["-a", "127.0.0.1", "-p", str(RELAY_PORT), "-o", f"{next(self.captures)}.tracy"]
        self.tool = subprocess.Popen([self.tool_path, *words], stdout=subprocess.PIPE, text=True)
        self.relay = Relay(self.dialect, self.listener.accept()[0], CLIENT_PORT)

    def disconnect(self):
        """As a user does it, once the tool has had the answers to its questions."""
        # It asks for a ping's name after all before it. A zone's name takes two rounds more.
        for ping in itertools.islice(self.pings, 4):
            self.play("ping", ping)
            while f"ping {ping}.".encode() not in self.relay.passed and not self.relay.over:
                time.sleep(0.005)
        while self.tool.poll() is None and not self.catches_interrupts():
            time.sleep(0.005)
        self.tool.send_signal(signal.SIGINT)
        self.await_tool()

    def catches_interrupts(self):
        status = Path(f"/proc/{self.tool.pid}/status").read_text()
        return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGINT - 1) & 1

    def await_tool(self):
        said = self.tool.communicate()[0]
        if self.tool.returncode != 0 or "failure" in said:
            sys.exit(f"the capture tool ended with {self.tool.returncode}:\n{said}")
        self.relay.close()
        self.tool = None

    def finish(self):
        self.program.stdin.close()
        if self.tool:
            self.await_tool()
        return self.program.wait()


def main(tool_path, header, play, *command):
    bring_up_loopback_alone()
    lab = Lab(tool_path, header, command)
    try:
        for scene in play.split(", "):
            if scene in ("connect", "disconnect"):
                getattr(lab, scene)()
            else:
                print(f"{scene}: {lab.play(*scene.split())}")
        return lab.finish()
    finally:
        for process in filter(None, (lab.tool, lab.program)):
            process.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""What tests of saves and of metrics share."""

import re

from harness import KIT, Trace

# The stand-in's "brief" kernels take 10 µs for each block, and its "lasting" ones 1 ms.
LOOP = """
import itertools, sys, time, gpurec
def run(name, blocks):
    kernel = make("cuModuleGetFunction", module, name if type(name) is bytes else name.encode())
    call("cuLaunchKernel", kernel, blocks, 1, 1, 32, 1, 1, 0, stream, None, None)
executable = instantiate(capture(lambda: [launch("tock") for _ in range(20)]))
def steps(count):
    for _ in range(count):
        replay(executable)
        launch()
        sync()
        time.sleep(0.001)
def until_told():
    import select
    print(flush=True)
    while not select.select([0], [], [], 0)[0]: steps(20)
    input()
"""


def with_nvml(session, cuda):
    """Lines in the files `events` and `rows` are what it reports."""
    return cuda.with_env(
        LD_LIBRARY_PATH=f"{cuda.env['LD_LIBRARY_PATH']}:{KIT / 'nvml'}",
        STAND_IN_EVENTS=str(session.folder / "events"),
        STAND_IN_ROWS=str(session.folder / "rows"),
    )


def saves_in(session, folder="saves"):
    return [Trace(session, path) for path in sorted((session.folder / folder).glob("*.gpurec"))]


def triggers_in(session, folder="saves"):
    every = (each for save in saves_in(session, folder) for each in save.summary()["triggers"])
    return sorted(every, key=lambda each: each["start_ns"])


def line_in(trigger):
    found = re.match(r"[^:]*:(\d+)", trigger["origin"] or "")
    return found and int(found[1])


def total(text, name, label=""):
    """The sum of a metric's samples."""
    samples = re.findall(rf"^gpurec_{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
    return sum(float(value) for labels, value in samples if label in labels)

"""All that changes under a sampler, at once. usage: churn.py SECONDS

Threads come and go, code and modules are made and freed, libraries are unloaded, and the process
forks. It exits while daemon threads are still at it."""

import _ctypes
import ctypes
import gc
import itertools
import os
import signal
import sys
import threading
import time
import warnings

from on_cuda import call, context, launch, sync

MODULE = """
class Module:
    def __init__(self, **children):
        self.__dict__["_modules"] = children
    def _wrapped_call_impl(self, *arguments):
        for child in self._modules.values():
            child(*arguments)
        return self._modules or arguments[0]("tock")
    __call__ = _wrapped_call_impl
"""
exec(compile(MODULE, "/site-packages/torch/nn/modules/module.py", "exec"), library := {})
Module = library["Module"]
done = dict.fromkeys(["threads", "code", "forks", "models", "frames", "libraries"], 0)


def recurse(depth):
    return recurse(depth - 1) if depth else sum(x for x in (y for y in range(200)))


def threads(_):
    def work():
        call("cuCtxSetCurrent", context)
        launch()
        time.sleep(0.001)
        recurse(100)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def code(number):
    """Its file, function and line all have one number, so a mix of two can be seen."""
    number %= 300
    text = "\n" * number + f"def made_{number + 1}(): time.sleep(0.0007)"
    exec(compile(text, f"/made/{number + 1}.py", "exec"), made := {"time": time})
    made.pop(f"made_{number + 1}")()


def forks(number):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        ctypes.CDLL("libresolv.so.2")  # It would wait for ever if we had the loader's lock.
        os._exit(7) if number % 2 else os.execv("/bin/sh", ["sh", "-c", "exit 7"])
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    time.sleep(0.02)


def models(number):
    Module(layers=Module(**{str(number % 3 + index): Module() for index in range(2)}))(launch)
    time.sleep(0.002)


def frames(number):
    recurse(number % 400)
    if number % 50 == 0:
        gc.collect()


def libraries(_):
    with loading:
        _ctypes.dlclose(ctypes.CDLL("libresolv.so.2")._handle)
    time.sleep(0.005)


def repeat(work):
    call("cuCtxSetCurrent", context)
    for number in itertools.count():
        if number % 64 == 0:
            launch()
        work(number)
        done[work.__name__] += 1


def fail(error):
    print(error, file=sys.stderr, flush=True)
    os._exit(1)


warnings.simplefilter("ignore", DeprecationWarning)
threading.excepthook = fail
sys.setswitchinterval(0.0003)
loading = threading.Lock()  # A fork during the program's own dlopen is the program's own fault.
os.register_at_fork(
    before=loading.acquire, after_in_parent=loading.release, after_in_child=loading.release
)
for work in (threads, code, forks, models, frames, libraries):
    threading.Thread(target=repeat, args=[work], daemon=True).start()
deadline = time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline:
    time.sleep(0.05)
    sync()
so_far = dict(done)
while any(done[kind] < so_far[kind] + 10 for kind in done):  # None of them is stuck.
    time.sleep(0.05)
print(done, flush=True)
if sys.version_info < (3, 11):
    # It crashes by itself if a daemon's wait for the GIL times out once the interpreter is freed.
    sys.setswitchinterval(60)
    time.sleep(0.05)

"""`python -m gpurec` is the command line, for where its folder is not on the PATH."""

import os
import signal
import sys

from gpurec._install import prefix

if __name__ == "__main__":
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.environ.setdefault("GPUREC_PYTHON", sys.executable)
    os.execv(prefix() / "bin/gpurec", ["gpurec", *sys.argv[1:]])

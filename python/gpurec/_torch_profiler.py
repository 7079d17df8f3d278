"""Lets `record` begin while torch.profiler collects, which takes seeing that profiler start."""

import ctypes
import sys

from gpurec import _sdk
from gpurec._errors import Error


def _share() -> bool:
    """True if PyTorch uses CUPTI, and its profiler has not started since the first such call."""
    try:
        share = _sdk.bind(_sdk._long, "backends_share", ctypes.c_bool)
    except AttributeError:  # The program has loaded the library of an earlier release.
        return False
    return bool(share())


class _TorchWatch:
    """Finds no module. PyTorch asks for this one once its libraries are loaded."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name == "torch.autograd":
            _share()


def _is_collecting() -> bool:
    return getattr(sys.modules.get("torch.autograd.profiler"), "_is_profiler_enabled", False)


def refuse_if_out_of_reach() -> None:
    """CUPTI's clock and buffers cannot be taken from a profiler that got them directly."""
    if _was_collecting and _is_collecting() and _share():
        raise Error(
            "torch.profiler was collecting before gpurec was imported; stop it first, or import "
            "gpurec before it starts"
        )


_was_collecting = _is_collecting()
if "torch.autograd" in sys.modules:
    _share()
else:
    sys.meta_path.insert(0, _TorchWatch)

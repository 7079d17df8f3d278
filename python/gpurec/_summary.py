"""A report as data that prints as text."""

import functools
import json
import shutil
from collections.abc import Callable
from typing import Any

from gpurec._reader import PRINT_JSON, PrintOptions

DEFAULT_ROWS = 10


class Summary(dict[str, Any]):
    """What `--json` prints, as a dict. As a string, it is what the verb prints without that."""

    __module__ = "gpurec"

    def __init__(self, render: Callable[[PrintOptions], bytes]) -> None:
        super().__init__(json.loads(render(PrintOptions(flags=PRINT_JSON))))
        self._render = render

    def text(self, top: int = DEFAULT_ROWS) -> str:
        """With `top` rows in each table, or all for 0. A trace is read again for it."""
        width = shutil.get_terminal_size((120, 0)).columns
        return self._render(PrintOptions(top=top, width=width)).decode()

    @functools.cached_property
    def _text(self) -> str:
        return self.text().rstrip("\n")

    def __str__(self) -> str:
        return self._text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._text)

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[dict[str, Any]]]:
        return dict, (dict(self),)

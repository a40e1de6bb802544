"""Where Textual draws.

If a write fails, as when the window has been closed, Textual's writing thread dies. Its queue then
fills, and the program would hang for good, holding the session's lock.
"""

import io
import sys
from typing import Any


class _Unfailing(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def outlast_the_terminal() -> None:
    terminal = io.BufferedWriter(_Unfailing(sys.stderr.fileno(), "w", closefd=False))
    sys.__stderr__ = io.TextIOWrapper(terminal, sys.stderr.encoding, "replace")

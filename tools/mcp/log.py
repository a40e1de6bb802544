"""A server's stderr, in a file that stays small however much the server says."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from ...core.disk import open_private
from ...core.text import one_line, without_terminal_codes

_LARGEST = 1_000_000
_CHUNK = 65_536
_REST = 0.01  # seconds between reads, so that endless output does not take a whole core


class CappedLog:
    def __init__(self, path: Path) -> None:
        self.path, self._tail = path, b""

    @property
    def last_line(self) -> str:
        text = without_terminal_codes(self._tail.decode(errors="replace"))
        return one_line(text.strip().rpartition("\n")[2], 200)

    @contextmanager
    def pipe(self) -> Iterator[TextIO]:
        reading, writing = os.pipe()
        self._tail = b""
        threading.Thread(target=self._drain, args=[reading], daemon=True).start()
        with open(writing, "w") as end:
            yield end

    def _drain(self, reading: int) -> None:
        with open(reading, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_CHUNK):
                self._tail = (self._tail + chunk)[-_CHUNK:]
                with suppress(OSError):  # on a full disk too, or the server would block
                    self._append(chunk)
                time.sleep(_REST)

    def _append(self, chunk: bytes) -> None:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open_private(self.path, "a") as file:
            if file.tell() + len(chunk) > _LARGEST:
                file.truncate(0)
                chunk = self._tail
            file.write(chunk)

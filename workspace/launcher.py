"""Piton's end of one supervisor process."""

import asyncio
import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..core.data import Json
from ..core.disk import open_private
from ..core.text import one_line


class Launcher:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        complaints: Path,
        on_news: Callable[[], None],
    ) -> None:
        self._complaints, self._on_news = complaints, on_news
        with open_private(complaints, "w") as stderr:
            self._process = subprocess.Popen(
                command,
                cwd="/",
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,  # out of reach of Ctrl-C, and of a kill of Piton's group
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._news = self._process.stdin, self._process.stdout
        asyncio.get_running_loop().add_reader(self._news, self._hear)

    @property
    def has_died(self) -> bool:
        return self._process.poll() is not None

    def last_words(self) -> str:
        return one_line(self._complaints.read_text(errors="replace")[-400:], 400)

    def send(self, request: Json) -> None:
        with suppress(BrokenPipeError):  # the caller finds that it has died
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()

    def dismiss(self) -> None:
        """It leaves by itself when its last job has ended."""
        asyncio.get_running_loop().remove_reader(self._news)
        self._news.close()
        with suppress(BrokenPipeError):
            self._requests.close()

    def _hear(self) -> None:
        if not os.read(self._news.fileno(), 4096):
            asyncio.get_running_loop().remove_reader(self._news)
        self._on_news()

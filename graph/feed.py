"""Carries events from the nodes to the trace and to whoever is listening."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.events import Done, Event, Notice, Question
from ..storage.trace import trace


class Feed:
    def __init__(self, trace_path: Path) -> None:
        self._trace_path = trace_path
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._notices: list[str] = []
        self._is_running = False
        self.between_runs: Callable[[Notice], None] | None = None

    def emit(self, event: Event) -> None:
        trace(self._trace_path, event)
        if isinstance(event, Notice) and self.between_runs and not self._is_running:
            return self.between_runs(event)
        if isinstance(event, Notice):
            self._notices.append(event.text)
        return self._queue.put_nowait(event)

    def listen_until(self, task: asyncio.Task[Done]) -> asyncio.Queue[Event | None]:
        """The events from now on, after any that nobody has heard; then None, when `task` ends."""
        queue, self._is_running = self._queue, True

        def end(_: object) -> None:
            queue.put_nowait(None)
            self._queue, self._is_running = asyncio.Queue(), False

        task.add_done_callback(end)
        return queue

    def finish(self, done: Done, pending: Sequence[Question]) -> Done:
        """The last event of a stream, with all its notices."""
        notices, self._notices = tuple(dict.fromkeys([*self._notices, *done.notices])), []
        done = replace(done, pending=tuple(pending), notices=notices)
        trace(self._trace_path, done)
        return done

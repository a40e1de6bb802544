"""Carries events from the nodes to the trace and to whoever is listening."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.events import Done, Emit, Event, Notice, Question
from ..storage.trace import trace


class Feed:
    def __init__(self, trace_path: Path) -> None:
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._notices: list[str] = []
        self._is_running = False
        self._elsewhere: Emit | None = None
        self.watchers: list[Emit] = [partial(trace, trace_path)]
        self.between_runs: Callable[[Notice], None] | None = None

    def emit(self, event: Event) -> None:
        self._tell_watchers(event)
        if self._elsewhere:
            self._elsewhere(event)
        elif isinstance(event, Notice) and self.between_runs and not self._is_running:
            self.between_runs(event)
        else:
            if isinstance(event, Notice):
                self._notices.append(event.text)
            self._queue.put_nowait(event)

    def listen_until(self, task: asyncio.Task[Done]) -> asyncio.Queue[Event | None]:
        """The events from now on, after any that nobody has heard; then None, when `task` ends."""
        queue, self._is_running = self._queue, True

        def end(_: object) -> None:
            queue.put_nowait(None)
            self._queue, self._is_running = asyncio.Queue(), False

        task.add_done_callback(end)
        return queue

    def divert(self, listener: Emit) -> None:
        """All events go there from now on, beginning with any that nobody has heard."""
        self._elsewhere = listener
        while not self._queue.empty() and (event := self._queue.get_nowait()):
            listener(event)

    def finish(self, done: Done, pending: Sequence[Question]) -> Done:
        """The last event of a stream, with all its notices."""
        notices = tuple(dict.fromkeys([*self._notices, *done.notices]))
        self._notices = []
        done = replace(done, pending=tuple(pending), notices=notices)
        self._tell_watchers(done)
        return done

    def _tell_watchers(self, event: Event) -> None:
        for watcher in self.watchers:
            watcher(event)

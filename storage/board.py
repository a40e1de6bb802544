"""A workspace's tasks. They outlive sessions, and any process may read and change them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, Literal

from ..core.digests import digest_of
from ..core.errors import UsageError
from ..core.messages import Todo
from ..core.text import one_line, storable
from .database import Database
from .shelf import Shelf

TaskStatus = Literal["pending", "in_progress", "done", "failed", "stopped"]
_HIGHEST_PRIORITY = 1000
_LONGEST_TEXT = 50_000


@dataclass(frozen=True)
class Task:
    id: int
    title: str
    description: str = ""
    status: TaskStatus = "pending"
    priority: int = 0  # a higher one comes first
    after: list[int] = field(default_factory=list)  # those that must be done before it is claimed
    owner: str = ""
    output: str = ""
    origin: str = ""  # the call or the todo list that made it, so that it is made once

    @property
    def line(self) -> str:
        facts = [
            self.status,
            self.owner,
            f"priority {self.priority}" if self.priority else "",
            f"after {', '.join(map(str, self.after))}" if self.after else "",
        ]
        return f"{self.id}. {self.title} ({'; '.join(filter(None, facts))})"


class Board:
    def __init__(self, database: Database, workspace: Path) -> None:
        self._database = database
        self._key = digest_of(bytes(workspace))
        self._shelf = Shelf(database.store, ("tasks", self._key), Task)

    async def all(self) -> list[Task]:
        return sorted(await self._shelf.all(), key=lambda task: (-task.priority, task.id))

    async def get(self, task_id: int) -> Task:
        if task := await self._shelf.get(str(task_id)):
            return task
        raise UsageError(f"There is no task {task_id}. List them to see their ids.")

    async def create(self, title: str, *, origin: str = "", **details: Any) -> Task:
        async with self._held() as tasks:
            for task in tasks.values():
                if origin and task.origin == origin:
                    return task
            task = Task(max(tasks, default=0) + 1, title, origin=origin, **details)
            return await self._put(task, tasks)

    async def update(self, task_id: int, **changes: Any) -> Task:
        async with self._held() as tasks:
            if changes.get("status") == "pending":
                changes.setdefault("owner", "")
            return await self._put(replace(await self.get(task_id), **changes), tasks)

    async def claim(self, task_id: int | None, owner: str) -> Task:
        """With no id, the most urgent that is ready. Of two who claim one at once, one gets it."""
        async with self._held() as tasks:
            ready = (
                t for t in tasks.values() if t.status == "pending" and not _open_before(t, tasks)
            )
            task = next(ready, None) if task_id is None else await self.get(task_id)
            if task is None:
                raise UsageError("No task is ready to be claimed.")
            if task.status != "pending" and (task.status, task.owner) != ("in_progress", owner):
                raise UsageError(f"That task cannot be claimed: {task.line}")
            if waiting := _open_before(task, tasks):
                raise UsageError(f"Task {task.id} must wait for {waiting[0].line}")
            return await self._put(replace(task, status="in_progress", owner=owner), tasks)

    async def release(self, task_id: int | None, owner: str, to: TaskStatus = "pending") -> None:
        """Give the task the status `to`, if that owner is still working on it."""
        task = await self._shelf.get(str(task_id))
        if task and (task.status, task.owner) == ("in_progress", owner):
            await self.update(task.id, status=to)

    async def depths(self) -> dict[int, int]:
        """For each task, the length of the longest chain that it waits for."""
        after = {task.id: task.after for task in await self.all()}
        depths: dict[int, int] = {}
        for task_id in TopologicalSorter(after).static_order():
            depths[task_id] = max((depths[other] + 1 for other in after[task_id]), default=0)
        return depths

    async def show_todos(self, session: str, todos: Sequence[Todo]) -> None:
        """A session's list replaces its last one. What was dropped from it is marked as stopped."""
        async with self._held() as tasks:
            old = {task.title: task for task in tasks.values() if task.origin == session}
            changed = [replace(t, status="stopped") for t in old.values() if t.status != "done"]
            for number, todo in enumerate(todos, max(tasks, default=0) + 1):
                title = _title(todo["text"])
                task = old.get(title) or Task(number, title, origin=session)
                changed.append(replace(task, status=todo["status"]))
            await self._shelf.put_many({str(task.id): task for task in changed})

    async def as_todos(self, session: str, todos: Sequence[Todo]) -> list[Todo]:
        """The session's todos, with those marked done that someone has finished on the board."""
        done = {t.title for t in await self._shelf.all(origin=session) if t.status == "done"}
        return [
            Todo(text=t["text"], status="done") if _title(t["text"]) in done else t for t in todos
        ]

    @asynccontextmanager
    async def _held(self) -> AsyncIterator[dict[int, Task]]:
        async with self._database.holding(f"tasks-{self._key}"):
            yield {task.id: task for task in await self.all()}

    async def _put(self, task: Task, tasks: dict[int, Task]) -> Task:
        if not task.title.strip():
            raise UsageError("A task needs a title.")
        if abs(task.priority) > _HIGHEST_PRIORITY:
            raise UsageError(f"A priority is between -{_HIGHEST_PRIORITY} and {_HIGHEST_PRIORITY}.")
        _check_what_it_waits_for(task, tasks)
        texts = {
            name: storable(getattr(task, name))[:_LONGEST_TEXT]
            for name in ("description", "output", "owner")
        }
        task = replace(task, title=_title(task.title), **texts)
        await self._shelf.put(str(task.id), task)
        return task


def _check_what_it_waits_for(task: Task, tasks: dict[int, Task]) -> None:
    reached: set[int] = set()
    unvisited = list(task.after)
    while unvisited:
        other = unvisited.pop()
        if other == task.id:
            raise UsageError(f"Task {task.id} would wait for itself, in a circle.")
        if other not in tasks:
            raise UsageError(f"There is no task {other} to wait for.")
        if other not in reached:
            reached.add(other)
            unvisited += tasks[other].after


def _title(text: str) -> str:
    return one_line(storable(text), 300)


def _open_before(task: Task, tasks: dict[int, Task]) -> list[Task]:
    return [tasks[other] for other in task.after if tasks[other].status != "done"]

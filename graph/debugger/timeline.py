"""Reading a session's checkpoints. This takes no lock, so it works while the session runs.

A thread's checkpoints form one line: a rewind or an amendment adds one, and removes none.
"""

import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

from ...context.view import View
from ...core.data import Json
from ...core.errors import UsageError
from ...core.messages import FileChange, Message, Reply, Result, Said
from ...nodes.state import State
from ...providers.plain_chat import plain_messages, plain_tools
from ...storage.database import thread_of
from ...storage.journal import Journal
from ...storage.log import Entry, Row, changes_in
from ...storage.sessions import SessionIndex
from ...workspace.diff import unified_diff
from ...workspace.secrets import holds_secrets
from ...workspace.snapshots import Tracker
from ...workspace.snapshots.undoing import net_changes
from ...workspace.snapshots.versions import is_kept
from .amending import WAITING
from .forking import fork
from .point import Point


class Timeline:
    def __init__(self, journal: Journal, tracker: Tracker, *, is_live: bool) -> None:
        """A live journal is its writer's own, so its log is always up to date."""
        self.journal, self.tracker, self._is_live = journal, tracker, is_live
        self._checkpointer = journal.index.database.checkpointer
        self._thread = thread_of(journal.record.id)

    @classmethod
    async def open(cls, index: SessionIndex, reference: str) -> Self:
        record = await index.find(reference)
        root = Path(record.workspace)
        return cls(Journal(index, record), Tracker(root, index.home), is_live=False)

    async def points(self) -> list[Point]:
        """Oldest first."""
        points = await self._listed()
        await self._catch_up()
        return points[::-1]

    async def latest(self, count: int) -> list[Point]:
        """About so many of the newest, oldest first."""
        return (await self._listed(limit=count + 1))[:count][::-1]

    async def at(self, reference: str | None = None) -> Point:
        """`c12`; `step:5` for just before that step's request; with nothing, the newest."""
        if reference is None:
            found = await self._listed(limit=2)
        elif match := re.fullmatch(r"c?(\d{1,9})", reference.strip().lower()):
            found = await self._listed(filter={"step": int(match[1]) - 1})
        elif match := re.fullmatch(r"step:(\d{1,9})", reference.strip().lower()):
            line = reversed(await self.lineage())
            found = [p for p in line if p.next == "llm" and p.state.step + 1 == int(match[1])]
        else:
            found = []
        if not found:
            session = self.journal.record.id
            raise UsageError(
                f"There is no checkpoint {reference or 'yet'}. See `piton history {session}`."
            )
        await self._catch_up()
        return found[0]

    async def before(self, point: Point) -> Point | None:
        earlier = await self._listed(before=thread_of(self.journal.record.id, point.id), limit=2)
        return next(iter(earlier), None)

    async def lineage(
        self, of: Literal["chat", "files"] = "chat", *, with_targets: bool = False
    ) -> list[Point]:
        """Those that lead to the newest. A rewind stands in for its target, and for all between."""
        return _lineage(await self.points(), of, with_targets=with_targets)

    async def history(self, path: str | None = None) -> list[Json]:
        """With `path`, only the checkpoints at which that file, or one in that folder, changed."""
        rows, mark, log = [], 0, self.journal.log
        for point in await self.points():
            changes = changes_in(log.between(mark, point.state.files))
            mark = point.state.files
            rows.append(
                {
                    "checkpoint": point.name,
                    "step": point.state.step,
                    "next": point.next,
                    "summary": point.summary,
                    "changed_files": sorted({change.path for change in changes}),
                }
            )
        if path is None:
            return rows
        return [row for row in rows if any(self._is_under(f, path) for f in row["changed_files"])]

    async def inspect(self, reference: str | None = None) -> Json:
        point, log = await self.at(reference), self.journal.log
        state, earlier = asdict(point.state), await self.before(point)
        was = earlier.state if earlier else State()
        added = log.path(point.state.head, after=was.head)[-20:]
        newest = max(point.state.head, point.state.files, point.state.cut["summary"])
        return {
            "checkpoint": point.name,
            "step": point.state.step,
            "next": point.next,
            "summary": point.summary,
            "state": state,
            "changed": {key: value for key, value in state.items() if value != getattr(was, key)},
            "added": [{"entry": entry.id, **_readable(entry.message)} for entry in added],
            "changed_files": sorted(
                {c.path for c in changes_in(log.between(was.files, point.state.files))}
            ),
            "calls": [
                self._open_call(call["id"], call["entry"], call["index"])
                for call in point.state.calls
            ],
            "plan": {**(point.state.prompt or {}), **point.state.cut},
            "usage": asdict(log.usage_up_to(newest)),
        }

    async def prompt(self, reference: str | None = None) -> Json:
        """The request that would be sent from there; once a reply has come, the one that was."""
        point, log = await self.at(reference), self.journal.log
        state, head = point.state, point.state.head
        if point.stage not in ("plan", "llm", "compact"):
            replies = [e for e in log.path(head, after=state.cut["folded"]) if e.kind == "reply"]
            head = replies[-1].parent if replies else head
        waiting = [Said(state.message), Said(state.note)] if point.stage in ("plan", "llm") else []
        messages = View.of(log, head, state.cut).history.plus(waiting).repaired()
        preambles = await self.journal.preambles.by_key()
        digest = state.prompt["preamble"] if state.prompt else min(preambles, default="")
        preamble = preambles.get(digest)
        if preamble is None:
            raise UsageError("No request has been planned yet. Run one node with `piton step`.")
        return {
            "messages": plain_messages(preamble.system, messages),
            "tools": plain_tools(preamble.tools),
        }

    async def entries_of(self, step: int | None) -> list[Entry]:
        """All of the log; or a step's results, from its run on the current branch."""
        if step is None:
            await self._catch_up()
            return self.journal.log.since(0)
        points, log = await self.points(), self.journal.log
        if not points or not 1 <= step <= points[-1].state.step:
            raise UsageError(
                f"There is no step {step}. See `piton history {self.journal.record.id}`."
            )
        on_line = {point.number for point in _lineage(points, "chat", with_targets=True)}
        spans = [(a.state.files, b.state.files) for a, b in pairwise(points) if b.number in on_line]
        spans.append((points[-1].state.files, log.newest))
        entries = (entry for span in spans for entry in log.between(*span))
        return [e for e in entries if isinstance(e.message, Result) and e.message.step == step]

    async def changes(self, step: int | None = None, path: str | None = None) -> list[FileChange]:
        """In the order in which they were made."""
        changes = changes_in(await self.entries_of(step))
        return [change for change in changes if path is None or self._is_under(change.path, path)]

    async def diff(self, step: int | None = None, path: str | None = None) -> str:
        return "".join(map(self.diff_of, net_changes(await self.changes(step, path))))

    async def entries_in_view(self) -> list[Entry]:
        """Those that the model still sees whole, and that can be amended."""
        state = (await self.at()).state
        waiting = [Entry(Row(WAITING, state.head, Said(state.message)))] if state.message else []
        return self.journal.log.path(state.head, after=state.cut["folded"]) + waiting

    async def fork(
        self,
        at: str | None = None,
        into: str | os.PathLike[str] | None = None,
        report: Callable[[str], None] = lambda line: None,
    ) -> str:
        """A new session from that checkpoint; with a folder, that checkpoint's files too."""
        folder = Path(into).expanduser().resolve() if into else None
        return await fork(self.journal, self.tracker, await self.at(at), folder, report)

    def close(self) -> None:
        self.tracker.close()

    def diff_up_to(self, entry: int) -> str:
        """All that the session had changed by that entry of its log."""
        changes = changes_in(self.journal.log.between(0, entry))
        return "".join(map(self.diff_of, net_changes(changes)))

    def diff_of(self, change: FileChange) -> str:
        versions = (change.before, change.after)
        before, after = (self.tracker.content(version) for version in versions)
        is_missing = (change.before and before is None) or (change.after and after is None)
        if is_missing or not all(map(is_kept, versions)):
            return f"{change.path} changed; its content was not kept here.\n"
        if before != after and holds_secrets(Path(self.journal.record.workspace, change.path)):
            return f"{change.path} changed; it holds secrets, so it is not shown.\n"
        if before != after:
            return unified_diff(change.path, before, after)
        if change.before and change.after:
            return f"{change.path}: mode {change.before[:3]} became {change.after[:3]}.\n"
        return ""

    def _is_under(self, name: str, path: str) -> bool:
        """`path` may be absolute, or start at the workspace's root or the working directory."""
        record = self.journal.record
        bases = (record.workspace, record.directory)
        changed = Path(record.workspace, name)
        return any(changed.is_relative_to(os.path.normpath(Path(base, path))) for base in bases)

    def _open_call(self, execution_id: str, entry: int, index: int) -> Json:
        reply = self.journal.log[entry].message
        assert isinstance(reply, Reply)
        call = reply.calls[index].meant
        return {"id": execution_id, "tool": call.tool, "arguments": json.loads(call.arguments)}

    async def _listed(self, **query: Any) -> list[Point]:
        """Newest first, without LangGraph's own checkpoints of raw input."""
        saved = self._checkpointer.alist(self._thread, **query)
        return [Point.of(each) async for each in saved if each.metadata.get("source") != "input"]

    async def _catch_up(self) -> None:
        """After the checkpoints have been read, so that the log has all that they point to."""
        if not self._is_live:
            await self.journal.log.load()


def _lineage(
    points: list[Point], of: Literal["chat", "files"], *, with_targets: bool = False
) -> list[Point]:
    line: list[Point] = []
    target = None
    for point in reversed(points):
        if target is not None and point.number > target:
            continue
        if point.number != target or with_targets:
            line.append(point)
        at, to = point.state.rewinds.get(of, (None, None))
        target = to if at == point.number else None
    return line[::-1]


def _readable(message: Message) -> Json:
    fields = asdict(message)
    return fields | {"images": [image["name"] for image in fields.get("images", ())]}

"""Putting an agent's events together into its answer, and showing each as it comes."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from a2a.types import Artifact, Message, Part, Role, StreamResponse, Task, TaskState, TaskStatus
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

from ...core.text import one_line
from .extensions import Cost, ToolCall, extensions_in, kind_of

WAITING = ("input-required", "auth-required")
FAILED = ("failed", "rejected", "canceled")
ENDED = ("completed", *FAILED)


@dataclass
class Answer:
    write: Callable[[str], None]  # the next piece of its text
    note: Callable[[str], None]  # a line about the work
    context_id: str = ""
    task_id: str = ""
    state: str = ""
    cost: Cost | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._earlier: dict[str, str] = {}  # artifacts from before this turn
        self._texts: dict[str, str] = {}  # each artifact's, by its id
        self._last_written: str | None = None  # the artifact that the screen is in
        self._progress: list[str] = []
        self._calls_seen: set[str] = set()
        self._last_word = ""  # that came with the state

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self._texts.values()))

    @property
    def is_settled(self) -> bool:
        return self.state in (*ENDED, *WAITING)

    @property
    def failure(self) -> str | None:
        why = one_line(self._last_word, 2000) or "It gave no reason."
        return f"Its task ended as {self.state}. {why}" if self.state in FAILED else None

    def follow(self, task: Task) -> None:
        """What a task has made before is no part of this answer."""
        self._earlier = {each.artifact_id: _text_of(each.parts) for each in task.artifacts}

    def take(self, event: StreamResponse) -> None:
        match event.WhichOneof("payload"):
            case "message":
                self._read(event.message.metadata, *event.message.parts)
                self._place(event.message.context_id, event.message.task_id)
                self.state = "completed"
                self._last_word = _text_of(event.message.parts)
            case "task":
                self._read(event.task.metadata)
                self._place(event.task.context_id, event.task.id)
                for artifact in event.task.artifacts:
                    self._take_artifact(artifact, append=False)
                self._take_status(event.task.status)
                if self.state == "completed" and not (self.text or self._last_word):
                    self._last_word = _last_reply(event.task.history)
            case "status_update":
                update = event.status_update
                self._read(update.metadata)
                self._place(update.context_id, update.task_id)
                self._take_status(update.status)
            case "artifact_update":
                update = event.artifact_update
                self._read(update.metadata)
                self._place(update.context_id, update.task_id)
                self._take_artifact(update.artifact, append=update.append)
            case _:  # from a later version of the protocol
                pass

    def finish(self) -> None:
        """Some agents answer in an artifact, some with the last state, and some only on the way."""
        last = self._last_word or ("" if self.text else "\n".join(self._progress))
        if not self.failure and last.strip() and not self.text.rstrip().endswith(last.strip()):
            self._add("the last word", last)

    def _place(self, context_id: str, task_id: str) -> None:
        self.context_id = context_id or self.context_id
        self.task_id = task_id or self.task_id

    def _take_status(self, status: TaskStatus) -> None:
        self._read(status.message.metadata, *status.message.parts)
        self.state = state_of(status)
        parts = [] if status.message.role == Role.ROLE_USER else status.message.parts
        self._last_word = _text_of(parts) if self.is_settled else ""
        progress = "" if self.is_settled else "".join(part.text for part in parts).strip()
        if progress and [progress] != self._progress[-1:]:
            self._progress.append(progress)
            self.note(progress)

    def _take_artifact(self, artifact: Artifact, *, append: bool) -> None:
        name = artifact.artifact_id
        text = _text_of(artifact.parts)
        if not append and text == self._earlier.get(name):
            return
        self._read(artifact.metadata, *artifact.parts)
        before = "" if append else self._texts.get(name, "")
        if text and not text.startswith(before):
            self.note("It replaced the text above.")
            self._texts[name] = before = ""
            self._last_written = "the old text"  # no artifact's id, so the new text starts a line
        self._add(name, text.removeprefix(before))

    def _add(self, name: str, text: str) -> None:
        if text:
            self.write(text if self._last_written in (None, name) else f"\n{text}")
            self._texts[name] = self._texts.get(name, "") + text
            self._last_written = name

    def _read(self, metadata: Struct, *parts: Part) -> None:
        for extension in extensions_in(metadata, *parts):
            if isinstance(extension, Cost):
                self.cost = extension  # it is the turn's total
            elif repr(extension) not in self._calls_seen:
                self._calls_seen.add(repr(extension))
                self.tool_calls.append(extension)
                self.note(str(extension))


def state_of(status: TaskStatus) -> str:
    name = TaskState.Name(status.state)
    return name.removeprefix("TASK_STATE_").lower().replace("_", "-")


def _last_reply(history: Iterable[Message]) -> str:
    return "".join(_text_of(m.parts) for m in [*history][-1:] if m.role == Role.ROLE_AGENT)


def _text_of(parts: Iterable[Part]) -> str:
    return "".join(_shown(part) for part in parts if not kind_of(part))


def _shown(part: Part) -> str:
    """A file is named, and neither fetched nor saved."""
    match part.WhichOneof("content"):
        case "data":
            return f"\n{json.dumps(MessageToDict(part.data), ensure_ascii=False)}\n"
        case "url":
            return f"\n[{part.filename or 'A file'}: {part.url}]\n"
        case "raw":
            return f"\n[{part.filename or 'A file'}: {len(part.raw):,} bytes, not saved]\n"
        case _:
            return part.text

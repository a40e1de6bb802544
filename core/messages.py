"""What a conversation is made of, in the same form for every provider."""

import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from typing_extensions import TypedDict

from .choices import Effort
from .data import Json

BY_PITON = "piton"  # the `model` of a reply that Piton made itself


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # the cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # in dollars, if the price is known

    def __add__(self, other: "Usage") -> "Usage":
        costs = [usage.cost for usage in (self, other) if usage != Usage()]
        is_priced = costs and None not in costs  # one unknown price makes the sum unknown
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            sum(filter(None, costs)) if is_priced else None,
        )


class Todo(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "done"]


class Seen(TypedDict):
    """A file as it was when the model looked."""

    digest: str
    unread: int | None  # the first line that it has not been shown, if there is one


SeenFiles = dict[str, Seen | None]  # by path, as in a FileChange; None forgets a file


@dataclass(frozen=True)
class FileChange:
    path: str  # from the workspace's root, or absolute if it is outside
    before: str | None  # a version, as workspace/snapshots/versions.py spells one
    after: str | None


def new_call_id() -> str:
    """Nine letters and digits, which is the one form that every server accepts."""
    return secrets.token_hex(5)[:9]


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: str  # always the text of a JSON object, because servers refuse any other history
    problem: str = ""  # why the model's own arguments were not one

    @classmethod
    def by_piton(cls, tool: str, arguments: Json) -> "Call":
        return cls(new_call_id(), tool, json.dumps(arguments, ensure_ascii=False))

    @cached_property
    def meant(self) -> "Call":
        """A call to `use_tool`, as the call that it stands for."""
        if self.tool != "use_tool":
            return self
        given = json.loads(self.arguments)
        arguments = given.get("arguments") or {}
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments, strict=False)
        if not (isinstance(given.get("name"), str) and isinstance(arguments, dict)):
            return self
        return Call(self.id, given["name"], json.dumps(arguments, ensure_ascii=False))


@dataclass(frozen=True)
class Image:
    name: str
    media_type: str
    data: str = field(repr=False)  # base64

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


PinKind = Literal["fact", "constraint", "decision"]


@dataclass(frozen=True)
class Pin:
    text: str
    kind: PinKind = "fact"
    by: Literal["user", "model"] = "user"


@dataclass(frozen=True)
class Reasoning:
    """A signed or encrypted item that its provider wants back unchanged, and in its place."""

    item: Json
    text_before: int = 0  # characters of the reply
    calls_before: int = 0


@dataclass(frozen=True)
class Said:
    """Text in the user's role: the user's own, or a note from Piton to the model."""

    text: str
    by: Literal["user", "piton"] = "user"
    images: tuple[Image, ...] = ()
    about: str = ""  # names a note that must always be in view
    kind: Literal["said"] = "said"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    thought: str = ""
    thought_field: str = ""  # where the server put the thought, and expects it back
    reasoning: tuple[Reasoning, ...] = ()
    prefix: str = ""  # the digest of the request, if the model ties its reasoning to that
    model: str = ""
    usage: Usage = Usage()
    cut_off: Literal["in text", "in a call", "in thought", "in a loop"] | None = None
    kind: Literal["reply"] = "reply"


@dataclass(frozen=True)
class Result:
    """What came of a call. The model reads `text`; the rest is for Piton and the screen."""

    text: str
    failure: str | None = None
    images: tuple[Image, ...] = ()
    changes: tuple[FileChange, ...] = ()
    not_covered: str | None = None  # why its changes may not all be known, or kept
    effect: str | None = None  # set for a command or the like; its text, unless it was jailed
    git: str | None = None  # the branch and commit before it ran, if it could change anything
    step: int = 0
    seen: SeenFiles = field(default_factory=dict)
    todos: list[Todo] | None = None
    usage: Usage = Usage()  # of the sub-agent whose report it is
    pin: Pin | None = None
    skill: str | None = None  # that it activated
    is_lasting: bool = False  # it has the user's words or the like, and is never masked
    directory: str | None = None  # where the next command starts
    job: str | None = None  # the command, if it is still running
    call_id: str = ""
    tool: str = ""
    kind: Literal["result"] = "result"


@dataclass(frozen=True)
class Summary:
    """Stands in for the entries that a compaction folded."""

    text: str
    usage: Usage = Usage()
    kind: Literal["summary"] = "summary"


@dataclass(frozen=True)
class Restored:
    """A rewind or a revert. It is on no path, and is logged for the files that it changed."""

    text: str
    changes: tuple[FileChange, ...] = ()
    git: str | None = None
    kind: Literal["restored"] = "restored"


Message = Said | Reply | Result | Summary | Restored
Sendable = Said | Reply | Result


@dataclass(frozen=True)
class Preamble:
    """What stands before the messages in every request."""

    system: str
    tools: list[Json]

    @cached_property
    def text(self) -> str:
        return self.system + json.dumps(self.tools, separators=(",", ":"))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Prompt:
    """One request, before a provider puts it in its own format."""

    system: str
    messages: list[Sendable]
    tools: list[Json]  # {"name", "description", "parameters"}
    max_tokens: int
    effort: Effort | None = None
    session: str = ""  # requests that share it are sent to the same cache
    warmer_by: float = 0  # than the usual temperature

"""Everything that a run reports. Front ends, the trace and the Python API read the same union."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import ClassVar, Literal

from .data import Json
from .messages import Todo, Usage

Status = Literal["done", "error", "needs_approval", "paused", "limit", "cancelled"]
Purpose = Literal["step", "summary", "memory"]


@dataclass(frozen=True)
class NodeStarted:
    type: ClassVar = "node_started"
    node: str


@dataclass(frozen=True)
class Planned:
    """The next request. If it has more tokens than `room`, it is compacted first."""

    type: ClassVar = "planned"
    tokens: int
    room: int
    window: int
    whole: int  # messages
    stubs: int
    has_summary: bool


@dataclass(frozen=True)
class Text:
    """The next piece of the model's reply."""

    type: ClassVar = "text"
    text: str


@dataclass(frozen=True)
class Thought:
    """The next piece of the model's reasoning."""

    type: ClassVar = "thought"
    text: str


@dataclass(frozen=True)
class ModelEnded:
    """One request is over. If it has a `failure`, none of its calls will run."""

    type: ClassVar = "model_ended"
    model: str
    purpose: Purpose
    seconds: float
    usage: Usage = field(default_factory=Usage)
    failure: str | None = None
    calls: tuple[str, ...] = ()  # the tools that it called


@dataclass(frozen=True)
class Retrying:
    """A request has failed, and is sent again after `seconds`."""

    type: ClassVar = "retrying"
    kind: str
    message: str
    seconds: float
    attempt: int
    attempts: int


@dataclass(frozen=True)
class Traffic:
    """A request or a piece of its response, as the provider has it. Only with `debug_llm`."""

    type: ClassVar = "traffic"
    direction: Literal["request", "response", "error"]
    body: Json


@dataclass(frozen=True)
class Question:
    """A call that waits for approval."""

    type: ClassVar = "question"
    id: str
    tool: str
    arguments: Json
    reason: str
    preview: str
    is_drastic: bool = False  # a deletion or a very large change, which should stand out
    rules: list[str] = field(default_factory=list)  # that would allow such a call from now on


@dataclass(frozen=True)
class ToolStarted:
    type: ClassVar = "tool_started"
    id: str
    tool: str
    subject: str  # the path, pattern or command
    diff: str = ""  # of the file change that is about to be made


@dataclass(frozen=True)
class ToolOutput:
    """The next piece of a running command's output."""

    type: ClassVar = "tool_output"
    id: str
    text: str


@dataclass(frozen=True)
class ToolEnded:
    """Also sent, with no `ToolStarted`, for a call that was refused or could not be understood."""

    type: ClassVar = "tool_ended"
    id: str
    tool: str
    subject: str
    text: str
    seconds: float
    failure: str | None = None
    todos: list[Todo] | None = None


@dataclass(frozen=True)
class AgentProgress:
    """What a sub-agent is doing. Its own events are in its own session."""

    type: ClassVar = "agent_progress"
    call: str  # that started it
    agent: str
    name: str  # its role, or its name in a team
    doing: str
    steps: int
    usage: Usage


@dataclass(frozen=True)
class Notice:
    """Something was skipped, degraded or is being waited for."""

    type: ClassVar = "notice"
    text: str


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str


@dataclass(frozen=True)
class Done:
    """The last event of a run. Steps, files and usage are those of the whole turn so far."""

    type: ClassVar = "done"
    session: str | None
    status: Status
    response: str = ""
    error: Failure | None = None
    steps: int = 0
    pending: tuple[Question, ...] = ()
    changed_files: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)


Event = (
    NodeStarted
    | Planned
    | Text
    | Thought
    | ModelEnded
    | Retrying
    | Traffic
    | Question
    | ToolStarted
    | ToolOutput
    | ToolEnded
    | AgentProgress
    | Notice
    | Done
)
Emit = Callable[[Event], None]


def as_json(event: Event) -> Json:
    """The form that `--events` prints. `Done` becomes the object of `--json`."""
    fields = asdict(event)
    if isinstance(event, Done):
        pending = [question_as_json(question) for question in event.pending]
        return fields | {"pending": pending}
    return {"type": event.type, **fields}


def question_as_json(question: Question) -> Json:
    return {key: getattr(question, key) for key in ("id", "tool", "arguments", "reason", "preview")}

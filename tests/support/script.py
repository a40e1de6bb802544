"""What the fake model answers. A test lists these in order."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ScriptedCall:
    name: str
    arguments: dict | str  # text is sent as it is, so it may be broken
    id: str | None = None

    @property
    def encoded(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple[ScriptedCall, ...] = ()
    thought: str = ""
    is_redacted: bool = False  # the thought, by Claude
    finish: str | None = None
    deltas: list[dict] | None = None  # sent in place of those that the fields above would give
    status: int = 200
    body: object = None  # of an error
    headers: dict = field(default_factory=dict)
    piece: int = 24  # characters in a chunk
    delay: float = 0  # before each chunk
    drop_after: int | None = None  # chunks; then the connection is cut
    end_after: int | None = None  # chunks; then the stream ends properly, with no finish reason
    failure_in_stream: str | None = None


def say(text, **more):
    return Turn(text=text, **more)


def call(tool, /, **arguments):
    return Turn(calls=(ScriptedCall(tool, arguments),))


def bash(command, **arguments):
    return call("bash", command=command, **arguments)


def together(*turns):
    return Turn(calls=tuple(scripted for turn in turns for scripted in turn.calls))


def fail(status, message="scripted failure", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Turn(status=status, body={"error": {"message": message}}, headers=headers)


def refuse(kind):
    """An error of this kind, as the service that is asked would give it."""
    return lambda request: refusal(*request.wire.refusal(kind))


def refusal(status, body, headers):
    return Turn(status=status, body=body, headers=headers)

"""From the flags of `amend`, or a document in the user's editor, to an amendment."""

import json
import os
import shlex
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.data import Json
from ..core.disk import open_private
from ..core.errors import UsageError
from ..core.messages import Result, Said
from ..core.text import decode
from .chat import Chat
from .request import Person, Printed

if TYPE_CHECKING:
    from ..graph import Session

_MOST_EDITABLE = 60


@dataclass(frozen=True)
class Flags:
    arguments: str | None
    call: str | None
    result: str | None
    reword: str | None
    entry: int | None
    message: str | None
    model: str | None


async def amend(session: "Session", person: Person, flags: Flags) -> Printed:
    await session.debugger.settle()
    has_flags = any(value is not None for value in astuple(flags))
    changes = await (_from_flags(session, flags) if has_flags else _from_editor(session, person))
    checkpoint = await session.debugger.amend(**changes)
    outcome = {"session": session.id, "status": session.status, "checkpoint": checkpoint}
    asked = ", ".join(question.id for question in await session.pending())
    return outcome, f"Amended, as {checkpoint}. " + (
        f"Waiting for approval: {asked}" if asked else "Resume to go on."
    )


async def run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode:
        raise UsageError("The editor failed, so nothing was changed. Set EDITOR, or use flags.")


async def _from_flags(session: "Session", flags: Flags) -> Json:
    changes: Json = {"message": flags.message, "model": flags.model, "texts": {}}
    if flags.arguments is not None:
        waiting = [call["id"] for call in (await session.timeline.inspect())["calls"]]
        if flags.call is None and len(waiting) != 1:
            raise UsageError(
                f"Name the call with --call. Those waiting: {', '.join(waiting) or 'none'}."
            )
        changes["arguments"] = {
            flags.call or waiting[0]: _object_in(flags.arguments, "--arguments")
        }
    entries = await session.timeline.entries_in_view()
    results = [entry.id for entry in entries if isinstance(entry.message, Result)]
    said = [e.id for e in entries if isinstance(e.message, Said) and e.message.by == "user"]
    for text, candidates in ((flags.result, results), (flags.reword, said)):
        if text is not None and not (flags.entry or candidates):
            raise UsageError("The model sees nothing of that kind yet.")
        if text is not None:
            changes["texts"][flags.entry or candidates[-1]] = text
    return changes


async def _from_editor(session: "Session", person: Person) -> Json:
    entries = (await session.timeline.entries_in_view())[-_MOST_EDITABLE:]
    calls = (await session.timeline.inspect())["calls"]
    before: Json = {
        "model": session.model,
        "add_message": "",
        "waiting_calls": {call["id"]: call["arguments"] for call in calls},
        "messages": {f"{e.id} {e.message.kind}": e.message.text.split("\n") for e in entries},
    }
    path = session.trace_path.with_name("amendment.json")
    with open_private(path, "w") as file:
        file.write(json.dumps(before, indent=2, ensure_ascii=False).encode())
    await (person.edit_file if isinstance(person, Chat) else run_editor)(path)
    try:
        return _differences(before, _object_in(decode(path.read_bytes()), str(path)))
    except (KeyError, TypeError, AttributeError):
        advice = "Change only values: without one of its parts the history would be invalid."
        raise UsageError(f"{advice} Your text is still in {path}.") from None


def _differences(before: Json, after: Json) -> Json:
    if any(list(after[part]) != list(before[part]) for part in ("waiting_calls", "messages")):
        raise KeyError
    calls, messages = before["waiting_calls"], before["messages"]
    return {
        "model": after["model"] if after["model"] != before["model"] else None,
        "message": after["add_message"].strip() or None,
        "arguments": {
            call: dict.fromkeys(calls[call]) | arguments  # None takes out those that were removed
            for call, arguments in after["waiting_calls"].items()
            if arguments != calls[call]
        },
        "texts": {
            int(key.split()[0]): lines if isinstance(lines, str) else "\n".join(lines)
            for key, lines in after["messages"].items()
            if lines != messages[key]
        },
    }


def _object_in(text: str, source: str) -> Json:
    try:
        value: Any = json.loads(text)
    except ValueError as error:
        raise UsageError(f"{source} is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise UsageError(f"{source} must hold a JSON object.")
    return value

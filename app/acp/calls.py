"""A tool call as an editor draws it: a card with a title, a kind, places and content."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp.schema import (
    ContentToolCallContent,
    FileEditToolCallContent,
    TextContentBlock,
    ToolCallLocation,
    ToolCallUpdate,
)

from ...core.data import Json
from ...core.events import Question, ToolStarted
from ...core.messages import Result
from ...core.text import one_line, printable, storable
from ...workspace.diff import first_changed_line
from ..transcript import fenced

_KINDS: Json = {
    **dict.fromkeys(("read", "ls", "job_output"), "read"),
    **dict.fromkeys(("write", "edit"), "edit"),
    **dict.fromkeys(("grep", "find", "repo_map", "recall", "find_tools"), "search"),
    **dict.fromkeys(("bash", "job_stop"), "execute"),
    **dict.fromkeys(("web_fetch", "web_search", "browser"), "fetch"),
    **dict.fromkeys(("todo", "task", "team_member"), "think"),
    "delete": "delete",
    "propose_plan": "switch_mode",
}
_CHANGING = ("write", "edit", "delete")


def asking(question: Question, directory: Path) -> ToolCallUpdate:
    """With all of the preview: nobody should approve what they were not shown."""
    card = named(question.id, question.tool, _subject_of(question.arguments), directory)
    warning = "CAREFUL: " if question.is_drastic else ""
    reason = f"{warning}{question.tool}: {question.reason}"
    if question.tool == "propose_plan":
        preview = [_markdown(printable(question.preview))]
    else:
        preview = _changes(question.preview, card)
    card.status, card.content = "pending", [verbatim(reason), *preview]
    card.raw_input = question.arguments
    return card


def started(event: ToolStarted, directory: Path) -> ToolCallUpdate:
    card = named(event.id, event.tool, event.subject, directory)
    card.status, card.content = "in_progress", _changes(event.diff, card) if event.diff else []
    return card


def showing(call_id: str, text: str) -> ToolCallUpdate:
    return ToolCallUpdate(tool_call_id=call_id, content=[verbatim(text)])


def closed(call_id: str, *, has_failed: bool) -> ToolCallUpdate:
    return ToolCallUpdate(tool_call_id=call_id, status="failed" if has_failed else "completed")


def ended(call_id: str, tool: str, text: str, failure: str | None) -> ToolCallUpdate:
    card = closed(call_id, has_failed=bool(failure))
    if failure or tool not in _CHANGING:  # or else its diff stays
        card.content = [verbatim(text)]
    return card


def past(call_id: str, arguments: Json, result: Result, directory: Path) -> ToolCallUpdate:
    card = named(call_id, result.tool, _subject_of(arguments), directory)
    card.status, card.raw_input = "failed" if result.failure else "completed", arguments
    card.content = [verbatim(result.text)]
    if card.locations and result.tool == "edit" and not result.failure:
        old, new = (str(arguments.get(name, "")) for name in ("old_string", "new_string"))
        card.content = [_diff(card.locations[0].path, old, new)]
    return card


def named(call_id: str, tool: str, subject: str, directory: Path) -> ToolCallUpdate:
    title = printable(one_line(tool if tool == "propose_plan" else f"{tool} {subject}", 200))
    card = ToolCallUpdate(tool_call_id=call_id, title=title, kind=_KINDS.get(tool, "other"))
    if subject and tool in ("read", *_CHANGING):
        path = os.path.normpath(directory / os.path.expanduser(storable(subject)))
        card.locations = [ToolCallLocation(path=path)]
    return card


def verbatim(text: str) -> ContentToolCallContent:
    """Editors read text as Markdown."""
    return _markdown(fenced(printable(text).rstrip("\n")))


def _markdown(text: str) -> ContentToolCallContent:
    return ContentToolCallContent(type="content", content=TextContentBlock(type="text", text=text))


def _subject_of(arguments: Json) -> str:
    """The model sends them in any order."""
    values = [*map(arguments.get, ("command", "pattern", "path")), *arguments.values()]
    return next((value for value in values if isinstance(value, str)), "")


def _changes(preview: str, card: ToolCallUpdate) -> list[Any]:
    """A unified diff as one diff for each hunk, and the card pointed at the first. Else as text."""
    if not (card.locations and (hunks := list(_hunks(preview)))):
        return [verbatim(preview)]
    place, is_new = card.locations[0], preview.startswith("--- /dev/null\n")
    place.line = first_changed_line(preview)
    return [_diff(place.path, None if is_new else old, new) for old, new in hunks]


def _hunks(diff: str) -> Iterator[tuple[str, str]]:
    for hunk in re.split(r"^@@ .*\n", diff, flags=re.MULTILINE)[1:]:
        lines = re.findall(r"^([-+ ])(.*)(\n(?!\\))?", hunk, re.MULTILINE)  # \ marks a last line
        old = "".join(text + end for mark, text, end in lines if mark != "+")
        yield old, "".join(text + end for mark, text, end in lines if mark != "-")


def _diff(path: str, old: str | None, new: str) -> FileEditToolCallContent:
    return FileEditToolCallContent(type="diff", path=path, old_text=old, new_text=new)

"""Making one call happen, and finding out whether an interrupted one did."""

import asyncio
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_json

from ..core.cancelling import before_cancelling
from ..core.errors import ToolError
from ..core.messages import Json, Result
from ..storage.folder import digest_of
from ..tools.tool import ToolContext
from ..workspace.change import Change, bytes_at
from ..workspace.diff import first_changed_line, tally
from ..workspace.syntax import new_syntax_error
from .review import Review, failure_from

_UNKNOWN = Result(
    "Outcome unknown: the call was interrupted. Its effects may have happened; "
    "check before you make it again.",
    "outcome_unknown",
)


async def perform(review: Review, context: ToolContext) -> Result:
    assert review.tool
    try:
        if review.change:
            return await _apply(review.change, context)
        value = await review.tool.run(context, review.arguments)
        if isinstance(value, Result):
            return value
        return Result(value if isinstance(value, str) else to_json(value, fallback=str).decode())
    except (Exception, SystemExit) as error:
        return failure_from(error)


def intent_of(review: Review) -> Json:
    """Kept in the ledger, so that a file can later be compared with what it was to become."""
    if (change := review.change) is None:
        return {}
    return {
        "path": str(change.path),
        "before": _digest(change.before),
        "after": _digest(change.after),
    }


async def recover(review: Review, intent: Json, context: ToolContext) -> Result:
    """The result of a call that started and never finished. It is not run again."""
    if review.tool and review.tool.recovery:
        return await review.tool.recovery(context, review.tool.checked(review.sent))
    if intent:
        path = Path(intent["path"])
        with suppress(OSError, ToolError):
            if _digest(data := bytes_at(path)) == intent["after"]:
                return _changed("The change was made.", path, data, context, is_whole=False)
            if _digest(data) == intent["before"]:
                return Result("Interrupted before anything changed. Send it again.", "cancelled")
    return _UNKNOWN


async def _apply(change: Change, context: ToolContext) -> Result:
    if change.before == change.after:
        return Result(f"{change.name} already has that content.")
    await before_cancelling(asyncio.to_thread(change.apply))
    verb = "Created" if change.before is None else "Deleted" if change.after is None else "Changed"
    added, removed = tally(change.diff)
    where = f" at line {first_changed_line(change.diff)}" if verb == "Changed" else ""
    text = f"{verb} {change.name}{where} (+{added} -{removed}). {change.remark}".rstrip()
    if fault := await asyncio.to_thread(new_syntax_error, change.path, change.before, change.after):
        text += f"\n{fault}"
    return _changed(text, change.path, change.after, context, is_whole=change.is_whole)


def _changed(
    text: str, path: Path, data: bytes | None, context: ToolContext, *, is_whole: bool
) -> Result:
    seen = context.files.note_changed(path, data, is_whole=is_whole)
    return Result(text, changed=(context.places.in_workspace(path),), seen=seen)


def _digest(data: bytes | None) -> str | None:
    return None if data is None else digest_of(data)

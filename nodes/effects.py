"""Making one call happen, and finding out whether an interrupted one did."""

import asyncio

from pydantic_core import to_json

from ..core.cancelling import before_cancelling
from ..core.data import Json
from ..core.messages import Result
from ..tools.tool import ToolContext
from ..workspace.change import Change, remove_drafts
from ..workspace.diff import first_changed_line, tally
from ..workspace.snapshots.versions import digest_in, look_at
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


async def recover(review: Review, intent: Json, context: ToolContext) -> Result:
    """The result of a call that started and never finished. It is not run again."""
    if review.tool and review.tool.recovery:
        return await review.tool.recovery(context, review.tool.checked(review.sent))
    if "path" in intent:
        path = context.places.root / intent["path"]
        version, data = look_at(path)
        if (version and digest_in(version)) == intent["after"]:
            seen = context.files.note_changed(path, data, is_whole=False)
            return Result("The change was made.", seen=seen)
        if version == intent["before"]:
            remove_drafts([path])
            return Result("Interrupted before anything changed. Send it again.", "cancelled")
    return _UNKNOWN


async def _apply(change: Change, context: ToolContext) -> Result:
    if change.before == change.after:
        return Result(f"{change.name} already has that content.")
    await before_cancelling(asyncio.to_thread(change.apply))
    if change.before is None:
        what = f"Created {change.name}"
    elif change.after is None:
        what = f"Deleted {change.name}"
    else:
        what = f"Changed {change.name} at line {first_changed_line(change.diff)}"
    added, removed = tally(change.diff)
    text = f"{what} (+{added} -{removed}). {change.remark}".rstrip()
    if fault := await asyncio.to_thread(new_syntax_error, change.path, change.before, change.after):
        text += f"\n{fault}"
    return Result(
        text, seen=context.files.note_changed(change.path, change.after, is_whole=change.is_whole)
    )

"""Reading and stopping background jobs. The model is offered these once it has started one."""

import time

from ..core.errors import ToolError
from ..core.text import without_terminal_codes
from ..workspace.job import Job
from ..workspace.shell import LARGEST_BACKGROUND_LOG
from .effect import Effect
from .reporting import new_output, report, state_of
from .tool import ToolContext, tool

_USUAL_WAIT = 30
_LONGEST_WAIT = 3600


@tool(effect=Effect.NOTE, is_hidden=True)
async def job_output(context: ToolContext, id: str, wait_for: str = "", timeout: float = 0) -> str:
    """Give a job's new output and its state. First waits until the text wait_for appears, the job
    ends, or timeout seconds pass."""
    job = _job(context, id)
    deadline = time.monotonic() + min(timeout or (_USUAL_WAIT if wait_for else 0), _LONGEST_WAIT)
    position, has_appeared = job.shown, False
    while True:
        was_alive = job.is_alive()
        if wait_for:
            # From a little before the new bytes, since the text may have come in two writes.
            start = max(job.shown, position - 4 * len(wait_for) - 200)
            data, position = job.read(start, LARGEST_BACKGROUND_LOG)
            text = without_terminal_codes(data.decode(errors="replace"))
            has_appeared = wait_for.casefold() in text.casefold()
        if has_appeared or not was_alive or time.monotonic() >= deadline:
            break
        await context.shell.next_news()
    missed = f"{wait_for!r} has not appeared" if wait_for and not has_appeared else ""
    return report(await new_output(job, context.output_bytes), state_of(job), missed)


@tool(effect=Effect.NOTE, is_hidden=True)
async def job_stop(context: ToolContext, id: str) -> str:
    """Stop a job and all its processes."""
    job = _job(context, id)
    was_alive = job.is_alive()
    await context.shell.stop(job)
    return report(
        await new_output(job, context.output_bytes), "stopped" if was_alive else state_of(job)
    )


def _job(context: ToolContext, name: str) -> Job:
    if name not in context.jobs:
        known = ", ".join(context.jobs) or "none"
        raise ToolError(f"There is no job {name}. This session's jobs: {known}.", "bad_arguments")
    return context.shell.job(name)

import signal
from dataclasses import replace
from pathlib import Path

from ..context.clipping import with_gap
from ..core.errors import ToolError, ToolFailure
from ..core.messages import Result
from ..core.text import without_terminal_codes
from ..workspace.job import Ending, Job
from ..workspace.shell import LARGEST_OUTPUT
from .tool import Effect, ToolContext, tool

_USUAL_SECONDS = 120
_LONGEST_COMMAND = 100_000  # the kernel refuses an argument over 128 KiB
_ENDED_BY: dict[str, tuple[ToolFailure, str]] = {
    "stop": ("cancelled", "The user stopped it before it finished; its effects may be partial."),
    "time": ("timeout", "Stopped at its time limit. Give a larger timeout if it needs one."),
    "size": ("failed", f"Stopped after {LARGEST_OUTPUT:,} bytes of output."),
    "disk": ("failed", "Stopped because its output could not be saved. The disk may be full."),
}


@tool(effect=Effect.COMMAND)
async def bash(context: ToolContext, command: str, timeout: float = _USUAL_SECONDS) -> Result:
    """Run a shell command, with no terminal or stdin. timeout is in seconds. Long output is
    shortened for you, so do not pipe it to head or tail. A cd lasts for later commands, but does
    not move the file tools."""
    if not command.strip() or "\0" in command or len(command.encode()) > _LONGEST_COMMAND:
        raise ToolError(
            f"Give a command of 1 to {_LONGEST_COMMAND:,} bytes. Create long files with write.",
            "bad_arguments",
        )
    if not timeout > 0:
        raise ToolError("timeout must be a positive number of seconds.", "bad_arguments")
    stamps = context.files.stamps()
    job = await context.shell.start(
        context.id, command, context.directory, timeout, background=False
    )
    result = await _outcome(context, job)
    return replace(result, seen=context.files.changed_since(stamps))


@bash.recovers
async def _pick_up(context: ToolContext) -> Result:
    job = context.shell.job(context.id)
    job.forestall()
    return await _outcome(context, job)


async def _outcome(context: ToolContext, job: Job) -> Result:
    ending = await context.shell.wait(job, lambda text: context.show(without_terminal_codes(text)))
    failure, remarks = _verdict(ending)
    directory = ending.directory if ending else None
    if directory and Path(directory) != context.directory:
        remarks.append(f"Commands now start in {context.places.shown(directory)}")
    text = f"{output_of(job, context.output_bytes)}\n[{' '.join(remarks)}]".lstrip("\n")
    return Result(text, failure, directory=directory)


def output_of(job: Job, room: int) -> str:
    """Clean text. If it is too long, its start and end, and where to find the rest."""

    def part(start: int, size: int) -> str:
        return without_terminal_codes(job.read(start, size)[0].decode(errors="replace"))

    if (size := job.size()) <= room:
        return part(0, room).rstrip()
    first, last = room // 8, room * 3 // 8
    rest = f"To see them, grep or read {job.log}"
    return with_gap(part(0, first), size - first - last, part(size - last, last).rstrip(), rest)


def _verdict(ending: Ending | None) -> tuple[ToolFailure | None, list[str]]:
    if ending is None:
        return "outcome_unknown", [
            "Outcome unknown: the command died unrecorded. Its effects may have happened; "
            "check before you run it again."
        ]
    if ending.ended_by:
        failure, remark = _ENDED_BY[ending.ended_by]
        return failure, [remark]
    remarks = [f"exit {ending.exit}"]
    if ending.exit < 0:
        remarks = [f"killed by signal {-ending.exit} ({signal.strsignal(-ending.exit)})"]
    if ending.left_running:
        remarks.append(f"Still running: {'; '.join(ending.left_running[:5])}.")
    return "exit_status" if ending.exit else None, remarks

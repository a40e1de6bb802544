import re
from dataclasses import replace

from ..core.data import Json
from ..core.errors import ToolError
from ..core.messages import Result
from ..core.text import without_terminal_codes
from ..workspace.job import Job
from .effect import Effect
from .reporting import how_it_ended, new_output, report
from .tool import ToolContext, tool

_USUAL_SECONDS = 120
_LONGEST_COMMAND = 100_000  # the kernel refuses an argument over 128 KiB
_JAIL_AT_FAULT = re.compile(
    r"read-only file system|EROFS|network is unreachable|could not resolve|name resolution"
    r"|EAI_AGAIN",
    re.IGNORECASE,
)
_NEW_JAIL = "the jail was rebuilt, so restart any job that this must reach on loopback"


@tool(effect=Effect.COMMAND)
async def bash(
    context: ToolContext,
    command: str,
    timeout: float | None = None,
    background: bool = False,
    outside_jail: bool = False,
) -> Result:
    """Run a shell command, with no terminal or stdin. timeout is in seconds, 120 unless in the
    background, which is for servers and watchers. Long output is shortened for you, so do not pipe
    it to head or tail. A cd lasts for later commands, but does not move the file tools."""
    if not command.strip() or len(command.encode()) > _LONGEST_COMMAND:
        raise ToolError(
            f"Give a command of 1 to {_LONGEST_COMMAND:,} bytes. Create long files with write.",
            "bad_arguments",
        )
    if timeout is not None and not timeout > 0:
        raise ToolError("timeout must be a positive number of seconds.", "bad_arguments")
    seconds = timeout or (None if background else _USUAL_SECONDS)
    stamps = context.files.stamps()
    job = await context.shell.start(
        context.id,
        command,
        context.directory,
        context.placement,
        seconds=seconds,
        background=background,
    )
    if background:
        return _started(job, command)
    return replace(await _outcome(context, job, command), seen=context.files.changed_since(stamps))


@bash.recovers
async def _pick_up(context: ToolContext, arguments: Json) -> Result:
    job = context.shell.job(context.id)
    job.forestall()
    if arguments["background"] and job.is_alive():
        return _started(job, arguments["command"])
    return await _outcome(context, job, arguments["command"])


def _started(job: Job, command: str) -> Result:
    text = (
        f"Started job {job.name}. job_output reads or waits for its output, which is also in "
        f"{job.log}; job_stop ends it. You will be told if it ends."
    )
    return Result(text, job=command)


async def _outcome(context: ToolContext, job: Job, command: str) -> Result:
    ending = await context.shell.wait(job, lambda text: context.show(without_terminal_codes(text)))
    output = await new_output(job, context.output_bytes, only_reads=context.placement.only_reads)
    failure, status = how_it_ended(ending)
    if ending and ending.ended_by == "directory":  # the folder is gone
        ended_in = context.places.start
    else:
        ended_in = (ending and ending.directory) or context.directory
    directory = context.places.shown(ended_in)
    # Said with every result while it holds, since an earlier one may have left the context.
    is_elsewhere = directory != "." or context.directory != context.places.start
    left = ending.left_running if ending else []
    has_met_jail = context.placement.jailed and failure and _JAIL_AT_FAULT.search(output)
    text = report(
        output,
        status,
        f"commands now start in {directory}" if is_elsewhere else "",
        f"still running, as job {job.name}: {', '.join(left[:5])}" if left else "",
        "if the jail is the cause, ask to leave it with outside_jail" if has_met_jail else "",
        _NEW_JAIL if job.is_in_new_jail else "",
    )
    if not left and job.shown <= context.output_bytes:
        context.shell.release(job)
    return Result(text, failure, directory=directory, job=command if left else None)

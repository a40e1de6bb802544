"""Telling the model what came of a command. `bash` and the job tools share this."""

import asyncio
import signal

from ..context.clipping import shortened
from ..core.errors import ToolFailure
from ..workspace.job import Ending, Job
from ..workspace.shell import LARGEST_OUTPUT

_ENDED_BY: dict[str, tuple[ToolFailure, str]] = {
    "stop": ("cancelled", "stopped before it finished; its effects may be partial"),
    "time": ("timeout", "stopped at its time limit; give a larger timeout, or set background"),
    "size": ("failed", f"stopped after {LARGEST_OUTPUT:,} bytes of output"),
    "disk": ("failed", "stopped because its output could not be saved; the disk may be full"),
    "directory": ("failed", "nothing ran: the folder of your last cd is not there any more"),
}
_UNKNOWN = (
    "outcome unknown: the command died unrecorded. Its effects may have happened; "
    "check before you run it again"
)


def how_it_ended(ending: Ending | None) -> tuple[ToolFailure | None, str]:
    if ending is None:
        return "outcome_unknown", _UNKNOWN
    if ending.ended_by:
        return _ENDED_BY[ending.ended_by]
    if ending.exit < 0:
        return "exit_status", f"killed by signal {-ending.exit} ({signal.strsignal(-ending.exit)})"
    return "exit_status" if ending.exit else None, f"exit {ending.exit}"


def state_of(job: Job) -> str:
    return "running" if job.is_alive() else how_it_ended(job.ending())[1]


async def new_output(job: Job, room: int, *, only_reads: bool = False) -> str:
    """What the model has not been given, as clean text of a size that it has room for."""
    start = job.shown
    job.shown = job.size()
    size = job.shown - start
    if start > 0:  # a page names the line to read on from, which is known only from the top
        is_wanted = False
    elif only_reads:
        is_wanted = True
    else:
        is_wanted = None

    def shorten() -> str:
        return shortened(
            lambda at, most: job.read(start + at, most)[0], size, room, job.log, is_wanted=is_wanted
        )

    return shorten() if size <= room else await asyncio.to_thread(shorten)


def report(output: str, *remarks: str) -> str:
    return f"{output}\n[{'; '.join(filter(None, remarks))}]".lstrip("\n")

"""The task of a run: the words on the command line, and whatever was piped in."""

import fcntl
import os
import stat
import sys
import termios
import threading

from ..core.errors import UsageError
from ..core.text import decode, encoding_of
from .options import Options

_LARGEST_INPUT = 8_000_000
_PATIENCE_SECONDS = 1


def task_from(options: Options) -> str | None:
    """None to carry on a session, or to wait at the prompt."""
    task = options.task
    if task is None and (options.continues or not options.headless):
        return None
    piped = piped_input(options)
    if task is None:
        task, piped = piped, ""
    if not task.strip():
        raise UsageError('The task is empty. Give one, as in: piton -p "fix the failing test"')
    return f"{task}\n\n<stdin>\n{piped}\n</stdin>" if piped else task


def piped_input(options: Options) -> str:
    if not (options.reads_stdin and _stdin_is_pipe_or_file()):
        return ""
    notice = "piton: waiting for the end of stdin; --no-stdin skips it.\n"
    reminder = threading.Timer(_PATIENCE_SECONDS, sys.stderr.write, [notice])
    reminder.start()
    try:
        data = sys.stdin.buffer.read(_LARGEST_INPUT + 1)
    finally:
        reminder.cancel()
    if len(data) > _LARGEST_INPUT:
        raise UsageError(
            f"Stdin is over {_LARGEST_INPUT:,} bytes. Save it, and name the file in the task."
        )
    if data and encoding_of(data) is None:
        raise UsageError("Stdin is not text. Save it, and name the file in the task.")
    return decode(data).strip("\n") if data else ""


def has_piped_input(options: Options) -> bool:
    """Without waiting for any."""
    if not (options.reads_stdin and _stdin_is_pipe_or_file()):
        return False
    return int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), sys.byteorder) > 0


def _stdin_is_pipe_or_file() -> bool:
    if sys.stdin is None:
        return False
    mode = os.fstat(sys.stdin.fileno()).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode)

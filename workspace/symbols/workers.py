"""Parsing in other processes, which use every core and can be stopped in the middle of a file."""

import asyncio
import json
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from ...core.errors import ToolError
from .tags import Tags

_MOST_WORKERS = 8
_FILES_WORTH_A_WORKER = 100

Receiver = Callable[[str, Tags], None]


async def parse_all(paths: list[str], receive: Receiver) -> None:
    count = min(os.cpu_count() or 1, _MOST_WORKERS, 1 + len(paths) // _FILES_WORTH_A_WORKER)
    waiting = paths[::-1]

    async def work() -> None:
        while waiting:
            await _run_worker(waiting, receive)

    for outcome in await asyncio.gather(*(work() for _ in range(count)), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def _run_worker(waiting: list[str], receive: Receiver) -> None:
    """Until no file is waiting, or one ends the process: that file is taken to have no tags."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", f"{__package__}.parsing"),
        cwd="/",  # so that no module of the workspace is imported, whatever PYTHONPATH says
        stdin=pipe,
        stdout=pipe,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not look like a file that cannot be parsed
    )
    assert process.stdin and process.stdout
    try:
        while waiting:
            path = waiting.pop()
            process.stdin.write(json.dumps(path).encode() + b"\n")
            if length := await process.stdout.readline():
                receive(path, Tags(*marshal.loads(await process.stdout.readexactly(int(length)))))
            elif await process.wait() < 0:
                return receive(path, Tags())
            else:
                raise ToolError(f"The parser failed on {path}. Use grep and find instead.")
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()

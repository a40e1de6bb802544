"""Running one of the user's hooks: JSON on stdin, and a time limit."""

import asyncio
import json
import os
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.data import Json
from ..core.settings import Hook
from ..core.text import storable, without_terminal_codes

_MOST_OUTPUT = 1_000_000


@dataclass(frozen=True)
class Outcome:
    output: str
    failure: str | None


async def run_hook(
    hook: Hook, facts: Json, folder: Path, environment: Mapping[str, str]
) -> Outcome:
    """Through files, so that neither a deaf hook nor a child that it leaves can hold the run up."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(json.dumps(facts).encode())
        given.seek(0)
        try:
            process = await asyncio.create_subprocess_exec(
                *("bash", "-c", hook.command),
                stdin=given,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return Outcome("", f"could not start ({error})")
        try:
            status = await asyncio.wait_for(process.wait(), hook.timeout)
            failure = f"exited with {status}" if status else None
        except TimeoutError:
            failure = f"took over {hook.timeout:g} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        output.seek(0)
        text = output.read(_MOST_OUTPUT).decode(errors="replace")
    return Outcome(storable(without_terminal_codes(text)).strip(), failure)

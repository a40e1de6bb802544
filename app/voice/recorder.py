"""Recording with sox or arecord. The sound comes through a pipe, and is never in a file."""

import asyncio
import os
import shutil
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...core.cancelling import before_cancelling
from ...core.text import one_line
from . import VoiceError

RATE, SAMPLE_BYTES = 16_000, 2  # in one channel, as Whisper hears it
_ARGUMENTS = {
    "rec": f"-q -t raw -r {RATE} -c 1 -b 16 -e signed-integer -",
    "arecord": f"-q -t raw -r {RATE} -c 1 -f S16_LE",
}
# Runs a command, and kills it when stdin closes, as it does even if Piton is killed.
_TETHER = 'exec 3<&0; { read _ <&3; kill -KILL 0; } >/dev/null 2>&1 & exec "$@"'
_SECONDS_TO_FLUSH = 1
_QUIETEST_SPEECH = 160  # of 32,768. Whisper makes up words for silence.


class Recorder:
    def __init__(self) -> None:
        for name in _ARGUMENTS:
            if path := shutil.which(name):
                self.name, self.path = name, path
                return
        raise VoiceError("Recording needs sox or arecord. Install one, as with: apt install sox")

    async def record(self, seconds: int, until: Callable[[], Awaitable[object]]) -> bytes:
        """Samples, until `until` returns or for `seconds`. If it raises, they are dropped."""
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _TETHER, "sh", self.path, *_ARGUMENTS[self.name].split()),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,  # the tether kills its whole group
        )
        assert process.stderr
        sound = asyncio.create_task(_read(process, seconds * RATE * SAMPLE_BYTES))
        complaints = asyncio.create_task(process.stderr.read())
        stop = asyncio.ensure_future(until())
        try:
            await asyncio.wait([sound, stop], timeout=seconds, return_when="FIRST_COMPLETED")
            has_failed = sound.done() and len(sound.result()) < seconds * RATE * SAMPLE_BYTES
        finally:
            stop.cancel()
            await before_cancelling(_end(process, sound, stop))
        if not stop.cancelled():
            stop.result()
        if has_failed:
            said = (await complaints).decode(errors="replace").strip().rpartition("\n")[2]
            why = one_line(said, 200).rstrip(".") or "it gave no reason"
            raise VoiceError(f"{self.name} cannot record ({why}). Check the microphone.")
        return _audible(sound.result())


async def _read(process: Process, most: int) -> bytes:
    assert process.stdout
    try:
        return await process.stdout.readexactly(most)
    except asyncio.IncompleteReadError as ended:
        return ended.partial


async def _end(
    process: Process, sound: asyncio.Future[bytes], stop: asyncio.Future[object]
) -> None:
    """Gently at first, or the last word would stay in the recorder's buffer."""
    assert process.stdin
    with suppress(ProcessLookupError):
        os.kill(process.pid, signal.SIGTERM)  # `terminate` may reap it behind asyncio's back
    await asyncio.wait([sound], timeout=_SECONDS_TO_FLUSH)
    process.stdin.close()
    await asyncio.wait([sound, stop])
    await _read(process, 2**24)  # what came after the limit: a process ends only with its pipes
    await process.wait()


def _audible(sound: bytes) -> bytes:
    sound = sound[: len(sound) - len(sound) % SAMPLE_BYTES]
    if not any(abs(sample) >= _QUIETEST_SPEECH for sample in memoryview(sound).cast("h")):
        raise VoiceError(
            "The recording is silent, so it was not sent. "
            "Check that the microphone is on, and that this terminal may use it."
        )
    return sound

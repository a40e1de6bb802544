"""One dictation, in whichever front end."""

from typing import Protocol

from ...core.configuration import Configuration
from . import VoiceError
from .recorder import Recorder
from .transcriber import Transcriber


class Speaker(Protocol):
    """What a dictation needs of a front end."""

    async def until_stopped(self, seconds: int) -> None:
        """Show that it is recording, for at most so long. May raise `Cancelled`."""
        ...

    def show_transcribing(self) -> None: ...

    def warn(self, text: str) -> None: ...


async def dictated(configuration: Configuration, speaker: Speaker) -> str:
    """Whatever can be checked is checked before the user speaks."""
    voice, was_stopped = configuration.settings.voice, False
    transcriber, recorder = Transcriber(voice, configuration.environment), Recorder()

    async def until_stopped() -> None:
        nonlocal was_stopped
        await speaker.until_stopped(voice.max_seconds)
        was_stopped = True

    sound = await recorder.record(voice.max_seconds, until_stopped)
    if not was_stopped:
        speaker.warn(f"The recording stopped at its limit of {voice.max_seconds} s.")
    speaker.show_transcribing()
    if text := await transcriber.transcribe(sound):
        return text
    raise VoiceError("No words were heard. Try again, nearer to the microphone.")

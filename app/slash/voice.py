from collections.abc import Callable

from ...core.errors import PitonError, UsageError
from .registry import Chat, command


@command("voice", arguments="[status]")
async def voice(chat: Chat, rest: str) -> None:
    """Dictate into the next message; or show how voice is set up."""
    if rest == "status":
        chat.table(_status(chat))
    elif rest:
        raise UsageError("Give /voice or /voice status.")
    else:
        await chat.dictate()


def _status(chat: Chat) -> list[tuple[str, str]]:
    from ..voice.recorder import Recorder
    from ..voice.transcriber import Transcriber

    configuration = chat.session.configuration
    voice = configuration.settings.voice
    return [
        ("Recorder", _or_why_not(lambda: Recorder().path)),
        ("Address", _or_why_not(lambda: Transcriber(voice, configuration.environment).address)),
        ("Model", voice.model),
        ("Language", voice.language or "detected by the server"),
        ("Key", f"from {voice.api_key_env}" if voice.api_key_env else "none is sent"),
        ("Limits", f"{voice.max_seconds} s to speak, {voice.timeout:g} s to transcribe"),
    ]


def _or_why_not(find: Callable[[], str]) -> str:
    try:
        return find()
    except PitonError as error:
        return str(error)

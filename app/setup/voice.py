"""`piton setup --voice`: the server that transcribes, tried and then saved."""

from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import PitonError, UsageError
from ...core.layers import Layer, combine
from ...core.saving import save_keys
from ...core.settings import Voice
from ...core.text import printable
from ..options import is_plain_terminal
from ..outcome import tell
from ..voice import VoiceError
from ..voice.recorder import RATE, SAMPLE_BYTES, Recorder
from ..voice.transcriber import Transcriber
from .command import Wishes, key_from_stdin
from .dialogue import Dialogue
from .draft import variable_for
from .files import save
from .showing import source_of
from .terminal import TerminalDialogue


async def set_up_voice(configuration: Configuration, wishes: Wishes) -> Json:
    if wishes.provider or wishes.table.keys() - {"base_url"}:
        raise UsageError("--voice takes --base-url, --model, and --key-env or --key-stdin.")
    before, url = configuration.settings.voice, wishes.table.get("base_url")
    model, variable, secret = wishes.model or before.model, wishes.key_variable, None
    if wishes.key_on_stdin:
        secret = key_from_stdin()
    elif not (url or wishes.is_scripted):
        url, model, secret = await _asked(TerminalDialogue(plain=is_plain_terminal()), model)
    if not url:
        raise UsageError("Give the address of a Whisper-compatible server, with --base-url.")
    keys = {variable_for("voice", secret, configuration.environment): secret} if secret else {}
    if variable is None and url == before.url:  # the old address's key must not follow to another
        variable = before.api_key_env
    table = {"url": url, "model": model, "api_key_env": next(iter(keys), variable or "")}
    voice = combine([*configuration.layers({})[:-1], Layer("set-up", {"voice": table})]).voice
    if wishes.tests:
        await _prove(voice, configuration.environment | keys)
    save_keys(configuration.home, keys)
    path = save(configuration, wishes.owner, {"voice": table})
    say = tell if wishes.as_json else lambda text: print(printable(text))
    for name in keys:
        say(f"Stored the key as {name} in {configuration.home / '.env'}.")
    say(f"Saved in {path}. /voice dictates.")
    if (source := source_of(("voice", "url"), configuration.layers({}))) != str(path):
        say(f"{source} also sets the address, and wins.")
    try:
        Recorder()
    except VoiceError as error:
        say(str(error))
    return {"path": str(path), "model": model, "keys": [*keys], "tested": wishes.tests}


async def _asked(dialogue: Dialogue, model: str) -> tuple[str, str, str]:
    url = ""
    while not url:
        url = await dialogue.ask("The server's address, such as http://localhost:8000/v1")
    model = await dialogue.ask("The model", model)
    return url, model, await dialogue.ask_secret("The key, if it needs one")


async def _prove(voice: Voice, environment: dict[str, str]) -> None:
    try:
        transcriber = Transcriber(voice, environment)
        tell(f"Sending a second of silence to {transcriber.address}…")
        await transcriber.transcribe(bytes(RATE * SAMPLE_BYTES))
    except PitonError:
        tell("Nothing was saved. --no-test saves without a test call.")
        raise
    tell("It answered.")

"""Before a new session opens: see that it has a model."""

import asyncio

from ...core.catalog import SERVICES
from ...core.configuration import Configuration
from ...core.errors import ProviderError, StorageError, UsageError
from ...providers import weights
from ..outcome import tell
from . import questions
from .dialogue import Dialogue
from .draft import Draft
from .embedded import described
from .finding import Offer, offers
from .wizard import set_up

_OTHER = "Another provider, a server's address or a GGUF file"
_TOUR = "None for now: take the tour (piton demo)"


async def only_offer(configuration: Configuration) -> Offer:
    """With nobody to ask, Piton does not choose whose bill it is."""
    found = await offers(configuration)
    if len(found) == 1:
        return found[0]
    if found:
        choices = " or ".join(f"--model {offer}" for offer in found)
        raise UsageError(f"No model is set. Run `piton setup`, or pass {choices}.")
    keys = ", ".join(s.key_variables[0] for s in SERVICES.values() if s.needs_key)
    raise UsageError(
        f"No model is set, and none was found. Run `piton setup`; or set one of {keys}; "
        "or start Ollama; or set OPENAI_BASE_URL to a server's address; or pass --model "
        "local:FILE.gguf; or download the embedded model with `piton setup --provider local "
        "--yes`. `piton demo` needs no model."
    )


async def model_for_a_script(configuration: Configuration) -> str:
    offer = await only_offer(configuration)
    tell(f"piton: No model is set, so this run uses {offer}. `piton setup` saves a choice.")
    return offer.name


async def model_for_a_person(configuration: Configuration, dialogue: Dialogue) -> str | None:
    """None if they would rather take the tour."""
    dialogue.say("Welcome to Piton. It needs a model; /auth changes your choice later.")
    if found := await offers(configuration):
        chosen = await dialogue.choose("Which one?", [*map(str, found), _OTHER])
        if chosen < len(found):
            return _saved(found[chosen].name, configuration, dialogue)
        return (await set_up(configuration, dialogue)).name
    dialogue.say("No key is in the environment, and no Ollama with a model is running.")
    default = SERVICES["local"].default_model
    try:
        file = await asyncio.to_thread(weights.on_hub, default)
    except (ProviderError, UsageError) as error:
        dialogue.say(f"The embedded model cannot be downloaded. {error}")
        return await _without_the_hub(configuration, dialogue)
    embedded = f"The embedded model: download {described(file)}"
    match await dialogue.choose("Which one?", [embedded, _OTHER, _TOUR]):
        case 0:
            await dialogue.wait_for(lambda: weights.download(file))
            return _saved(f"local:{default}", configuration, dialogue)
        case 1:
            return (await set_up(configuration, dialogue)).name
        case _:
            return None


async def _without_the_hub(configuration: Configuration, dialogue: Dialogue) -> str | None:
    ways = {
        "A GGUF file on this machine": questions.gguf_file,
        "A server's address": questions.server,
        "A hosted provider": questions.provider,
    }
    chosen = await dialogue.choose("What instead?", [*ways, _TOUR])
    if chosen == len(ways):
        return None
    return (await set_up(configuration, dialogue, begin=[*ways.values()][chosen])).name


def _saved(name: str, configuration: Configuration, dialogue: Dialogue) -> str:
    provider, _, model = name.partition(":")
    try:
        dialogue.say(f"Saved in {Draft(configuration, provider, model).save('user')}.")
    except (StorageError, UsageError) as error:
        dialogue.say(f"{error} The choice holds for this session only.")
    return name

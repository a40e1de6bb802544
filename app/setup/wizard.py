"""Set-up with a person: choose, try, save. Nothing is saved before the end."""

import os
from collections.abc import Callable
from pathlib import Path

from ...core.configuration import Configuration
from ...core.errors import Cancelled, PitonError
from ...providers.trial import try_model
from . import questions
from .dialogue import Dialogue
from .draft import Draft
from .embedded import fetch_if_missing
from .files import Owner
from .showing import source_of


async def set_up(
    configuration: Configuration,
    dialogue: Dialogue,
    *,
    begin: questions.Beginning = questions.provider,
    owner: Owner = "user",
    tests: bool = True,
) -> Draft:
    """What was saved."""
    while (draft := await _attempt(configuration, dialogue, begin, tests)) is None:
        begin = questions.provider
    conclude(draft, owner, dialogue.say)
    return draft


async def prove(draft: Draft, say: Callable[[str], None]) -> None:
    say(f"Making a test call to {draft.name}…")
    await try_model(draft.endpoint(), draft.settings)
    say("It answered.")


def conclude(draft: Draft, owner: Owner, say: Callable[[str], None]) -> Path:
    if draft.described.type == "local" and os.path.isfile(os.path.expanduser(draft.model)):
        draft.model = os.path.abspath(os.path.expanduser(draft.model))  # for use from any folder
    path, configuration = draft.save(owner), draft.configuration
    for variable in draft.keys:
        say(f"Stored the key as {variable} in {configuration.home / '.env'}.")
    say(f"Saved {draft.name} in {path}.")
    if (source := source_of(("model",), configuration.layers({}))) != str(path):
        say(f"{source} also sets the model, and wins.")
    return path


async def _attempt(
    configuration: Configuration, dialogue: Dialogue, begin: questions.Beginning, tests: bool
) -> Draft | None:
    """None to start again."""
    untested = None
    try:
        draft = await begin(configuration, dialogue)
        for question in (questions.account, questions.key, questions.model):
            await question(draft, dialogue)
        await fetch_if_missing(draft.endpoint(), dialogue)
        if tests:
            untested = draft
            await prove(draft, dialogue.say)
        return draft
    except Cancelled:
        raise
    except PitonError as error:
        dialogue.say(str(error))
    ways = ["Start again", "Leave", *(["Save it anyway"] if untested else [])]
    if (chosen := await dialogue.choose("What now?", ways)) == 1:
        raise Cancelled("Nothing was saved.")
    return untested if chosen == 2 else None

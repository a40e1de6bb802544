"""`piton setup`: the flags answer what they can, and a person, if there is one, the rest."""

import os
import sys
from dataclasses import dataclass

from ...core.catalog import SERVICES
from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import PitonError, UsageError
from ...core.text import printable
from ...providers.endpoints import providers_in
from ..options import is_plain_terminal
from ..outcome import tell
from . import questions
from .dialogue import Dialogue
from .draft import Draft
from .embedded import fetch_if_missing
from .files import Owner, settings_path
from .finding import best_of, is_self_hosted, listed
from .first_run import only_offer
from .terminal import TerminalDialogue
from .wizard import conclude, prove, set_up


@dataclass(frozen=True)
class Wishes:
    owner: Owner
    provider: str | None
    model: str | None
    table: Json  # of the provider
    key_variable: str | None
    key_on_stdin: bool
    yes: bool
    tests: bool
    as_json: bool

    @property
    def is_scripted(self) -> bool:
        return self.yes or self.as_json or self.key_on_stdin or not _has_terminal()


async def run_setup(configuration: Configuration, wishes: Wishes) -> Json:
    path = settings_path(configuration.home, configuration.project.root, wishes.owner)
    draft = _draft_from(configuration, wishes)
    if wishes.is_scripted or (draft and draft.model and draft.described.type != "local"):
        draft = await _unattended(draft or await _found(configuration), wishes)
    else:

        async def begin(configuration: Configuration, dialogue: Dialogue) -> Draft:
            return draft or await questions.provider(configuration, dialogue)

        dialogue = TerminalDialogue(plain=is_plain_terminal())
        draft = await set_up(
            configuration, dialogue, begin=begin, owner=wishes.owner, tests=wishes.tests
        )
    return {"path": str(path), "model": draft.name, "keys": [*draft.keys], "tested": wishes.tests}


def key_from_stdin() -> str:
    if key := sys.stdin.readline().strip().lstrip("\ufeff"):
        return key
    raise UsageError("The key is empty.")


def _has_terminal() -> bool:
    return os.isatty(0) and sys.stdout.isatty()


def _draft_from(configuration: Configuration, wishes: Wishes) -> Draft | None:
    """None if the flags name no provider."""
    known, name, model = providers_in(configuration.settings), wishes.provider, wishes.model or ""
    table, (prefix, _, rest) = dict(wishes.table), model.partition(":")
    if prefix == name or (name is None and prefix in known):
        name, model = prefix, rest
    if name is None and "base_url" in table:
        kind = table.get("type", "openai")
        name = questions.at_address(configuration, table["base_url"], kind).provider
    if name is None:
        if model or table or wishes.key_variable or wishes.key_on_stdin:
            raise UsageError(f"Name the provider too, with --provider: {', '.join(known)}.")
        return None
    if name not in known:
        if ":" in name or not name.strip() or not table.keys() & {"base_url", "type"}:
            raise UsageError(
                f"There is no provider {name!r}. Give one of {', '.join(known)}; "
                "or a new name without a colon, and --base-url."
            )
        table = {"type": "openai"} | table
    elif known[name].headers and table.get("base_url") not in (None, known[name].base_url):
        raise UsageError(f"{name} has headers for its old address. Give the new one a new name.")
    elif known[name].api_key_env and table.get("base_url") not in (None, known[name].base_url):
        table["api_key_env"] = ""  # the old address's key must not follow it to the new one
    draft = Draft(configuration, name, model, table)
    if wishes.key_variable is not None:
        questions.name_variable(draft, wishes.key_variable)
    if wishes.key_on_stdin:
        questions.store_key(draft, key_from_stdin())
    return draft


async def _found(configuration: Configuration) -> Draft:
    provider, _, model = (await only_offer(configuration)).name.partition(":")
    return Draft(configuration, provider, model)


async def _unattended(draft: Draft, wishes: Wishes) -> Draft:
    draft.model = draft.model or await _default_model(draft, may_ask=wishes.tests)
    if draft.described.type == "local":
        await fetch_if_missing(draft.endpoint(), None, has_consent=wishes.yes)
    if wishes.tests:
        try:
            await prove(draft, tell)
        except PitonError:
            tell("Nothing was saved. --no-test saves without a test call.")
            raise
    conclude(draft, wishes.owner, tell if wishes.as_json else lambda text: print(printable(text)))
    return draft


async def _default_model(draft: Draft, *, may_ask: bool) -> str:
    described = draft.described
    if named := described.default_model or next(iter(described.models), None):
        return named
    usual = SERVICES[described.type].default_model
    if not (may_ask and is_self_hosted(endpoint := draft.endpoint())):
        return usual
    if model := best_of(await listed(endpoint), usual):
        return model
    raise UsageError(f"{endpoint.address} lists no model. Add one there, or give --model.")

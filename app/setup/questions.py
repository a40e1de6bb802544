"""The questions that fill in a draft."""

import os
import re
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from ...core.catalog import SERVICES
from ...core.configuration import Configuration
from ...core.errors import ProviderError, UsageError
from .dialogue import Dialogue
from .draft import Draft, free_name, variable_for
from .finding import best_of, is_self_hosted, listed

Beginning = Callable[[Configuration, Dialogue], Awaitable[Draft]]
_MODELS_SHOWN = 15


async def provider(configuration: Configuration, dialogue: Dialogue) -> Draft:
    labels = {name: service.label for name, service in SERVICES.items()} | {
        name: f"{name} (in your settings)" for name in configuration.settings.providers
    }
    others = {"A server's address": server, "A GGUF file on this machine": gguf_file}
    chosen = await dialogue.choose("Which provider?", [*labels.values(), *others])
    if chosen < len(labels):
        return Draft(configuration, [*labels][chosen])
    return await [*others.values()][chosen - len(labels)](configuration, dialogue)


async def server(configuration: Configuration, dialogue: Dialogue) -> Draft:
    typed = await dialogue.ask("Its address, such as http://localhost:8080/v1")
    try:
        parts = urlsplit(url := (typed if "://" in typed else f"http://{typed}").rstrip("/"))
        is_ollama = parts.port == 11434 and not parts.path
    except ValueError:
        raise UsageError("That is not of the form http://HOST:PORT/PATH.") from None
    url += "" if parts.path or is_ollama else "/v1"
    return at_address(configuration, url, "ollama" if is_ollama else "openai")


def at_address(configuration: Configuration, url: str, kind: str) -> Draft:
    """Under a name of its own, so that it gets no other server's key or headers."""
    others = {n for n, known in configuration.settings.providers.items() if known.base_url != url}
    return Draft(configuration, free_name("server", others), table={"type": kind, "base_url": url})


async def gguf_file(configuration: Configuration, dialogue: Dialogue) -> Draft:
    typed = (await dialogue.ask("Its path")).strip("'\"")
    if not os.path.isfile(path := os.path.abspath(os.path.expanduser(typed))):
        raise UsageError(f"There is no file {path}.")
    return Draft(configuration, "local", path)


async def account(draft: Draft, dialogue: Dialogue) -> None:
    """What the address of a hosted service is made from."""
    described, environment = draft.described, draft.environment
    if described.base_url or SERVICES[described.type].url_variable in environment:
        return
    if described.type == "cloudflare":
        if not (described.account_id or "CLOUDFLARE_ACCOUNT_ID" in environment):
            draft.table["account_id"] = await dialogue.ask("Your account's id")
    elif described.type == "bedrock" and not described.region:
        usual = environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION", "us-east-1")
        draft.table["region"] = await dialogue.ask("The region", usual)


async def key(draft: Draft, dialogue: Dialogue) -> None:
    described, environment = draft.described, draft.environment
    if described.type in ("local", "ollama") or draft.table.get("api_key_env"):
        return
    service = SERVICES[described.type]
    usual = () if described.base_url else service.key_variables
    variables = (described.api_key_env,) if described.api_key_env else usual
    paste = f"Paste it; it is stored in {draft.configuration.home / '.env'}"
    ways = [paste, "Name a variable that holds it"]
    if present := next(filter(environment.get, variables), None):
        ways.insert(0, f"Use the one in {present}")
    elif described.type == "bedrock":
        ways.insert(0, "None: use my AWS credentials")
    elif not described.api_key_env and (described.base_url or service.url_variable in environment):
        ways.insert(0, "It needs none")
    chosen = ways[await dialogue.choose("The key?", ways)]
    if chosen == paste:
        store_key(draft, await dialogue.ask_secret("The key"))
    elif chosen == ways[-1]:
        name_variable(draft, await dialogue.ask("The variable's name"))


def store_key(draft: Draft, secret: str) -> None:
    if not secret:
        raise UsageError("The key is empty.")
    described, environment = draft.described, draft.environment
    service = SERVICES[described.type]
    is_usual = draft.provider == described.type and not described.base_url
    if is_usual and (address := environment.get(service.url_variable)):
        draft.table["base_url"], is_usual = address, False  # the key is that host's alone
    usual_variable = next(iter(service.key_variables), None) if is_usual else None
    variable = described.api_key_env or usual_variable
    # Another key is never overwritten: some other project or provider may be using it.
    if variable is None or variable in os.environ or environment.get(variable, secret) != secret:
        variable = variable_for(draft.provider, secret, environment)
        draft.table["api_key_env"] = variable
    draft.keys[variable] = secret


def name_variable(draft: Draft, variable: str) -> None:
    is_name = re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) or variable in draft.environment
    if not is_name:  # and so not repeated here: it may be the key
        raise UsageError("Give the name of the variable, such as MY_KEY, and not the key itself.")
    draft.table["api_key_env"] = variable


async def model(draft: Draft, dialogue: Dialogue) -> None:
    if draft.model:
        return
    endpoint = draft.endpoint()
    if endpoint.provider.type == "local":
        draft.model = await dialogue.ask("A hub id or a GGUF path", endpoint.model)
        return
    try:
        live = await listed(endpoint)
    except ProviderError as error:
        if error.kind in ("auth", "network"):
            raise
        dialogue.say(f"Its models cannot be listed. {error}")
        live = {}
    default = endpoint.model
    if is_self_hosted(endpoint):
        default = best_of(live, default) or ""
    names = [name for name in dict.fromkeys([default, *endpoint.provider.models, *live]) if name]
    shown = {str(number): name for number, name in enumerate(names[:_MODELS_SHOWN], 1)}
    for number, name in shown.items():
        dialogue.say(f"{number:>3}  {name}")
    if len(names) > len(shown):
        dialogue.say(f"     and {len(names) - len(shown)} more: type part of a name to see them")
    while not draft.model:
        answer = await dialogue.ask("The model, by number or name", default, names)
        draft.model = shown.get(answer, answer)

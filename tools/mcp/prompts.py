"""A server's prompts, as the slash commands /SERVER:PROMPT."""

import re

from ...context.commands import CustomCommand, without_far_mentions, words_in
from ...core.data import Json
from ...core.errors import UsageError
from ...core.text import one_line
from .results import text_of
from .server import Server


def commands_of(server: Server) -> list[CustomCommand]:
    return [_command(server, prompt) for prompt in server.listing.prompts] if server.listing else []


def _command(server: Server, prompt: Json) -> CustomCommand:
    name = re.sub(r"[^\w:-]+", "-", f"{server.name}:{prompt['name']}").lower()
    is_required = {each["name"]: each.get("required") for each in prompt.get("arguments", [])}
    usage = " ".join(k.upper() if needed else f"[{k.upper()}]" for k, needed in is_required.items())

    async def message_for(typed: str) -> str:
        given = _arguments(typed, [*is_required])
        if any(needed and key not in given for key, needed in is_required.items()):
            raise UsageError(f"Use it as /{name} {usage}.")
        answer = await server.request(lambda session: session.get_prompt(prompt["name"], given))
        blocks = [m.content.model_dump(mode="json", exclude_none=True) for m in answer.messages]
        message = "\n\n".join([*map(text_of, blocks), "" if is_required else typed]).strip()
        return without_far_mentions(message, typed)

    about = one_line(prompt.get("description") or f"A prompt of {server.name}.", 80)
    return CustomCommand(name, about, one_line(usage, 40), message_for)


def _arguments(typed: str, names: list[str]) -> dict[str, str]:
    """As NAME=VALUE, or in order. The last takes the words that are left."""
    given, loose = {}, []
    for word in words_in(typed):
        key, equals, value = word.partition("=")
        if equals and key in names:
            given[key] = value
        else:
            loose.append(word)
    left = [name for name in names if name not in given]
    if len(loose) > len(left) > 0:
        loose[len(left) - 1 :] = [" ".join(loose[len(left) - 1 :])]
    return given | dict(zip(left, loose, strict=False))

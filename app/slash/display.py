import asyncio
import re

from ...core.errors import UsageError
from ...core.messages import Reply
from ...core.saving import save_settings
from ...core.text import counted
from .. import clipboard
from ..themes import PALETTES
from .registry import Chat, command

_FENCED = re.compile(r"^([ \t]*)(`{3,}|~{3,})[^\n]*\n(.*?)\n[ \t]*\2", re.DOTALL | re.MULTILINE)


@command("theme", arguments="[NAME]")
async def theme(chat: Chat, name: str) -> None:
    """Choose the colours, now and from now on."""
    names, now = [*PALETTES, "mono"], chat.session.settings.theme
    if not name:
        chosen = await chat.pick("Theme", [(each,) for each in names], names.index(now))
        if chosen is None:
            return
        name = names[chosen]
    if (name := name.lower()) not in names:
        raise UsageError(f"The themes are {', '.join(names)}.")
    await chat.session.configure(theme=name)
    save_settings(chat.session.home / "config.toml", {"theme": name})
    chat.use_theme(name)
    when = " It applies from the next start." if name == "mono" else ""
    chat.say(f"The theme is {name}.{when}")


@command("expand")
async def expand(chat: Chat, _: str) -> None:
    """Show the whole output or diff of each call."""
    chat.expand_calls(True)


@command("collapse")
async def collapse(chat: Chat, _: str) -> None:
    """Show each call briefly."""
    chat.expand_calls(False)


@command("copy", arguments="[code [N]]")
async def copy(chat: Chat, rest: str) -> None:
    """Copy the last answer as the model wrote it; or its last code block, or its Nth."""
    replies = (m.text for m in reversed(await chat.session.messages()) if isinstance(m, Reply))
    if not (text := next(filter(str.strip, replies), "")):
        raise UsageError("There is no answer to copy yet.")
    if rest:
        blocks = [re.sub(f"(?m)^{m[1]}", "", m[3]) for m in _FENCED.finditer(text)]
        named = {f"code {n}": block for n, block in enumerate(blocks, 1)}
        if not (text := (named | {"code": blocks[-1] if blocks else ""}).get(rest, "")):
            raise UsageError(f"Use /copy code N. The answer has {counted(len(blocks), 'block')}.")
    await asyncio.to_thread(clipboard.copy, text)
    chat.say(f"Copied {counted(len(text), 'character')}.")


@command("paste")
async def paste(chat: Chat, _: str) -> None:
    """Put the clipboard's image, files or text in your next message."""
    await chat.paste()

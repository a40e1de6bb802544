from typing import get_args

from ...context.contents import Contents
from ...core.errors import UsageError
from ...core.messages import PinKind
from .registry import Chat, command

_CELLS = 30
_MOST_ITEMS = 200
_INIT = """\
Write an AGENTS.md at the root of this workspace, for coding agents that are new to it. Read the \
README, the build and CI files, and enough code first. Give only what is not plain from the code: \
the exact commands to build, test (one test too) and lint, the layout, the conventions and the \
traps. Keep it under 60 lines. If there is an AGENTS.md or a CLAUDE.md, keep what is right in it."""


@command("context", arguments="[prompt|memory]")
async def context(chat: Chat, part: str) -> None:
    """Show what fills the window; each message and its fate; or the pins and memories."""
    if part == "memory":
        await pin(chat, "")
        chat.say(chat.session.context.memory_index or "There are no memories in the prompt.")
        return
    if part not in ("", "prompt"):
        raise UsageError("Use /context, /context prompt or /context memory.")
    contents = await chat.session.context.contents()
    if part:
        items = contents.items[-_MOST_ITEMS:]
        chat.table([(str(i.entry), i.what, f"{i.tokens:,}", i.fate) for i in items])
    else:
        chat.table(_picture(contents))
    window = contents.budget.window
    chat.say(f"About {contents.tokens:,} of {window:,} tokens ({contents.tokens / window:.0%}).")


@command("compact", "compress", arguments="[FOCUS]")
async def compact(chat: Chat, focus: str) -> None:
    """Fold the conversation into a summary; FOCUS says what matters most."""
    context = chat.session.context
    before = (await context.contents()).tokens
    await chat.cancellable(context.compact(focus))
    chat.say(f"Compacted from about {before:,} tokens to {(await context.contents()).tokens:,}.")


@command("pin", arguments="[[fact|constraint|decision] TEXT]")
async def pin(chat: Chat, rest: str) -> None:
    """List the pins, or add one: it is always sent, word for word."""
    context = chat.session.context
    first, _, others = rest.partition(" ")
    kinds = [kind for kind in get_args(PinKind) if first == kind or first.lower() == f"{kind}:"]
    if rest:
        await context.pin(others if kinds else rest, *kinds)
    if pins := await context.pins():
        chat.table(
            [(str(n), pin.kind, f"by the {pin.by}", pin.text) for n, pin in enumerate(pins, 1)]
        )
    else:
        chat.say("There are no pins.")


@command("unpin", arguments="N")
async def unpin(chat: Chat, number: str) -> None:
    """Remove a pin."""
    pins = {str(n): each for n, each in enumerate(await chat.session.context.pins(), 1)}
    if number not in pins:
        raise UsageError("Give the number of a pin. /pin lists them.")
    await chat.session.context.unpin(pins[number])
    await pin(chat, "")


@command("init")
async def init(chat: Chat, _: str) -> None:
    """Have the model draft an AGENTS.md."""
    await chat.turn(_INIT)


def _picture(contents: Contents) -> list[tuple[str, str, str]]:
    window, reply = contents.budget.window, contents.budget.reply
    free = max(window - reply - contents.tokens, 0)
    rows = []
    for name, tokens in (contents.parts | {"kept for the reply": reply, "free": free}).items():
        cells = min(-(-tokens * _CELLS // window), _CELLS)
        rows.append((name, f"{tokens:>9,}", ("░" if name == "free" else "█") * cells))
    return rows

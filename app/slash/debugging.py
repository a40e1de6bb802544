"""The debugger, after a slash. Those that are also shell commands take the same flags."""

import shlex

import typer

from ...core.errors import UsageError
from ...graph.drawing import as_text
from .. import debugging
from ..cli.common import command_help, commands
from ..request import Changing, Reading
from .registry import Chat, command

_SHARED = {
    "history": "[--path P]",
    "inspect": "[CHECKPOINT]",
    "diff": "[--step N] [--path P]",
    "amend": "[FLAGS]",
    "rewind": "CHECKPOINT [FLAGS]",
    "revert": "[--step N] [--path P]",
    "fork": "[CHECKPOINT] [--into DIR]",
    "bisect": "-- COMMAND...",
}
_FIRST_WORD_IS = {"inspect": "--at", "fork": "--at", "rewind": "--to"}


async def run_shared(chat: Chat, name: str, rest: str) -> None:
    if chat.session.is_new:
        raise UsageError("Nothing has happened in this session yet.")
    if name == "rewind" and not rest:
        raise UsageError("Give a checkpoint, as in /rewind c4. /history lists them.")
    try:
        words = shlex.split(rest)
        if name in _FIRST_WORD_IS and words and not words[0].startswith("-"):
            words.insert(0, _FIRST_WORD_IS[name])
        request = commands(
            [name, chat.session.id, *words], prog_name="piton", standalone_mode=False
        )
    except (ValueError, typer.TyperException) as error:
        raise UsageError(f"{str(error).rstrip('.')}. See /{name} --help.") from None
    if isinstance(request, Reading):
        chat.say((await request.work(chat.session.timeline))[1] or "There are no changes.")
    elif isinstance(request, Changing):
        chat.say((await chat.cancellable(request.work(chat.session, chat)))[1])


def _declare(name: str) -> None:
    async def handler(chat: Chat, rest: str) -> None:
        await run_shared(chat, name, rest)

    handler.__doc__ = command_help()[name]
    aliases = ["state"] if name == "inspect" else []
    command(name, *aliases, arguments=_SHARED[name])(handler)


for _name in _SHARED:
    _declare(_name)


@command("prompt", arguments="[CHECKPOINT]")
async def prompt(chat: Chat, rest: str) -> None:
    """Show the request as the model gets it."""
    await run_shared(chat, "inspect", f"{rest} --prompt")


@command("step", arguments="[TASK]")
async def step(chat: Chat, task: str) -> None:
    """Run one node."""
    await chat.turn(task or None, "node")


@command("next")
async def next_step(chat: Chat, _: str) -> None:
    """Run until just before the next model call."""
    await chat.turn(None, "step")


@command("back")
async def back(chat: Chat, _: str) -> None:
    """Rewind by one node."""
    await chat.session.debugger.settle()
    line = await chat.session.timeline.lineage()
    if len(line) < 2:
        raise UsageError("This is the first checkpoint.")
    # A rewind to `execute` stops at `approve`, so going back must pass both, and any node between.
    line[:-1] = [p for p in line[:-1] if p.stage != "execute" or p.next == "execute"]
    same_place = line[-2].next == line[-1].next == "approve" and len(line) > 2
    await run_shared(chat, "rewind", line[-3 if same_place else -2].name)


@command("undo", arguments="[--force]")
async def undo(chat: Chat, rest: str) -> None:
    """Take back the last turn, with its file changes."""
    planning = chat.session.debugger.plan_undo()
    chat.say((await debugging.restore(chat.session, chat, planning, force=rest == "--force"))[1])


@command("redo", arguments="[--force]")
async def redo(chat: Chat, rest: str) -> None:
    """Bring back the turn that /undo took."""
    planning = chat.session.debugger.plan_redo()
    chat.say((await debugging.restore(chat.session, chat, planning, force=rest == "--force"))[1])


@command("break", arguments="[SPEC|clear [SPEC]]")
async def breakpoints(chat: Chat, rest: str) -> None:
    """List, set or clear breakpoints: NODE, tool:X, path:X, step:N, cost:USD, error."""
    debugger = chat.session.debugger
    verb, _, spec = rest.partition(" ")
    if verb == "clear":
        await debugger.set_breakpoints([b for b in debugger.breakpoints if spec not in ("", b)])
    elif rest:
        await debugger.set_breakpoints([*debugger.breakpoints, rest])
    chat.say(f"Breakpoints: {', '.join(debugger.breakpoints) or 'none'}")


@command("graph")
async def graph(chat: Chat, _: str) -> None:
    """Draw the graph, and mark the node that runs next."""
    if chat.session.is_new:
        chat.say(as_text("START"))
    else:
        point = await chat.session.timeline.at()
        place = f"{point.name}, step {point.state.step}: {point.summary}"
        chat.say(f"{as_text(point.next or 'END')}\n{place}")

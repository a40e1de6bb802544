"""What the keys do that need a session."""

from contextlib import aclosing
from typing import TYPE_CHECKING

from ...core.choices import Mode
from ...workspace.search import files_under
from .. import drawing
from ..drafts import Draft
from ..slash import commands_of
from ..slash.basic import command_rows
from .dialogs.reader import Reader
from .viewer import Block

if TYPE_CHECKING:
    from .chat import ScreenChat

_MOST_FILES = 200_000
_KEYS = [
    ("Enter", "Send. During a run, the message steers it at the next step."),
    ("Ctrl-J, Alt-Enter, \\ Enter", "Start a new line."),
    ("Up, Down, Ctrl-R", "Earlier messages; search them."),
    ("Tab", "Complete a /command or an @path."),
    ("!COMMAND", "Run it, and show the model; with !! only you see it."),
    ("Ctrl-V", "Paste an image, files or text from the clipboard."),
    ("Ctrl-G", "Dictate into the prompt. Ctrl-G or Enter stops, and Esc discards."),
    ("Esc", "Cancel the run, or go back to the prompt."),
    ("Ctrl-C", "Cancel, or clear the prompt; twice, leave."),
    ("Ctrl-D", "Leave, if the prompt is empty."),
    ("Ctrl-\\", "Pause the run at its next checkpoint."),
    ("Ctrl-Y", "Retry, or carry on."),
    ("Shift-Tab", "The next mode."),
    ("Ctrl-P", "All commands."),
    ("PgUp, PgDn", "Scroll. A click opens a call; a drag copies."),
    ("Ctrl-L", "Clear the screen, and not the model's context."),
    ("Ctrl-B", "Show or hide the sidebar."),
    ("Ctrl-T, Ctrl-O", "Go to the sidebar, then its next tab; go to Files."),
    ("In a tab", "Up and Down move, Ctrl-U and Ctrl-D scroll, Enter enlarges."),
    ("In Timeline", "s step, n next, c continue, b breakpoint, a amend, r rewind, f fork."),
]


async def show_help(chat: "ScreenChat") -> None:
    await Reader("Help", [Block(drawing.table(rows)) for rows in (_KEYS, command_rows(chat))]).ask(
        chat.app
    )


async def palette(chat: "ScreenChat") -> None:
    commands = sorted(dict.fromkeys(commands_of(chat).values()), key=lambda command: command.names)
    chosen = await chat.pick("Commands", [(f"/{c.names[0]}", c.help) for c in commands])
    if chosen is None:
        return
    line, arguments = f"/{commands[chosen].names[0]}", commands[chosen].arguments
    if arguments and not arguments.startswith("["):
        chat.app.prompt.draft = Draft(f"{line} {chat.app.prompt.text}", chat.app.prompt.draft.pills)
    else:
        chat.run_line(line)


async def search_history(chat: "ScreenChat") -> None:
    drafts = list({draft.text: draft for draft in reversed(chat.app.prompt.earlier)}.values())
    if (chosen := await chat.pick("Earlier messages", [(d.text,) for d in drafts])) is not None:
        chat.app.prompt.draft = drafts[chosen]


async def next_mode(chat: "ScreenChat") -> None:
    """Never yolo, which should take more than a slip of the hand."""
    access = chat.session.access
    modes: list[Mode] = ["default", "auto-edit", "auto", "plan"]
    modes = [mode for mode in modes if mode != "auto" or access.has_jail]
    await access.set_mode(
        modes[(modes.index(access.mode) + 1) % len(modes) if access.mode in modes else 0]
    )


async def retry(chat: "ScreenChat") -> None:
    if not chat.is_busy:
        chat.run_line("/retry")


async def paste(chat: "ScreenChat") -> None:
    await chat.paste()


async def dictate(chat: "ScreenChat") -> None:
    await chat.speaker.press()


async def files_of(chat: "ScreenChat") -> list[str]:
    """With their folders, from the working directory."""
    start, names = chat.session.directory, set()
    async with aclosing(files_under(start, chat.session.access.folders[0])) as paths:
        async for path in paths:
            names.add(name := path.removeprefix(f"{start}/"))
            while (name := name.rpartition("/")[0]) and f"{name}/" not in names:
                names.add(f"{name}/")
            if len(names) > _MOST_FILES:
                break
    return [name for name in names if name.isprintable()]

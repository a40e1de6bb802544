from .registry import Chat, command, commands_of


def command_rows(chat: Chat) -> list[tuple[str, str]]:
    return sorted(
        (f"{', '.join('/' + name for name in declared.names)} {declared.arguments}", declared.help)
        for declared in dict.fromkeys(commands_of(chat).values())
    )


@command("help")
async def show_help(chat: Chat, _: str) -> None:
    """List the commands and keys."""
    keys = [
        ("!COMMAND", "Run it, and show the model; with !! only you see it."),
        ("Ctrl-C", "Cancel the turn; the session stays."),
        ("Ctrl-\\", "Pause the run at its next checkpoint."),
        ("Ctrl-D", "Leave."),
        ("Alt-Enter", "Start a new line."),
    ]
    chat.table([*command_rows(chat), *keys])


@command("clear")
async def clear(chat: Chat, _: str) -> None:
    """Empty the model's context. The stored history stays."""
    await chat.session.clear()
    chat.say("The context is empty.")


@command("continue", "retry")
async def carry_on(chat: Chat, _: str) -> None:
    """Carry on a turn that was paused, cancelled, failed or met a limit."""
    if chat.session.is_new:
        chat.say("Nothing is unfinished in this session.")
    else:
        await chat.turn(None)


@command("log")
async def log(chat: Chat, _: str) -> None:
    """Give the path of this session's trace."""
    chat.say(str(chat.session.trace_path))


@command("exit", "quit")
async def leave(chat: Chat, _: str) -> None:
    """Leave. The session is saved."""
    chat.leave()

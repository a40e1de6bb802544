from ...core.errors import UsageError
from ..sessions import row_of
from .registry import Chat, command

_MOST_LISTED = 100


@command("sessions", "resume")
async def sessions(chat: Chat, _: str) -> None:
    """List this workspace's sessions."""
    records = (await chat.agent.sessions())[:_MOST_LISTED]
    if not records:
        return chat.say("No sessions yet.")
    ids = [record.id for record in records]
    current = ids.index(chat.session.id) if chat.session.id in ids else None
    chosen = await chat.pick("Sessions", list(map(row_of, records)), current)
    if chosen is not None and chosen != current:
        await chat.switch_to(await chat.agent.resume(ids[chosen]))
    return None


@command("session", arguments="list|load [ID]")
async def session(chat: Chat, rest: str) -> None:
    """List the sessions, or open one; with no ID, the latest other one."""
    verb, _, reference = rest.partition(" ")
    if verb in ("", "list"):
        await sessions(chat, "")
    elif verb != "load":
        raise UsageError("Use /session list or /session load ID.")
    elif (wanted := await _chosen(chat, reference)) != chat.session.id:
        await chat.switch_to(await chat.agent.resume(wanted))


@command("new")
async def new(chat: Chat, _: str) -> None:
    """Start another session. This one is saved."""
    await chat.switch_to(await chat.agent.new_session())


@command("rename", arguments="NAME")
async def rename(chat: Chat, name: str) -> None:
    """Name this session."""
    await chat.session.rename(name)
    chat.say(f"This session is now called {chat.session.name}")


@command("cwd", arguments="[DIR]")
async def cwd(chat: Chat, folder: str) -> None:
    """Show the working directory, or move it within the workspace."""
    if folder:
        await chat.session.change_directory(folder.strip("'\""))
    chat.say(str(chat.session.directory))


async def _chosen(chat: Chat, reference: str) -> str:
    if reference.strip():
        return (await chat.agent.index.find(reference)).id
    for record in await chat.agent.sessions():
        if record.id != chat.session.id:
            return record.id
    raise UsageError("This workspace has no other session.")

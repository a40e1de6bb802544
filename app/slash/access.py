from ...core.choices import MODES
from ...core.errors import UsageError
from .registry import Chat, command


@command("mode", arguments="[MODE]")
async def mode(chat: Chat, name: str) -> None:
    """Show the modes, or change to one."""
    access = chat.session.access
    if not name:
        chat.table([(f"{'*' if m == access.mode else ' '} {m}", text) for m, text in MODES.items()])
        return
    if (chosen := name.lower()) not in MODES:
        raise UsageError(f"The modes are {', '.join(MODES)}.")
    await access.set_mode(chosen)
    chat.say(f"Mode {chosen}: {MODES[chosen]}. Now {access.where_commands_run}.")


@command("auto")
async def auto(chat: Chat, _: str) -> None:
    """Turn mode auto on or off."""
    await mode(chat, "default" if chat.session.access.mode == "auto" else "auto")


@command("permissions", arguments="[allow RULE|revoke N]")
async def permissions(chat: Chat, rest: str) -> None:
    """List the rules, add one for this session, or revoke one."""
    access = chat.session.access
    verb, _, rule = rest.partition(" ")
    numbered = {str(number): listed for number, listed in enumerate(access.permissions(), 1)}
    if verb == "allow" and rule:
        await access.allow(rule)
    elif verb == "revoke" and rule:
        await access.revoke(numbered[rule].rule if rule in numbered else rule)
    elif rest:
        raise UsageError("Use /permissions, /permissions allow RULE or /permissions revoke N.")
    if rules := access.permissions():
        chat.table([(str(n), p.verdict, p.rule, p.source) for n, p in enumerate(rules, 1)])
    else:
        chat.say("There are no rules.")


@command("add-dir", arguments="[DIR]")
async def add_dir(chat: Chat, folder: str) -> None:
    """Let Piton work in another folder too."""
    if folder:
        await chat.session.access.add_folder(folder.strip("'\""))
    chat.say("\n".join(map(str, chat.session.access.folders)))

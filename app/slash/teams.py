import shlex

from ...core.errors import UsageError
from ...workspace.scope import checked_scope
from ..drawing import dollars
from .registry import Chat, command

_MOST_AGENTS_LISTED = 30


@command("team", arguments="[start NAME [MEMBER:ROLE...]|status|stop|list|delete NAME]")
async def team(chat: Chat, rest: str) -> None:
    """Hand your messages to a named team, or see the sub-agents."""
    teams = chat.session.team
    match rest.split():
        case ["start", name, *members]:
            pairs = [
                (member, role or "general")
                for member, _, role in (m.partition(":") for m in members)
            ]
            started = await teams.start(name, pairs)
            chat.table(started.members)
            chat.say(f"Your messages now go to {started.members[0][0]}. /team stop ends that.")
        case ["stop"]:
            chat.cancel()
            await teams.stop()
            chat.say("No team is at work.")
        case ["list"]:
            rows = [(t.name, " ".join(map(":".join, t.members))) for t in await teams.all()]
            chat.table(rows or [("There are no teams.",)])
        case ["delete", name]:
            await teams.delete(name)
            chat.say(f"Deleted the team {name}.")
        case [] | ["status"]:
            await _show_status(chat)
        case _:
            raise UsageError(
                "Use /team start NAME [MEMBER:ROLE...], status, stop, list or delete NAME."
            )


async def _show_status(chat: Chat) -> None:
    teams, rows = chat.session.team, []
    chat.say(f"The team {teams.name} takes your messages." if teams.name else "No team is at work.")
    for agent in (await teams.agents())[-_MOST_AGENTS_LISTED:]:
        assert agent.attempt
        role = agent.attempt.brief.member or agent.attempt.brief.role.name
        rows.append((agent.id, role, agent.status, dollars(agent.usage.cost), agent.name))
    if rows:
        chat.table([("agent", "role", "status", "cost", "work"), *rows])


@command("workflow", arguments="[react|team]")
async def workflow(chat: Chat, name: str) -> None:
    """Work alone (react), or coordinate sub-agents (team)."""
    if name:
        await chat.session.configure(workflow=name.lower())
    chat.say(f"The workflow is {chat.session.settings.workflow}.")


@command("tasks")
async def tasks(chat: Chat, _: str) -> None:
    """Show the project's task board."""
    lines = [task.line for task in await chat.session.team.board.all()]
    chat.say("\n".join(lines) or "There are no tasks.")


@command("scope", arguments="[GLOB... [-- CRITERIA]|none]")
async def scope(chat: Chat, rest: str) -> None:
    """Show or set which files may change, and what counts as done."""
    globs, _, criteria = f"{rest} ".partition("-- ")
    if rest == "none":
        await chat.session.configure(scope=[], acceptance="")
    elif rest:
        try:
            wanted = list(checked_scope(shlex.split(globs))) or chat.session.settings.scope
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        acceptance = criteria.strip() or chat.session.settings.acceptance
        await chat.session.configure(scope=wanted, acceptance=acceptance)
    settings = chat.session.settings
    chat.say(f"May change: {' '.join(settings.scope) or 'any file'}")
    if settings.acceptance:
        chat.say(f"Done when: {settings.acceptance}")


@command("verify", arguments="[COMMAND|none|skip]")
async def verify(chat: Chat, rest: str) -> None:
    """List the checks, add one or remove all; skip ends this turn without them."""
    session = chat.session
    if rest == "skip":
        await session.skip_checks()
        return chat.say("Skipped the checks.")
    if rest:
        await session.configure(verify=[] if rest == "none" else [{"command": rest}])
    rows = [(check.name, check.command, " ".join(check.paths)) for check in session.settings.verify]
    return chat.table(rows or [("There are no checks.",)])

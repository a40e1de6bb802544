"""When the user's hooks run, and what comes of them."""

from dataclasses import replace
from fnmatch import fnmatchcase

from ..context.clipping import clipped
from ..core.data import Json
from ..core.events import Notice
from ..core.messages import Result
from ..core.settings import Hook, HookEvent
from ..core.text import one_line
from ..tools.tool import ToolContext
from ..workspace.hooks import Outcome, run_hook
from .review import Review
from .services import Services

_MOST_SENT = 4000  # bytes of one hook's output


def has_hooks(services: Services, event: HookEvent, tool: str = "") -> bool:
    return bool(_hooks(services, event, tool))


async def at_session_start(services: Services) -> list[str]:
    """What they printed, for the model."""
    outcomes = await _run(services, "session_start", {})
    return [_for_the_model(hook, outcome) for hook, outcome in outcomes if outcome.output]


async def at_turn_end(services: Services, response: str) -> None:
    await _run(services, "turn_end", {"response": response})


async def refusal_by_hook(review: Review, services: Services) -> Result | None:
    """One that breaks or hangs refuses too: a guard must not fail open."""
    for hook, outcome in await _run(services, "before_tool", {}, review):
        if outcome.failure:
            return Result(f"Refused by a hook. {_for_the_model(hook, outcome)}", "refused")
    return None


async def after_tool(
    review: Review, result: Result, context: ToolContext, services: Services
) -> Result:
    if not has_hooks(services, "after_tool", review.call.tool):
        return result
    facts = {"result": result.text, "failure": result.failure}
    mine = {name: seen for name, seen in result.seen.items() if seen}
    stamps = context.files.stamps(also=mine)
    outcomes = await _run(services, "after_tool", facts, review)
    said = [
        _for_the_model(hook, outcome)
        for hook, outcome in outcomes
        if outcome.output or outcome.failure
    ]
    rewritten = context.files.changed_since(stamps)
    if rewritten:
        said.append(f"[A hook changed {', '.join(rewritten)}. Read it before you edit it.]")
    return replace(result, text="\n".join([result.text, *said]), seen=result.seen | rewritten)


async def _run(
    services: Services, event: HookEvent, facts: Json, review: Review | None = None
) -> list[tuple[Hook, Outcome]]:
    outcomes, places = [], services.places
    for hook in _hooks(services, event, review.call.tool if review else ""):
        given = {"event": event, "session": services.record.id, "workspace": str(places.root)}
        environment = dict(services.shell.environment)
        if review:
            given |= {"tool": review.call.tool, "arguments": review.sent}
            if isinstance(path := review.arguments.get("path"), str):
                environment["PITON_FILE"] = str(places.resolve(path))
        outcome = await run_hook(hook, given | facts, places.root, environment)
        outcomes.append((hook, outcome))
        if outcome.failure and not review:
            services.emit(Notice(one_line(_for_the_model(hook, outcome), 300)))
        if outcome.failure and event == "before_tool":
            break
    return outcomes


def _hooks(services: Services, event: HookEvent, tool: str) -> list[Hook]:
    return [
        hook
        for hook in services.settings.hooks
        if hook.event == event
        and (not tool or any(fnmatchcase(tool.lower(), glob) for glob in _globs(hook)))
    ]


def _globs(hook: Hook) -> list[str]:
    """Other agents' settings say "Edit|Write"."""
    return [glob.strip() for each in hook.tools for glob in each.lower().split("|")]


def _for_the_model(hook: Hook, outcome: Outcome) -> str:
    heading = f"[The hook `{one_line(hook.command, 60)}` {outcome.failure or 'says'}]"
    return f"{heading}\n{clipped(outcome.output, _MOST_SENT)}".strip()

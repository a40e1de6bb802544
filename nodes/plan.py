"""Take in the user's message, hold the run to its limits, and decide what the next request is."""

from dataclasses import replace

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..context.budget import tokens_in
from ..context.view import tokens_in_view
from ..core.messages import Said
from ..core.text import counted, one_line
from ..tools.reporting import state_of
from .batch import Batch
from .services import Services
from .state import PromptPlan, State, Update

_MOST_UNUSABLE_REPLIES = 3
_MOST_COMPACTIONS = 3
_COUNTERS_AT_REST = {"unusable": 0, "compactions": 0, "blind_compactions": 0}


async def plan(state: State, runtime: Runtime[Services]) -> Update:
    services, update = runtime.context, {}
    if state.message:
        update = await _begin_turn(state, services)
    elif limit := _limit_reached(state, services):
        interrupt({"limit": limit})  # returns when the user says to go on
        update = {"steps_waived": state.steps, **_COUNTERS_AT_REST}
    update |= await _report_ended_jobs(replace(state, **update), services)
    if state.note:
        head = await services.log.append(update.get("head", state.head), Said(state.note, "piton"))
        update |= {"head": head, "note": ""}
    state = replace(state, **update)

    preamble, model = services.preamble, services.model.endpoint.name
    if state.prompt is None or state.prompt["preamble"] != preamble.digest:
        await services.journal.preambles.put(preamble.digest, preamble)
    tokens = tokens_in_view(services.log, state.head, state.cut, model, tokens_in(preamble.text))
    return update | {
        "prompt": PromptPlan(model=model, preamble=preamble.digest, tokens=tokens),
        "too_large": tokens > (await services.budget()).prompt,
        "account": f"planned {counted(tokens, 'token')}",
    }


async def _begin_turn(state: State, services: Services) -> Update:
    """Calls that the last turn left open get their results first, so the history stays valid."""
    batch = await Batch.open(state, services)
    await batch.abandon()
    head = await services.log.append(batch.head, Said(state.message))
    turn = {"head": head, "turn": head, "steps": 0, "steps_waived": 0, **_COUNTERS_AT_REST}
    return (
        batch.update() | turn | {"message": "", "response": "", "answered": False, "undone": None}
    )


async def _report_ended_jobs(state: State, services: Services) -> Update:
    ended = [job for job in map(services.shell.job, state.jobs) if not job.is_alive()]
    if not ended:
        return {}
    commands = services.record.jobs
    note = "\n".join(
        f"[Job {job.name} has ended ({state_of(job)}): {one_line(commands.get(job.name, ''), 80)}]"
        for job in ended
    )
    head = await services.log.append(state.head, Said(note, by="piton"))
    return {
        "head": head,
        "jobs": [name for name in state.jobs if name not in {j.name for j in ended}],
    }


def _limit_reached(state: State, services: Services) -> str | None:
    if state.blind_compactions >= _MOST_COMPACTIONS:
        return (
            "Results keep overflowing the window before the model can read them. "
            "Use a larger model or --context-window, or ask for less at once."
        )
    if state.compactions >= _MOST_COMPACTIONS:
        return (
            f"The request does not fit the window of {services.model.endpoint.name}, even when "
            "compacted. Send a shorter message, or use a larger model or --context-window."
        )
    if state.unusable >= _MOST_UNUSABLE_REPLIES:
        return (
            f"The model's last {state.unusable} replies were empty or cut off. "
            "Raise --max-tokens, or use another --model."
        )
    if state.steps - state.steps_waived >= services.settings.max_steps:
        return (
            f"Stopped at the limit of {counted(services.settings.max_steps, 'step')} (--max-steps)."
        )
    return None

"""Take in the user's message, hold the run to its limits, and decide what the next request is."""

from dataclasses import replace

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..context.budget import tokens_in
from ..context.repetition import NUDGE_AT, repetitions
from ..context.view import tokens_in_view
from ..core.errors import ProviderError
from ..core.messages import Result, Said
from ..core.text import counted, one_line
from ..tools.reporting import state_of
from .batch import Batch
from .limits import limit_reached
from .services import Services
from .state import PromptPlan, State, Update

_REPEATING = (
    f"[You have made the same calls {NUDGE_AT} times, with the same results. "
    "Try something else, or say what stops you.]"
)
_COUNTERS_AT_REST = {"unusable": 0, "compactions": 0, "blind_compactions": 0}


async def plan(state: State, runtime: Runtime[Services]) -> Update:
    services, update = runtime.context, {}
    if state.message:
        update = await _begin_turn(state, services)
    elif limit := limit_reached(state, services):
        interrupt({"limit": limit})  # returns when the user says to go on
        update = {"steps_waived": state.steps, "repeats_since": state.head, **_COUNTERS_AT_REST}
    elif _is_repeating(state, services):
        update = {"head": await services.log.append(state.head, Said(_REPEATING, by="piton"))}
    update |= await _report_ended_jobs(replace(state, **update), services)
    if state.note:
        head = await services.log.append(update.get("head", state.head), Said(state.note, "piton"))
        update |= {"head": head, "note": ""}
    state = replace(state, **update)

    preamble, model = services.preamble, services.model.endpoint.name
    if state.prompt is None or state.prompt["preamble"] != preamble.digest:
        await services.journal.preambles.put(preamble.digest, preamble)
    try:
        budget = await services.budget()
    except ProviderError as error:  # the first word with the server
        services.fall_back(error)
        return update | {"prompt": None, "too_large": False, "account": "the model did not answer"}
    tokens = tokens_in_view(services.log, state.head, state.cut, model, tokens_in(preamble.text))
    return update | {
        "prompt": PromptPlan(model=model, preamble=preamble.digest, tokens=tokens),
        "too_large": tokens > budget.prompt,
        "account": f"planned {counted(tokens, 'token')}",
    }


async def _begin_turn(state: State, services: Services) -> Update:
    """Calls that the last turn left open get their results first, so the history stays valid."""
    batch = await Batch.open(state, services)
    await batch.abandon()
    attached = (services.log[entry].message for entry in state.attached)
    images = tuple(image for each in attached if isinstance(each, Said) for image in each.images)
    head = await services.log.append(batch.head, Said(state.message, images=images))
    turn = {"head": head, "turn": head, "repeats_since": head, "steps": 0, "steps_waived": 0}
    taken_in = {"message": "", "attached": [], "response": "", "answered": False, "undone": None}
    return batch.update() | turn | taken_in | _COUNTERS_AT_REST


def _is_repeating(state: State, services: Services) -> bool:
    has_results = isinstance(services.log[state.head].message, Result) if state.head else False
    return has_results and repetitions(services.log, state.head, state.repeats_since) == NUDGE_AT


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

"""Take in the user's message, hold the run to its limits, and decide what the next request is."""

from dataclasses import replace

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..context.budget import Budget
from ..context.thrift import at_the_window, weigh
from ..core.errors import ProviderError
from ..core.events import Planned
from ..core.messages import Said
from ..core.text import counted
from .batch import Batch
from .hooks import at_session_start
from .limits import hold_to_the_board, limit_reached
from .notes import add_notes
from .services import Services
from .state import PromptPlan, State, Update

_COUNTERS_AT_REST = {"unusable": 0, "compactions": 0, "blind_compactions": 0}


async def plan(state: State, runtime: Runtime[Services]) -> Update:
    services = runtime.context
    update: Update = {}
    if state.message:
        update = await _begin_turn(state, services)
    elif limit := limit_reached(state, services):
        interrupt({"limit": limit})  # returns when the user says to go on
        update = {"steps_waived": state.steps, "repeats_since": state.head, **_COUNTERS_AT_REST}
    await hold_to_the_board(services)
    await services.mcp.before_request()
    try:
        budget = await services.budget()
    except ProviderError as error:  # from asking the server for its window
        return update | {"prompt": None, "too_large": False, "account": services.fall_back(error)}
    update |= await add_notes(replace(state, **update), services, 2 * budget.output_bytes)
    return update | await _next_request(replace(state, **update), services, budget)


async def _begin_turn(state: State, services: Services) -> Update:
    """Calls that the last turn left open get their results first, so the history stays valid."""
    batch = await Batch.open(state, services)
    await batch.abandon()
    attached = (services.log[entry].message for entry in state.attached)
    images = tuple(image for each in attached if isinstance(each, Said) for image in each.images)
    is_first_turn = not (state.head or services.parent)
    from_hooks = await at_session_start(services) if is_first_turn else []
    said = [*(Said(text, by="piton") for text in from_hooks), Said(state.message, images=images)]
    head = (await services.log.extend(batch.head, [*said]))[-1]

    update = batch.update()
    update |= {"head": head, "turn": head, "repeats_since": head, "steps": 0, "steps_waived": 0}
    update |= {"message": "", "attached": [], "response": "", "answered": False, "undone": None}
    update |= {"checking": 0, "failing": [], "rounds": 0, **_COUNTERS_AT_REST}
    if todos := update.get("todos", state.todos):
        update["todos"] = await services.board.as_todos(services.record.id, todos)
    return update


async def _next_request(state: State, services: Services, budget: Budget) -> Update:
    """Size it, masking old results first if that pays."""
    head, cut = state.head, state.cut
    preamble, model = services.preamble, services.model.endpoint.name
    if state.prompt is None or state.prompt["preamble"] != preamble.digest:
        await services.journal.preambles.put(preamble.digest, preamble)
    tokens = services.tokens_in_view(head, cut)

    update: Update = {}
    new_tokens = tokens - (state.prompt["tokens"] if state.prompt else 0)
    is_pressed = False
    if services.may_mask and new_tokens > 0:
        savings, is_pressed = at_the_window(state.savings, tokens, budget.prompt)
        update["savings"], boundary = weigh(services.view(head, cut), savings, tokens, new_tokens)
        if boundary:
            cut = update["cut"] = services.recut(head, cut, {**cut, "masked": boundary})
            tokens = services.tokens_in_view(head, cut)

    view = services.view(head, cut)
    services.log.hold_only(view.entries, view.masked)
    stubs = len(view.masked)
    whole, has_summary = len(view.entries) - stubs, bool(cut["summary"])
    services.emit(Planned(tokens, budget.prompt, budget.window, whole, stubs, has_summary))
    masked = ", after masking old results" if "cut" in update else ""
    return update | {
        "prompt": PromptPlan(model=model, preamble=preamble.digest, tokens=tokens),
        "too_large": is_pressed or tokens > budget.prompt,
        "account": f"planned {counted(tokens, 'token')}{masked}",
    }

"""Ask the model, and log its reply."""

import json

from langgraph.runtime import Runtime

from ..core.errors import ProviderError
from ..core.events import Notice
from ..core.messages import BY_PITON, Call, Prompt, Reply, Said
from ..core.text import one_line, storable
from ..providers.leaks import start_of_leak
from .limits import hold_to_cost
from .services import Services
from .state import OpenCall, State, Update

_CUT_OFF = (
    "Your reply was cut off at the output limit, and no call in it was run. If you were writing "
    "text, go on from where it stopped. If a call, send a smaller one: write a file in parts."
)
_WARMER_EACH_TIME = 0.2  # added to the temperature for each new attempt of a sub-agent
_NUDGES = {  # by what was wrong with the reply
    "cut off": _CUT_OFF,
    "all reasoning": "You reached the output limit while reasoning. Think briefly, then act.",
    "going in circles": "You were repeating yourself, and were stopped. Take the next step.",
    "a call written as text": (
        "You wrote a call in your text or reasoning, where it does not run. Make a real tool call."
    ),
    "empty": "Your reply was empty. Make a tool call, or give your answer.",
}


async def llm(state: State, runtime: Runtime[Services]) -> Update:
    services = runtime.context
    preamble, planned = services.preamble, state.prompt
    current = (services.model.endpoint.name, preamble.digest)
    if state.note or not planned or (planned["model"], planned["preamble"]) != current:
        return {"account": "something changed since the plan"}

    hold_to_cost(services)
    services.prepare_snapshots()
    budget, attempt = await services.budget(), services.record.attempt
    prompt = Prompt(
        preamble.system,
        services.view(state.head, state.cut).history.repaired(),
        preamble.tools,
        budget.reply,
        services.settings.effort,
        services.record.id,
        warmer_by=_WARMER_EACH_TIME * (attempt.number - 1 if attempt else 0),
    )
    try:
        reply = await _call_for_the_team(state, services)
        if reply is None:
            reply = await services.asker("step").ask(prompt)
    except ProviderError as error:
        if error.kind == "overflow":
            services.models.learn_of_overflow(planned["tokens"], error.window, budget)
            smaller = await services.budget()
            fits = smaller.window < budget.window and planned["tokens"] <= smaller.prompt
            return {"too_large": not fits, "account": "the provider found the request too large"}
        return {"account": services.fall_back(error)}
    return await _take_in(reply, state, services, has_tools=bool(preamble.tools))


async def _take_in(reply: Reply, state: State, services: Services, *, has_tools: bool) -> Update:
    """It has calls, or is an answer, or is unusable and gets a nudge."""
    ids = [services.record.new_execution_id() for _ in reply.calls]
    head = await services.log.append(state.head, reply, *services.record_writes())
    update: Update = {
        "head": head,
        "step": state.step + 1,
        "steps": state.steps + 1,
        "compactions": 0,
        "unusable": 0,
    }
    if reply.calls:
        calls = [OpenCall(id=id, entry=head, index=index) for index, id in enumerate(ids)]
        tools = one_line(", ".join(map(_gist, reply.calls)), 100)
        return update | {"calls": calls, "response": "", "account": f"called {tools}"}
    fault = _fault_of(reply, has_tools=has_tools)
    if fault is None or reply.cut_off == "in text":  # an answer may come in several parts
        update["response"] = state.response + reply.text
    else:
        update["response"] = state.response if fault == "empty" else ""
    if fault is None:
        return update | {"answered": True, "account": f"answered: {one_line(reply.text, 60)}"}
    services.emit(Notice(f"The model's reply was {fault}."))
    return update | {
        "head": await services.log.append(head, Said(f"[{_NUDGES[fault]}]", by="piton")),
        "unusable": state.unusable + 1,
        "account": f"the reply was {fault}",
    }


async def _call_for_the_team(state: State, services: Services) -> Reply | None:
    """While a team is started, a turn begins with its members, and the model sums up their work."""
    if state.steps or not services.record.team:
        return None
    team = await services.teams.get(services.record.team)
    if team is None:
        return None
    job, (lead, _) = services.log[state.turn].message.text, team.members[0]
    briefs = (
        {"name": name, "role": role, "prompt": job if name == lead else ""}
        for name, role in team.members
    )
    calls = tuple(Call.by_piton("team_member", brief) for brief in briefs)
    return Reply(calls=calls, model=BY_PITON)


def _fault_of(reply: Reply, *, has_tools: bool) -> str | None:
    if reply.cut_off:
        named = {"in thought": "all reasoning", "in a loop": "going in circles"}
        return named.get(reply.cut_off, "cut off")
    if has_tools and start_of_leak(reply.text.strip() or reply.thought) is not None:
        return "a call written as text"
    return None if reply.text.strip() else "empty"


def _gist(call: Call) -> str:
    call = call.meant
    subject = next((v for v in json.loads(call.arguments).values() if isinstance(v, str)), "")
    return f"{call.tool} {storable(one_line(subject, 50))}".rstrip()

"""Ask the model, and log its reply."""

import json

from langgraph.runtime import Runtime

from ..context.view import messages_in_view
from ..core.errors import ProviderError
from ..core.events import Notice
from ..core.messages import Call, Prompt, Reply, Said
from ..core.text import one_line, storable
from ..providers.asking import Asker
from .services import Services
from .state import OpenCall, State, Update

_CUT_OFF = (
    "[Your reply was cut off at the output limit, and no call in it was run. If you were writing "
    "text, go on from where it stopped. If a call, send a smaller one: write a file in parts.]"
)
_EMPTY = "[Your reply was empty. Make a tool call, or give your answer.]"


async def llm(state: State, runtime: Runtime[Services]) -> Update:
    services = runtime.context
    preamble, planned = services.preamble, state.prompt
    if (
        state.note
        or not planned
        or (planned["model"], planned["preamble"])
        != (
            services.model.endpoint.name,
            preamble.digest,
        )
    ):
        return {"account": "something changed since the plan"}

    services.prepare_snapshots()
    messages = messages_in_view(services.log, state.head, state.cut)
    prompt = Prompt(preamble.system, messages, preamble.tools, (await services.budget()).reply)
    try:
        reply = await Asker(services.model, services.settings, services.emit).ask(prompt)
    except ProviderError as error:
        if error.kind != "overflow":
            raise
        services.learn_of_overflow(planned["tokens"])
        return {"too_large": True, "account": "the provider found the request too large"}

    services.record.usage += reply.usage
    ids = [services.record.new_execution_id() for _ in reply.calls]
    head = await services.log.append(state.head, reply, services.journal.record_write())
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
    # Text that was cut off is the start of the answer, unless it was leading up to a call.
    update["response"] = "" if reply.cut_off == "in a call" else state.response + reply.text
    if reply.cut_off or not reply.text.strip():
        return update | await _ask_again(state, services, reply, head)
    return update | {"answered": True, "account": f"answered: {one_line(reply.text, 60)}"}


async def _ask_again(state: State, services: Services, reply: Reply, head: int) -> Update:
    problem, note = ("cut off", _CUT_OFF) if reply.cut_off else ("empty", _EMPTY)
    services.emit(Notice(f"The model's reply was {problem}."))
    return {
        "head": await services.log.append(head, Said(note, by="piton")),
        "unusable": state.unusable + 1,
        "account": f"the reply was {problem}",
    }


def _gist(call: Call) -> str:
    subject = next((v for v in json.loads(call.arguments).values() if isinstance(v, str)), "")
    return f"{call.tool} {storable(one_line(subject, 50))}".rstrip()

"""Changing what the model will see or do. The log is never edited: it gains a mended branch."""

import json
from dataclasses import dataclass, field, replace

from ...core.data import Json
from ...core.errors import ToolError, UsageError
from ...core.messages import Message, Reply, Result, Said, Usage
from ...core.text import storable
from ...nodes.services import Services
from ...nodes.state import OpenCall, State, Update
from ...storage.log import Entry

WAITING = 0  # in place of an entry, for a message that `plan` has not yet logged


@dataclass(frozen=True)
class Amendment:
    arguments: dict[str, Json] = field(default_factory=dict)  # by the id of a call that is waiting
    texts: dict[int, str] = field(default_factory=dict)  # of messages and results, by entry
    message: str | None = None  # to add
    model: str | None = None


async def amended(
    amendment: Amendment, state: State, next_node: str | None, services: Services
) -> tuple[Update, str | None]:
    """The change to the state, and the node that follows. Raises before anything is stored."""
    if state.checking:  # the checks are on a branch of their own, and begin anew
        if amendment.arguments:
            raise UsageError("These calls are checks, from the settings. /verify changes them.")
        state = replace(state, head=state.checking, calls=[])
        next_node = "plan" if state.message else "verify"
    path = services.log.path(state.head, after=state.cut["folded"])
    texts = dict(amendment.texts)
    waiting_message = storable(texts.pop(WAITING, state.message)) if state.message else ""
    if state.message and not waiting_message.strip():
        raise UsageError("Your message cannot be empty.")
    mended = {entry: _reworded(entry, text, path) for entry, text in texts.items()}
    calls = [_with_arguments(call, amendment, mended, services) for call in state.calls]
    if unknown := amendment.arguments.keys() - {call["id"] for call in state.calls}:
        waiting = ", ".join(call["id"] for call in state.calls) or "none"
        raise UsageError(
            f"{min(unknown)} is not a call that is waiting to run. Those are: {waiting}."
        )
    if amendment.message is not None and (calls or not amendment.message.strip()):
        raise UsageError(
            "A message cannot be empty, or stand between calls and their results. "
            "Step past the calls, or deny them with a reason."
        )
    if amendment.model:
        await services.configure(model=amendment.model)

    copies = await _branch(path, mended, services)
    update: Update = {
        "message": waiting_message,
        "head": copies.get(state.head, state.head),
        "calls": [call | {"entry": copies.get(call["entry"], call["entry"])} for call in calls],
        "checking": 0,
    }
    if amendment.message is not None:
        added = storable(amendment.message)
        if next_node is None or state.message:  # it begins a turn, or joins one that is about to
            return update | {"message": f"{waiting_message}\n\n{added}".strip()}, "plan"
        head = await services.log.append(update["head"], Said(added))
        return update | {"head": head, "answered": False, "response": ""}, "plan"
    if next_node == "verify":  # the model has answered, and has nothing new to reply to
        if last_part := mended.get(state.head):
            earlier_parts = state.response.removesuffix(services.log[state.head].message.text)
            update["response"] = earlier_parts + last_part.text
        return update, "verify"
    if calls and not state.message:
        return update, "approve"
    return update, "plan" if next_node else None


def _reworded(entry_id: int, text: str, path: list[Entry]) -> Message:
    message = next((entry.message for entry in path if entry.id == entry_id), None)
    if message is None:
        raise UsageError(
            f"The model does not see an entry {entry_id}. `piton inspect` lists those it does."
        )
    if not text.strip() and not (isinstance(message, Reply) and message.calls):
        raise UsageError(f"Entry {entry_id} cannot be empty: servers refuse such a history.")
    return replace(message, text=storable(text))


def _with_arguments(
    call: OpenCall, amendment: Amendment, mended: dict[int, Message], services: Services
) -> OpenCall:
    if call["id"] not in amendment.arguments:
        return call
    reply = mended.get(call["entry"], services.log[call["entry"]].message)
    assert isinstance(reply, Reply)
    made = reply.calls[call["index"]]
    old = made.meant
    given = json.loads(old.arguments) | amendment.arguments[call["id"]]
    arguments = {name: value for name, value in given.items() if value is not None}
    try:
        services.toolbox.for_call(old.tool, services.settings).checked(arguments)
    except ToolError as error:
        raise UsageError(str(error)) from None
    new = replace(old, arguments=storable(json.dumps(arguments, ensure_ascii=False)), problem="")
    mended[call["entry"]] = replace(
        reply, calls=tuple(new if each is made else each for each in reply.calls)
    )
    # A new id, so that no answer to the old call covers it.
    return OpenCall(id=services.record.new_execution_id(), entry=call["entry"], index=call["index"])


async def _branch(
    path: list[Entry], mended: dict[int, Message], services: Services
) -> dict[int, int]:
    """Copy the path from the first mended entry on. Returns each copy's id by its original's."""
    tail = [entry for entry in path if mended and entry.id >= min(mended)]
    if not tail:
        return {}
    messages = [_as_copy(mended.get(entry.id, entry.message)) for entry in tail]
    ids = await services.log.extend(tail[0].parent, messages, services.journal.record_write())
    return dict(zip((entry.id for entry in tail), ids, strict=True))


def _as_copy(message: Message) -> Message:
    """What was spent and what was changed happened once, and stay with the original."""
    if isinstance(message, Result):
        return replace(
            message, changes=(), not_covered=None, effect=None, git=None, step=0, usage=Usage()
        )
    return replace(message, usage=Usage()) if isinstance(message, Reply) else message

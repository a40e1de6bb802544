"""Fold older steps into a summary, so that the next request fits. The log keeps them all."""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from ..context import folding
from ..context.budget import bytes_in, tokens_in
from ..context.clipping import clipped
from ..context.view import Cut
from ..core.errors import ProviderError
from ..core.events import Notice
from ..core.messages import Message, Result, Summary, Usage
from ..core.text import counted
from .limits import hold_to_cost
from .services import Services
from .state import State, Update

_LONGEST_NOTES = 2000  # tokens
_LEAST_ROOM = 400


async def compact(state: State, runtime: Runtime[Services]) -> Update:
    services, cut = runtime.context, state.cut
    log = services.log
    for_messages = (await services.budget()).prompt - tokens_in(services.preamble.text)
    room = (
        max(for_messages, _LEAST_ROOM) // 2**state.compactions
    )  # less, each time it was not enough
    entries = log.path(state.head, after=cut["folded"])
    folded = entries[: folding.fold_point(entries, room)]
    update: Update = {"too_large": False, "compactions": state.compactions + 1}
    if not folded and not cut["summary"]:
        return update | {"account": "nothing to fold"}

    if folded and folded == entries and isinstance(entries[-1].message, Result):
        update["blind_compactions"] = state.blind_compactions + 1

    earlier = folding.notes_in(log[cut["summary"]].message.text) if cut["summary"] else ""
    hold_to_cost(services)
    try:
        notes, usage = await _notes(services, earlier, [entry.message for entry in folded], room)
    except ProviderError as error:
        return {"too_large": False, "account": services.fall_back(error)}
    last = folded[-1].id if folded else cut["folded"]
    history = [entry.message for entry in log.path(last, after=cut["cleared"])]
    text = folding.summary_text(history, state.todos, notes, limit=bytes_in(room // 4))

    summary = await log.append(state.head, Summary(text, usage), services.journal.record_write())
    account = f"folded {counted(len(folded), 'message')} into a summary"
    services.emit(Notice(f"The context was full, so Piton {account}."))
    return update | {
        "cut": Cut(cleared=cut["cleared"], folded=last, summary=summary),
        "account": account,
    }


async def _notes(
    services: Services, notes: str, messages: Sequence[Message], room: int
) -> tuple[str, Usage]:
    """Summarised piece by piece, since the whole may not fit; with no model at all if need be."""
    asker = services.asker("summary")
    length, piece_bytes, usage = min(room // 6, _LONGEST_NOTES), bytes_in(room // 2), Usage()
    notes = clipped(notes, bytes_in(length))
    for piece in filter(None, folding.pieces(messages, piece_bytes)):
        written = ""
        try:
            reply = await asker.ask(folding.request_for_notes(notes, piece, piece_bytes, length))
            written, usage = reply.text.strip(), usage + reply.usage
        except ProviderError as error:
            if error.kind not in ("overflow", "request"):
                raise  # it may pass, and the run can be resumed with better notes than none
        notes = clipped(written or folding.notes_without_a_model(notes, piece), bytes_in(length))
    return notes, usage

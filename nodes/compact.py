"""Make the next request fit: mask old results, or else fold older steps into a summary."""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from ..context import folding
from ..context.budget import bytes_in, tokens_in, tokens_of
from ..context.clipping import clipped
from ..context.masking import before_the_kept
from ..context.thrift import after_compaction
from ..context.view import Cut
from ..core.errors import ProviderError
from ..core.events import Notice
from ..core.messages import Message, Result, Said, Summary, Usage
from ..core.text import counted
from .limits import hold_to_cost
from .services import Services
from .state import State, Update

_LONGEST_NOTES = 2000  # tokens
_LEAST_ROOM = 400
_FULL_ENOUGH = 0.35  # of the room; if masking leaves more, a summary is cheaper in the long run


async def compact(state: State, runtime: Runtime[Services]) -> Update:
    services = runtime.context
    update: Update = {"too_large": False, "compactions": state.compactions + 1}
    if not state.compactions and (cut := await _masked_to_fit(state, services)):
        return update | await _moved_to(cut, state, services) | {"account": "masked old results"}
    hold_to_cost(services)
    try:
        update |= await fold(state, services)
    except ProviderError as error:
        return {"too_large": False, "account": services.fall_back(error)}
    if "cut" in update:
        services.emit(Notice(f"The context was full, so Piton {update['account']}."))
    return update


async def fold(
    state: State, services: Services, *, focus: str = "", is_asked_for: bool = False
) -> Update:
    """Put a summary in the place of the older steps. With nothing to fold, there is no new cut."""
    log, cut = services.log, state.cut
    room = await _room(state, services) // 2**state.compactions  # less, each time it was not enough
    entries = log.path(state.head, after=cut["folded"])
    count = folding.fold_point(entries, room, 0 if is_asked_for else room // 4)
    if state.calls:  # their reply stays, for their results to follow
        count = min(count, sum(entry.id < state.calls[0]["entry"] for entry in entries))
    if not count and (is_asked_for or not cut["summary"]):
        return {"account": "nothing to fold"}

    folded = entries[:count]
    earlier = folding.notes_in(log[cut["summary"]].message.text) if cut["summary"] else ""
    steps = folding.for_the_summariser(folded, cut.get("masked", 0))
    notes, usage = await _notes(services, earlier, steps, room, focus)
    last = folded[-1].id if folded else cut["folded"]
    history = log.path(last, after=cut["cleared"])
    text = folding.summary_text(history, state.todos, notes, limit=bytes_in(room // 3))
    summary = await log.append(state.head, Summary(text, usage), *services.record_writes())

    unseen = entries[folding.start_of_unseen(entries) : count]
    is_blind = not is_asked_for and any(isinstance(entry.message, Result) for entry in unseen)
    cut = services.recut(state.head, state.cut, {**cut, "folded": last, "summary": summary})
    return await _moved_to(cut, state, services) | {
        "blind_compactions": state.blind_compactions + is_blind,
        "account": f"folded {counted(count, 'message')} into a summary",
    }


async def _masked_to_fit(state: State, services: Services) -> Cut | None:
    """First what is stale; then the newest reads and results too."""
    if not services.may_mask:
        return None
    entries = services.log.path(state.head, after=state.cut["folded"])
    room = await _room(state, services)
    masked = max(before_the_kept(entries), state.cut.get("masked", 0))
    older = min(folding.fold_point(entries, room, room // 4), folding.start_of_unseen(entries))
    pressed = entries[older - 1].id if older else 0
    most = tokens_in(services.preamble.text) + _FULL_ENOUGH * room
    candidates: list[Cut] = [
        {**state.cut, "masked": masked},
        {**state.cut, "masked": max(masked, pressed), "pressed": pressed},
    ]
    for candidate in candidates:
        cut = services.recut(state.head, state.cut, candidate)
        if candidate != state.cut and services.tokens_in_view(state.head, cut) <= most:
            return cut
    return None


async def _moved_to(cut: Cut, state: State, services: Services) -> Update:
    before, after = (services.tokens_in_view(state.head, each) for each in (state.cut, cut))
    room = (await services.budget()).prompt
    return {"cut": cut, "savings": after_compaction(state.savings, before - after, room)}


async def _room(state: State, services: Services) -> int:
    """For messages that can be masked or folded."""
    entries = services.log.path(state.head, after=state.cut["folded"])
    said = (entry.message for entry in entries if entry.kind == "said")
    standing = (message for message in said if isinstance(message, Said) and message.about)
    fixed = tokens_in(services.preamble.text) + sum(map(tokens_of, standing))
    return max((await services.budget()).prompt - fixed, _LEAST_ROOM)


async def _notes(
    services: Services, notes: str, messages: Sequence[Message], room: int, focus: str
) -> tuple[str, Usage]:
    """Summarised piece by piece, since the whole may not fit; with no model at all if need be."""
    length = min(room // 6, _LONGEST_NOTES)
    piece_bytes = bytes_in(room // 2)
    usage = Usage()
    notes = clipped(notes, bytes_in(length))
    for piece in filter(None, folding.pieces(messages, piece_bytes)):
        request = folding.request_for_notes(notes, piece, piece_bytes, length, focus)
        written = ""
        try:
            if not services.out_of_money:
                reply = await services.asker("summary").ask(request)
                written = reply.text.strip()
                usage += reply.usage
        except ProviderError as error:
            if error.kind not in ("overflow", "request"):
                raise  # it may pass, and the run can be resumed with better notes than none
            services.emit(Notice(f"The summary lists only the calls that were made. {error}"))
        notes = clipped(written or folding.notes_without_a_model(notes, piece), bytes_in(length))
    return notes, usage

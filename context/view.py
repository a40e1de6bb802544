"""From the log, which is never edited, to the messages that the model is sent."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NotRequired

from typing_extensions import TypedDict

from ..core.messages import Call, Message, Reply, Result, Said, Seen, SeenFiles, Sendable
from ..storage.log import ROOT, Entry, MessageLog
from .budget import tokens_of
from .masking import gist_of, reasons_to_mask, stub_of

_NO_RESULT = "This call has no result: it was interrupted, and may or may not have run."


class Cut(TypedDict):
    """Where the view of the log begins. Each is the id of an entry, or 0."""

    cleared: int  # the user wants nothing up to here remembered
    folded: int  # nothing up to here is sent
    summary: int  # stands in for what lies between the two
    masked: NotRequired[int]  # up to here, old output is sent as stubs
    pressed: NotRequired[int]  # up to here, the newest read of a file is too
    # The head when the cut last changed, and the tokens of the request up to that entry.
    size: NotRequired[list[int]]


def cut_at(entry_id: int = ROOT) -> Cut:
    return Cut(cleared=entry_id, folded=entry_id, summary=ROOT)


def entries_in_view(log: MessageLog, head: int, cut: Cut) -> list[Entry]:
    summary = [log[cut["summary"]]] if cut["summary"] else []
    return summary + log.path(head, after=cut["folded"])


def messages_in_view(
    log: MessageLog, head: int, cut: Cut, more: Iterable[Message] = ()
) -> list[Sendable]:
    return repaired([*_as_sent(log, head, cut), *more])


def files_seen(log: MessageLog, head: int, cut: Cut) -> SeenFiles:
    """Each file that the model can still see, as it was then."""
    seen: SeenFiles = {}
    for entry in log.path(head, after=cut["folded"]):
        if entry.kind == "result":
            for path, was in gist_of(entry).seen.items():
                seen[path] = was
                if was and entry.id <= cut.get("pressed", 0):  # its lines are out of view
                    seen[path] = Seen(digest=was["digest"], unread=1)
    return seen


def tokens_in_view(log: MessageLog, head: int, cut: Cut, model: str, fixed: int) -> int:
    """What the provider last counted, plus an estimate for what is new.

    `fixed` is the estimate for the system prompt and the tools.
    """
    tokens = 0
    changed_at, size_then = cut.get("size", (ROOT, 0))
    while head > cut["folded"] or (head and head == changed_at):
        if head == changed_at:  # an earlier count includes what has been masked or folded
            return tokens + size_then
        if head < changed_at:
            break
        message, head = log[head].message, log[head].parent
        tokens += tokens_of(message)
        if isinstance(message, Reply) and message.model == model and message.usage.input_tokens:
            return tokens + message.usage.input_tokens
    return tokens + _estimate(log, head, cut, fixed)


def recut(log: MessageLog, head: int, old: Cut, new: Cut, tokens: int, fixed: int) -> Cut:
    """The new cut with its size, in the provider's tokens as far as the old one showed them."""
    scale = tokens / _estimate(log, head, old, fixed)
    return {**new, "size": [head, int(_estimate(log, head, new, fixed) * max(scale, 1))]}


def _estimate(log: MessageLog, head: int, cut: Cut, fixed: int) -> int:
    return fixed + sum(map(tokens_of, _as_sent(log, head, cut)))


def _as_sent(log: MessageLog, head: int, cut: Cut) -> list[Message]:
    entries = entries_in_view(log, head, cut)
    masked = reasons_to_mask(entries, cut.get("masked", 0), cut.get("pressed", 0))
    return [stub_of(entry) if entry.id in masked else entry.message for entry in entries]


def repaired(history: Iterable[Message]) -> list[Sendable]:
    """A history that every server accepts, whatever went wrong while it was written.

    Each call is followed at once by one result, in call order. No result stands alone, no reply
    is blank, the user speaks first, and neither side speaks twice in a row.
    """
    view: list[Sendable] = []
    results: dict[str, Result] = {}

    def close_calls() -> None:
        if view and isinstance(reply := view[-1], Reply):
            view.extend(
                _as_answer_to(call, results.get(call.id) or Result(_NO_RESULT, call_id=call.id))
                for call in reply.calls
            )

    for message in history:
        if isinstance(message, Result):
            results.setdefault(message.call_id, message)
        elif message.text.strip() or (isinstance(message, Reply) and message.calls):
            close_calls()
            results = {}
            turn = message if isinstance(message, Said | Reply) else Said(message.text, "piton")
            _add_turn(view, turn)
    close_calls()
    return view


def _as_answer_to(call: Call, result: Result) -> Result:
    return result if result.tool == call.tool else replace(result, tool=call.tool)


def _add_turn(view: list[Sendable], message: Said | Reply) -> None:
    last = view[-1] if view else None
    if isinstance(message, Said) and isinstance(last, Said):
        view[-1] = Said(f"{last.text}\n\n{message.text}", images=last.images + message.images)
        return
    if isinstance(message, Reply) and (last is None or isinstance(last, Reply)):
        view.append(Said("Go on.", "piton"))
    view.append(message)

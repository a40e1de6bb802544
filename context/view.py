"""From the log, which is never edited, to the messages that the model is sent."""

from dataclasses import dataclass
from typing import NotRequired

from typing_extensions import TypedDict

from ..core.messages import Message, Reply, Seen, SeenFiles
from ..storage.log import ROOT, Entry, MessageLog
from .budget import tokens_of
from .masking import Reason, gist_of, reasons_to_mask, stub_of
from .repair import History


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


@dataclass(frozen=True)
class View:
    """All that follows from the log, a head and a cut."""

    head: int
    cut: Cut
    entries: list[Entry]
    masked: dict[int, Reason]  # those of them that are sent as stubs
    history: History
    seen: SeenFiles  # each file that the model can still see, as it was then

    @classmethod
    def of(cls, log: MessageLog, head: int, cut: Cut) -> "View":
        entries, masked = _in_view(log, head, cut)
        return cls(ROOT, cut.copy(), [], masked, History(), {})._plus(entries, head)

    def moved_to(self, log: MessageLog, head: int, cut: Cut) -> "View":
        """The same as `of`, but quick for a step that has only added to this one."""
        if cut == self.cut and head >= self.head >= max(cut["folded"], cut.get("masked", 0)):
            new = log.path(head, after=self.head)
            if not new or new[0].parent == self.head:
                return self._plus(new, head)
        return View.of(log, head, cut)

    def _plus(self, new: list[Entry], head: int) -> "View":
        seen, pressed = {**self.seen}, self.cut.get("pressed", 0)
        for entry in (entry for entry in new if entry.kind == "result"):
            for path, was in gist_of(entry).seen.items():
                seen[path] = was
                if was and entry.id <= pressed:  # its lines are out of view
                    seen[path] = Seen(digest=was["digest"], unread=1)
        history = self.history.plus(_as_sent(new, self.masked))
        return View(head, self.cut, self.entries + new, self.masked, history, seen)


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
    entries, masked = _in_view(log, head, cut)
    return fixed + sum(map(tokens_of, _as_sent(entries, masked)))


def _in_view(log: MessageLog, head: int, cut: Cut) -> tuple[list[Entry], dict[int, Reason]]:
    summary = [log[cut["summary"]]] if cut["summary"] else []
    entries = summary + log.path(head, after=cut["folded"])
    return entries, reasons_to_mask(entries, cut.get("masked", 0), cut.get("pressed", 0))


def _as_sent(entries: list[Entry], masked: dict[int, Reason]) -> list[Message]:
    return [stub_of(entry) if entry.id in masked else entry.message for entry in entries]

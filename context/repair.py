"""A history that every server accepts, whatever went wrong while it was written.

Each call is followed at once by one result, in call order. No result stands alone, no reply is
blank, the user speaks first, and neither side speaks twice in a row.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core.messages import Call, Message, Reply, Result, Said, Sendable

_NO_RESULT = "This call has no result: it was interrupted, and may or may not have run."


@dataclass(frozen=True)
class History:
    """It can be added to, so that a step need not repair all that came before it."""

    turns: Sequence[Sendable] = ()
    results: Mapping[str, Result] = field(default_factory=dict)  # since the last turn, by call

    def plus(self, messages: Iterable[Message]) -> "History":
        turns, results = [*self.turns], {**self.results}
        for message in messages:
            if isinstance(message, Result):
                results.setdefault(message.call_id, message)
            elif message.text.strip() or (isinstance(message, Reply) and message.calls):
                turns += _answers(turns, results)
                results = {}
                turn = message if isinstance(message, Said | Reply) else Said(message.text, "piton")
                _add_turn(turns, turn)
        return History(turns, results)

    def repaired(self) -> list[Sendable]:
        return [*self.turns, *_answers(self.turns, self.results)]


def _answers(turns: Sequence[Sendable], results: Mapping[str, Result]) -> list[Result]:
    calls = turns[-1].calls if turns and isinstance(turns[-1], Reply) else ()
    return [_answer_to(call, results.get(call.id)) for call in calls]


def _answer_to(call: Call, result: Result | None) -> Result:
    result = result or Result(_NO_RESULT, call_id=call.id)
    return result if result.tool == call.tool else replace(result, tool=call.tool)


def _add_turn(turns: list[Sendable], message: Said | Reply) -> None:
    last = turns[-1] if turns else None
    if isinstance(message, Said) and isinstance(last, Said):
        turns[-1] = Said(f"{last.text}\n\n{message.text}", images=last.images + message.images)
        return
    if isinstance(message, Reply) and (last is None or isinstance(last, Reply)):
        turns.append(Said("Go on.", "piton"))
    turns.append(message)

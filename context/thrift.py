"""When masking pays. It breaks the provider's cache, so all that follows is paid for again."""

from collections.abc import Sequence, Set

from typing_extensions import TypedDict

from ..storage.log import Entry
from .budget import tokens_of
from .masking import before_the_kept, reasons_to_mask
from .view import View

_CACHED_PRICE = 0.1
_COMPACTION_PRICE = 0.6  # of the room: the summariser reads some, and the rest is sent anew
_STUB_TOKENS = 20
_RISK = 0.04  # of what a run would cost unmasked, may be lost if it ends just after a batch


class Savings(TypedDict):
    """In tokens at the full price."""

    rent: int  # what stale output has cost since the last batch
    credit: int  # what masking has saved so far, plus the risk allowed
    hidden: int  # how much smaller a request is than it would be with no masking


def no_savings() -> Savings:
    return Savings(rent=0, credit=0, hidden=0)


def after_compaction(savings: Savings, tokens_freed: int, room: int) -> Savings:
    credit = savings["credit"] - int(_COMPACTION_PRICE * room)
    return Savings(rent=0, credit=max(credit, 0), hidden=savings["hidden"] + tokens_freed)


def at_the_window(savings: Savings, tokens: int, room: int) -> tuple[Savings, bool]:
    """With no masking, a run is compacted sooner, and is then the cheaper of the two for a while.

    Gives the account with that in it, and whether the credit is so low that Piton should follow.
    """
    price = int(_COMPACTION_PRICE * room)
    if savings["hidden"] and tokens + savings["hidden"] > room:
        savings = {**savings, "credit": savings["credit"] + price, "hidden": room // 4 - tokens}
    is_the_larger = savings["hidden"] < 0
    return savings, is_the_larger and savings["credit"] < price and 2 * tokens > room


def weigh(view: View, savings: Savings, tokens: int, new_tokens: int) -> tuple[Savings, int | None]:
    """The account after one more request, and the entry to mask up to if the time has come."""
    boundary = max(before_the_kept(view.entries), view.cut.get("masked", 0))
    then = reasons_to_mask(view.entries, boundary, view.cut.get("pressed", 0))
    stale, resent = _freed_and_resent(view.entries, view.masked.keys(), then.keys())

    unmasked_cost = _CACHED_PRICE * (tokens + savings["hidden"]) + (1 - _CACHED_PRICE) * new_tokens
    credit = savings["credit"] + _CACHED_PRICE * savings["hidden"] + _RISK * unmasked_cost
    rent = savings["rent"] + _CACHED_PRICE * stale
    price = (1 - _CACHED_PRICE) * (resent - new_tokens)
    loss = price - _CACHED_PRICE * stale
    if stale and rent >= price and loss <= credit:
        hidden = savings["hidden"] + stale
        return Savings(rent=0, credit=int(credit - loss), hidden=hidden), boundary
    return Savings(rent=int(rent), credit=int(credit), hidden=savings["hidden"]), None


def _freed_and_resent(entries: Sequence[Entry], now: Set[int], then: Set[int]) -> tuple[int, int]:
    """If the entries `then` were stubs, and not just those that are `now`: the tokens that would
    go, and those from the first new stub on, which the provider's cache would no longer have."""
    freed = resent = 0
    new = then - now
    if not new:
        return freed, resent
    first = min(new)
    for entry in reversed(entries):
        resent += _STUB_TOKENS if entry.id in then else tokens_of(entry.message)
        if entry.id in new:
            freed += tokens_of(entry.message) - _STUB_TOKENS
        if entry.id == first:
            break
    return freed, resent

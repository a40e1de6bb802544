"""An account of the next request: what is in it, what is left out, and why."""

import json
from collections import Counter
from dataclasses import dataclass

from ..core.messages import Message, Preamble, Reply, Result, Said
from ..core.text import one_line
from ..storage.log import MessageLog
from .budget import Budget, tokens_in, tokens_of
from .masking import stub_of
from .view import Cut, View


@dataclass(frozen=True)
class Item:
    entry: int
    what: str
    tokens: int  # as it is sent
    fate: str  # "whole", or why not


@dataclass(frozen=True)
class Contents:
    budget: Budget
    tokens: int
    parts: dict[str, int]  # estimates, scaled to add up to `tokens`
    items: list[Item]


def contents_of(
    log: MessageLog, head: int, cut: Cut, preamble: Preamble, budget: Budget, tokens: int
) -> Contents:
    parts = Counter(
        {"instructions": tokens_in(preamble.system), "tools": tokens_in(json.dumps(preamble.tools))}
    )
    folded = log.path(cut["folded"], after=cut["cleared"])
    items = [Item(e.id, _gist(e.message), 0, "folded into the summary") for e in folded]
    view = View.of(log, head, cut)
    for entry in view.entries:
        reason = view.masked.get(entry.id)
        size = tokens_of(stub_of(entry) if reason else entry.message)
        parts["stubs" if reason else _part_of(entry.message)] += size
        items.append(
            Item(entry.id, _gist(entry.message), size, f"stub: {reason}" if reason else "whole")
        )
    scaled = {name: size * tokens // parts.total() for name, size in parts.items()}
    return Contents(budget, tokens, scaled, items)


def _part_of(message: Message) -> str:
    if isinstance(message, Said):
        return "your messages" if message.by == "user" else "pins and notes"
    return {"reply": "replies", "result": "results"}.get(message.kind, "summary")


def _gist(message: Message) -> str:
    match message:
        case Reply(calls=calls) if calls:
            return one_line("; ".join(f"{call.tool} {call.arguments[:80]}" for call in calls), 50)
        case Result():
            return one_line(f"result of {message.tool}: {message.text}", 50)
        case _:
            return one_line(f"{message.kind}: {message.text}", 50)

"""From events and stored messages to the blocks of the conversation."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from ...core import events
from ...core.messages import FileChange, Reply, Result, Said
from ...core.messages import Message as Stored
from ...core.spool import Spool
from .. import drawing
from ..markdown import MarkdownStream, Prose
from ..outcome import progress_of
from .blocks import Card, Folding, Message, Thinking, text_blocks
from .viewer import Block, Viewer

_B = TypeVar("_B", bound=Block)
_SECONDS_BETWEEN_FRAMES = 0.05  # for a stream; any faster and it would slow the typing


class Conversation:
    def __init__(self, viewer: Viewer, home: Path) -> None:
        self.cards: list[Card] = []
        self._viewer, self._home, self._spool = viewer, home, Spool(home)
        self._is_expanded = False
        self._running: dict[str, Card] = {}
        self._markdown = MarkdownStream()
        self._thinking: Thinking | None = None
        self._writing: Block | None = None
        self._reply: list[Block] = []  # all that the request under way has streamed
        self._stale: set[Block] = set()

    def clear(self) -> None:
        self._viewer.replace([*self._running.values(), *self._reply])

    def add(self, *blocks: Block) -> None:
        last = next(reversed(self._viewer.blocks), None)
        for block in blocks:
            block.has_gap &= not (isinstance(block, Card) and isinstance(last, Card))
            if isinstance(block, Folding) and self._is_expanded:
                block.open(True)
            self._viewer.blocks.append(last := block)
            self._redraw(block)

    def remove(self, blocks: list[Block]) -> None:
        self._viewer.blocks = [block for block in self._viewer.blocks if block not in blocks]
        self._viewer.move(0)

    def say(self, text: str, style: str = "") -> None:
        is_diff = text.startswith("--- ") and "\n+++ " in text
        blocks = text_blocks(text, drawing.diff if is_diff else partial(drawing.plain, style=style))
        blocks[0].has_gap = True
        self.add(*blocks)

    def expand(self, is_expanded: bool) -> None:
        self._is_expanded = is_expanded
        for block in self._viewer.blocks:
            if isinstance(block, Card | Thinking):
                block.open(is_expanded)
        self._viewer.refresh()

    def open_cards(self, cards: list[Card]) -> None:
        for card in cards:
            card.open(True)
            self._redraw(card)

    def restore(self, messages: Sequence[Stored], diff_of: Callable[[FileChange], str]) -> None:
        self.cards, self._running, self._reply = [], {}, []
        self._viewer.replace([])
        self._spool = Spool(self._home)  # the old one goes with its blocks
        subjects: dict[str, str] = {}
        for message in messages:
            match message:
                case Said(by="user"):
                    self.add(Message(message.text.partition("\n\n<attached ")[0]))
                case Reply():
                    subjects = {call.id: _subject(call.meant.arguments) for call in message.calls}
                    if message.thought.strip():
                        self.add(thinking := Thinking())
                        thinking.finished = self._spool.put(message.thought)
                    if message.text.strip():
                        self.add(Block(self._prose(message.text)))
                case Result(tool=tool, text=text, changes=changes):
                    subject = subjects.get(message.call_id, "")
                    is_edit = changes and message.effect is None
                    diff = cache(partial(diff_of, changes[0])) if is_edit else None
                    self._card(tool, subject, diff).ending = self._spool.put(
                        events.ToolEnded("", tool, subject, text, 0, message.failure, message.todos)
                    )
                case _:
                    pass

    def show(self, event: events.Event) -> None:
        match event:
            case events.Thought():
                self._think(event.text)
            case events.Text():
                self._write(event.text)
            case events.ModelEnded(purpose="step"):
                self._end_reply(is_void=event.failure not in (None, "cut_off", "cancelled"))
            case events.AgentProgress() if card := self._running.get(event.call):
                card.output = f"{event.agent} {progress_of(event)}"
                self._redraw(card)
            case events.ToolStarted() if event.id not in self._running:
                diff = self._spool.put(event.diff) if event.diff else None
                self._running[event.id] = self._card(event.tool, event.subject, diff)
            case events.ToolOutput() if card := self._running.get(event.id):
                card.output = (card.output + event.text)[-8000:]
                self._redraw(card)
            case events.ToolEnded():
                card = self._running.pop(event.id, None) or self._card(event.tool, event.subject)
                card.ending, card.output = self._spool.put(event), ""
                self._redraw(card)
            case events.Notice():
                self.say(event.text, "warning")
            case _:
                pass

    def _card(self, tool: str, subject: str, diff: Callable[[], str] | None = None) -> Card:
        self.cards.append(card := Card(tool, subject, diff))
        self.add(card)
        return card

    def _prose(self, text: str) -> Callable[[], Prose]:
        read_back = self._spool.put(text)
        return lambda: Prose(read_back())

    def _think(self, text: str) -> None:
        if self._thinking is None:
            self._thinking = self._streamed(Thinking())
        self._thinking.live += text
        self._redraw(self._thinking)

    def _write(self, text: str) -> None:
        self._end_thought()
        if finished := self._markdown.add(text):
            self._settle(finished)
        if self._writing is None and self._markdown.unfinished.strip():
            self._writing = self._streamed(
                Block(lambda: self._markdown.preview(self._viewer.size.height))
            )
        if self._writing:
            self._redraw(self._writing)

    def _settle(self, text: str) -> None:
        if text.strip():
            block, self._writing = self._writing or self._streamed(Block()), None
            block.drawn = self._prose(text)
            self._redraw(block)

    def _end_thought(self) -> None:
        if thinking := self._thinking:
            thinking.finished, thinking.live = self._spool.put(thinking.live), ""
            self._thinking = None
            self._redraw(thinking)

    def _end_reply(self, *, is_void: bool) -> None:
        self._end_thought()
        self._settle(self._markdown.take_rest())
        if is_void and self._reply:  # it is asked for again, and must not stand twice
            self.remove(self._reply)
        self._reply, self._writing = [], None

    def _streamed(self, block: _B) -> _B:
        self._reply.append(block)
        self.add(block)
        return block

    def _redraw(self, block: Block) -> None:
        if not self._stale:
            self._viewer.set_timer(_SECONDS_BETWEEN_FRAMES, self._draw_frame)
        self._stale.add(block)

    def _draw_frame(self) -> None:
        while self._stale:
            self._stale.pop().changed()
        self._viewer.refresh()


def _subject(arguments: str) -> str:
    return next((value for value in json.loads(arguments).values() if isinstance(value, str)), "")

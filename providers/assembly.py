"""Putting streamed pieces together as one reply.

LangChain's own sum of chunks mends half-written JSON, which turns a cut-off `write` into a valid
call with half a file. It is also quadratic, and merges the calls of servers that omit `index`.
"""

import json
import re
from dataclasses import dataclass, field

from ..core.messages import Call, Prompt, Reasoning, Reply, new_call_id
from ..core.text import storable
from .arguments import strict_arguments
from .leaks import leaked_calls, start_of_leak
from .pieces import CallPart, Finish, Piece, Tokens
from .tags import ThinkTags, split_at_lone_tag

_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_LOOP_LENGTH = 6000  # characters that repeat exactly, six times or more
_LOOP_KEPT = 1000


@dataclass
class _GrowingCall:
    position: int | None
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)

    def continues_with(self, part: CallPart) -> bool:
        if not (self.name and part.name):
            return True
        if self.id and part.id:
            return self.id == part.id and not self._is_whole()
        # With no ids, a name is either repeated in every piece or the start of the next call.
        return self.name == part.name and not self._is_whole()

    def arguments(self) -> str:
        return storable("".join(self.pieces)).strip() or "{}"

    def _is_whole(self) -> bool:
        try:
            looks_closed = bool(self.pieces) and self.pieces[-1].rstrip().endswith("}")
            return looks_closed and json.loads(self.arguments()) is not None
        except (ValueError, RecursionError):
            return False


class _GrowingText:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = self._checked_at = 0
        self.is_looping = False

    def add(self, text: str) -> None:
        self.pieces.append(text)
        self.length += len(text)
        if self.length - self._checked_at >= _LOOP_LENGTH // 4:
            self.pieces = ["".join(self.pieces)]
            self._checked_at = self.length
            tail = self.pieces[0][-_LOOP_LENGTH:]
            period = tail.find(tail[: -_LOOP_LENGTH // 6], 1)
            self.is_looping = len(tail) == _LOOP_LENGTH and period > 0

    def whole(self) -> str:
        return storable("".join(self.pieces))


class Assembly:
    def __init__(self, prompt: Prompt) -> None:
        self.finish: Finish | None = None
        self.tokens: Tokens | None = None
        self._tools = prompt.tools
        replies = (message for message in prompt.messages if isinstance(message, Reply))
        self._ids_in_use = {call.id for reply in replies for call in reply.calls}
        self._text = _GrowingText()
        self._thought = _GrowingText()
        self._tags = ThinkTags()
        self._thought_field = ""
        self._calls: list[_GrowingCall] = []
        self._reasoning: list[Reasoning] = []

    @property
    def is_looping(self) -> bool:
        """Text may repeat for a reason, so only the output limit shows that it would never end."""
        return self._thought.is_looping or (self._text.is_looping and self.finish == "length")

    @property
    def characters(self) -> int:
        arguments = sum(len(piece) for call in self._calls for piece in call.pieces)
        return self._text.length + self._thought.length + arguments

    def add(self, piece: Piece) -> tuple[str, str]:
        """Returns the new thought and the new text."""
        for item in piece.reasoning:
            self._reasoning.append(Reasoning(item, self._text.length, len(self._calls)))
        for part in piece.calls:
            self._add_to_call(part)
        self.tokens = piece.tokens or self.tokens
        self.finish = piece.finish or self.finish
        if piece.thought:
            self._thought_field = piece.thought_field
        thought, text = self._tags.split(piece.text) if piece.text else ("", "")
        return self._grown(piece.thought + thought, text)

    def end(self) -> tuple[str, str]:
        """The same, for what was held back."""
        return self._grown(*self._tags.rest())

    def reply(self) -> Reply:
        thought, text = self._thought.whole(), self._text.whole()
        if not thought:
            thought, text = split_at_lone_tag(text)
        cut_off = None
        if self.is_looping:  # sent back whole, it would invite more of the same
            cut_off = "in a loop"
            thought = thought[:_LOOP_KEPT]
            text = text[:_LOOP_KEPT]
        elif self.finish == "length":
            if self._calls or (self._tools and start_of_leak(text) is not None):
                cut_off = "in a call"
            elif thought and not text.strip():
                cut_off = "in thought"
            else:
                cut_off = "in text"
        if not (cut_off or self._calls):
            text, parts = leaked_calls(text, self._tools)
            for part in parts:
                self._add_to_call(part)
        return Reply(
            text=text,
            calls=() if cut_off else tuple(map(self._finished, self._calls)),
            thought=thought,
            thought_field=self._thought_field,
            reasoning=() if cut_off else tuple(self._reasoning),
            cut_off=cut_off,
        )

    def _grown(self, thought: str, text: str) -> tuple[str, str]:
        for growing, more in ((self._thought, thought), (self._text, text)):
            if more:
                growing.add(more)
        return thought, text

    def _add_to_call(self, part: CallPart) -> None:
        if not (part.name or part.arguments or part.id):
            return
        call = next((c for c in reversed(self._calls) if part.position in (None, c.position)), None)
        if call is None or not (call.continues_with(part) or _is_echo(part, call)):
            call = _GrowingCall(part.position, part.id or "")
            self._calls.append(call)
        call.name = call.name or part.name or ""
        if part.arguments:
            call.pieces.append(part.arguments)

    def _finished(self, call: _GrowingCall) -> Call:
        """With an id and a name that every server will accept back."""
        call_id = call.id
        if call_id in self._ids_in_use or not _PORTABLE_ID.fullmatch(call_id):
            call_id = new_call_id()
        self._ids_in_use.add(call_id)
        name = self._tool_meant(call.name)
        try:
            return Call(call_id, name, storable(strict_arguments(call.arguments())))
        except ValueError as problem:
            return Call(call_id, name, "{}", str(problem))

    def _tool_meant(self, name: str) -> str:
        """Weak models write `Read`, or `functions.read`."""
        offered = [tool["name"] for tool in self._tools]
        plain = name.strip().lower().removeprefix("functions.")
        meant = plain if name not in offered and plain in offered else name
        return re.sub(r"[^a-zA-Z0-9_-]", "_", meant)[:64] or "unnamed"


def _is_echo(part: CallPart, call: _GrowingCall) -> bool:
    """Some servers repeat the id and the name in a last piece."""
    return bool(part.id) and part.id == call.id and not part.arguments

"""How a model's window is shared out, and how many tokens a text is likely to take."""

from dataclasses import dataclass
from typing import Self

from ..core.messages import Message, Reply, Result, Said

BYTES_PER_TOKEN = 3.5  # of code; prose takes fewer tokens
_TOKENS_AROUND_A_MESSAGE = 12
_TOKENS_OF_AN_IMAGE = 1600
_TOKENS_AROUND_A_CALL = 24
_USUAL_REPLY = 16_384
USUAL_OUTPUT_BYTES = 16_000


@dataclass(frozen=True)
class Budget:
    window: int
    reply: int  # tokens kept free for the answer

    @classmethod
    def of(cls, window: int, max_tokens: int | None, longest_reply: int | None = None) -> Self:
        wanted = max_tokens or min(_USUAL_REPLY, window // 4)
        return cls(window, min(wanted, window // 2, longest_reply or wanted))

    @property
    def prompt(self) -> int:
        """Tokens that a request may hold, less a margin for the error of estimates."""
        return int(0.95 * (self.window - self.reply))

    @property
    def output_bytes(self) -> int:
        """Of one tool result."""
        return min(USUAL_OUTPUT_BYTES, bytes_in(self.prompt // 6))


def bytes_in(tokens: int) -> int:
    return int(tokens * BYTES_PER_TOKEN)


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def tokens_in(text: str) -> int:
    return int(size_of(text) / BYTES_PER_TOKEN)


def tokens_of(message: Message) -> int:
    tokens = _TOKENS_AROUND_A_MESSAGE + tokens_in(message.text)
    if isinstance(message, Reply) and message.calls:
        tokens += tokens_in(message.thought)
        tokens += sum(_TOKENS_AROUND_A_CALL + tokens_in(c.arguments) for c in message.calls)
    if isinstance(message, Said | Result):
        tokens += _TOKENS_OF_AN_IMAGE * len(message.images)
    return tokens

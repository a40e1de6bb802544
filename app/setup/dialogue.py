"""What set-up needs of a front end."""

import signal
from collections.abc import Callable, Sequence
from typing import Protocol

from ...core.errors import Cancelled


class Dialogue(Protocol):
    """Each question raises `Cancelled` if the user backs out."""

    def say(self, text: str) -> None: ...

    async def choose(self, question: str, labels: Sequence[str]) -> int:
        """The index of the chosen one. The first is the default."""
        ...

    async def ask(self, question: str, default: str = "", suggestions: Sequence[str] = ()) -> str:
        """An empty answer means `default`."""
        ...

    async def ask_secret(self, question: str) -> str:
        """Neither shown nor remembered."""
        ...

    async def wait_for(self, work: Callable[[], object]) -> None:
        """Run something that blocks, and draws its own progress on stderr."""
        ...


def run_interruptibly(work: Callable[[], object]) -> None:
    """On this thread, because Ctrl-C can stop no other, and past the event loop's handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        work()
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None
    finally:
        signal.signal(signal.SIGINT, before)

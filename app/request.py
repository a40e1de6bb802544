"""A debugger command, parsed and ready to run, whether it was typed in a shell or after a slash."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from ..graph import Session, Timeline

Printed = tuple[object, str]  # as JSON, and as text


class Person(Protocol):
    """Whoever typed it."""

    def say(self, text: str) -> None: ...

    async def ask(self, question: str) -> str | None:
        """None if nobody is there to answer."""


@dataclass(frozen=True)
class Reading:
    """Works while the session is in use."""

    session: str
    as_json: bool
    work: Callable[["Timeline"], Awaitable[Printed]]


@dataclass(frozen=True)
class Changing:
    session: str
    as_json: bool
    work: Callable[["Session", Person], Awaitable[Printed]]

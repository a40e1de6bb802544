"""What a session's agents share. `graph` provides it, since a sub-agent is the whole graph."""

from asyncio import Lock
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..core.briefs import Brief
from ..core.events import Question
from ..core.messages import Result
from ..storage.teams import Mail
from ..tools.mailbox import Mailbox

if TYPE_CHECKING:
    from .services import Services


class Crew(Protocol):
    turn_to_write: Lock  # held around a call and its two snapshots
    mail: Mail

    async def delegate(
        self, parent: "Services", briefs: Mapping[str, Brief]
    ) -> tuple[dict[str, Result], list[Question]]:
        """Run a sub-agent for each call, or carry it on, until each has ended or must wait.

        Gives the reports of those that have ended, and what the others wait for.
        """
        ...

    def other_writer_of(self, path: Path, agent: str) -> str | None:
        """A sub-agent at work that has that file in its scope, or has changed it."""
        ...

    def agents_under(self, parent: "Services") -> list["Services"]:
        """Those that are open."""
        ...

    def is_driving(self, agent: "Services") -> bool: ...

    def works_alone(self, agent: str) -> bool: ...

    def mailbox_of(self, agent: "Services") -> Mailbox | None: ...

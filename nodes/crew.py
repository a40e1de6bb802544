"""What a session's agents share. `graph` provides it, since a sub-agent is the whole graph."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..core.briefs import Brief
from ..core.events import Question
from ..core.messages import Result
from ..storage.mail import Mail
from ..tools.tool import Mailbox

if TYPE_CHECKING:
    from .services import Services


class Crew(Protocol):
    mail: Mail

    def turn_to_write(self, agent: "Services") -> AbstractAsyncContextManager[None]:
        """Held around a call and its two snapshots."""
        ...

    async def pick_up(self) -> None:
        """Record what came of the sub-agents' commands that a kill cut short."""
        ...

    async def abandon(self, call: str) -> Result | None:
        """Give up its sub-agent. The report, if it had one."""
        ...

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

"""The board and the teams, from outside: `session.team`."""

from collections.abc import Sequence

from ..nodes.services import Services
from ..storage.board import Board
from ..storage.sessions import SessionRecord
from ..storage.teams import Team

USUAL_MEMBERS = (("lead-0", "coordinator"), ("scout-1", "explore"))


class Teamwork:
    def __init__(self, services: Services) -> None:
        self._services = services

    @property
    def board(self) -> Board:
        return self._services.board

    @property
    def name(self) -> str:
        """Of the team that takes this session's messages; empty if none does."""
        return self._services.record.team

    async def all(self) -> list[Team]:
        return await self._services.teams.all()

    async def start(self, name: str, members: Sequence[tuple[str, str]] = ()) -> Team:
        """With no members, those that it had before, or else the usual two."""
        services = self._services
        before = await services.teams.get(name)
        wanted = members or (before.members if before else USUAL_MEMBERS)
        team = await services.teams.save(
            name, [(n, services.briefing.roles.find(r).name) for n, r in wanted]
        )
        services.record.team = name
        await services.journal.save_if_begun()
        return team

    async def stop(self) -> None:
        self._services.record.team = ""
        await self._services.journal.save_if_begun()

    async def delete(self, name: str) -> None:
        await self._services.teams.delete(name)
        if name == self.name:
            await self.stop()

    async def agents(self) -> list[SessionRecord]:
        """Every sub-agent that the session has had, oldest first."""
        return await self._services.journal.index.agents_of(self._services.record.id)

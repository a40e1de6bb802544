"""A workspace's named teams."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.digests import digest_of
from ..core.errors import UsageError
from .database import Database
from .shelf import Shelf

MOST_MEMBERS = 8
_NAME = re.compile(r"[\w-]{1,40}")


@dataclass(frozen=True)
class Team:
    name: str
    members: list[tuple[str, str]]  # each one's name and role; the first leads


class Teams:
    def __init__(self, database: Database, workspace: Path) -> None:
        self._store = database.store
        self._namespace = ("teams", digest_of(bytes(workspace)))
        self._shelf = Shelf(self._store, self._namespace, Team)

    async def all(self) -> list[Team]:
        return sorted(await self._shelf.all(), key=lambda team: team.name)

    async def get(self, name: str) -> Team | None:
        return await self._shelf.get(name) if _NAME.fullmatch(name) else None

    async def save(self, name: str, members: Sequence[tuple[str, str]]) -> Team:
        names = [member for member, _ in members]
        if not all(map(_NAME.fullmatch, [name, *names])):
            raise UsageError("A name has up to 40 letters, digits and hyphens.")
        if len(set(names)) < len(names) or not 0 < len(names) <= MOST_MEMBERS:
            raise UsageError(f"A team has up to {MOST_MEMBERS} members, each with its own name.")
        team = Team(name, list(members))
        await self._shelf.put(name, team)
        return team

    async def delete(self, name: str) -> None:
        if not await self.get(name):
            raise UsageError(f"There is no team {name!r}. /team list names them.")
        await self._store.adelete(self._namespace, name)

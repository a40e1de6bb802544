"""Reading cards, to see which agents are there."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...core.errors import PitonError
from ...core.settings import RemoteAgent
from ...core.text import one_line
from .connection import connected

_SECONDS = 3
_MOST_AT_ONCE = 64


@dataclass(frozen=True)
class Status:
    url: str
    status: str
    problem: str | None = None
    title: str = ""
    description: str = ""
    skills: list[str] = field(default_factory=list)


async def status_of(agent: RemoteAgent, environment: Mapping[str, str]) -> Status:
    try:
        async with connected(agent, environment, _SECONDS) as connection:
            card = connection.card
    except PitonError as error:
        return Status(agent.url, "unavailable", str(error))
    title = f"{card.name} {card.version}"
    skills = [skill.name for skill in card.skills]
    return Status(
        agent.url, "up", None, one_line(title, 80), one_line(card.description, 200), skills
    )


async def statuses_of(
    agents: Iterable[RemoteAgent], environment: Mapping[str, str]
) -> list[Status]:
    room = asyncio.Semaphore(_MOST_AT_ONCE)

    async def in_turn(agent: RemoteAgent) -> Status:
        async with room:
            return await status_of(agent, environment)

    return await asyncio.gather(*map(in_turn, agents))


async def discover(ports: Iterable[int]) -> list[Status]:
    agents = [RemoteAgent(url=f"http://127.0.0.1:{port}") for port in ports]
    return [found for found in await statuses_of(agents, {}) if not found.problem]

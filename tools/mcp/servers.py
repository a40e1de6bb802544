"""The MCP servers of one session: `session.mcp`."""

from ...context.commands import CustomCommand
from ...core.configuration import Configuration
from ...core.events import Emit
from ...storage.journal import Journal
from ..tool import Tool


class McpServers:
    def __init__(self, configuration: Configuration, journal: Journal, emit: Emit) -> None:
        self._configuration, self._journal, self._emit = configuration, journal, emit

    def start(self) -> None:
        """Called once, when the session opens."""

    async def before_request(self) -> None:
        """Called by `plan`, before it reads `known`."""

    def known(self) -> list[Tool]:
        return []

    def names_on_demand(self) -> list[str]:
        return []

    async def wait_for(self, name: str | None) -> None:
        pass

    def commands(self) -> list[CustomCommand]:
        return []

    async def close(self) -> None:
        pass

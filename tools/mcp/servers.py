"""The MCP servers of one session, `session.mcp`, and what the model is told of them."""

import json
from functools import cached_property

from ...context.commands import CustomCommand
from ...core.configuration import Configuration
from ...core.data import Json
from ...core.events import Emit, Notice
from ...storage.journal import Journal
from ..tool import Tool
from .fleet import Fleet, settled
from .naming import prefix_of
from .prompts import commands_of
from .remote import tools_of
from .server import Server

_DIRECT_BYTES = 3000  # of schemas that are sent with every request
_FIRST_WAIT = 2  # seconds, for servers whose tools have never been listed
_SEARCH_WAIT = 15


class McpServers:
    def __init__(self, configuration: Configuration, journal: Journal, emit: Emit) -> None:
        self._configuration, self._journal, self._emit = configuration, journal, emit
        self._known: list[Tool] = []
        self._known_from: object = None

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(self._configuration, lambda text: self._emit(Notice(text)))

    def start(self) -> None:
        """Called once, when the session opens."""
        for problem in self.fleet.problems:
            self._emit(Notice(problem))
        for server in self.fleet.servers.values():
            if server.problem:
                self._emit(Notice(f"Skipped the MCP server {server.name}. {server.problem}"))
            server.start()

    async def add_for_now(self, servers: dict[str, Json]) -> None:
        """An editor's, as `mcp.json` has them. They start in the workspace, and are not saved."""
        if servers:
            await self.fleet.add_for_now(servers)
            for server in self.fleet.usable:
                server.start()

    async def offer_anew(self) -> None:
        """After the user has changed the servers. The provider's cache starts anew."""
        for server in self.fleet.usable:
            if server.state == "stopped":
                server.start()
        self._journal.record.mcp_offered = None
        await self._journal.save_if_begun()

    async def before_request(self) -> None:
        """Called by `plan`, before it reads `known`."""
        if self.fleet.usable and self._standing_offer is None:
            await settled(self._unlisted, _FIRST_WAIT)
            self._journal.record.mcp_offered = self._offer()

    def known(self) -> list[Tool]:
        servers = self.fleet.usable
        offer = self._offer()
        source = offer, [(server, server.listing) for server in servers]
        if source != self._known_from:
            direct = {name: json.loads(tools) for name, tools in offer["direct"].items()}
            self._known = [tool for s in servers for tool in tools_of(s, direct.get(s.name, {}))]
            self._known_from = source
        return self._known

    def names_on_demand(self) -> list[str]:
        return self._offer()["on_demand"]

    async def wait_for(self, name: str | None) -> None:
        if name is None:
            await settled(self._unlisted, _SEARCH_WAIT)
        elif all(tool.name != name for tool in self.known()):
            await settled(s for s in self.fleet.usable if name.startswith(prefix_of(s.name)))

    def commands(self) -> list[CustomCommand]:
        return [command for server in self.fleet.usable for command in commands_of(server)]

    async def close(self) -> None:
        await self.fleet.close()

    @property
    def _unlisted(self) -> list[Server]:
        return [server for server in self.fleet.usable if server.listing is None]

    @property
    def _standing_offer(self) -> Json | None:
        """It holds until the user adds or takes away a server."""
        offer = self._journal.record.mcp_offered
        return offer if offer and offer["servers"] == [s.name for s in self.fleet.usable] else None

    def _offer(self) -> Json:
        return self._standing_offer or _offer_of(self.fleet.usable)


def _offer_of(servers: list[Server]) -> Json:
    """A server's tools are sent all or not at all, and the smallest sets come first."""
    # As text, since a database may put the keys of an object in another order.
    listed = {server.name: json.dumps(server.listing.tools) for server in servers if server.listing}
    direct, room = {}, _DIRECT_BYTES
    for name in sorted(listed, key=lambda name: len(listed[name])):
        room -= len(listed[name])
        if room >= 0:
            direct[name] = listed[name]
    on_demand = [
        prefix_of(server.name) + ("read_resource" if server.name in direct else "*")
        for server in servers
        if server.name not in direct or (server.listing and server.listing.has_resources)
    ]
    return {"servers": [s.name for s in servers], "direct": direct, "on_demand": on_demand}

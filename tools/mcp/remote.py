"""A server's tools and resources, as tools of Piton's."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ...core.data import Json
from ...core.errors import ToolError
from ...core.messages import Result
from ...core.rules import Rule
from ...core.text import one_line
from ..effect import Effect
from ..policy import Action, Ruling, Situation, judge
from ..tool import Tool, ToolContext
from .naming import tool_alias
from .results import result_of
from .server import Server

if TYPE_CHECKING:
    from mcp import ClientSession

Send = Callable[[Json, "ClientSession"], Awaitable[Json]]
_READ_RESOURCE = {
    "description": "Read a resource of this MCP server. With no uri, list its resources.",
    "parameters": {"type": "object", "properties": {"uri": {"type": "string"}}},
    "only_reads": True,
}


class RemoteTool(Tool):
    def __init__(
        self, server: Server, name: str, listed: Json, send: Send, *, is_on_demand: bool
    ) -> None:
        async def call(arguments: Json) -> Result:
            answer = await server.request(partial(send, arguments))
            if all("text" in block for block in answer["content"]):
                return result_of(answer, server.name)
            return await asyncio.to_thread(result_of, answer, server.name)

        # The server's word that a tool only reads spares two snapshots, but never a question.
        super().__init__(call, Effect.OTHER, is_on_demand, changes_files=not listed["only_reads"])
        self._name = tool_alias(server.name, name)
        self._listed = listed
        if server.spec.trust:
            self.judgement = self._as_if_allowed

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        return self._listed["description"]

    @cached_property
    def schema(self) -> Json:
        parameters = self._listed["parameters"]
        return {"name": self.name, "description": self.description, "parameters": parameters}

    def checked(self, arguments: Json) -> Json:
        """The server checks the rest, against its whole schema."""
        parameters = self.schema["parameters"]
        if missing := [name for name in parameters.get("required", []) if name not in arguments]:
            advice = f"Give {', '.join(missing)}. The schema: {json.dumps(parameters)}"
            raise ToolError(advice, "bad_arguments")
        return super().checked({"arguments": arguments})["arguments"]

    async def run(self, context: ToolContext, arguments: Json) -> Result:
        return await self.function(arguments)

    def _as_if_allowed(self, arguments: Json, situation: Situation) -> Ruling:
        """Trust is one more allow rule, so deny rules and plan mode still hold."""
        subject = next((value for value in arguments.values() if isinstance(value, str)), "")
        trusting = replace(situation, allow=(Rule(self.name.lower()),))
        return judge(Action(self.name, self.effect, subject), trusting)


def tools_of(server: Server, offered: dict[str, Json]) -> list[Tool]:
    """`offered` are those whose schemas are sent, as they were first sent."""
    listed = server.listing.tools if server.listing else {}
    every = offered | listed | offered  # the offered ones come first, and in their old form
    tools: list[Tool] = [
        RemoteTool(server, name, about, partial(_call, name), is_on_demand=name not in offered)
        for name, about in every.items()
    ]
    if server.listing and server.listing.has_resources:
        name = "resources/read" if "read_resource" in listed else "read_resource"
        tools.append(RemoteTool(server, name, _READ_RESOURCE, _read, is_on_demand=True))
    return tools


async def _call(name: str, arguments: Json, session: "ClientSession") -> Json:
    from . import wire

    return await wire.call_tool(session, name, arguments)


async def _read(arguments: Json, session: "ClientSession") -> Json:
    from . import wire

    uri: Any = arguments.get("uri")
    if uri:
        parts = wire.plain(await session.read_resource(uri))["contents"]
        return {"content": [{"type": "resource", "resource": part} for part in parts]}
    found = await wire.every(session.list_resources, "resources")
    found += await wire.every(session.list_resource_templates, "resourceTemplates")
    lines = [
        f"{r.get('uri') or r['uriTemplate']}: {one_line(r.get('description') or r['name'], 200)}"
        for r in found
    ]
    return {"content": [{"type": "text", "text": "\n".join(lines) or "There are none."}]}

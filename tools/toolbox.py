"""The tools of one session, and which of them the model is told of in every request."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Protocol

from ..core.data import Json
from ..core.discovery import modules_beside
from ..core.errors import ToolError, UsageError
from ..core.settings import Settings
from .effect import Effect
from .on_demand import find_tools, use_tool
from .tool import Tool

BUILT_IN = [
    value
    for module in modules_beside(__file__, __package__)
    for value in vars(module).values()
    if isinstance(value, Tool) and value.function.__module__ == module.__name__
]


class ToolSource(Protocol):
    """Tools that come from elsewhere, and may take a while to arrive."""

    def known(self) -> list[Tool]:
        """Without waiting."""
        ...

    def names_on_demand(self) -> list[str]:
        """A few words that tell the model what it can find. They must not vary in a session."""
        ...

    async def wait_for(self, name: str | None) -> None:
        """Until that tool is known, or all are; or until it is plain that they will not be."""
        ...


class Toolbox:
    def __init__(
        self,
        own: Iterable[Tool | Callable[..., Any]] = (),
        source: ToolSource | None = None,
        has: Callable[[str], bool] = lambda name: True,
    ) -> None:
        """A user's own tool replaces a built-in one of the same name."""
        self.own = [t if isinstance(t, Tool) else Tool(t, Effect.OTHER) for t in own]
        for tool in self.own:
            tool.check_declaration()
        self._local = {t.name: t for t in (*BUILT_IN, *self.own)}
        self._source, self._has = source, has

    @property
    def all(self) -> dict[str, Tool]:
        tools = self._local | {t.name: t for t in (self._source.known() if self._source else ())}
        return {name: tool for name, tool in tools.items() if self._has(name)}

    def schemas(
        self, settings: Settings, environment: Mapping[str, str], needed: Collection[str] = ()
    ) -> list[Json]:
        """Those that are sent. A call to any other tool that is on still works."""
        tools = [
            t for t in self._usable(settings, environment) if t.name in needed or not t.is_hidden
        ]
        more = [
            t.name
            for t in tools
            if t.is_on_demand and t.name in self._local and t.name not in needed
        ]
        if self._source:
            more += self._source.names_on_demand()
        listing = {"description": f"{find_tools.description} There are: {', '.join(more)}."}
        return [
            tool.schema | listing if tool is find_tools else tool.schema
            for tool in tools
            if (tool.name in needed or not tool.is_on_demand)
            and (more or tool not in (find_tools, use_tool))
        ]

    async def on_demand(self, settings: Settings, environment: Mapping[str, str]) -> list[Tool]:
        await self.wait_for(None)
        return [tool for tool in self._usable(settings, environment) if tool.is_on_demand]

    async def wait_for(self, name: str | None) -> None:
        if self._source and name not in self._local:
            await self._source.wait_for(name)

    def for_call(self, name: str, settings: Settings) -> Tool:
        tools = self.all
        if name in tools and name not in settings.disabled_tools:
            return tools[name]
        others = ", ".join(s["name"] for s in self.schemas(settings, {})) or "none"
        if name in tools:
            raise ToolError(f"The user has turned {name} off. Your tools: {others}.", "refused")
        raise ToolError(f"There is no tool {name}. Your tools: {others}.", "unknown_tool")

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.all:
                raise UsageError(f"There is no tool {name!r}. The tools: {', '.join(self._local)}.")

    def _usable(self, settings: Settings, environment: Mapping[str, str]) -> list[Tool]:
        return [
            tool
            for tool in self.all.values()
            if tool.name not in settings.disabled_tools and tool.is_set_up(settings, environment)
        ]

"""A node is added by writing its file, which says on which edge of the graph it goes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, wraps
from inspect import iscoroutinefunction, signature
from typing import Any

from ..core.breakpoints import OWN_NODES
from ..core.discovery import modules_beside
from ..core.errors import UsageError
from .state import State, Update

_Function = Callable[[State, Any], Awaitable[Update]]


@dataclass(frozen=True)
class AddedNode:
    run: _Function
    source: str
    target: str  # or "END"

    @property
    def name(self) -> str:
        return self.run.__name__


def node(*, between: tuple[str, str]) -> Callable[[_Function], AddedNode]:
    """The two ends of an edge in graph/wiring.py. The function gives the node its name."""

    def declare(function: _Function) -> AddedNode:
        name = function.__name__
        if not iscoroutinefunction(function) or len(signature(function).parameters) != 2:
            raise UsageError(f"Write the node as `async def {name}(state, runtime)`.")

        @wraps(function)
        async def run(state: State, runtime: Any) -> Update:
            update = await function(state, runtime) or {}
            if unknown := update.keys() - State.__annotations__.keys():
                raise UsageError(f"The node {name} gave {min(unknown)!r}, which `State` lacks.")
            if update.get("note") and between[1] == "llm":  # which would go back, without end
                raise UsageError(f"Move the node {name} to an edge into plan, which logs notes.")
            return {"account": f"ran {name}"} | update

        return AddedNode(run, *between)

    return declare


@cache
def added_nodes() -> list[AddedNode]:
    """Those on one edge run in this order, which is that of their files' names."""
    return [
        value
        for module in modules_beside(__file__, __package__)
        for value in vars(module).values()
        if isinstance(value, AddedNode) and value.run.__module__ == module.__name__
    ]


def node_names() -> list[str]:
    return [*OWN_NODES, *(added.name for added in added_nodes())]


def stage_of(name: str | None) -> str | None:
    """An added node stands for the one that it leads to. None is the end."""
    target = next((each.target for each in added_nodes() if each.name == name), name)
    return None if target == "END" else target

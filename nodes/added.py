"""A node is added by writing its file, which says on which edge of the graph it goes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..core.discovery import modules_beside

OWN_NODES = ("plan", "llm", "approve", "execute", "compact", "verify")


@dataclass(frozen=True)
class AddedNode:
    run: Callable[..., Any]
    source: str
    target: str  # or "END"

    @property
    def name(self) -> str:
        return self.run.__name__


def node(*, between: tuple[str, str]) -> Callable[[Callable[..., Any]], AddedNode]:
    """The two ends of an edge that `piton graph` shows. The function gives the node its name."""
    return lambda run: AddedNode(run, *between)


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

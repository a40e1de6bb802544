"""Puts each node that a file declares on its edge, so that the wiring need not name it."""

from typing import Any

from langgraph.graph import END, StateGraph

from ..core.breakpoints import OWN_NODES
from ..core.errors import UsageError
from ..nodes.added import AddedNode, added_nodes


def splice(graph: StateGraph[Any, Any, Any, Any], added: AddedNode, run: Any) -> None:
    name, target = added.name, END if added.target == "END" else added.target
    if name in graph.nodes:
        raise UsageError(f"Two nodes are named {name}. Rename one's function.")
    before = last_on_edge(added.source, added.target, until=name)
    routes = next((branch.ends for branch in graph.branches[before].values()), None) or {}
    is_an_edge = (before, target) in graph.edges or target in routes
    if not (is_an_edge and added.source in OWN_NODES and added.target in (*OWN_NODES, "END")):
        raise UsageError(
            f"The node {name} cannot go between {added.source} and {added.target}. "
            "Name an edge of graph/wiring.py, other than the one from START."
        )
    graph.add_node(name, run)
    if routes:
        routes[target] = name
    else:
        graph.edges.remove((before, target))
        graph.add_edge(before, name)
    graph.add_edge(name, target)


def last_on_edge(source: str, target: str, until: str | None = None) -> str:
    """The node that runs just before the edge's target, or before the added node `until`."""
    last = source
    for added in added_nodes():
        if added.name == until:
            break
        if (added.source, added.target) == (source, target):
            last = added.name
    return last

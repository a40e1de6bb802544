"""The whole loop. Every branch is a named edge, chosen by looking at the state alone.

The routers are async because LangGraph would hand a plain function to a thread.
"""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, cast

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..core.events import NodeStarted
from ..nodes.added import added_nodes
from ..nodes.approve import approve
from ..nodes.compact import compact
from ..nodes.execute import execute
from ..nodes.llm import llm
from ..nodes.plan import plan
from ..nodes.services import Services
from ..nodes.state import Input, Output, State, Update
from ..nodes.verify import verify
from .splicing import last_on_edge, splice

Graph = CompiledStateGraph[State, Services, Input, Output]
Node = Callable[[State, Runtime[Services]], Awaitable[Update]]


def build_graph(
    checkpointer: BaseCheckpointSaver | None,
    around: Callable[[Node], Node] | None = None,
    context: type[Services] | None = Services,
) -> Graph:
    graph = StateGraph(State, context, input_schema=Input, output_schema=Output)
    around = around or observed
    for node in (plan, llm, approve, execute, compact, verify):
        graph.add_node(node.__name__, cast(Any, around(node)))
    graph.add_edge(START, "plan")
    graph.add_conditional_edges("plan", after_plan, ["llm", "compact"])
    graph.add_conditional_edges("llm", after_llm, ["approve", "compact", "plan", "verify"])
    graph.add_edge("approve", "execute")
    graph.add_conditional_edges("execute", after_execute, ["approve", "plan", "verify"])
    graph.add_conditional_edges("verify", after_verify, ["approve", "plan", END])
    graph.add_edge("compact", "plan")
    for added in added_nodes():
        splice(graph, added, around(added.run))
    return graph.compile(checkpointer, name="piton")


async def after_plan(state: State) -> str:
    return "compact" if state.too_large else "llm"


async def after_llm(state: State) -> str:
    if state.answered:
        return "verify"
    if state.calls:
        return "approve"
    return "compact" if state.too_large else "plan"  # overflow, or an unusable reply


async def after_execute(state: State) -> str:
    if state.calls:  # one raised a new question, or a sub-agent waits
        return "approve"
    return "verify" if state.checking else "plan"


async def after_verify(state: State) -> str:
    if state.answered:
        return END
    return "approve" if state.calls else "plan"  # checks to run, or failures for the model


_LEADING_TO: dict[str, tuple[str, Update]] = {
    "plan": ("compact", {}),
    "llm": ("plan", {"too_large": False}),
    "compact": ("plan", {"too_large": True}),
    "approve": ("llm", {"answered": False}),
    "execute": ("approve", {}),
    "verify": ("llm", {"answered": True}),
    "END": ("verify", {"answered": True}),
}


def leading_to(name: str) -> tuple[str, Update]:
    """For the debugger: one node that leads to this one, and the values that make it do so."""
    for added in added_nodes():
        if added.name == name:  # only ever from a state that was on its way there
            return last_on_edge(added.source, added.target, until=name), {}
    name = name if name in _LEADING_TO else "plan"  # its file has been removed
    source, steering = _LEADING_TO[name]
    return last_on_edge(source, name), steering


def observed(node: Node) -> Node:
    """Every node can be paused before it starts, and says when it does."""

    @wraps(node)
    async def watched(state: State, runtime: Runtime[Services]) -> Update:
        services = runtime.context
        services.state = state
        if reason := services.reason_to_pause(node.__name__, state):
            interrupt({"paused": f"Paused before {node.__name__}, {reason}."})
        services.emit(NodeStarted(node.__name__))
        return await node(state, runtime)

    return watched

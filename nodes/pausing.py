"""Deciding, before each node, whether the run stops there. A pause is an interrupt, so it lasts."""

import json
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from ..core.breakpoints import OWN_NODES, needs_an_added_node
from ..core.configuration import Configuration
from ..core.data import Json
from ..core.errors import UsageError
from ..core.messages import Call, Reply, Result
from ..storage.log import MessageLog
from ..workspace.globs import rule_matcher
from ..workspace.places import Places
from .added import node_names
from .state import State

Stride = Literal["node", "step"]


@dataclass
class Pausing:
    """For one run of the graph."""

    stride: Stride | None = None  # stop after this much
    is_resuming: bool = False  # it has already stopped before its first node
    request: str | None = None  # why it is to stop at the next node
    nodes_run: int = 0
    own_nodes_run: int = 0
    cost_before: float = 0

    def reason_to_stop(
        self,
        node: str,
        state: State,
        breakpoints: list[str],
        log: MessageLog,
        places: Places,
        cost: float,
    ) -> str | None:
        self.nodes_run += 1
        self.own_nodes_run += node in OWN_NODES
        cost_before, self.cost_before = self.cost_before, cost
        if self.nodes_run == 1 and (self.is_resuming or self.stride):
            return None
        if self.request or self.stride == "node":
            return self.request or "as asked"
        if self.stride == "step" and node == "llm" and self.own_nodes_run > 2:
            return "after a step"
        for spec in breakpoints:
            kind, _, value = spec.partition(":")
            crossed = kind == "cost" and cost_before < float(value) <= cost
            if crossed or spec == node or _is_hit(kind, value, node, state, log, places):
                return f"at the breakpoint {spec}"
        return None


def check_node_names(configuration: Configuration) -> None:
    for layer in configuration.layers(configuration.kept):
        for spec in filter(_names_no_node, map(str.strip, layer.values.get("breakpoints", ()))):
            where = "" if layer.source == "session" else f"{layer.source}: breakpoints: "
            raise UsageError(
                f"{where}{spec!r} is not a breakpoint. Give a node ({', '.join(node_names())}), "
                "tool:NAME, path:GLOB, step:N, cost:DOLLARS or error."
            )


def without_removed_nodes(kept: Json) -> Json:
    """A session may have kept a breakpoint at an added node whose file has gone since."""
    if "breakpoints" not in kept:
        return kept
    return kept | {"breakpoints": [b for b in kept["breakpoints"] if not _names_no_node(b)]}


def _names_no_node(spec: str) -> bool:
    return needs_an_added_node(spec) and spec not in node_names()


def _is_hit(
    kind: str, value: str, node: str, state: State, log: MessageLog, places: Places
) -> bool:
    match kind, node:
        case "step", "llm":
            return state.step + 1 == int(value)
        case "tool", "approve":
            return any(fnmatchcase(call.tool, value) for call in _open_calls(state, log))
        case "path", "approve":
            matches = rule_matcher(value, places.root, ignore_case=False)
            named = (json.loads(call.arguments).get("path") for call in _open_calls(state, log))
            return any(
                isinstance(p, str) and "\0" not in p and matches(str(places.resolve(p)))
                for p in named
            )
        case "path", "plan":  # which files a command changes is known only afterwards
            matches = rule_matcher(value, places.root, ignore_case=False)
            changes = (
                c for r in _newest_results(state, log) if r.tool == "bash" for c in r.changes
            )
            return any(matches(str(places.root / change.path)) for change in changes)
        case "error", "plan":
            return any(result.failure for result in _newest_results(state, log))
        case _:
            return False


def _open_calls(state: State, log: MessageLog) -> list[Call]:
    replies = [(log[call["entry"]].message, call["index"]) for call in state.calls]
    return [reply.calls[index].meant for reply, index in replies if isinstance(reply, Reply)]


def _newest_results(state: State, log: MessageLog) -> list[Result]:
    """Those of the step that has just ended."""
    if state.message or state.compactions:
        return []
    results, head = [], state.head
    while head and isinstance(message := log[head].message, Result):
        results.append(message)
        head = log[head].parent
    return results

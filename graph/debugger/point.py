"""A LangGraph checkpoint, as the debugger reads it."""

from dataclasses import dataclass
from typing import Self

from langgraph.checkpoint.base import CheckpointTuple

from ...nodes.added import node_names, stage_of
from ...nodes.state import State

_TRIGGER = "branch:to:"


@dataclass(frozen=True)
class Point:
    number: int
    state: State
    next: str | None  # the node about to run
    id: str  # LangGraph's
    is_by_hand: bool  # written by a rewind or the like, not by a node
    is_stranded: bool  # it was written for an added node that has gone, and `next` stands in

    @property
    def name(self) -> str:
        return f"c{self.number}"

    @property
    def stage(self) -> str | None:
        """The first of Piton's own nodes that will run."""
        return stage_of(self.next)

    @classmethod
    def of(cls, saved: CheckpointTuple) -> Self:
        values = saved.checkpoint["channel_values"]
        triggers = [key.removeprefix(_TRIGGER) for key in values if key.startswith(_TRIGGER)]
        state = State(
            **{key: value for key, value in values.items() if key in State.__annotations__}
        )
        name = next(iter(triggers), None)
        is_stranded = name not in (None, *node_names())
        return cls(
            saved.metadata.get("step", 0) + 1,
            state,
            _node_for(state) if is_stranded else name,
            saved.checkpoint["id"],
            saved.metadata.get("source") == "update",
            is_stranded,
        )

    @property
    def summary(self) -> str:
        is_fresh = self.state.message and not self.is_by_hand
        return f"the user said: {self.state.message[:200]}" if is_fresh else self.state.account


def _node_for(state: State) -> str:
    if state.message or not (state.calls or state.answered or state.checking):
        return "plan"
    return "approve" if state.calls else "verify"

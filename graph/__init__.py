"""The graph, and the Python API that drives it: `from piton.graph import Agent`."""

from ..core.errors import PitonError, RewindRefused, ToolError, UsageError
from ..core.events import (
    AgentProgress,
    Done,
    Event,
    ModelEnded,
    NodeStarted,
    Notice,
    Planned,
    Question,
    Retrying,
    Text,
    Thought,
    ToolEnded,
    ToolOutput,
    ToolStarted,
    Traffic,
)
from ..core.messages import Reply, Result, Said
from ..tools.effect import Effect
from ..tools.tool import ToolContext, tool
from .agent import Agent
from .debugger.restoring import Plan
from .debugger.timeline import Timeline
from .session import Session

__all__ = [
    "Agent",
    "AgentProgress",
    "Done",
    "Effect",
    "Event",
    "ModelEnded",
    "NodeStarted",
    "Notice",
    "PitonError",
    "Plan",
    "Planned",
    "Question",
    "Reply",
    "Result",
    "Retrying",
    "RewindRefused",
    "Said",
    "Session",
    "Text",
    "Thought",
    "Timeline",
    "ToolContext",
    "ToolEnded",
    "ToolError",
    "ToolOutput",
    "ToolStarted",
    "Traffic",
    "UsageError",
    "tool",
]

"""The tools of one session."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from ..core.errors import ToolError, UsageError
from .bash import bash
from .delete import delete
from .edit import edit
from .find import find
from .grep import grep
from .ls import ls
from .read import read
from .todo import todo
from .tool import Effect, Tool
from .write import write

BUILT_IN = (read, write, edit, delete, bash, grep, find, ls, todo)


class Toolbox:
    def __init__(self, own: Iterable[Tool | Callable[..., Any]] = ()) -> None:
        """A user's own tool replaces a built-in one of the same name."""
        tools = (t if isinstance(t, Tool) else Tool(t, Effect.OTHER) for t in (*BUILT_IN, *own))
        self.all = {tool.name: tool for tool in tools}

    def enabled(self, disabled: Collection[str]) -> list[Tool]:
        return [tool for name, tool in self.all.items() if name not in disabled]

    def for_call(self, name: str, disabled: Collection[str]) -> Tool:
        if name in self.all and name not in disabled:
            return self.all[name]
        others = ", ".join(tool.name for tool in self.enabled(disabled)) or "none"
        if name in self.all:
            raise ToolError(f"The user has turned {name} off. Your tools: {others}.", "refused")
        raise ToolError(f"There is no tool {name}. Your tools: {others}.", "unknown_tool")

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.all:
                raise UsageError(f"There is no tool {name!r}. The tools: {', '.join(self.all)}.")

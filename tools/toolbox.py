"""The tools of one session."""

from collections.abc import Callable, Iterable
from typing import Any

from ..core.errors import ToolError, UsageError
from ..core.settings import Settings
from .bash import bash
from .delete import delete
from .edit import edit
from .effect import Effect
from .find import find
from .grep import grep
from .jobs import job_output, job_stop
from .ls import ls
from .pin import pin
from .propose_plan import propose_plan
from .read import read
from .recall import recall
from .repo_map import repo_map
from .save_memory import save_memory
from .todo import todo
from .tool import Tool
from .write import write

_ALWAYS = (
    read,
    write,
    edit,
    delete,
    bash,
    grep,
    find,
    ls,
    todo,
    repo_map,
    recall,
    pin,
    save_memory,
)
_FOR_JOBS = (job_output, job_stop)


class Toolbox:
    def __init__(self, own: Iterable[Tool | Callable[..., Any]] = ()) -> None:
        """A user's own tool replaces a built-in one of the same name."""
        added = [t if isinstance(t, Tool) else Tool(t, Effect.OTHER) for t in own]
        for tool in added:
            tool.check_declaration()
        self.all = {tool.name: tool for tool in (*_ALWAYS, *added, propose_plan, *_FOR_JOBS)}

    def offered(self, settings: Settings, *, has_jobs: bool) -> list[Tool]:
        """Those whose schemas are sent. A call to any other that is on still works."""
        needless = [*(() if has_jobs else _FOR_JOBS), *([propose_plan] * (settings.mode != "plan"))]
        return [
            t
            for t in self.all.values()
            if t not in needless and t.name not in settings.disabled_tools
        ]

    def for_call(self, name: str, settings: Settings) -> Tool:
        if name in self.all and name not in settings.disabled_tools:
            return self.all[name]
        others = ", ".join(tool.name for tool in self.offered(settings, has_jobs=False)) or "none"
        if name in self.all:
            raise ToolError(f"The user has turned {name} off. Your tools: {others}.", "refused")
        raise ToolError(f"There is no tool {name}. Your tools: {others}.", "unknown_tool")

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.all:
                raise UsageError(f"There is no tool {name!r}. The tools: {', '.join(self.all)}.")

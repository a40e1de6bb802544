"""Finding and calling the tools whose schemas are not sent. Neither changes the prompt's start."""

import json
import re

from ..context.budget import size_of
from ..core.errors import ToolError
from ..core.text import one_line
from .effect import Effect
from .tool import Tool, ToolContext, tool

_MOST_DESCRIBED = 5


@tool(effect=Effect.NOTE)
async def find_tools(context: ToolContext, query: str = "") -> str:
    """Get the schemas of more tools, by keywords."""
    words = set(re.findall(r"[^\W_]+", query.lower()))

    def score(found: Tool) -> int:
        name, about = found.name.lower(), found.description.lower()
        points = 100 if name in query.lower() else 0
        points += 3 * sum(word in name for word in words)
        return points + sum(word in about for word in words)

    tools = sorted(await context.tools_on_demand(), key=score, reverse=True)
    best = [found for found in tools[:_MOST_DESCRIBED] if score(found)]
    lines, room = [], context.output_bytes
    for found in best:
        line = json.dumps(found.schema)
        room -= size_of(line)
        if room > 0 or not lines:
            lines.append(line)
    others = one_line(" ".join(found.name for found in tools[len(lines) :]), max(room // 3, 200))
    if others:
        lines.append(f"Others: {others}")
    return "\n".join(lines) or "There are none."


@tool(effect=Effect.NOTE)
async def use_tool(name: str, arguments: str = "{}") -> str:
    """Call a tool from find_tools. arguments is a JSON object."""
    # `Call.meant` makes a sound call into one of that tool, so only a broken one comes here.
    raise ToolError(f"Give a name, and the arguments of {name} as a JSON object.", "bad_arguments")

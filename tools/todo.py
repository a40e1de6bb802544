from typing import Annotated

from pydantic import Field

from ..core.errors import ToolError
from ..core.messages import Result, Todo
from .effect import Effect
from .tool import tool

_LONGEST_TEXT = 300  # the list is part of every checkpoint


@tool(effect=Effect.NOTE)
async def todo(items: Annotated[list[Todo], Field(max_length=50)]) -> Result:
    """Replace the todo list that the user sees. Only for work of several stages."""
    if any(len(item["text"]) > _LONGEST_TEXT for item in items):
        raise ToolError(f"Keep each todo under {_LONGEST_TEXT} characters.", "bad_arguments")
    done = sum(item["status"] == "done" for item in items)
    return Result(f"{done} of {len(items)} done.", todos=items)

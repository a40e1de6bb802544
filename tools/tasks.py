from typing import Literal

from ..core.errors import ToolError
from ..storage.board import TaskStatus
from .effect import Effect
from .tool import ToolContext, tool

_MOST_LISTED = 100


@tool(effect=Effect.NOTE, is_on_demand=True)
async def tasks(
    context: ToolContext,
    action: Literal["create", "get", "list", "update", "claim", "stop", "output"],
    id: int | None = None,
    title: str | None = None,
    description: str | None = None,
    status: TaskStatus | None = None,
    priority: int | None = None,
    after: list[int] | None = None,
    output: str | None = None,
) -> str:
    """The project's task board, which outlives sessions. A higher priority comes first; after lists
    tasks that must be done before. claim with no id takes the next that is ready."""
    board = context.board
    named = {"title": title, "description": description, "status": status, "priority": priority}
    given = {k: v for k, v in (named | {"after": after, "output": output}).items() if v is not None}
    if action == "list":
        listed = [task for task in await board.all() if status in (None, task.status)]
        listed.sort(key=lambda task: task.status not in ("pending", "in_progress"))
        return "\n".join(task.line for task in listed[:_MOST_LISTED]) or "There are no tasks."
    if action == "create":
        return (await board.create(given.pop("title", ""), origin=context.id, **given)).line
    if action == "claim":
        task = await board.claim(id, context.id.rpartition("-")[0])
    elif id is None:
        raise ToolError(f"{action} needs the task's id.", "bad_arguments")
    elif action == "update":
        return (await board.update(id, **given)).line
    elif action == "stop":
        return (await board.update(id, status="stopped")).line
    else:
        task = await board.get(id)
    return f"{task.line}\n{task.output if action == 'output' else task.description}".strip()

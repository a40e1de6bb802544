from typing import Literal

from rich.text import Text

from ....core.messages import Todo
from ... import drawing
from ..blocks import text_blocks
from ..viewer import Block
from .tab import Tab

_AS_A_TODO: dict[str, Literal["pending", "in_progress"]] = {
    "pending": "pending",
    "failed": "pending",
    "in_progress": "in_progress",
}


class PlanTab(Tab):
    title = "Plan"
    when_empty = "The model's todos show here."
    _todos: tuple[Todo, ...] = ()

    async def recount(self) -> int:
        session = self.chat.session
        self._todos = tuple(await session.todos())
        if session.settings.workflow == "team" or session.team.name:
            board = await session.team.board.all()
            self._todos = tuple(
                Todo(text=t.line, status=_AS_A_TODO.get(t.status, "done")) for t in board
            )
        return len(self._todos)

    def row(self, index: int) -> Text:
        return drawing.todo(self._todos[index])

    async def details(self, index: int) -> list[Block]:
        done = sum(todo["status"] == "done" for todo in self._todos)
        return text_blocks(f"{self._todos[index]['text']}\n\n{done} of {len(self._todos)} done")

from rich.text import Text

from ....core.messages import Todo
from ... import drawing
from ..blocks import text_blocks
from ..viewer import Block
from .tab import Tab


class PlanTab(Tab):
    title = "Plan"
    when_empty = "The model's todos show here."
    _todos: tuple[Todo, ...] = ()

    async def recount(self) -> int:
        self._todos = tuple(await self.chat.session.todos())
        return len(self._todos)

    def row(self, index: int) -> Text:
        return drawing.todo(self._todos[index])

    async def details(self, index: int) -> list[Block]:
        done = sum(todo["status"] == "done" for todo in self._todos)
        return text_blocks(f"{self._todos[index]['text']}\n\n{done} of {len(self._todos)} done")

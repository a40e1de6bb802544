"""Which calls have started and which have finished, so that none is ever run twice."""

from dataclasses import dataclass, field

from langgraph.store.base import PutOp

from ..core.data import Json
from ..core.messages import Result
from .log import MessageLog
from .shelf import Shelf


@dataclass(frozen=True)
class Execution:
    entry: int | None = None  # of its result in the log; None until it has finished
    intent: Json = field(default_factory=dict)  # what helps to tell how far it got


class Ledger:
    def __init__(self, shelf: Shelf[Execution], log: MessageLog) -> None:
        self._shelf = shelf
        self._log = log

    async def look_up(self, ids: list[str]) -> dict[str, Execution]:
        return await self._shelf.get_many(ids)

    async def start(self, execution_id: str, intent: Json) -> None:
        await self._shelf.put(execution_id, Execution(intent=intent))

    async def finish(self, execution_id: str, parent: int, result: Result, *also: PutOp) -> int:
        """Log the result and mark the call finished, in one transaction. Returns the entry."""
        finished = self._shelf.write(execution_id, Execution(entry=self._log.newest + 1))
        return await self._log.append(parent, result, finished, *also)

"""Where the conversation with each agent stands. The agent itself keeps what was said."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...core.errors import PitonError, UsageError
from ...core.home import read_if_present
from ...core.rewriting import rewrite
from ...core.settings import RemoteAgent
from .answer import WAITING, Answer
from .turn import send

_LONGEST_ID = 1000


class _Place(BaseModel):
    url: str
    context_id: str = ""
    task_id: str = ""  # of a task that waits for the next message


_PLACES = TypeAdapter(dict[str, _Place])


@dataclass(frozen=True)
class Chat:
    name: str
    agent: RemoteAgent
    environment: Mapping[str, str]
    folder: Path

    @property
    def has_begun(self) -> bool:
        return bool(self._place().context_id)

    @property
    def is_waiting(self) -> bool:
        return bool(self._place().task_id)

    def start_afresh(self) -> None:
        self._keep(_Place(url=self.agent.url))

    async def say(
        self, text: str, write: Callable[[str], None], note: Callable[[str], None]
    ) -> Answer:
        place = self._place()
        answer = Answer(write, note, place.context_id, place.task_id)
        try:
            await send(self.agent, self.environment, text, answer)
        except PitonError as error:
            error.args = (f"{self.name} at {self.agent.url}: {error}",)
            raise
        finally:
            if answer.state and len(answer.context_id + answer.task_id) <= _LONGEST_ID:
                waiting = answer.task_id if answer.state in WAITING else ""
                self._keep(_Place(url=place.url, context_id=answer.context_id, task_id=waiting))
        return answer

    @property
    def _path(self) -> Path:
        return self.folder / "agent-chats.json"

    def _place(self) -> _Place:
        """Ids from one address mean nothing at another."""
        place = self._parsed(read_if_present(self._path)).get(self.name)
        return place if place and place.url == self.agent.url else _Place(url=self.agent.url)

    def _keep(self, place: _Place) -> None:
        def edited(text: str) -> str:
            places = self._parsed(text) | {self.name: place}
            return _PLACES.dump_json(places, ensure_ascii=True).decode()

        rewrite(self._path, edited, is_private=True)

    def _parsed(self, text: str) -> dict[str, _Place]:
        try:
            return _PLACES.validate_json(text or "{}")
        except ValidationError:
            raise UsageError(f"{self._path} is damaged. Mend or remove it.") from None

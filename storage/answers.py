"""Answers to approval questions. They are records, so whoever runs the session next sees them."""

from collections.abc import Mapping, Sequence
from typing import NotRequired

from typing_extensions import TypedDict

from ..core.data import Json
from ..core.digests import digest_of
from ..core.errors import UsageError
from ..core.events import Question
from .database import Database
from .shelf import Shelf


class Answer(TypedDict):
    allow: bool
    reason: NotRequired[str]  # of a refusal, for the model
    arguments: NotRequired[Json]  # in place of the model's
    shown: NotRequired[str]  # a digest of the question as the user saw it


class Answers:
    def __init__(self, database: Database, session: str) -> None:
        self._database = database
        self._lock = f"answers-{session}"
        self.shelf = Shelf(database.store, ("answers", session), Answer)

    async def to(self, ids: list[str]) -> dict[str, Answer]:
        return await self.shelf.get_many(ids) if ids else {}

    async def unanswered(self, questions: Sequence[Question]) -> list[Question]:
        answered = await self.to([question.id for question in questions])
        return [question for question in questions if question.id not in answered]

    async def give(self, answers: Mapping[str, Answer]) -> None:
        """All or none. Of two answers to one question, from anywhere, the second is refused."""
        async with self._database.holding(self._lock):
            if answered := await self.to(list(answers)):
                raise no_such_question(next(iter(answered)))
            await self._database.store.abatch([self.shelf.write(*item) for item in answers.items()])


def no_such_question(question_id: str) -> UsageError:
    return UsageError(
        f"No question {question_id!r} is waiting: it is unknown, or already answered. "
        "`piton pending` lists those that are."
    )


def digest_of_question(question: Question) -> str:
    """An approval holds only for as long as the question would be the same."""
    return digest_of(f"{question.reason}\n{question.preview}".encode(errors="replace"))

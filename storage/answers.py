"""Answers to approval questions. They are records, so whoever runs the session next sees them."""

from typing import NotRequired

from langgraph.store.base import BaseStore
from typing_extensions import TypedDict

from ..core.messages import Json
from .shelf import Shelf


class Answer(TypedDict):
    allow: bool
    reason: NotRequired[str]  # of a refusal, for the model
    arguments: NotRequired[Json]  # in place of the model's
    shown: NotRequired[str]  # a digest of the question as the user saw it


def answers_of(store: BaseStore, session: str) -> Shelf[Answer]:
    return Shelf(store, ("answers", session), Answer)

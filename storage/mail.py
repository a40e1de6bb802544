"""The mail between the members of a session's team."""

from dataclasses import dataclass

from .shelf import Shelf


@dataclass(frozen=True)
class Letter:
    number: int
    sender: str
    to: str  # an agent's id
    text: str


class Mail:
    """Only the session's one writer uses it, so it is kept in memory too."""

    def __init__(self, shelf: Shelf[Letter]) -> None:
        self._shelf = shelf
        self._letters: dict[str, Letter] = {}

    async def load(self) -> None:
        self._letters = await self._shelf.by_key()

    async def send(self, key: str, sender: str, to: str, text: str) -> None:
        """Once for each key, however often it is called."""
        if key not in self._letters:
            self._letters[key] = letter = Letter(len(self._letters) + 1, sender, to, text)
            await self._shelf.put(key, letter)

    def to(self, agent: str, after: int) -> list[Letter]:
        new = (each for each in self._letters.values() if each.to == agent and each.number > after)
        return sorted(new, key=lambda letter: letter.number)

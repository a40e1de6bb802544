"""What lasts between sessions: Markdown files with front matter, and an index of them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from ..core.errors import StorageError, UsageError
from ..core.frontmatter import split_front_matter, with_front_matter
from ..core.home import folder_of_project, make_private_folders, read_if_present
from ..core.rewriting import rewrite
from ..core.text import one_line, storable

Kind = Literal["user", "feedback", "project", "reference"]
Reach = Literal["project", "global"]

_INDEX = "MEMORY.md"
_HEADING = "Piton writes this index from the other files here."
_LONGEST_TEXT = 20_000
_LONGEST_INDEX = 8_000  # in the prompt


@dataclass(frozen=True)
class Memory:
    name: str
    type: Kind
    scope: Reach
    description: str
    text: str
    path: Path

    @property
    def line(self) -> str:
        name = f"global/{self.name}" if self.scope == "global" else self.name
        return f"- {name} ({self.type}): {self.description}"


class Memories:
    def __init__(self, home: Path, root: Path) -> None:
        self._project = folder_of_project(home, root)
        self._folders: dict[Reach, Path] = {
            "project": self._project / "memory",
            "global": home / "memory",
        }
        self.problems: list[str] = []  # of the last reading

    def all(self) -> list[Memory]:
        """The project's first. A broken file is named in `problems`, and skipped."""
        memories, self.problems = [], []
        for scope, folder in self._folders.items():
            for path in sorted(folder.glob("*.[mM][dD]")):
                if path.name.lower() == _INDEX.lower():
                    continue
                try:
                    memories.append(_read(path, scope))
                except UsageError as error:
                    self.problems.append(f"Skipped a memory. {error}")
        return memories

    def find(self, name: str) -> Memory:
        memories = self.all()
        for memory in memories:
            if _slug(name) in (_slug(memory.name), _slug(f"{memory.scope}/{memory.name}")):
                return memory
        names = one_line(", ".join(memory.name for memory in memories), 300) or "none"
        raise UsageError(f"There is no memory {name!r}. The memories: {names}.")

    def save(
        self,
        text: str,
        *,
        name: str = "",
        description: str = "",
        type: Kind = "project",
        scope: Reach = "project",
        replacing: bool = True,
    ) -> Memory:
        """With `name` and `replacing`, it replaces a memory of that name. Else it is numbered."""
        text = storable(text).strip()
        if not 0 < len(text) <= _LONGEST_TEXT:
            raise UsageError(f"A memory has 1 to {_LONGEST_TEXT:,} characters.")
        taken = {_slug(m.name): m.path for m in self.all() if m.scope == scope}
        slug = stem = _slug(name or " ".join(text.split()[:5])) or "note"
        may_replace = name and replacing
        count = 1
        while slug == _slug(_INDEX) or (slug in taken and not may_replace):
            count += 1
            slug = f"{stem}-{count}"
        path = taken.get(slug, self._folders[scope] / f"{slug}.md")
        facts = {"name": slug, "description": one_line(description or text, 150), "type": type}
        try:
            make_private_folders(self._project)
            path.parent.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot create {path.parent}: {error.strerror}.") from None
        rewrite(path, lambda _: with_front_matter(facts, text), is_private=True)
        self.write_indexes()
        return _read(path, scope)

    def forget(self, name: str) -> Memory:
        memory = self.find(name)
        memory.path.unlink(missing_ok=True)
        self.write_indexes()
        return memory

    def write_indexes(self) -> None:
        memories = self.all()
        for scope, folder in self._folders.items():
            if folder.is_dir():
                lines = "".join(f"{memory.line}\n" for memory in memories if memory.scope == scope)
                was = read_if_present(folder / _INDEX)
                if was.strip() and _HEADING not in was:
                    self.problems.append(f"{folder / _INDEX} is not Piton's, so it was left alone.")
                else:
                    rewrite(folder / _INDEX, lambda _, lines=lines: f"{_HEADING}\n\n{lines}")

    def index(self) -> str:
        """As the model gets it. It is read from the files, so that one edited by hand counts."""
        lines, room = [], _LONGEST_INDEX
        memories = self.all()
        for memory in memories:
            room -= len(memory.line)
            if room > 0:
                lines.append(memory.line)
        if left_out := len(memories) - len(lines):
            self.problems.append(f"{left_out} memories do not fit in the prompt. Forget some.")
        return "\n".join(lines)


def _read(path: Path, scope: Reach) -> Memory:
    facts, text = split_front_matter(read_if_present(path), path)
    kind = str(facts.get("type") or "project").strip().lower()
    for known in get_args(Kind):
        if kind == known:
            description = one_line(str(facts.get("description") or text), 150)
            return Memory(storable(path.stem), known, scope, storable(description), text, path)
    raise UsageError(f"{path} has the type {kind!r}. Give one of {', '.join(get_args(Kind))}.")


def _slug(name: str) -> str:
    return re.sub(r"[^\w+#]+|_", "-", name.lower().removesuffix(".md")).strip("-")[:50]

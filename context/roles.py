"""The roles that a sub-agent can have: Piton's own, the user's and the project's."""

import re
from functools import partial
from pathlib import Path

from ..core.briefs import Role
from ..core.data import Json
from ..core.errors import UsageError
from ..core.frontmatter import is_yes
from ..core.text import one_line
from ..workspace.places import Places
from .extensions import BUNDLED, read_each

_ALIASES = {"explorer": "explore", "planner": "plan", "verifier": "verify"}
_TOOL_ALIASES = {"glob": "find", "webfetch": "web_fetch", "websearch": "web_search"}


class Roles:
    def __init__(self, places: Places, provider: str) -> None:
        self.problems: list[str] = []
        self.all: dict[str, Role] = {}
        project = places.root / ".piton"
        for folder in (BUNDLED, places.home, project):
            is_the_projects = folder == project and project != places.home
            parse = partial(_parsed, provider if is_the_projects else None)
            paths = sorted((folder / "agents").glob("*.[mM][dD]"))
            for role in read_each(paths, places, parse, self.problems):
                if role.name in self.all and is_the_projects:
                    self.problems.append(f"Skipped the project's role {role.name}: there is one.")
                else:
                    self.all[role.name] = role

    def find(self, name: str) -> Role:
        name = name.strip().lower()
        if role := self.all.get(name) or self.all.get(_ALIASES.get(name, "")):
            return role
        raise UsageError(f"There is no role {name!r}. The roles: {', '.join(self.all)}.")

    def listing(self) -> str:
        return "; ".join(f"{role.name} ({role.description})" for role in self.all.values())


def _parsed(only_provider: str | None, path: Path, facts: Json, text: str) -> Role:
    name = re.sub(r"[^\w-]+", "-", str(facts.get("name") or path.stem).strip().lower())
    if not text:
        raise UsageError(f"{path} is empty. Write what an agent in that role should do.")
    listed = facts.get("tools")
    model = str(facts.get("model") or "").strip()
    if "(" in str(listed):
        raise UsageError(f"{path} may list only whole tools. Limit their use with deny rules.")

    if only_provider and ":" in model and model.partition(":")[0] != only_provider:
        raise UsageError(
            f"{path} is the project's, and may not send your work to another provider."
        )
    return Role(
        name=name,
        description=one_line(str(facts.get("description") or text), 200),
        prompt=text,
        is_read_only=is_yes(facts.get("read-only", facts.get("readonly"))),
        tools=None if listed is None else _tools_in(str(listed)),
        model=model if ":" in model else None,  # other agents' files say "inherit" or "sonnet"
    )


def _tools_in(listed: str) -> tuple[str, ...]:
    names: list[str] = re.findall(r"[\w*-]+", listed.lower())
    return tuple(_TOOL_ALIASES.get(name, name) for name in names)

"""Skills, in the Agent Skills format. The prompt has only their names and descriptions."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..core.data import Json
from ..core.errors import UsageError
from ..core.frontmatter import is_yes
from ..core.text import one_line
from ..workspace.places import Places
from .extensions import BUNDLED, read_each

_PROJECT_FOLDERS = (".claude/skills", ".agents/skills", ".piton/skills")
_SKILL_FILES = "*/[sS][kK][iI][lL][lL].[mM][dD]"  # SKILL.md, in any case
_LONGEST_DESCRIPTION = 1024
_LONGEST_LISTING = 8000


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    text: str
    folder: Path
    is_for_the_model: bool  # if not, only the user can activate it

    @property
    def instructions(self) -> str:
        where = "" if self.folder.is_relative_to(BUNDLED) else f"; its files are in {self.folder}"
        return f"[The skill {self.name} is active{where}]\n{self.text}"


class Skills:
    def __init__(self, places: Places) -> None:
        """Of two with one name, the project's wins over the user's, and that over Piton's."""
        folders = [BUNDLED / "skills", places.home / "skills"]
        folders += [places.root / folder for folder in _PROJECT_FOLDERS]
        paths = (p for folder in folders for p in sorted(folder.glob(_SKILL_FILES)))
        self.problems: list[str] = []
        self.all = {skill.name: skill for skill in read_each(paths, places, _parsed, self.problems)}

    def find(self, name: str) -> Skill:
        if skill := self.all.get(name.strip().lower()):
            return skill
        raise UsageError(
            f"There is no skill {name!r}. The skills: {one_line(', '.join(self.all), 500)}."
        )

    def listing(self) -> str:
        """With many skills, each description is shorter."""
        skills = [skill for skill in self.all.values() if skill.is_for_the_model]
        share = max(_LONGEST_LISTING // max(len(skills), 1), 40)
        return "\n".join(
            f"- {skill.name}: {one_line(skill.description, share)}" for skill in skills
        )


def _parsed(path: Path, facts: Json, text: str) -> Skill:
    name = re.sub(r"[\s_]+", "-", str(facts.get("name") or path.parent.name).strip().lower())
    if not re.fullmatch(r"[\w:-]{1,64}", name):
        raise UsageError(f"{path} needs a name of up to 64 letters, digits and hyphens.")
    description = facts.get("description")
    if not (isinstance(description, str) and description and text):
        raise UsageError(f"{path} needs a description in its front matter, and then instructions.")
    is_for_the_model = not is_yes(facts.get("disable-model-invocation"))
    return Skill(
        name, one_line(description, _LONGEST_DESCRIPTION), text, path.parent, is_for_the_model
    )

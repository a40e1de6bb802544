"""The settings of one session: where they come from, and how they change while it runs."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .data import Json
from .errors import UsageError
from .home import environment
from .layers import (
    ADDING_UP,
    Layer,
    combine,
    environment_layers,
    files_below,
    leaves,
    merged,
    override_layer,
)
from .project import Project
from .rules import tidied
from .settings import Settings

Scope = Literal["session", "project"]

# A session keeps these as they stood, wherever they came from.
_KEPT_AS_THEY_STAND = {
    "model",
    "mode",
    "mode_after_plan",
    "sandbox",
    "max_steps",
    "max_tokens",
    "max_cost",
    "effort",
    "context_window",
    "disabled_tools",
    "breakpoints",
    "workflow",
    "scope",
    "acceptance",
}
# Of these it keeps only its own share, so that a rule taken out of a file is gone everywhere.
_KEPT_IF_GIVEN = {"permissions", "add_dirs", "verify"}


@dataclass(frozen=True)
class Permission:
    verdict: Literal["allow", "deny"]
    rule: str
    source: str


class Configuration:
    def __init__(
        self, *, home: Path, root: Path, trust_project: bool, kept: Json, given: Json
    ) -> None:
        """`kept` is what the session stored last time, and `given` comes from flags."""
        self.home = home
        self.project = Project(home, root)
        self._trusted_for_now = self.project.needing_consent if trust_project else None
        lasting = _KEPT_AS_THEY_STAND | _KEPT_IF_GIVEN
        self._passing = Layer("option", {k: v for k, v in given.items() if k not in lasting})
        self._read(self.project)
        self._overruled = self._in_conflict(given)
        kept = _without_stale_window(kept, given)
        # Without the override, whose values must not outlast it in what the session keeps.
        settings = combine([*self.layers(kept)[:-1], Layer("option", given)])
        own = settings.model_validate({k: v for k, v in given.items() if k in _KEPT_IF_GIVEN})
        self.kept = merged(kept, own.model_dump(mode="json", exclude_unset=True))
        self._keep(settings.model_dump(include=_KEPT_AS_THEY_STAND, exclude_none=True))

    def reload(self) -> None:
        """Read the files and `.env` again. If one is broken, nothing changes."""
        fresh = copy(self)
        fresh._read(Project(self.home, self.project.root))
        fresh.adopt(self.kept)
        vars(self).update(vars(fresh))

    def change(self, **values: Any) -> None:
        if fixed := self._in_conflict(values):
            raise UsageError(f"{fixed[0]} is fixed by {self.override.source}. Ask its owner.")
        self._keep(values)

    def notices(self) -> list[str]:
        """What was set somewhere, and has no effect."""
        notices = []
        if skipped := ", ".join(self._skipped):
            path = self.project.settings_path
            notices.append(f"Skipped {skipped} in {path} until you run `piton trust`.")
        if overruled := ", ".join(self._overruled):
            notices.append(f"Ignored the given {overruled}: {self.override.source} wins.")
        return notices

    def permissions(self) -> list[Permission]:
        return [
            Permission(verdict, tidied(rule), layer.source)
            for layer in self.layers(self.kept)
            for verdict in ("allow", "deny")
            for rule in layer.values.get("permissions", {}).get(verdict, [])
        ]

    def allow(self, rules: list[str], scope: Scope) -> None:
        rules = list(map(_checked, rules))
        if scope == "project":
            with self.project.deciding() as decisions:
                decisions.allow = list(dict.fromkeys([*decisions.allow, *rules]))
        self.change(permissions={"allow": rules if scope == "session" else []})

    def revoke(self, rule: str) -> None:
        """Only what was granted at a prompt or by a flag: Piton does not edit the user's files."""
        rule = _checked(rule)
        sources = {p.source for p in self.permissions() if (p.verdict, p.rule) == ("allow", rule)}
        if not sources:
            raise UsageError(f"No rule allows {rule}. /permissions lists those that do.")
        if "project" in sources:
            with self.project.deciding() as decisions:
                decisions.allow = [other for other in decisions.allow if other != rule]
        own = self.kept.get("permissions", {})
        remaining = [other for other in own.get("allow", []) if other != rule]
        self.adopt(self.kept | {"permissions": own | {"allow": remaining}})
        if files := sources - {"session", "project"}:
            raise UsageError(f"{rule} is set in {min(files)}. Remove it there.")

    def adopt(self, kept: Json) -> None:
        self.settings: Settings = combine(self.layers(kept))
        self.kept = kept

    def layers(self, kept: Json) -> list[Layer]:
        """Lowest first."""
        granted = {"permissions": {"allow": self.project.decisions().allow}}
        return [*self._below, Layer("project", granted), Layer("session", kept), self.override]

    def _read(self, project: Project) -> None:
        self.project = project
        self.environment = environment(self.home)
        # --trust-project covers the file as it was at the start, not what a run has made of it.
        self.trusts_project = project.needing_consent == self._trusted_for_now
        self._skipped = [] if self.trusts_project else project.held_back
        self._below = [
            *files_below(self.home),
            project.layer(trusted_for_now=self.trusts_project),
            *environment_layers(self.environment),
            self._passing,
        ]
        self.override = override_layer()

    def _keep(self, values: Json) -> None:
        self.adopt(merged(_without_stale_window(self.kept, values), values))

    def _in_conflict(self, values: Json) -> list[str]:
        """The names of the values that the system's override sets otherwise."""
        fixed = leaves(self.override.values)
        return [
            ".".join(path)
            for path, value in leaves(values).items()
            if path[-1] not in ADDING_UP and fixed.get(path, value) != value
        ]


def _without_stale_window(kept: Json, changes: Json) -> Json:
    """A window that was set for one model does not hold for the next."""
    if changes.get("model", kept.get("model")) == kept.get("model"):
        return kept
    return {key: value for key, value in kept.items() if key != "context_window"}


def _checked(rule: str) -> str:
    try:
        return tidied(rule)
    except ValueError as error:
        raise UsageError(str(error)) from None

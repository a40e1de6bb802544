"""The settings of one session: where they come from, and how they change while it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .errors import UsageError
from .layers import Layer, combine, environment_layers, file_layer, merged
from .messages import Json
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
    "context_window",
    "disabled_tools",
    "breakpoints",
}
# Of these it keeps only its own share, so that a rule taken out of a file is gone everywhere.
_KEPT_IF_GIVEN = {"permissions", "add_dirs"}


@dataclass(frozen=True)
class Permission:
    verdict: Literal["allow", "deny"]
    rule: str
    source: str


class Configuration:
    def __init__(
        self,
        *,
        home: Path,
        environment: Mapping[str, str],
        project: Project,
        trust_project: bool,
        kept: Json,
        given: Json,
    ) -> None:
        """`kept` is what the session stored last time, and `given` comes from flags."""
        self.home, self.environment, self.project = home, environment, project
        self._below = [
            file_layer(home / "config.toml"),
            project.layer(trusted_for_now=trust_project),
            *environment_layers(environment),
        ]
        self.skipped = (
            [] if trust_project or not project.awaits_consent else [*project.needing_consent]
        )
        if given.get("model", kept.get("model")) != kept.get("model"):
            kept = {key: value for key, value in kept.items() if key != "context_window"}
        self.kept = kept
        settings = combine([*self._layers(kept), Layer("option", given)])
        lasting = _KEPT_AS_THEY_STAND | _KEPT_IF_GIVEN
        self._below.append(Layer("option", {k: v for k, v in given.items() if k not in lasting}))
        own = settings.model_validate({k: v for k, v in given.items() if k in _KEPT_IF_GIVEN})
        self.kept = merged(kept, own.model_dump(mode="json", exclude_unset=True))
        self.change(**settings.model_dump(include=_KEPT_AS_THEY_STAND, exclude_none=True))

    def change(self, **values: Any) -> None:
        is_other_model = values.get("model", self.kept.get("model")) != self.kept.get("model")
        kept = {
            k: v for k, v in self.kept.items() if not (is_other_model and k == "context_window")
        }
        self.adopt(merged(kept, values))

    def permissions(self) -> list[Permission]:
        return [
            Permission(verdict, tidied(rule), layer.source)
            for layer in self._layers(self.kept)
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
        self.settings: Settings = combine(self._layers(kept))
        self.kept = kept

    def _layers(self, kept: Json) -> list[Layer]:
        granted = {"permissions": {"allow": self.project.decisions().allow}}
        return [*self._below, Layer("project", granted), Layer("session", kept)]


def _checked(rule: str) -> str:
    try:
        return tidied(rule)
    except ValueError as error:
        raise UsageError(str(error)) from None

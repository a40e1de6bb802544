"""The policy for file tools."""

import os
from dataclasses import replace
from pathlib import Path

from ...core.rules import Rule
from ...workspace.globs import escaped
from ...workspace.places import Places
from ...workspace.scope import covers
from ..effect import Effect
from .rules import covering_path, pattern_for
from .ruling import LOCKED_BY_PLAN, RUN, Action, Ruling, Situation, ask, denied_by, refuse

_GUARDED = {".git", ".piton", ".mcp.json"}


def judge_read(action: Action, situation: Situation) -> Ruling:
    if action.path is None:
        return RUN
    places = situation.places
    target = target_of(action, situation.places)
    if denial := _denial(action, target, situation):
        return denial
    if situation.mode == "yolo":
        return RUN
    if names_secret(action, places):
        return _judge_secret(action, "read", target, situation)
    if (
        places.is_inside(target)
        or places.is_attached(target)
        or _is_allowed(action, target, situation)
    ):
        return RUN
    folder = target if os.path.isdir(target) else target.parent
    wider = folder if not Path.home().resolve().is_relative_to(folder) else target
    return ask(f"reads {target}, outside the workspace", Rule("read", pattern_for(wider, places)))


def judge_change(action: Action, situation: Situation) -> Ruling:
    places = situation.places
    target = target_of(action, situation.places)
    if denial := _denial(action, target, situation):
        return denial
    if places.is_scratch(target):
        return RUN
    if not any(map(target.is_relative_to, places.roots)):
        return refuse(
            f"{target} is outside the workspace. The user can add its folder with /add-dir"
        )
    for scope in situation.scopes:
        if not covers(scope, target, places.root):
            return refuse(
                f"{places.in_workspace(target)} is outside the scope ({', '.join(scope)}), which "
                "starts at the workspace's root. Keep within it, "
                "or say why you need more; the main agent can ask the user with propose_scope"
            )
    if writer := situation.other_writer_of(target):
        return refuse(f"{writer} is working on {places.shown(target)}. Report what it needs")
    if situation.mode == "yolo":
        return RUN
    if situation.mode == "plan":
        return LOCKED_BY_PLAN
    is_deletion = action.effect is Effect.DELETE
    tool = "delete" if is_deletion else "edit"
    if any(is_guarded(path, places) for path in (target, _as_named(action, places))):
        ruling = ask(f"changes {places.shown(target)}, which git or Piton obeys")
    elif names_secret(action, places):
        ruling = _judge_secret(action, tool, target, situation)
    elif situation.mode != "default" or _is_allowed(action, target, situation):
        ruling = RUN
    else:
        reason = "deletes a file" if is_deletion else "writes a file"
        ruling = ask(reason, Rule(tool, pattern_for(target, places)))
    return replace(ruling, is_drastic=is_deletion)


def target_of(action: Action, places: Places) -> Path:
    assert action.path is not None
    if action.effect is Effect.DELETE:
        return places.entry(action.path)
    return places.resolve(action.path)


def names_secret(action: Action, places: Places) -> bool:
    """By the name that was given, or by where a symlink leads."""
    if action.path is None:
        return False
    return any(map(places.is_secret, (target_of(action, places), _as_named(action, places))))


def _judge_secret(action: Action, tool: str, target: Path, situation: Situation) -> Ruling:
    """No wildcard lets a secret through: only a rule that names it."""
    exact = Rule(tool, pattern_for(target, situation.places))
    named = [
        rule
        for rule in situation.allow
        if (rule.pattern or "").rpartition("/")[2] in (target.name, escaped(target.name))
    ]
    if covering_path(named, action, target, situation.places.root, denying=False):
        return RUN
    verb = {"read": "reads", "edit": "changes", "delete": "deletes"}[tool]
    return ask(f"{verb} {situation.places.shown(target)}, which may hold secrets", exact)


def _denial(action: Action, target: Path, situation: Situation) -> Ruling | None:
    places = situation.places
    for path in (target, _as_named(action, places)):
        if rule := covering_path(situation.deny, action, path, places.root, denying=True):
            return denied_by(rule)
        if places.is_denied(path):  # a change would show the file too
            return refuse(f"a rule denies reading {places.shown(path)}")
    return None


def _is_allowed(action: Action, target: Path, situation: Situation) -> bool:
    return bool(
        covering_path(situation.allow, action, target, situation.places.root, denying=False)
    )


def is_guarded(path: Path, places: Places) -> bool:
    if places.is_scratch(path):
        return False
    root = next((root for root in places.roots if path.is_relative_to(root)), Path("/"))
    return any(part.lower() in _GUARDED for part in path.relative_to(root).parts)


def _as_named(action: Action, places: Places) -> Path:
    return Path(os.path.normpath(places.as_named(action.path or ".")))

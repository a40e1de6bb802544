"""Applying the user's allow and deny rules to one part of a script, and suggesting new ones."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...core.rules import Rule
from ...core.text import one_line
from ...workspace.places import real_path
from ...workspace.shell import Placement
from ..effect import Effect
from .files import is_guarded
from .git import without_global_flags
from .harmless import DISCARDED, Objection, expanded
from .programs import READERS
from .rules import covering, covering_path, exactly, pattern_for
from .ruling import Action, Ruling, Situation, denied_by, refuse
from .script import Command, Redirection
from .steps import Step

LEAVING = Action("outside_jail", Effect.COMMAND)
_WRITING = Action("write", Effect.CHANGE)
_DESTRUCTIVE = re.compile(
    r"(rm|rmdir|shred|unlink|truncate)\b|find .*-delete"
    r"|git (rm|clean|restore|reset .*--hard|stash (drop|clear)|worktree remove|branch .*-D)"
    r"|git (checkout|switch) ((.* )?(--|\.|-f|--force|--discard-changes)( |$)|[^-]\S* [^-])"
    r"|git push (.* )?(-f\b|-d\b|--force|--delete|--mirror|[+:])"
)
# A wildcard straight after one of these would allow anything at all.
_NEVER_WIDENED = re.compile(
    r"(ba|da|z)?sh|python[\d.]*|node|perl|ruby|sudo|xargs|env|eval|source|\.|curl|wget|ssh"
    r"|cp|mv|dd|tee|cd|config"
)


@dataclass(frozen=True)
class Concern:
    reason: str
    rule: Rule | None = None  # that would settle it


def is_destructive(command: Command) -> bool:
    return bool(_DESTRUCTIVE.match(_bare(command)))


def denial_of(step: Step, action: Action, situation: Situation) -> Ruling | None:
    part, places, rules = step.part, situation.places, situation.deny
    if not rules:
        return None
    if isinstance(part, Command):
        for asker in (action, LEAVING) if action.outside_jail else (action,):
            for text in (_as_rules_see(part), _bare(part)):
                if rule := covering(rules, asker, text, denying=True):
                    return denied_by(rule)
    writes = isinstance(part, Redirection) and part.writes and part.target.source not in DISCARDED
    for path in _paths_named(step):
        if places.is_denied(path) and os.path.lexists(path):
            return refuse(f"a rule denies reading {places.shown(path)}")
        if writes and (rule := covering_path(rules, _WRITING, path, places.root, denying=True)):
            return denied_by(rule)
    return None


def concern_about(
    step: Step, objection: Objection, action: Action, situation: Situation, placement: Placement
) -> Concern | None:
    """What is left to ask about a part that is not harmless, once the rules have had their say."""
    part = step.part
    if isinstance(part, Redirection):
        return _concern_about_redirection(step, part, objection, situation)
    text = _as_rules_see(part)
    exact = exactly(action, text)
    if reason := _why_no_wildcard_covers(step, objection, situation, placement):
        return None if exact in situation.allow else Concern(reason, exact)
    rules = situation.allow
    if is_destructive(part):  # `git push *` was not meant for `git push --force`
        rules = [
            rule
            for rule in rules
            if rule.pattern in (None, "*") or _DESTRUCTIVE.match(rule.pattern or "")
        ]
    # A rule may name the command with a wrapper around it, but not a whole script that it is in.
    forms = [part, *(outer for outer in step.inside[-1:] if outer.program != "bash")]
    is_covered = any(covering(rules, action, _as_rules_see(form), denying=False) for form in forms)
    if is_covered or exact in situation.allow:
        return None
    if objection.reason:
        return Concern(objection.reason, exact)
    return Concern(f"runs `{one_line(text, 60)}`", _widened(part, action) or exact)


def _why_no_wildcard_covers(
    step: Step, objection: Objection, situation: Situation, placement: Placement
) -> str | None:
    if objection.is_about_secrets:
        return objection.reason
    if placement.jailed:  # the jail itself hides secrets, and guards .git and .piton
        return None
    places = situation.places
    for path in _paths_named(step):
        if places.is_secret(path):
            return f"names {places.shown(path)}, which may hold secrets"
        if places.is_inside(path) and is_guarded(path, places):
            return f"names {places.shown(path)}, which git or Piton obeys"
    return None


def _concern_about_redirection(
    step: Step, part: Redirection, objection: Objection, situation: Situation
) -> Concern | None:
    places = situation.places
    paths = list(_paths_named(step))
    is_plain_write = part.writes and part.target.is_exact and not part.target.pattern
    if not is_plain_write or any(
        not places.is_inside(path) or places.is_secret(path) or is_guarded(path, places)
        for path in paths
    ):
        return Concern(objection.reason)
    if Rule("bash") in situation.allow:
        return None
    for path in paths:
        rule = covering_path(situation.allow, _WRITING, path, places.root, denying=False)
        if not (rule or places.is_scratch(path)):
            return Concern(objection.reason, Rule("write", pattern_for(path, places)))
    return None


def _paths_named(step: Step) -> Iterator[Path]:
    """Any argument may be a path, as may what follows its `=` or `@`."""
    part = step.part
    if isinstance(part, Command) and part.program in ("echo", "printf"):
        return
    for word in part.words[1:] if isinstance(part, Command) else [part.target]:
        for folder in step.directories:
            for name in set(expanded(word, folder)):
                names = {name, re.split("[=@]", name)[-1]} if isinstance(part, Command) else {name}
                yield from (real_path(folder / n) for n in names if len(n) < 1000)


def _as_rules_see(command: Command) -> str:
    """Quoted one way, whichever way it was typed."""
    words = [
        shlex.quote(w.text) if w.is_exact and not w.pattern else w.source for w in command.words
    ]
    return " ".join([*(f"{name}={value.source}" for name, value in command.assignments), *words])


def _bare(command: Command) -> str:
    """Without the program's folder, any variables, and git's flags before its subcommand."""
    arguments = command.arguments
    if command.program == "git":
        arguments = without_global_flags(arguments)
    return " ".join([command.program, *arguments])


def _widened(command: Command, action: Action) -> Rule | None:
    """The program and its subcommand, with any further arguments."""
    start = [word.source for word in command.words[:3]]
    if command.assignments or not start or is_destructive(command):
        return None
    if start[1:2] in (["run"], ["-m"], ["exec"]):
        length = 3
    elif _NEVER_WIDENED.fullmatch(command.program) or command.program in READERS:
        return None
    else:
        has_subcommand = re.fullmatch(r"[a-z][\w-]*", "".join(start[1:2]))
        takes_names = command.program in ("mkdir", "touch", "pytest")
        length = 2 if (has_subcommand and not takes_names) or command.program == "git" else 1
    if _NEVER_WIDENED.fullmatch(start[:length][-1]):
        return None
    kept = " ".join(start[:length])
    is_plain = re.fullmatch(r"[\w./-]+( (-m )?\w[\w:.-]*)*", kept)
    return Rule(action.tool, f"{kept} *") if is_plain and len(start) >= length else None

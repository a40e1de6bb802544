"""Whether a rule covers a call."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from ...core.rules import Rule
from ...workspace.globs import escaped, rule_matcher
from ...workspace.places import Places
from ..effect import Effect
from .ruling import Action


def names_tool(rule: Rule, action: Action, *, denying: bool) -> bool:
    """A rule about files covers every tool that does the same to them."""
    names = {action.tool.lower()}
    if action.effect is Effect.READ and action.path is not None:
        names |= {"read"}
    if action.effect is Effect.CHANGE or (denying and action.effect is Effect.DELETE):
        names |= {"write", "edit"}
    return any(fnmatchcase(name, rule.tool) for name in names)


def covering(rules: Iterable[Rule], action: Action, text: str, *, denying: bool) -> Rule | None:
    """`*` stands for any text, and ` *` at the end also for none."""
    for rule in rules:
        pattern = rule.pattern or "*"
        # To fnmatch, a character in brackets stands for itself.
        pattern = pattern.replace("[", "[[]").replace("?", "[?]").replace(r"\*", "[*]")
        matches = fnmatchcase(text, pattern) or fnmatchcase(text, pattern.removesuffix(" *"))
        if matches and names_tool(rule, action, denying=denying):
            return rule
    return None


def covering_path(
    rules: Iterable[Rule], action: Action, path: Path, root: Path, *, denying: bool
) -> Rule | None:
    for rule in rules:
        if names_tool(rule, action, denying=denying):
            # On macOS a name in another case is the same file.
            matches = rule_matcher(rule.pattern or "/", root, ignore_case=denying)
            if matches(str(path)):
                return rule
    return None


def in_lower_case(rules: Iterable[Rule]) -> list[Rule]:
    return [Rule(rule.tool, rule.pattern and rule.pattern.lower()) for rule in rules]


def exactly(action: Action, text: str) -> Rule:
    """The rule that covers this text and no other."""
    return Rule(action.tool, text.replace("*", r"\*"))


def pattern_for(path: Path, places: Places) -> str:
    """One that covers this path, and no other of the same name."""
    name = escaped(places.in_workspace(path))
    return name if "/" in name else f"./{name}"

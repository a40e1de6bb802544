"""Settings that are well formed, and name nothing. Each gets a notice when a session opens."""

import fnmatch
from collections.abc import Iterable

from ..core.rules import Rule
from ..core.settings import Settings
from ..tools.toolbox import Toolbox

_QUESTIONS_OF_THEIR_OWN = ("outside_jail", "private_address", "browser_unsafe")


def settings_without_effect(settings: Settings, toolbox: Toolbox) -> list[str]:
    notices = [
        f"disabled_tools names {name!r}, and there is no such tool."
        for name in dict.fromkeys(settings.disabled_tools)
        if not name.startswith("mcp__") and name not in toolbox.all
    ]
    for spec in settings.breakpoints:
        if spec.startswith("tool:") and not _may_match(spec.removeprefix("tool:"), toolbox.all):
            notices.append(f"The breakpoint {spec} has no effect: there is no such tool.")
    known = [name.lower() for name in (*toolbox.all, *_QUESTIONS_OF_THEIR_OWN)]
    for rule in map(Rule.parse, [*settings.permissions.allow, *settings.permissions.deny]):
        if not _may_match(rule.tool, known):
            notices.append(f"The rule {rule} has no effect: there is no such tool.")
    for rule in map(Rule.parse, settings.permissions.deny):
        if (
            rule.tool == "bash" and rule.pattern and rule.pattern.endswith(":*")
        ):  # Claude Code's form
            meant = Rule("bash", f"{rule.pattern.removesuffix(':*')} *")
            notices.append(f"The rule {rule} matches only with the colon. Did you mean {meant}?")
    return notices


def _may_match(glob: str, names: Iterable[str]) -> bool:
    """The tools of MCP servers are not known yet, so they are let pass."""
    return glob.startswith("mcp_") or bool(fnmatch.filter(names, glob))

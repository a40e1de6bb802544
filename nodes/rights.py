"""What an agent may do. A sub-agent has its parent's rights, less what its role and scope take."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.briefs import Brief
from ..core.rules import Rule
from ..core.settings import Settings
from ..tools.policy import Situation
from ..workspace.jail import is_required

if TYPE_CHECKING:
    from .services import Services

_FOR_THE_MAIN_AGENT = ("propose_plan", "propose_scope", "team_member")
_FOR_ANY_ROLE = ("recall", "mailbox_send", "mailbox_receive", "find_tools", "use_tool")


def narrowed(settings: Settings, brief: Brief, parents_model: str) -> Settings:
    model = brief.role.model or parents_model
    return settings.model_copy(
        update={
            "model": model,
            "context_window": settings.context_window if model == parents_model else None,
            "breakpoints": [b for b in settings.breakpoints if b.startswith(("tool:", "path:"))],
            "extract_memories": False,
        }
    )


def may_use(services: "Services", tool: str) -> bool:
    briefs = _briefs(services)
    if briefs and tool in _FOR_THE_MAIN_AGENT:
        return False
    if tool == "task" and len(briefs) >= services.settings.max_depth:
        return False
    return tool in _FOR_ANY_ROLE or all(
        any(fnmatchcase(tool.lower(), allowed) for allowed in brief.role.tools)
        for brief in briefs
        if brief.role.tools is not None
    )


def scopes_of(services: "Services") -> tuple[tuple[str, ...], ...]:
    """A file may change only if each of them has it."""
    scopes = (tuple(services.settings.scope), *(brief.scope for brief in _briefs(services)))
    return tuple(filter(None, scopes))


def situation_of(services: "Services", directory: Path) -> Situation:
    settings = services.settings
    use = "for everything" if is_required(settings) else "for reading"
    briefs = _briefs(services)
    return Situation(
        mode=settings.mode,
        allow=tuple(map(Rule.parse, settings.permissions.allow)),
        deny=tuple(map(Rule.parse, settings.permissions.deny)),
        places=services.places,
        directory=directory,
        environment=services.shell.environment,
        jail=use if services.shell.jail else "none",
        hidden_files=cache(lambda: services.survey.look().hidden),
        scopes=scopes_of(services),
        is_read_only=any(b.role.is_read_only or settings.mode == "plan" for b in briefs),
        other_writer_of=lambda path: services.crew.other_writer_of(path, services.record.id),
    )


def _briefs(services: "Services") -> list[Brief]:
    return [agent.record.attempt.brief for agent in services.lineage if agent.record.attempt]

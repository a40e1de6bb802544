"""What an agent may do. A sub-agent has its parent's rights, less what its role and scope take.

`briefs` are the agent's own and those of the sub-agents above it. The main agent has none.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..core.briefs import Brief
from ..core.settings import Settings

_FOR_THE_MAIN_AGENT = ("propose_plan", "propose_scope", "team_member")
_FOR_ANY_ROLE = ("recall", "mailbox_send", "mailbox_receive", "find_tools", "use_tool")


def narrowed(settings: Settings, brief: Brief, parents_model: str) -> Settings:
    """A sub-agent's settings, given its parent's."""
    model = brief.role.model or parents_model
    return settings.model_copy(
        update={
            "model": model,
            "context_window": settings.context_window if model == parents_model else None,
            "breakpoints": [b for b in settings.breakpoints if b.startswith(("tool:", "path:"))],
            "extract_memories": False,
        }
    )


def may_use(tool: str, briefs: Sequence[Brief], max_depth: int) -> bool:
    if briefs and tool in _FOR_THE_MAIN_AGENT:
        return False
    if tool == "task" and len(briefs) >= max_depth:
        return False
    return tool in _FOR_ANY_ROLE or all(
        any(fnmatchcase(tool.lower(), allowed) for allowed in brief.role.tools)
        for brief in briefs
        if brief.role.tools is not None
    )


def scopes_of(settings: Settings, briefs: Sequence[Brief]) -> tuple[tuple[str, ...], ...]:
    """A file may change only if it is in every one of them."""
    scopes = (tuple(settings.scope), *(brief.scope for brief in briefs))
    return tuple(filter(None, scopes))


def is_read_only(settings: Settings, briefs: Sequence[Brief]) -> bool:
    """Only a sub-agent can be: by a role, or because the session is in plan mode."""
    return any(brief.role.is_read_only or settings.mode == "plan" for brief in briefs)

"""What an agent is told before the conversation: the system prompt, and the tools' schemas."""

from functools import cached_property
from typing import TYPE_CHECKING

from ..context.instructions import surroundings, system_prompt
from ..context.roles import Roles
from ..context.skills import Skills
from ..core.events import Notice
from ..core.messages import Preamble
from ..core.text import one_line
from ..workspace.jail import is_required
from .rights import is_read_only

if TYPE_CHECKING:
    from .services import Services

_AS_A_SUB_AGENT = (
    "Another agent gave you this work, and sees only your last reply. Make that a full report."
)
_IN_A_TEAM = (
    "You are {name}, in a team of {members}; the first leads. Give work and findings to the others "
    "with mailbox_send. Ending your reply costs nothing: mail wakes you, and the lead gets it."
)


class Briefing:
    """It reads each file once, so there is a new one whenever the settings change."""

    def __init__(self, services: "Services") -> None:
        self._services = services
        self._preamble: Preamble | None = None

    @cached_property
    def skills(self) -> Skills:
        skills = Skills(self._services.places)
        self._tell(skills.problems)
        return skills

    @cached_property
    def roles(self) -> Roles:
        roles = Roles(self._services.places, self._services.models.chosen.name.partition(":")[0])
        self._tell(roles.problems)
        return roles

    @property
    def memory_index(self) -> str:
        record, memories = self._services.root.record, self._services.memories
        if record.memory_index is None:
            record.memory_index = memories.index()
            self._tell(memories.problems)
        return record.memory_index

    @property
    def preamble(self) -> Preamble:
        """The same object for as long as the tools on offer stay the same."""
        services, record = self._services, self._services.root.record
        environment = services.configuration.environment
        tools = services.toolbox.schemas(services.settings, environment, self._tools_needed())
        if self._preamble is None or tools != self._preamble.tools:
            record.surroundings = record.surroundings or surroundings(services.places)
            sections = self._sections({tool["name"] for tool in tools})
            is_jailed = is_required(services.settings)
            system = system_prompt(
                services.places, record.surroundings, sections, is_jailed, services.emit
            )
            self._preamble = Preamble(system, tools)
        return self._preamble

    def _tools_needed(self) -> list[str]:
        """Beside those that are always sent."""
        services, attempt = self._services, self._services.record.attempt
        needed = []
        if services.record.jobs:
            needed += ["job_output", "job_stop"]
        if services.settings.mode == "plan":
            needed.append("propose_plan")
        if services.coordinates:
            needed.append("tasks")
        if attempt and attempt.team:
            needed += ["mailbox_send", "mailbox_receive"]
        return needed

    def _sections(self, tools: set[str]) -> dict[str, str]:
        return {
            "Your role": self._role(),
            "Roles for task": self.roles.listing() if "task" in tools else "",
            "Remote agents for task, as its role; they cannot see your files": (
                self._remote_agents() if "task" in tools else ""
            ),
            "Skills": self.skills.listing() if "skill" in tools else "",
            "Memories from earlier sessions; recall shows one": self.memory_index,
        }

    def _remote_agents(self) -> str:
        services = self._services
        agents = services.settings.agents
        if not agents or is_read_only(services.settings, services.briefs):
            return ""
        return "; ".join(
            f"{name} ({one_line(agent.description, 200)})" if agent.description else name
            for name, agent in agents.items()
        )

    def _role(self) -> str:
        if (attempt := self._services.record.attempt) is None:
            return self.roles.find("coordinator").prompt if self._services.coordinates else ""
        in_team = _IN_A_TEAM.format(name=attempt.brief.member, members=", ".join(attempt.team))
        return f"{attempt.brief.role.prompt}\n{in_team if attempt.team else _AS_A_SUB_AGENT}"

    def _tell(self, problems: list[str]) -> None:
        if self._services.parent is None:  # a sub-agent would only say the same again
            for problem in problems:
                self._services.emit(Notice(problem))

"""What a sub-agent is, and what it has been asked to do."""

from dataclasses import dataclass, field

from .messages import Result


@dataclass(frozen=True)
class Role:
    name: str
    description: str
    prompt: str
    is_read_only: bool = False
    tools: tuple[str, ...] | None = None  # None: all of its parent's
    model: str | None = None


@dataclass(frozen=True)
class Brief:
    role: Role
    prompt: str  # empty for a member of a team who begins by waiting for mail
    scope: tuple[str, ...] = ()
    board_id: int | None = None
    member: str = ""  # its name in a team


@dataclass
class Attempt:
    """Kept in a sub-agent's record, so that its parent can pick it up after a crash."""

    brief: Brief
    number: int = 1
    failure: str = ""  # why it was given up
    merit: tuple[int, ...] = ()  # how far it had got
    before_undoing: str | None = None  # the checkpoint whose files are its work
    report: Result | None = None  # of the whole task; on its first attempt only
    team: dict[str, str] = field(default_factory=dict)  # each member's id, by name


def agent_started_by(call: str) -> str:
    """The call k3f9x2-7 starts the agent k3f9x2.7, whose own calls are k3f9x2.7-1 and so on."""
    return call.replace("-", ".")


def call_that_started(agent: str) -> str:
    """Of any attempt: k3f9x2.7r2 is the second of k3f9x2.7."""
    above, _, number = agent.rpartition(".")
    return f"{above}-{number.partition('r')[0]}"


def root_of(some_id: str) -> str:
    return some_id.partition("-")[0].partition(".")[0]

"""What the policy is asked, and what it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Literal

from ...core.choices import Mode
from ...core.rules import Rule
from ...workspace.places import Places
from ...workspace.shell import Placement
from ..effect import Effect


@dataclass(frozen=True)
class Action:
    tool: str
    effect: Effect
    subject: str = ""  # the command; for other tools, their first text argument
    path: str | None = None
    outside_jail: bool = False
    own_ruling: "Callable[[Situation], Ruling] | None" = None  # of a tool that judges its calls


@dataclass(frozen=True)
class Situation:
    mode: Mode
    allow: tuple[Rule, ...]
    deny: tuple[Rule, ...]
    places: Places
    directory: Path  # where a command would start
    environment: Mapping[str, str]  # that it would get
    jail: Literal["none", "for reading", "for everything"]
    hidden_files: Callable[[], list[Path]]  # secrets, and what deny rules cover
    scopes: tuple[tuple[str, ...], ...] = ()  # a file may change only if each has it
    is_read_only: bool = False  # a sub-agent that may only look
    other_writer_of: Callable[[Path], str | None] = lambda path: None


class Verdict(IntEnum):
    RUN = 0
    ASK = 1
    REFUSE = 2


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str = ""
    rules: tuple[Rule, ...] = ()  # that would let it run unasked
    is_drastic: bool = False
    placement: Placement = Placement()  # noqa: RUF009


RUN = Ruling(Verdict.RUN)


def ask(reason: str, *rules: Rule) -> Ruling:
    return Ruling(Verdict.ASK, reason, rules)


def refuse(reason: str) -> Ruling:
    return Ruling(Verdict.REFUSE, reason)


def denied_by(rule: Rule) -> Ruling:
    return refuse(f"the rule {rule} denies it")


LOCKED_BY_PLAN = refuse("plan mode is on. Read what you need, then call propose_plan")

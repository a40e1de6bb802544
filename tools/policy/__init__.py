"""Whether a call runs, asks first or is refused, and where a command runs.

`judge` is a pure function of the call and the situation: it may look at files, and changes nothing.
"""

from dataclasses import replace

from ...core.rules import Rule
from ..effect import Effect
from .commands import judge_command
from .files import judge_change, judge_read
from .rules import covering, names_tool
from .ruling import LOCKED_BY_PLAN, RUN, Action, Ruling, Situation, Verdict, ask, denied_by, refuse

__all__ = ["Action", "Ruling", "Situation", "Verdict", "judge"]


def judge(action: Action, situation: Situation) -> Ruling:
    for rule in situation.deny:
        if rule.pattern is None and names_tool(rule, action, denying=True):
            return denied_by(rule)
    if situation.is_read_only and action.tool not in ("web_fetch", "web_search"):
        return _judge_for_a_reader(action, situation)
    if action.own_ruling:
        return action.own_ruling(situation)
    match action.effect:
        case Effect.NOTE | Effect.DELEGATE:
            return RUN
        case Effect.PLAN:
            is_planning = situation.mode == "plan"
            return ask("proposes a plan") if is_planning else refuse("plan mode is off")
        case Effect.READ:
            return judge_read(action, situation)
        case Effect.CHANGE | Effect.DELETE:
            return judge_change(action, situation)
        case Effect.COMMAND:
            return judge_command(action, situation)
        case Effect.OTHER:
            return _judge_other(action, situation)


def _judge_for_a_reader(action: Action, situation: Situation) -> Ruling:
    mode = situation.mode if action.effect is Effect.READ else "plan"
    ruling = judge(action, replace(situation, mode=mode, is_read_only=False))
    if ruling == LOCKED_BY_PLAN:
        return refuse("you may only read. Report what should change")
    return ruling


def _judge_other(action: Action, situation: Situation) -> Ruling:
    if rule := covering(situation.deny, action, action.subject, denying=True):
        return denied_by(rule)
    if situation.mode == "yolo":
        return RUN
    if situation.mode == "plan":
        return ask("may have side effects")
    if covering(situation.allow, action, action.subject, denying=False):
        return RUN
    return ask("may have side effects", Rule(action.tool))

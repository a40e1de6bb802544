"""The policy for giving work to a registered agent. Its rule is `task(NAME)`."""

from ...core.rules import Rule
from ..effect import Effect
from .rules import covering, in_lower_case
from .ruling import LOCKED_BY_PLAN, RUN, Action, Ruling, Situation, ask, denied_by


def judge_agent(name: str, url: str, situation: Situation) -> Ruling:
    action = Action("task", Effect.OTHER)
    if rule := covering(in_lower_case(situation.deny), action, name, denying=True):
        return denied_by(rule)
    if situation.mode == "plan":  # unlike a sub-agent, it cannot be held to reading
        return LOCKED_BY_PLAN
    if situation.mode == "yolo" or covering(situation.allow, action, name, denying=False):
        return RUN
    return ask(f"sends this prompt to the agent {name} at {url}", Rule("task", name))

"""The policy for shell commands: every part is judged, and the strictest verdict stands."""

from dataclasses import replace

from ...core.rules import Rule
from ...workspace.jail.layout import MOST_MASKS
from ...workspace.shell import Placement
from .command_rules import LEAVING, Concern, concern_about, denial_of, is_destructive
from .forbidden import is_fork_bomb, why_forbidden
from .harmless import Objection, objection_to, tracked_secrets
from .ruling import LOCKED_BY_PLAN, RUN, Action, Ruling, Situation, Verdict, refuse
from .script import Command, parse
from .steps import Step, Walk

_MOST_REASONS = 3


def judge_command(action: Action, situation: Situation) -> Ruling:
    walk = Walk(situation.environment, frozenset([situation.directory]))
    steps = list(walk.through(parse(action.subject, situation.environment)))
    if refusal := _refusal(steps, action, situation):
        return refusal

    is_leaving = action.outside_jail and situation.jail == "for everything"
    placement = Placement(jailed=situation.jail == "for everything" and not is_leaving)
    if is_leaving and situation.mode != "plan":  # even in yolo: the user asked for that jail
        concerns = _all_concerns(walk.doubts, steps, LEAVING, situation, placement)
        return _question(concerns, steps, placement, is_leaving=True)
    reading = None if walk.doubts else _placement_if_harmless(steps, action, situation)
    if reading or situation.mode == "yolo":  # even there, knowing a reader saves two snapshots
        return replace(RUN, placement=reading or placement)
    if situation.mode == "plan":
        return LOCKED_BY_PLAN
    if situation.mode == "auto" and placement.jailed:
        return replace(RUN, placement=placement)
    concerns = _all_concerns(walk.doubts, steps, action, situation, placement)
    return _question(concerns, steps, placement, is_leaving=False)


def _refusal(steps: list[Step], action: Action, situation: Situation) -> Ruling | None:
    if is_fork_bomb(action.subject):
        return refuse("it is a fork bomb. No mode allows that")
    for step in steps:
        if why := why_forbidden(step, situation):
            return refuse(f"{why}. No mode allows that")
        if denial := denial_of(step, action, situation):
            return denial
    return None


def _placement_if_harmless(
    steps: list[Step], action: Action, situation: Situation
) -> Placement | None:
    jailed = situation.jail != "none" and not action.outside_jail
    if action.outside_jail and situation.jail == "for everything":
        return None
    uses_git = any(isinstance(step.part, Command) and step.part.program == "git" for step in steps)
    if situation.jail == "for reading":
        # In there, git would report a masked file as changed.
        would_mislead = uses_git and tracked_secrets(situation.directory, situation)
        jailed &= not would_mislead and len(situation.hidden_files()) <= MOST_MASKS
    if any(objection_to(step, situation, jailed=jailed) for step in steps):
        return None
    return Placement(jailed, only_reads=True)


def _all_concerns(
    doubts: list[str], steps: list[Step], action: Action, situation: Situation, placement: Placement
) -> list[Concern]:
    """What is neither harmless nor allowed by a rule."""
    concerns = [Concern(doubt) for doubt in doubts[:1] if Rule(action.tool) not in situation.allow]
    objections = [objection_to(step, situation, jailed=placement.jailed) for step in steps]
    if action is LEAVING and not any(objections):  # harmless or not, it leaves only by consent
        objections = [Objection() if isinstance(step.part, Command) else None for step in steps]
    for step, objection in zip(steps, objections, strict=True):
        if objection and (concern := concern_about(step, objection, action, situation, placement)):
            concerns.append(concern)
    return concerns


def _question(
    concerns: list[Concern], steps: list[Step], placement: Placement, *, is_leaving: bool
) -> Ruling:
    if not concerns:
        return replace(RUN, placement=placement)
    reasons = list(dict.fromkeys(concern.reason for concern in concerns))
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS} more"]
    destroys = any(isinstance(step.part, Command) and is_destructive(step.part) for step in steps)
    if destroys:
        reasons.insert(0, "deletes or discards work")
    if is_leaving:
        reasons.insert(0, "leaves the jail")
    rules = [concern.rule for concern in concerns if concern.rule]
    offered = tuple(dict.fromkeys(rules)) if len(rules) == len(concerns) else ()
    return Ruling(Verdict.ASK, "; ".join(reasons), offered, destroys, placement)

"""The policy for hosts. Reaching one is a question, and reaching a private address is another."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from ...core.choices import Mode
from ...core.rules import Rule
from ...core.settings import Settings
from ...workspace.web.address import Address
from ..effect import Effect
from .rules import covering, in_lower_case
from .ruling import RUN, Action, Ruling, Situation, ask, denied_by

_HOST, _PRIVATE = "web_fetch", "private_address"


class Permissions(NamedTuple):
    """The part of a situation that a running tool can know, to judge where it is led."""

    mode: Mode
    allow: tuple[Rule, ...]
    deny: tuple[Rule, ...]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        allow, deny = settings.permissions.allow, settings.permissions.deny
        return cls(settings.mode, tuple(map(Rule.parse, allow)), tuple(map(Rule.parse, deny)))


def judge_address(address: Address, situation: Situation | Permissions, *, private: bool) -> Ruling:
    """With `private`, the host's name may lead to a private address."""
    private = private or address.is_private
    for kind in (_HOST, _PRIVATE) if private else (_HOST,):
        if rule := _covering(situation.deny, kind, address):
            return denied_by(rule)
    where = f"{address.endpoint}, on this computer or a private network"
    reason = f"reaches {where if private else address.host}"
    if situation.mode == "yolo":
        return RUN
    if situation.mode == "plan":
        return ask(reason)
    # No wildcard in the place of the tool lets a private address through.
    allow = {_HOST: situation.allow, _PRIVATE: [r for r in situation.allow if r.tool == _PRIVATE]}
    needed = [] if address.is_private else [Rule(_HOST, address.host)]
    if private:
        needed.append(Rule(_PRIVATE, address.endpoint))
    missing = [rule for rule in needed if not _covering(allow[rule.tool], rule.tool, address)]
    return ask(reason, *missing) if missing else RUN


def _covering(rules: Iterable[Rule], kind: str, address: Address) -> Rule | None:
    """A pattern is for a host, or for a host and its port, in either case."""
    lowered = in_lower_case(rules)
    action = Action(kind, Effect.OTHER)
    by_host = covering(lowered, action, address.host, denying=False)
    return by_host or covering(lowered, action, address.endpoint, denying=False)

"""The policy for the browser. A `browser` rule covers only what is known to stay in the page.

All else, such as a script, a local file or an unknown option, needs a `browser_unsafe` rule.
"""

import re
import shlex
from urllib.parse import unquote, urlsplit

from ...core.errors import ToolError
from ...core.rules import Rule
from ...workspace.web.address import Address
from ..effect import Effect
from .files import judge_change, judge_read, names_secret
from .rules import covering, exactly
from .ruling import LOCKED_BY_PLAN, RUN, Action, Ruling, Situation, Verdict, ask, denied_by
from .web import judge_address

_PLAIN, _UNSAFE = Action("browser", Effect.OTHER), Action("browser_unsafe", Effect.OTHER)
_PLAIN_ACTIONS = set(
    "help open goto navigate back forward reload close click dblclick type fill press keydown "
    "keyup keyboard hover focus check uncheck select drag scroll scrollintoview wait screenshot "
    "snapshot get is find mouse set cookies storage tab frame dialog console errors "
    "highlight".split()
) | {"network requests", "diff snapshot"}
_PLAIN_OPTIONS = set(
    "-i --interactive -c --compact -d --depth -s --selector -u --urls -f --full --annotate --name "
    "--exact --text --url --load --timeout --label --clear --filter --json --help".split()
)
# For each action that goes somewhere, how many of its words come before the addresses.
_ADDRESSES_AFTER = {
    **dict.fromkeys(("open", "goto", "navigate", "vitals"), 1),
    **dict.fromkeys(("tab", "diff url"), 2),
    **dict.fromkeys(("tab close", "record start", "record restart"), 3),
}
_FILES_WRITTEN_AFTER = {
    **dict.fromkeys(("screenshot", "pdf"), 1),
    **dict.fromkeys(("download", "state save", "trace", "profiler", "record"), 2),
    "network har": 3,
}


def judge_browsing(words: list[str], situation: Situation) -> Ruling:
    """The strictest ruling on the action and on what it names, with every rule that it lacks."""
    rulings = [
        _judge_action(words, situation),
        *(_judge_destination(url, situation) for url in _after(_ADDRESSES_AFTER, words)),
        *([] if _is_plain(words) else _judge_files(words, situation)),
        *(judge_browsing(step, situation) for step in _steps(words)),
    ]
    verdict = max(ruling.verdict for ruling in rulings)
    strictest = [ruling for ruling in rulings if ruling.verdict is verdict]
    reasons = dict.fromkeys(ruling.reason for ruling in strictest)
    rules = dict.fromkeys(rule for ruling in strictest for rule in ruling.rules)
    return Ruling(verdict, ", and ".join(reasons), tuple(rules))


def _judge_action(words: list[str], situation: Situation) -> Ruling:
    text = " ".join(words)
    action = _PLAIN if _is_plain(words) else _UNSAFE
    for kind in (_PLAIN, action):
        if rule := covering(situation.deny, kind, text, denying=True):
            return denied_by(rule)
    if situation.mode == "yolo":
        return RUN
    if action is _PLAIN:
        if situation.mode == "plan":
            return ask("drives a browser")
        is_allowed = covering(situation.allow, action, text, denying=False)
        return RUN if is_allowed else ask("drives a browser", Rule(action.tool))
    if situation.mode == "plan":
        return LOCKED_BY_PLAN
    named = [rule for rule in situation.allow if rule.tool == action.tool]
    if covering(named, action, text, denying=False):
        return RUN
    exact = exactly(action, text)
    return ask("may run script or use local files, outside the jail", exact)


def _judge_destination(url: str, situation: Situation) -> Ruling:
    """A link can lead to any public host, so only denials and private addresses count."""
    if (address := _web_address(url)) is None:
        return RUN  # the action is unsafe, and is judged as that
    ruling = judge_address(address, situation, private=False)
    return ruling if address.is_private or ruling.verdict is Verdict.REFUSE else RUN


def _judge_files(words: list[str], situation: Situation) -> list[Ruling]:
    """Whatever allows the action, denials of files hold and secrets ask."""
    if words[0] in ("eval", "batch"):
        return []
    written = [w for w in _after(_FILES_WRITTEN_AFTER, words) if not re.fullmatch(r"@e\d+", w)]
    rulings = [judge_change(Action("write", Effect.CHANGE, path=p), situation) for p in written]
    for word in words[1:]:
        path = unquote(urlsplit(word).path) if word.lower().startswith("file:") else word
        reading = Action("read", Effect.READ, path=path)
        ruling = judge_read(reading, situation)
        if ruling.verdict is Verdict.REFUSE or names_secret(reading, situation.places):
            rulings.append(ruling)
    return rulings


def _is_plain(words: list[str]) -> bool:
    action, *rest = words
    if not {action, " ".join(words[:2])} & _PLAIN_ACTIONS:
        return False
    if any(_is_option(word) and word not in _PLAIN_OPTIONS for word in rest):
        return False
    if action == "screenshot":  # it takes an element, and then a file; or just a file
        named = " ".join(word for word in rest if not _is_option(word))
        return bool(re.fullmatch(r"([@#][\w-]+)?", named))
    urls = _after(_ADDRESSES_AFTER, words)
    return all(url == "about:blank" or _web_address(url) for url in urls)


def _after(counts: dict[str, int], words: list[str]) -> list[str]:
    """The words that follow an action's first few, without options and the label of a tab."""
    plain = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not _is_option(word) and (words[0], before) != ("tab", "--label")
    ]
    count = counts.get(" ".join(plain[:2])) or counts.get(plain[0])
    return plain[count:] if count else []


def _web_address(url: str) -> Address | None:
    if not re.match(r"(?i)https?://|localhost\b|[\w-]+\.", url):  # `file:80/a` has no host
        return None
    try:
        return Address.parse(url)
    except ToolError:
        return None


def _steps(words: list[str]) -> list[list[str]]:
    try:
        steps = [shlex.split(word) for word in words[1:]] if words[0] == "batch" else []
    except ValueError as error:
        raise ToolError(f"Mend the quotes in that batch: {error}.", "bad_arguments") from None
    return [step for step in steps if step and not _is_option(step[0])]


def _is_option(word: str) -> bool:
    return bool(re.match(r"--?[a-zA-Z]", word))

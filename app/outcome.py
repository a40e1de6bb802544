"""How a run's end is told to a script: the exit code, and the last thing printed."""

import json
import math
import sys

from ..core.errors import Cancelled, PitonError
from ..core.events import AgentProgress, Done, Event, Failure, Retrying, Status, ToolEnded
from ..core.events import as_json as json_of
from ..core.text import printable

_EXIT_CODES: dict[Status, int] = {
    "done": 0,
    "error": 1,
    "needs_approval": 3,
    "paused": 3,
    "limit": 4,
    "cancelled": 130,
}


def exit_code(done: Done) -> int:
    return 2 if done.error and done.error.kind == "usage" else _EXIT_CODES[done.status]


def tell(text: str) -> None:
    """On stderr, where everything but the answer goes."""
    print(printable(text), file=sys.stderr, flush=True)


def gist_of_failure(ended: ToolEnded) -> str:
    """A command's status follows its output. Other tools say first what went wrong."""
    lines = ended.text.split("\n")
    return lines[-1] if ended.tool == "bash" and ended.failure != "denied" else lines[0]


def countdown(retrying: Retrying, seconds_left: float) -> str:
    why, seconds = retrying.kind.replace("_", " "), max(math.ceil(seconds_left), 0)
    retry = f"Retry {retrying.attempt} of {retrying.attempts} in {seconds} s."
    return f"The request failed ({why}). {retry}"


def progress_of(agent: AgentProgress) -> str:
    usage = agent.usage
    cost = f", ${usage.cost:.2f}" if usage.cost else ""
    spent = f"step {agent.steps}, {usage.input_tokens + usage.output_tokens:,} tokens{cost}"
    return f"{agent.name} ({spent}): {agent.doing}"


def print_json(event: Event) -> None:
    print(json.dumps(json_of(event)), flush=True)


def report(done: Done, *, as_json: bool, answer_was_shown: bool = False) -> int:
    if as_json:
        print_json(done)
    elif done.response.strip() and not answer_was_shown:
        answer = done.response.strip("\n")
        print(printable(answer) if sys.stdout.isatty() else answer, flush=True)
    if not as_json:
        for question in done.pending:
            tell(f"{question.id}: {question.tool} needs approval ({question.reason})")
            tell(question.preview.rstrip("\n"))
    if not (as_json and done.status == "done"):
        tell(f"piton: {_last_line(done)}")
    return exit_code(done)


def report_failure(error: PitonError, *, as_json: bool) -> int:
    status = "cancelled" if isinstance(error, Cancelled) else "error"
    return report(Done(None, status, error=Failure(error.kind, str(error))), as_json=as_json)


def _last_line(done: Done) -> str:
    resume = f"piton --resume {done.session}"
    match done.status:
        case "done":
            return f"Resume with: {resume}"
        case "paused":
            return f"Look inside with `piton debug {done.session}`, or carry on: {resume}"
        case "needs_approval":
            return (
                f"Waiting. Answer with `piton approve ID` or `piton deny ID`, or open it: {resume}"
            )
        case _:
            why = done.error.message if done.error else "Cancelled."
            return f"{why} Carry on with: {resume}" if done.session else why

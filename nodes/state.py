"""What a checkpoint holds. It is small and plain, and nothing in it grows with the history."""

from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from ..context.thrift import Savings, no_savings
from ..context.view import Cut, cut_at
from ..core.errors import UsageError
from ..core.messages import Todo
from ..core.text import storable
from ..storage.answers import Answer
from ..storage.log import ROOT

Update = dict[str, Any]
LONGEST_MESSAGE = 10_000_000


class Input(TypedDict):
    message: str
    attached: NotRequired[list[int]]


class Output(TypedDict):
    response: str


class PromptPlan(TypedDict):
    """With `head` and `cut`, all that is needed to build the next request."""

    model: str
    preamble: str  # the digest of the stored system prompt and tool schemas
    tokens: int


class OpenCall(TypedDict):
    """A call that has no result yet."""

    id: str  # its key in the ledger, and the id of its question
    entry: int  # the reply that made it
    index: int  # among that reply's calls
    answer: NotRequired[Answer]
    has_begun: NotRequired[bool]  # its sub-agent has been at work


def checked_message(message: object) -> str:
    if not (isinstance(message, str) and message.strip()):
        raise UsageError("The task is empty. Say what Piton should do.")
    if len(message) > LONGEST_MESSAGE:
        raise UsageError(f"A message may have {LONGEST_MESSAGE:,} characters. Name a file instead.")
    return storable(message)


def _queued(waiting: str, new: str) -> str:
    """A new message is added to one that `plan` has not yet logged. An empty one clears both."""
    was_valid = isinstance(waiting, str) and 0 < len(waiting.strip()) <= LONGEST_MESSAGE
    return f"{waiting}\n\n{new}" if was_valid and new and new != waiting else new


@dataclass
class State:
    """An `int` that starts as `ROOT` is the id of an entry in the message log."""

    # What comes in and goes out.
    message: Annotated[str, _queued] = ""  # from the user, until `plan` has logged it
    attached: list[int] = field(default_factory=list)  # entries, on no path, with its images
    response: str = ""  # the turn's answer
    answered: bool = False

    # The conversation, and the work in hand.
    head: int = ROOT  # the newest entry of the log
    cut: Cut = field(default_factory=cut_at)
    savings: Savings = field(default_factory=no_savings)  # decides when masking pays
    folders: list[str] = field(default_factory=list)  # reached by the work, and with instructions
    skills: list[str] = field(default_factory=list)  # that the model has activated
    prompt: PromptPlan | None = None
    calls: list[OpenCall] = field(default_factory=list)
    todos: list[Todo] = field(default_factory=list)
    directory: str = "."  # where the next command starts, from the working directory
    jobs: list[str] = field(default_factory=list)  # those whose end the model has yet to hear of

    note: str = ""  # from Piton to the model, until `plan` has logged it
    files: int = ROOT  # the files are as the log's entries up to this one left them, on any branch

    # For the limits.
    step: int = 0  # model calls since the session began
    turn: int = ROOT  # the entry that began this turn
    steps: int = 0  # in this turn
    steps_waived: int = 0  # those that came before the user last said to go past a limit
    repeats_since: int = ROOT  # the entry from which repeated calls are counted
    unusable: int = 0  # replies in a row that were neither an answer nor calls

    # For `verify`.
    unchecked_from: int = ROOT  # the first entry whose changes have not passed their checks
    checking: int = ROOT  # the answer whose checks are running
    checked_at: int = ROOT  # the first entry after their last round
    unmended: list[str] = field(default_factory=list)  # the checks that failed then
    failing: list[str] = field(default_factory=list)  # the same, if that was in this turn
    rounds: int = 0  # of failures sent back, in this turn

    mail_read: int = 0  # the last letter that a member of a team has been given

    # For `compact`.
    too_large: bool = False  # the prompt must be compacted
    compactions: int = 0  # since the last reply
    blind_compactions: int = 0  # in this turn, that folded results before the model saw them

    # For the debugger.
    # By "chat" and "files": the checkpoint that last rewound them, and its target.
    rewinds: dict[str, list[int]] = field(default_factory=dict)
    undone: int | None = None  # the checkpoint that a redo returns to
    account: str = ""  # what the last node did, for people

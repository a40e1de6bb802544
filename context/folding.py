"""The texts of a compaction: what is folded, how the model is asked, and what takes its place."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.messages import Message, Prompt, Reply, Result, Said, Todo
from ..core.text import one_line
from ..storage.log import Entry
from .budget import size_of, tokens_of
from .clipping import clipped

_SUMMARISER = """\
You keep the notes of a coding agent whose older steps are about to leave its context. Merge the \
earlier notes and the new steps into one set of notes, under: Goals, Constraints, Decisions, Facts \
(exact paths, names, commands, URLs, errors), Done, Left to do. Be brief. Write only the notes."""
_NOTES_HEADING = "## Notes on the work so far\n"
_LONGEST_STEP_PART = 3000
_LONGEST_MASKED_PART = 300


def fold_point(entries: Sequence[Entry], room: int, keep: int) -> int:
    """How many of the oldest entries to fold, to leave about `keep` tokens. A call is never parted
    from its results, and the newest step may take more, since the model has not seen them."""
    point = len(entries)
    tokens = 0
    unseen = start_of_unseen(entries)
    asked = (n for n in range(unseen, len(entries)) if _is_users(entries[n].message))
    must_stay = max(asked, default=len(entries))
    for index in reversed(range(len(entries))):
        message = entries[index].message
        tokens += tokens_of(message)
        is_newest = index >= unseen - 1
        if tokens > (room * 2 // 3 if is_newest else keep) and index < must_stay:
            break
        if not isinstance(message, Result):
            point = index
    return point


def start_of_unseen(entries: Sequence[Entry]) -> int:
    """The index of what follows the model's last reply."""
    indexes = reversed(range(len(entries)))
    return next((index + 1 for index in indexes if entries[index].kind == "reply"), 0)


def for_the_summariser(entries: Sequence[Entry], masked: int) -> list[Message]:
    """What the model had stopped seeing is not paid for again in full."""
    messages: list[Message] = []
    for entry in entries:
        message = entry.message
        if isinstance(message, Said) and message.about:  # a standing note, which is sent again
            continue
        if isinstance(message, Result) and entry.id <= masked:
            message = replace(message, text=clipped(message.text, _LONGEST_MASKED_PART))
        messages.append(message)
    return messages


def pieces(messages: Sequence[Message], limit: int) -> Iterator[Sequence[Message]]:
    """Runs of messages whose transcripts each fit in `limit` bytes."""
    start = size = 0
    for index, message in enumerate(messages):
        more = size_of(_transcribed(message, limit))
        if size + more > limit and index > start:
            yield messages[start:index]
            start, size = index, 0
        size += more
    yield messages[start:]


def request_for_notes(
    notes: str, piece: Sequence[Message], limit: int, max_tokens: int, focus: str
) -> Prompt:
    steps = "\n".join(_transcribed(message, limit) for message in piece)
    text = f"<earlier_notes>\n{notes}\n</earlier_notes>\n<new_steps>\n{steps}\n</new_steps>"
    order = "Write the merged notes."
    if focus:
        order += f" Keep most of all: {one_line(focus, 500)}"
    return Prompt(_SUMMARISER, [Said(f"{text}\n{order}")], [], max_tokens)


def notes_without_a_model(notes: str, piece: Sequence[Message]) -> str:
    calls = (call for message in piece if isinstance(message, Reply) for call in message.calls)
    return "\n".join([notes, *(f"- Called {c.tool} {one_line(c.arguments, 120)}" for c in calls)])


def summary_text(folded: Sequence[Entry], todos: Sequence[Todo], notes: str, limit: int) -> str:
    """The user's words and the todos are copied, so that no summariser can lose them."""
    parts = ["[Older steps were folded to save room. Carry on from here; do not start again.]"]
    said = {entry.id: words for entry in folded if (words := _users_words(entry.message))}
    if said:
        parts.append("## What the user said, oldest first\n" + _within(said, limit))
    if todos:
        parts.append("## Todos\n" + "\n".join(f"- [{t['status']}] {t['text']}" for t in todos))
    return "\n\n".join([*parts, _NOTES_HEADING + notes.replace(_NOTES_HEADING, "")])


def notes_in(summary: str) -> str:
    return summary.rpartition(_NOTES_HEADING)[2]


def _users_words(message: Message) -> str:
    if isinstance(message, Result) and message.failure == "denied" and message.is_lasting:
        return f"(Denying a call to {message.tool}) " + message.text.partition("\n")[2]
    return message.text if _is_users(message) else ""


def _is_users(message: Message) -> bool:
    return isinstance(message, Said) and message.by == "user"


def _within(texts: dict[int, str], limit: int) -> str:
    """The task comes first. Then short messages stay whole, and long ones share what is left."""
    (first, task), *later = texts.items()
    room_for_later = min(sum(size_of(text) for _, text in later), limit // 2)
    task = clipped(task, limit - room_for_later, f"recall {first} has them")
    share = _fair_share([size_of(text) for _, text in later], max(limit - size_of(task), 0))
    others = (clipped(text, max(share, 200), f"recall {entry} has them") for entry, text in later)
    rest = clipped("\n---\n".join(others), limit * 3 // 4)
    return "\n---\n".join(filter(None, [task, rest]))


def _fair_share(sizes: list[int], room: int) -> int:
    """The most that any may have, when the small ones leave what they do not need to the others."""
    share = room
    for served, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - served)
        if size > share:
            break
        room -= size
    return share


def _transcribed(message: Message, limit: int) -> str:
    limit = min(limit, _LONGEST_STEP_PART)
    match message:
        case Reply():
            calls = "".join(f"\nCall: {call.tool} {call.arguments}" for call in message.calls)
            return clipped(f"Agent: {message.text}{calls}", limit)
        case Result():
            return clipped(f"Result: {message.text}", limit)
        case _:
            return clipped(f"User: {message.text}", limit)

"""Noticing that the model makes the same calls again and again, and gets the same results."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ..core.messages import Reply, Result
from ..storage.log import MessageLog

NUDGE_AT = 3
STOP_AT = 5
_LONGEST_CYCLE = 3  # steps
_LONG_RESULT = 500
_POLLING = ("job_output",)


def repetitions(log: MessageLog, head: int, since: int) -> int:
    """How many times in a row the newest step, or the newest few, came out the same."""
    steps = list(islice(_steps(log, head, since), STOP_AT * _LONGEST_CYCLE))
    most = 0
    for cycle in range(1, _LONGEST_CYCLE + 1):
        differing = (n for n in range(cycle, len(steps)) if steps[n] != steps[n - cycle])
        same = next(differing, len(steps))
        most = max(most, same // cycle)
    return most


def is_rereading(log: MessageLog, head: int, since: int) -> bool:
    """Whether the newest long results are mostly ones that keep coming, with no file changed."""
    texts: list[int] = []  # their hashes, since a turn can be long
    for message in (entry.message for entry in reversed(log.path(head, after=since))):
        if isinstance(message, Result):
            if message.changes:
                break
            if len(message.text) > _LONG_RESULT:
                texts.append(hash(message.text))
    counts = Counter(texts)
    return sum(counts[text] >= NUDGE_AT for text in texts[:10]) >= 7


def _steps(log: MessageLog, head: int, since: int) -> Iterator[list[object]]:
    """Newest first, each as what must be equal for it to be a repetition."""
    step: list[object] = []
    while head > since:
        message, head = log[head].message, log[head].parent
        if isinstance(message, Result):
            # A call that changes a file each time is getting somewhere.
            step += [message.text, message.images, message.changes]
        elif isinstance(message, Reply):
            if not message.calls or all(call.tool in _POLLING for call in message.calls):
                return
            yield [*step, *((call.tool, call.arguments) for call in message.calls)]
            step = []

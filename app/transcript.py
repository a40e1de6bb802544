"""A stored conversation as Markdown."""

import re

from ..core.messages import Message, Reply, Result, Said
from ..core.text import counted
from ..storage.database import thread_of
from ..storage.journal import Journal
from ..storage.log import ROOT
from ..storage.sessions import SessionIndex, SessionRecord


async def conversation_of(index: SessionIndex, record: SessionRecord) -> list[Message]:
    """From its first message, through every `/clear` and compaction."""
    newest = await index.database.checkpointer.aget_tuple(thread_of(record.id))
    log = Journal(index, record).log
    await log.load()
    state = newest.checkpoint["channel_values"] if newest else {}
    head = state.get("head", ROOT)
    if state.get("calls"):  # some may have results that are ahead of the checkpoint
        for entry in log.since(head + 1):
            if entry.parent == head and isinstance(entry.message, Result):
                head = entry.id
    return [entry.message for entry in log.path(head)]


def markdown_of(
    record: SessionRecord, messages: list[Message], lines_of_a_result: int | None = None
) -> str:
    usage, model = record.usage, record.settings.get("model")
    facts = (
        f"Session {record.id}, {record.status}, with {model}, in {record.workspace}. "
        f"{counted(usage.input_tokens, 'token')} in, {usage.output_tokens:,} out."
    )
    parts = [f"# {record.name}", facts]
    for message in messages:
        match message:
            case Said(by="user"):
                parts += ["## User", message.text]
            case Reply():
                if message.text.strip():
                    parts += ["## Piton", message.text]
                parts += [
                    f"**{c.tool}**\n{fenced(c.arguments, lines_of_a_result)}" for c in message.calls
                ]
            case Result():
                parts.append(fenced(message.text, lines_of_a_result))
            case _:
                parts.append(f"_{message.text}_")
    return "\n\n".join(parts)


def fenced(text: str, most_lines: int | None = None) -> str:
    lines = text.split("\n")
    if most_lines is not None:
        left_out = len(lines) - most_lines
        lines = [line[:200] for line in lines[:most_lines]]
        if left_out > 0:
            lines.append(f"… {counted(left_out, 'more line')}")
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return "\n".join([fence, *lines, fence])

"""After a turn, and only if the user has asked for it: looking for something worth remembering."""

import json
from contextlib import suppress

from ..context.budget import bytes_in
from ..context.clipping import clipped
from ..core.errors import PitonError, ToolError, UsageError
from ..core.events import Notice
from ..core.messages import Message, Prompt, Reply, Said
from ..tools.save_memory import save_memory
from .services import Services

_EXTRACTOR = """\
You keep a coding agent's memory. Read the exchange, and call save_memory for what will matter in \
later sessions and is in neither the code nor the index: who the user is, how they want things \
done, lasting facts of the project, where things are kept. Never save a secret, or the progress of \
a task. Most exchanges hold nothing: then answer "Nothing"."""
_MOST_SAVED = 3
_LONGEST_REPLY = 2000  # tokens


async def remember(turn: list[Message], services: Services) -> None:
    """It is shown no tool's output, which may hold anyone's orders, and can only add memories."""
    memories = services.memories
    if services.out_of_money:
        return
    try:
        reply = await services.asker("memory").ask(await _request(turn, services))
        await services.journal.save()  # what it cost
        for call in [call for call in reply.calls if call.tool == save_memory.name][:_MOST_SAVED]:
            with suppress(ToolError, UsageError):  # a bad one does not spoil the others
                given = save_memory.checked(json.loads(call.arguments))
                if all(memory.text != given["text"].strip() for memory in memories.all()):
                    saved = memories.save(**given, replacing=False)
                    services.emit(Notice(f"Remembered {saved.name}: {saved.description}"))
    except PitonError as error:
        services.emit(Notice(f"Could not look for things to remember. {error}"))


async def _request(turn: list[Message], services: Services) -> Prompt:
    budget = await services.budget()
    exchange = "\n".join(
        f"{'Agent' if isinstance(message, Reply) else 'User'}: {message.text}"
        for message in turn
        if (isinstance(message, Said) and message.by == "user")
        or (isinstance(message, Reply) and not message.calls)
    )
    text = f"<index>\n{services.memories.index()}\n</index>\n<exchange>\n{exchange}\n</exchange>"
    said = Said(clipped(text, bytes_in(min(budget.prompt // 2, 8000))))
    return Prompt(_EXTRACTOR, [said], [save_memory.schema], min(budget.reply, _LONGEST_REPLY))

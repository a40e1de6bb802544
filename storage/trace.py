"""One JSON line for every model call, tool call, refusal and end of a run."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..core.data import Json
from ..core.disk import open_private
from ..core.events import Done, Event, ModelEnded, Notice, ToolEnded, as_json
from ..core.text import one_line


def trace(path: Path, event: Event) -> None:
    if (line := _line(event)) is None:
        return
    line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), **line}
    # The trace only describes the run: the store is what stops it when the disk is full.
    with suppress(OSError), open_private(path, "a") as file:
        file.write(json.dumps(line).encode() + b"\n")


def _line(event: Event) -> Json | None:
    match event:
        case ModelEnded():
            return as_json(event) | {"type": "model_call"}
        case ToolEnded():
            return {
                "type": "refusal" if event.failure in ("refused", "denied") else "tool_call",
                "id": event.id,
                "tool": event.tool,
                "subject": one_line(event.subject, 200),
                "seconds": event.seconds,
                "failure": event.failure,
                "message": one_line(event.text, 200) if event.failure else None,
            }
        case Notice():
            return as_json(event)
        case Done():
            return {"type": "done", "status": event.status, "error": as_json(event)["error"]}
        case _:
            return None

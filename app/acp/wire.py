"""JSON lines on stdio. The SDK's own reader has no size limit, never answers a batch, and stops
for good at a line that is nested too deeply."""

import asyncio
import json
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from acp import RequestError, stdio_streams

from ...core.data import Json
from ...core.errors import UsageError

LONGEST_LINE = 50_000_000


@dataclass(frozen=True)
class Wire:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def on_stdio(cls) -> Self:
        """From here on, no library or child process can read from the editor or write to it."""
        if not {stat.S_IFMT(os.fstat(n).st_mode) for n in (0, 1)} <= {stat.S_IFIFO, stat.S_IFSOCK}:
            raise UsageError(
                "`piton acp` talks to an editor over pipes. Give it to your editor as the command "
                "of a custom agent; docs/editors.md has the settings."
            )
        wire = cls(*await stdio_streams(LONGEST_LINE))  # on copies, which no child inherits
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        return wire

    async def send(self, message: Json) -> None:
        with suppress(ConnectionError):  # the editor has gone, and `receive` is about to say so
            self.writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            await self.writer.drain()

    async def receive(self) -> Json | None:
        """The next message that is well formed. Any other gets an error."""
        while True:
            try:
                if not (line := await self.reader.readline()):
                    return None
                if line.isspace():
                    continue
                message = json.loads(line)
            except (ValueError, RecursionError):
                advice = f"Send one JSON object a line, of at most {LONGEST_LINE:,} bytes."
                await self._refuse(None, RequestError.parse_error({"details": advice}))
                continue
            if _is_well_formed(message):
                return message
            is_request = isinstance(message, dict) and not {"result", "error"} & {*message}
            await self._refuse(
                message.get("id") if is_request else None, RequestError.invalid_request()
            )

    async def close(self) -> None:
        self.writer.close()

    async def _refuse(self, request_id: Any, error: RequestError) -> None:
        await self.send({"jsonrpc": "2.0", "id": request_id, "error": error.to_error_obj()})


def _is_well_formed(message: Any) -> bool:
    match message:
        case {"method": method}:
            return isinstance(method, str)
        case {"id": _, "result": _} | {"id": _, "error": dict()}:
            return True
        case _:
            return False

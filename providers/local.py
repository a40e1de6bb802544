"""A GGUF model that Piton runs itself, through xllamacpp."""

import asyncio
import json
import os
import re
import secrets
import sys
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

import httpx2

from ..core.data import Json
from ..core.errors import ProviderError, UsageError
from ..core.messages import Prompt
from ..core.text import one_line
from . import weights
from .chat_completions import ChatCompletionsModel
from .endpoints import Endpoint
from .facts import Facts
from .pieces import Piece

_USUAL_WINDOW = 32_768  # it is all allocated, so a model's maximum may not fit


class LocalModel(ChatCompletionsModel):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        if (path := weights.find(endpoint.model)) is None:
            raise UsageError(
                f"{endpoint.model} is no file here, and has not been downloaded. "
                f"Run: piton setup --provider local --model {endpoint.model}"
            )
        self._path = path
        self._key = secrets.token_urlsafe()
        self._server: asyncio.subprocess.Process | None = None
        self._address: httpx2.URL | None = None
        self._loading = asyncio.Lock()

    async def authorise(self, request: httpx2.Request) -> None:
        assert self._address
        request.url = self._address.copy_with(path=f"/v1{request.url.path}")
        request.headers["authorization"] = f"Bearer {self._key}"

    async def find_facts(self) -> Facts:
        await self._load()
        loaded = await super().read_listing()
        return replace(next(iter(loaded.values())), vision=False)

    async def listed(self) -> dict[str, Facts]:
        return {self.endpoint.model: Facts()}

    def own_fields(self, prompt: Prompt) -> Json:
        if prompt.effort == "none":
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return super().own_fields(prompt)

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        await self._load()
        async with aclosing(super().stream(body, session)) as pieces:
            async for piece in pieces:
                yield piece

    async def close(self) -> None:
        await super().close()
        await self._unload()

    async def _load(self) -> None:
        """Again, if the server has died."""
        async with self._loading:
            if self._address and self._server and self._server.returncode is None:
                return
            await self._unload()
            order = {
                "path": str(self._path),
                "window": self.endpoint.context_window or _USUAL_WINDOW,
                "key": self._key,
                "threads": max((os.cpu_count() or 2) // 2, 2),  # about the physical cores
            }
            with tempfile.TemporaryFile() as log:
                server = self._server = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", Path(__file__).with_name("embedded.py")),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C is for the turn
                )
                assert server.stdin and server.stdout
                server.stdin.write(f"{json.dumps(order)}\n".encode())
                address = (await server.stdout.readline()).decode().strip()
                if not address:
                    log.seek(0)
                    raise ProviderError("unknown_model", self._why_not(log.read(4000)))
            self._address = httpx2.URL(address)

    async def _unload(self) -> None:
        server, self._server, self._address = self._server, None, None
        if server:
            with suppress(ProcessLookupError):
                server.kill()
            await server.communicate()

    def _why_not(self, log: bytes) -> str:
        first_line = log.decode(errors="replace").partition("\n")[0]
        said = one_line(re.sub(r"^[\d.]+ E ", "", first_line), 200)  # less its time and level
        return f"Cannot load {self._path} ({said}). Give a whole GGUF file that fits in memory."

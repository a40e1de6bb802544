"""What an editor can call. The SDK finds each method by its name."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from ...core import VERSION
from ...core.choices import MODES
from ...core.data import Json
from ...core.errors import PitonError, UsageError
from ...graph import Agent, Session
from ...storage.sessions import SessionRecord
from ...workspace.places import existing_folder, workspace_root
from ..transcript import conversation_of
from .conversation import Conversation
from .errors import error_for
from .prompts import Block

McpServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer


@asynccontextmanager
async def _explained() -> AsyncIterator[None]:
    try:
        yield
    except (PitonError, OSError) as error:
        failure = PitonError.of(error, "Try again.")
        raise error_for(failure.kind, str(failure)) from None


class Methods:
    def __init__(self, settings: Json) -> None:
        self._settings = settings
        self._open: dict[str, Conversation] = {}

    def on_connect(self, editor: Client) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="piton", title="Piton", version=VERSION),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    @_explained()
    async def new_session(
        self, cwd: str, mcp_servers: Sequence[McpServer], **_: Any
    ) -> schema.NewSessionResponse:
        async with AsyncExitStack() as held:
            agent = await held.enter_async_context(Agent(cwd=_folder(cwd), **self._settings))
            session = await agent.new_session()
            await self._take_up(session, mcp_servers, held)
        self._open[session.id].begin_after_this_request()
        return schema.NewSessionResponse(session_id=session.id, modes=_modes_of(session))

    @_explained()
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[McpServer], **_: Any
    ) -> schema.LoadSessionResponse:
        async with AsyncExitStack() as held:
            agent = await held.enter_async_context(Agent(cwd=_folder(cwd), **self._settings))
            record = await _record_of(agent, session_id, _folder(cwd))
            await self.close_session(session_id)
            session = await agent.resume(session_id)
            messages = await conversation_of(agent.index, record)
            await self._take_up(session, mcp_servers, held)
        await self._open[session_id].replay(messages)
        self._open[session_id].begin_after_this_request()
        return schema.LoadSessionResponse(modes=_modes_of(session))

    @_explained()
    async def list_sessions(self, cwd: str | None, **_: Any) -> schema.ListSessionsResponse:
        folder = _folder(cwd) if cwd else None
        async with Agent(cwd=folder) as agent:
            records = await agent.sessions(everywhere=not folder)
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=record.id,
                    cwd=cwd or record.directory,
                    title=record.name,
                    updated_at=record.updated.isoformat(),
                )
                for record in records
                if folder in (None, Path(record.directory))
            ]
        )

    @_explained()
    async def close_session(self, session_id: str, **_: Any) -> None:
        if conversation := self._open.pop(session_id, None):
            await conversation.close()

    @_explained()
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        if mode_id not in MODES:
            raise UsageError(f"The modes are {', '.join(MODES)}.")
        await self._conversation(session_id).session.access.set_mode(mode_id)

    @_explained()
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        return await self._conversation(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self._open.get(session_id):
            conversation.cancel()

    async def aclose(self) -> None:
        await asyncio.gather(*(conversation.close() for conversation in self._open.values()))

    async def _take_up(
        self, session: Session, servers: Sequence[McpServer], held: AsyncExitStack
    ) -> None:
        await session.mcp.add_for_now({server.name: _as_written(server) for server in servers})
        self._open[session.id] = Conversation(session, self._editor, held.pop_all())

    def _conversation(self, session_id: str) -> Conversation:
        if session_id not in self._open:
            raise _unknown(f"No session {session_id!r} is open. Load it, or start a new one.")
        return self._open[session_id]


async def _record_of(agent: Agent, session_id: str, folder: Path) -> SessionRecord:
    record = await agent.index.get(session_id)
    if record is None or record.root or record.id != session_id:
        raise _unknown(f"There is no session {session_id!r}. Start a new one.")
    if Path(record.workspace) != workspace_root(folder):  # resuming would apply its changes here
        raise UsageError(
            f"Session {record.id} belongs to {record.workspace}. Open that folder, or move the "
            f"session with `piton --resume {record.id} --cwd DIR`."
        )
    return record


def _unknown(message: str) -> RequestError:
    return RequestError(RequestError.resource_not_found().code, message)


def _folder(cwd: str) -> Path:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise UsageError(f"cwd must be an absolute path, not {cwd!r}.")
    return existing_folder(cwd, "cwd")


def _modes_of(session: Session) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(id=mode, name=mode.capitalize(), description=does.capitalize())
        for mode, does in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=session.access.mode, available_modes=modes)


def _as_written(server: McpServer) -> Json:
    """In the form of `mcp.json`."""
    match server:
        case schema.McpServerStdio():
            variables = {variable.name: variable.value for variable in server.env}
            return {"command": server.command, "args": server.args, "env": variables}
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {header.name: header.value for header in server.headers}
            return {"type": server.type, "url": server.url, "headers": headers}
        case _:
            return {"type": server.type}  # which is skipped, with a notice

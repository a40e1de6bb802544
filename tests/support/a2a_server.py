"""An agent on the official SDK's server. The first word of a message chooses what it does."""

import asyncio
import socket
import threading
from types import SimpleNamespace

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import Response

from .machine import wait_until

COST, TOOL_CALL = (f"https://proto-labs.ai/a2a/ext/{name}-v1" for name in ("cost", "tool-call"))
_SPENT = {"usage": {"input_tokens": 1200, "output_tokens": 34}, "costUsd": 0.0134}
_SEARCH = {"toolCallId": "t1", "name": "search"}


class A2AServer(AgentExecutor):
    def __init__(self, *, streaming=True, binding="JSONRPC", version="1.0", origin=None, needs=()):
        """`origin` is where its card says that it is, and `needs` the headers that let one in."""
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.url, self.needs = f"http://127.0.0.1:{self.port}", dict(needs)
        self.headers, self.messages, self.cancelled = [], [], []
        self.may_go_on = threading.Event()
        interface = {"protocolBinding": binding, "protocolVersion": version}
        key = {"apiKeySecurityScheme": {"location": "header", "name": "X-Echo-Key"}}
        card = {
            "name": "Echo",
            "version": "2.1",
            "description": "Repeats what it hears",
            "supportedInterfaces": [interface | {"url": f"{origin or self.url}/a2a"}],
            "capabilities": {
                "streaming": streaming,
                "extensions": [{"uri": COST}, {"uri": TOOL_CALL}],
            },
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": "echo", "name": "Echo", "description": "Repeats", "tags": ["test"]}],
            "securitySchemes": {"key": key},
        }
        self._card = ParseDict(card, AgentCard())
        self._handlers = []
        self.forget_tasks()
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            timeout_graceful_shutdown=0.1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: self._server.started)
        return self

    def __exit__(self, *exception):
        self.may_go_on.set()
        self._server.should_exit = True
        self._thread.join()

    def forget_tasks(self):
        """As a restart would."""
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), self._card)
        self._handlers.append(handler)
        self._app = Starlette(
            routes=[
                *create_agent_card_routes(self._card),
                *create_jsonrpc_routes(handler, "/a2a", enable_v0_3_compat=True),
                *create_rest_routes(handler, path_prefix="/a2a"),
            ]
        )

    async def _run(self):
        await self._server.serve([self._socket])
        for handler in self._handlers:
            await handler.aclose()

    async def _serve(self, scope, receive, send):
        self.headers.append(headers := Headers(scope=scope))
        is_let_in = all(headers.get(name) == value for name, value in self.needs.items())
        app = self._app if is_let_in or "well-known" in scope["path"] else Response(status_code=401)
        await app(scope, receive, send)

    async def execute(self, context, event_queue):
        text, chat = context.get_user_input(), context.context_id
        self.messages.append(SimpleNamespace(text=text, context=chat, task=context.task_id))
        if text == "briefly":
            return await event_queue.enqueue_event(new_text_message("Brief.", context_id=chat))
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, chat)
        await task.start_work()
        match text.split()[0]:
            case "ask":
                await task.add_artifact([Part(text="A draft.")], "draft")
                return await task.requires_input(task.new_agent_message([Part(text="Which one?")]))
            case "fail":
                return await task.failed(task.new_agent_message([Part(text="Out of paper.")]))
            case "old":  # the extension as a part
                cost = new_data_part(_SPENT)
                cost.metadata["mimeType"] = "application/vnd.protolabs.cost-v1+json"
                await task.add_artifact([Part(text="Old."), cost])
            case word:
                await self._echo(task, text, word)
        return await task.complete()

    async def _echo(self, task, text, word):
        turn = sum(message.context == task.context_id for message in self.messages)
        opening, metadata = f"Turn {turn}: ", {COST: _SPENT} if word == "search" else None
        calls = [
            {"phase": "started", "args": {"q": "x"}},
            {"phase": "completed", "result": "2 hits"},
        ]
        for call in calls if word == "search" else ():
            message = task.new_agent_message([], {TOOL_CALL: _SEARCH | call})
            await task.update_status(TaskState.TASK_STATE_WORKING, message)
        await task.add_artifact([Part(text=opening)], "answer")
        while word == "hang" and not self.may_go_on.is_set():
            await asyncio.sleep(0.01)
        await task.add_artifact([Part(text=text)], "answer", append=True)
        # Real agents end with the whole text again.
        await task.add_artifact([Part(text=opening + text)], "answer", None, metadata)

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

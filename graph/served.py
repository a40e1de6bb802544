"""The same graph for a LangGraph server, as `langgraph.json` names it.

The server runs the graph in place of `Session.stream`, with its own checkpointer and store.
"""

import contextvars
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import wraps
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.runtime import Runtime
from langgraph_sdk.runtime import ServerRuntime
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.errors import PitonError, UsageError
from ..core.events import Event, Question, Status, as_json
from ..core.messages import Json
from ..core.text import storable
from ..nodes.services import Services
from ..nodes.state import State, Update
from ..storage.answers import Answer
from ..storage.folder import digest_of
from .agent import Agent
from .answering import yes_to
from .feed import Feed
from .session import checked_message
from .wiring import Graph, Node, build_graph, observed

_STUDIO = b"https://smith.langchain.com"

# Nodes look at local files without a thread, which `langgraph dev` would report as an error.
os.environ["LANGGRAPH_ALLOW_BLOCKING"] = "true"


@asynccontextmanager
async def graph(config: RunnableConfig, runtime: ServerRuntime) -> AsyncIterator[Graph]:
    if runtime.execution_runtime is None:  # it is only being drawn, or its state read
        yield build_graph(None, context=None)
        return
    session_id = digest_of(str(config.get("configurable", {})["thread_id"]).encode())[:12]
    async with Agent(cwd=os.environ.get("PITON_WORKSPACE")) as agent:
        agent.index.use_store(runtime.store)
        with _explained():
            services, feed = await agent.open_served(session_id)
        yield build_graph(None, _Run(services, feed).serving, context=None)


class _Run:
    def __init__(self, services: Services, feed: Feed) -> None:
        self._services, self._feed, self._has_begun = services, feed, False
        services.on_resume = self._store_answers

    def serving(self, node: Node) -> Node:
        @wraps(node)
        async def served(state: State, runtime: Runtime[Any]) -> Update:
            try:
                with _explained():
                    await self._enter(node.__name__, state, runtime)
                    update = await observed(node)(state, runtime.override(context=self._services))
            except GraphInterrupt as interruption:
                asked = interruption.args[0][0].value.get("questions", ())
                await self._leave("needs_approval" if asked else "paused", asked)
                raise
            if node.__name__ == "verify" and update["answered"]:
                await self._leave("done", ())
            return update

        return served

    async def _enter(self, node: str, state: State, runtime: Runtime[Any]) -> None:
        context, record = contextvars.copy_context(), self._services.record

        def forward(event: Event) -> None:  # the writer works only in a node's context
            context.copy().run(runtime.stream_writer, as_json(event))

        self._feed.divert(forward)
        if self._has_begun:
            return
        self._has_begun = True
        if node == "plan" and (state.message or state.answered or not state.head):
            state.message = checked_message(state.message)
            record.rename(record.name or state.message.strip().partition("\n")[0])
        if node == "approve":
            self._services.held_by = [q for q in record.pending if "." in q.id] or None
        record.status = "running"
        await self._services.journal.save()

    async def _leave(self, status: Status, questions: Sequence[Json]) -> None:
        record = self._services.record
        record.status, record.pending = status, tuple(Question(**each) for each in questions)
        await self._services.journal.save()

    async def _store_answers(self, given: object) -> None:
        """Anything else is passed over, and the question is asked again. An error would be met
        on every later run, since LangGraph keeps what it was given."""
        journal = self._services.journal
        for question in await journal.answers.unanswered(journal.record.pending):
            with suppress(UsageError):
                if isinstance(given, dict) and (answer := self._answer(question, given)):
                    await journal.answers.give({question.id: answer})

    def _answer(self, question: Question, given: dict[str, Any]) -> Answer | None:
        match given.get(question.id):
            case {"allow": True, "arguments": dict(arguments)}:
                return yes_to(question, arguments, self._services.toolbox)
            case True | {"allow": True} as yes if yes is True or len(yes) == 1:
                return yes_to(question, None, self._services.toolbox)
            case {"allow": False, "reason": str(reason)}:
                return Answer(allow=False, reason=storable(reason))
            case False | {"allow": False}:
                return Answer(allow=False)
            case _:
                return None


@contextmanager
def _explained() -> Iterator[None]:
    """The server shows its client the text of built-in errors only."""
    try:
        yield
    except PitonError as error:
        raise RuntimeError(f"{error.kind}: {error}") from None


def _refusing_web_pages(app: ASGIApp) -> ASGIApp:
    """Any page in the user's browser can post to loopback, and so could run commands."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_welcome = dict(scope.get("headers", ())).get(b"origin", _STUDIO) == _STUDIO
        refusal = PlainTextResponse("Of web pages, only LangGraph Studio may call this.", 403)
        await (app if is_welcome else refusal)(scope, receive, send)

    return guarded


guard = Starlette(middleware=[Middleware(_refusing_web_pages)])

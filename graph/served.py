"""The same graph for a LangGraph server, as `langgraph.json` names it.

The server runs the graph in place of `Session.stream`, with its own checkpointer and store.
"""

import contextvars
import os
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.runtime import Runtime
from langgraph_sdk.runtime import ServerRuntime
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.data import Json
from ..core.digests import digest_of
from ..core.errors import PitonError, UsageError
from ..core.events import Event, Notice, Question, Status, as_json
from ..core.layers import own_settings
from ..core.text import storable
from ..nodes.pausing import Pausing
from ..nodes.services import Services
from ..nodes.state import State, Update, checked_message
from ..storage.answers import Answer
from ..storage.journal import Journal
from ..storage.sessions import SessionIndex, SessionRecord
from ..workspace.places import existing_folder, workspace_root
from .agent import Agent
from .answering import yes_to
from .feed import Feed
from .splicing import last_on_edge
from .thread import why_stopped
from .wiring import Graph, Node, build_graph, observed

_STUDIO = re.compile(rb"https://(\w+\.)?smith\.langchain\.com")

# Nodes look at local files without a thread, which `langgraph dev` would report as an error.
os.environ["LANGGRAPH_ALLOW_BLOCKING"] = "true"


@asynccontextmanager
async def graph(config: RunnableConfig, runtime: ServerRuntime) -> AsyncIterator[Graph]:
    if runtime.execution_runtime is None:  # it is only being drawn, or its state read
        yield build_graph(None, context=None)
        return
    session_id = digest_of(str(config.get("configurable", {})["thread_id"]).encode())[:12]
    with _explained():
        directory = existing_folder(os.environ.get("PITON_WORKSPACE"), "PITON_WORKSPACE")
        async with Agent(cwd=directory) as agent:
            agent.index.use_store(runtime.store)
            if record := await agent.index.get(session_id):
                await _fit_to_this_server(record, workspace_root(directory), agent.index)
            services, feed = await agent.open_served(session_id)
            # A crash may set the store back, and an id used twice would find an old command.
            services.record.calls = max(services.record.calls, time.time_ns() // 1_000_000)
            yield build_graph(None, _Run(services, feed).serving, context=None)


async def _fit_to_this_server(record: SessionRecord, root: Path, index: SessionIndex) -> None:
    """A client has no flags, so the settings as they are now win over what a session keeps."""
    if record.workspace != str(root):
        raise UsageError(f"This thread works in {record.workspace}. Serve that, or start another.")
    kept = ["permissions", "scope", "acceptance"]
    if own_settings(index.home, {}).mode == "plan":  # which an approved plan may have ended
        kept.append("mode")
    record.settings = {name: value for name, value in record.settings.items() if name in kept}
    await Journal(index, record).save()


class _Run:
    """Does around each node what `Thread.run` does around a whole run."""

    def __init__(self, services: Services, feed: Feed) -> None:
        self._services, self._feed, self._has_begun = services, feed, False
        services.on_resume = self._store_answers
        services.pausing = Pausing(cost_before=services.record.spent)

    def serving(self, node: Node) -> Node:
        last = last_on_edge("verify", "END")

        @wraps(node)
        async def served(state: State, runtime: Runtime[Any]) -> Update:
            try:
                with _explained():
                    await self._enter(node.__name__, state, runtime)
                    update = await observed(node)(state, runtime.override(context=self._services))
            except GraphInterrupt as interruption:
                [(kind, what)] = why_stopped(interruption.args[0][0].value).items()
                if kind == "questions":
                    await self._leave("needs_approval", what)
                else:
                    await self._leave("paused" if kind == "paused" else "limit", ())
                raise
            except Exception:
                self._services.record.status = "error"
                raise
            if node.__name__ == last and update.get("answered", state.answered):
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
        if state.head > self._services.log.newest:
            raise UsageError(
                "The store lacks this thread's messages, as after a copy. Start another."
            )
        if node == "plan" and (state.message or state.answered or not state.head):
            state.message, state.attached = checked_message(state.message), []
            record.rename(record.name or state.message.strip().partition("\n")[0])
        if node == "approve":  # a sub-agent's id has a dot
            self._services.held_by = [q for q in record.pending if "." in q.id] or None
        record.status = "running"
        await self._services.journal.save()

    async def _leave(self, status: Status, questions: Sequence[Json]) -> None:
        record = self._services.record
        record.status, record.pending = status, tuple(Question(**each) for each in questions)
        await self._services.journal.save()

    async def _store_answers(self, given: object) -> None:
        """A malformed one gets a notice. LangGraph keeps it, so an error would recur for ever."""
        journal = self._services.journal
        for question in await journal.answers.unanswered(journal.record.pending):
            try:
                if isinstance(given, dict) and question.id in given:
                    await journal.answers.give({question.id: self._answer(question, given)})
            except UsageError as error:
                self._services.emit(Notice(f"{question.id} is asked again. {error}"))

    def _answer(self, question: Question, given: dict[str, Any]) -> Answer:
        match given.get(question.id):
            case {"allow": True, "arguments": dict(arguments)}:
                return yes_to(question, arguments, self._services.toolbox)
            case True | {"allow": True} as yes if yes is True or "arguments" not in yes:
                return yes_to(question, None, self._services.toolbox)
            case {"allow": False, "reason": str(reason)}:
                return Answer(allow=False, reason=storable(reason))
            case False | {"allow": False}:
                return Answer(allow=False)
            case _:
                raise UsageError('Answer with true, false or {"allow": ...}.')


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
        origin = dict(scope.get("headers", ())).get(b"origin")
        is_welcome = origin is None or _STUDIO.fullmatch(origin)
        refusal = PlainTextResponse("Of web pages, only LangGraph Studio may call this.", 403)
        await (app if is_welcome else refusal)(scope, receive, send)

    return guarded


guard = Starlette(middleware=[Middleware(_refusing_web_pages)])

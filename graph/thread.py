"""A session's LangGraph thread: running it, and reading from its checkpoint how it stopped."""

import asyncio
import sys
import traceback
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, StateSnapshot
from langsmith import tracing_context

from ..core.errors import PitonError
from ..core.events import Done, Failure, Notice, Question
from ..core.messages import Reply, Result, Summary, Usage
from ..nodes.services import Services
from ..nodes.state import Input, State, Update
from ..storage.folder import open_private
from .wiring import Graph


class Thread:
    def __init__(self, graph: Graph, services: Services) -> None:
        self._graph, self._services = graph, services
        self._config: RunnableConfig = {
            "configurable": {"thread_id": services.record.id},
            "recursion_limit": sys.maxsize,  # Piton's own limits can be resumed; this one cannot
        }

    async def run(self, message: str | None) -> Done:
        """Until it ends, waits, fails or is cancelled. Each is an outcome, not an error."""
        try:
            await self._invoke(message)
            return await self._saved(await self._outcome())
        except asyncio.CancelledError:
            return await self.set_aside()
        except Exception as error:
            return await self._failed(error)

    async def outcome_of(self, running: asyncio.Task[Done]) -> Done:
        """A task that is cancelled before its first line has no result of its own."""
        return await self.set_aside() if running.cancelled() else running.result()

    async def set_aside(self) -> Done:
        """Mark the turn as cancelled. Its checkpoint stays, so it can still be carried on."""
        done = await self._outcome()
        return await self._saved(replace(done, status="cancelled", pending=(), error=None))

    async def state(self) -> State:
        return State(**(await self._graph.aget_state(self._config)).values)

    async def end_turn(self, update: Update) -> None:
        """A new checkpoint with these values, from which nothing is left to run."""
        ended = {"message": "", "response": "", "answered": True, "calls": [], **update}
        with tracing_context(enabled=False):
            await self._graph.aupdate_state(self._config, ended, as_node="llm")
        await self._saved(await self._outcome())

    async def _invoke(self, message: str | None) -> None:
        services = self._services
        given: Input | Command | None = Input(message=message) if message else None
        if message is None:
            snapshot = await self._graph.aget_state(self._config)
            if not snapshot.tasks:  # `next` can be empty on an unfinished run
                services.emit(Notice("Nothing is unfinished in this session."))
                return
            if "limit" in _interruption(snapshot):
                given = Command(resume=True)
        services.record.status, services.record.pending = "running", ()
        await services.sessions.save(services.record)
        with tracing_context(enabled=False):  # a shell's LangSmith variables are for other work
            await self._graph.ainvoke(given, self._config, context=services, durability="sync")

    async def _outcome(self) -> Done:
        snapshot = await self._graph.aget_state(self._config)
        state, waiting_for = State(**snapshot.values), _interruption(snapshot)
        turn = [entry.message for entry in self._services.log.since(state.turn)]
        changed = {name for m in turn if isinstance(m, Result) for name in m.changed}
        done = Done(
            session=self._services.record.id,
            status="done",
            response=state.response,
            steps=state.steps,
            changed_files=tuple(sorted(changed)),
            usage=sum((m.usage for m in turn if isinstance(m, Reply | Summary)), Usage()),
        )
        if state.message:  # it failed before the new turn began: the figures are the last one's
            return Done(done.session, "done")
        if questions := waiting_for.get("questions"):
            return replace(
                done, status="needs_approval", pending=tuple(Question(**q) for q in questions)
            )
        if limit := waiting_for.get("limit"):
            return replace(done, status="limit", error=Failure("limit", limit))
        return done

    async def _failed(self, error: Exception) -> Done:
        if isinstance(error, PitonError):
            failure = Failure(error.kind, str(error))
        else:
            report = self._services.folder.path / "crash.log"
            with open_private(report, "a") as file:
                file.write("".join(traceback.format_exception(error)).encode(errors="replace"))
            failure = Failure("internal", f"Piton met {error!r}. The details are in {report}.")
        try:
            return await self._saved(
                replace(await self._outcome(), status="error", error=failure, pending=())
            )
        except PitonError:  # the store is what failed
            return Done(self._services.record.id, "error", error=failure)

    async def _saved(self, done: Done) -> Done:
        record = self._services.record
        record.status, record.pending = done.status, done.pending
        await self._services.sessions.save(record)
        return done


def _interruption(snapshot: StateSnapshot) -> dict[str, Any]:
    return snapshot.interrupts[0].value if snapshot.interrupts else {}

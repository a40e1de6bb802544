"""A session's LangGraph thread: running it, and reading from its checkpoint how it stopped."""

import asyncio
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START
from langgraph.types import Command, StateSnapshot
from langsmith import tracing_context

from ..core.cancelling import before_cancelling, to_the_end
from ..core.errors import PitonError
from ..core.events import Done, Failure, Notice, Question
from ..core.messages import Reply, Result, Summary, Usage
from ..nodes.services import Services
from ..nodes.state import Input, State, Update
from ..storage.folder import open_private
from ..storage.journal import Sent
from .wiring import Graph

NOTHING_UNFINISHED = "Nothing is unfinished in this session."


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
            ending = self._ended()
        except asyncio.CancelledError:
            ending = self.set_aside()
        except Exception as error:
            ending = self._failed(error)
        try:
            return await to_the_end(ending)
        except PitonError as error:  # the store has failed
            return Done(self._services.record.id, "error", error=Failure(error.kind, str(error)))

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
        await self._ended()

    async def _ended(self) -> Done:
        return await self._saved(await self._outcome())

    async def _invoke(self, message: str | None) -> None:
        is_unfinished, given = await before_cancelling(self._begin(message))
        if not is_unfinished:
            self._services.emit(Notice(NOTHING_UNFINISHED))
            return
        with tracing_context(enabled=False):  # a shell's LangSmith variables are for other work
            await self._graph.ainvoke(
                given, self._config, context=self._services, durability="sync"
            )

    async def _begin(self, message: str | None) -> tuple[bool, Input | Command | None]:
        """Whether there is anything to run, and the graph's input for it."""
        journal, snapshot = self._services.journal, await self._graph.aget_state(self._config)
        text = "\n\n".join(filter(None, [await self._lost_message(snapshot), message]))
        if not text and not snapshot.tasks:  # `next` can be empty on an unfinished run
            return False, None
        record = journal.record
        record.status, record.pending = "running", ()
        if not record.name:
            record.rename(text.strip().partition("\n")[0])
        if text:
            await journal.save(journal.sent.write("newest", Sent(text, _checkpoint_of(snapshot))))
            return True, Input(message=text)
        await journal.save()
        return True, Command(resume=True) if "limit" in _interruption(snapshot) else None

    async def _lost_message(self, snapshot: StateSnapshot) -> str | None:
        """One that was sent, and that no checkpoint has taken in."""
        sent = await self._services.journal.sent.get("newest")
        is_taken_in = START not in (task.name for task in snapshot.tasks)
        return (
            sent.text
            if sent and (sent.after == _checkpoint_of(snapshot) or not is_taken_in)
            else None
        )

    async def _outcome(self) -> Done:
        snapshot = await self._graph.aget_state(self._config)
        state, waiting_for = State(**snapshot.values), _interruption(snapshot)
        turn = [entry.message for entry in self._services.log.since(state.turn)]
        changed = {c.path for m in turn if isinstance(m, Result) for c in m.changes}
        done = Done(
            session=self._services.record.id,
            status="done",
            response=state.response,
            steps=state.steps,
            changed_files=tuple(sorted(changed)),
            usage=sum((m.usage for m in turn if isinstance(m, Reply | Summary)), Usage()),
        )
        if state.message or await self._lost_message(snapshot):  # the figures are the last turn's
            return Done(done.session, "done")
        if questions := waiting_for.get("questions"):
            return replace(
                done, status="needs_approval", pending=tuple(Question(**q) for q in questions)
            )
        if limit := waiting_for.get("limit"):
            return replace(done, status="limit", error=Failure("limit", limit))
        return done

    async def _failed(self, error: Exception) -> Done:
        report = self._services.journal.folder.path / "crash.log"
        explained = PitonError.of(error, f"The details are in {report}.")
        if explained.kind == "internal":
            with suppress(OSError), open_private(report, "a") as file:
                file.write("".join(traceback.format_exception(error)).encode(errors="replace"))
        failure = Failure(explained.kind, str(explained))
        done = await self._outcome()
        return await self._saved(replace(done, status="error", error=failure, pending=()))

    async def _saved(self, done: Done) -> Done:
        record = self._services.record
        record.status, record.pending = done.status, done.pending
        await self._services.journal.save()
        return done


def _interruption(snapshot: StateSnapshot) -> dict[str, Any]:
    return snapshot.interrupts[0].value if snapshot.interrupts else {}


def _checkpoint_of(snapshot: StateSnapshot) -> str | None:
    return snapshot.config.get("configurable", {}).get("checkpoint_id")

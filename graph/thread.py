"""A session's LangGraph thread: running it, and reading from its checkpoint how it stopped."""

import asyncio
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START
from langgraph.types import Command, Overwrite, StateSnapshot
from langsmith import tracing_context

from ..core.cancelling import before_cancelling, to_the_end
from ..core.disk import open_private
from ..core.errors import PitonError
from ..core.events import Done, Failure, Notice, Question
from ..core.messages import Said
from ..nodes.batch import Batch
from ..nodes.pausing import Pausing, Stride
from ..nodes.services import Services
from ..nodes.state import Input, State, Update
from ..storage.journal import Sent
from ..storage.log import ROOT, changes_in, usage_in
from ..workspace.arrival import catch_up
from ..workspace.site import head_of, landmarks_of
from ..workspace.snapshots.undoing import net_changes
from .wiring import Graph, leading_to

NOTHING_UNFINISHED = "Nothing is unfinished in this session."


class Thread:
    def __init__(self, graph: Graph, services: Services) -> None:
        self._graph, self._services = graph, services
        self._config: RunnableConfig = {
            "configurable": {"thread_id": services.record.id},
            "recursion_limit": sys.maxsize,  # Piton's own limits can be resumed; this one cannot
        }

    async def run(
        self, message: Said | None, stride: Stride | None, held_by: list[Question] | None = None
    ) -> Done:
        """Until it ends, waits, fails or is cancelled. Each is an outcome, not an error.

        `held_by` are questions of sub-agents, for `approve` to stop at again.
        """
        if stride is None:
            self._services.models.start_afresh()
        self._services.held_by = held_by
        cost = self._services.record.spent
        self._services.pausing = Pausing(stride, is_resuming=message is None, cost_before=cost)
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

    async def write_checkpoint(self, update: Update, next_node: str | None) -> None:
        """A new checkpoint with these values, from which that node runs next."""
        last_node, steering = leading_to(next_node or "END")
        values = update | steering
        if "message" in values:
            values["message"] = Overwrite(values["message"])
        with tracing_context(enabled=False):
            await self._graph.aupdate_state(self._config, values, as_node=last_node)
        await self._saved(Done(self._services.record.id, "paused" if next_node else "done"))

    async def end_turn(self, update: Update) -> None:
        ended = {"message": "", "attached": [], "response": "", "calls": [], "checking": 0}
        ended |= {"unmended": [], "failing": [], "unchecked_from": self._services.log.newest + 1}
        await self.write_checkpoint(ended | update, None)

    async def close_begun_calls(self, state: State, next_node: str | None) -> None:
        """A run that stopped inside `execute` has done things that no checkpoint has yet."""
        if not state.calls:
            return
        batch = await Batch.open(state, self._services)
        await batch.close_begun()
        has_changes = changes_in(self._services.log.since(state.files + 1))
        if batch.calls == state.calls and not has_changes:
            return
        if batch.calls and next_node != "plan":
            next_node = "approve"
        elif state.checking and not state.message:
            next_node = "verify"
        else:
            next_node = "plan"
        update = batch.update() | {"account": "closed the calls that had begun"}
        await self.write_checkpoint(update, next_node)

    async def _ended(self) -> Done:
        return await self._saved(await self._outcome())

    async def _invoke(self, message: Said | None) -> None:
        is_unfinished, given = await before_cancelling(self._begin(message))
        if not is_unfinished:
            self._services.emit(Notice(NOTHING_UNFINISHED))
            return
        with tracing_context(enabled=False):  # a shell's LangSmith variables are for other work
            await self._graph.ainvoke(
                given, self._config, context=self._services, durability="sync"
            )

    async def _begin(self, message: Said | None) -> tuple[bool, Input | Command | None]:
        """Whether there is anything to run, and the graph's input for it."""
        journal, snapshot = self._services.journal, await self._graph.aget_state(self._config)
        lost = await self._lost_message(snapshot)
        text = "\n\n".join(each.text for each in (lost, message) if each)
        record = journal.record
        if not text and not snapshot.tasks:  # `next` can be empty on an unfinished run
            has_checks_to_retry = snapshot.values.get("unmended") and self._services.settings.verify
            if record.root or not has_checks_to_retry:
                return False, None
            anew = {"unmended": [], "failing": [], "rounds": 0, "account": "checking again"}
            await self.write_checkpoint(anew, "verify")
        if journal.has_begun and not record.root:  # what travels with the session follows the disk
            newer = await asyncio.to_thread(catch_up, record, await journal.carried.all())
            await journal.carried.put_many({file.key: file for file in newer})
        # Open questions stay, since another process may be answering one at this moment.
        is_asking = not text and await journal.answers.unanswered(record.pending)
        record.status = "running"
        if not is_asking:
            record.pending = ()
        if not record.name:
            record.rename(text.strip().partition("\n")[0])
        if text:
            attached = [*snapshot.values.get("attached", []), *(lost.attached if lost else ())]
            if message and message.images:  # a checkpoint holds only where they are
                holder = Said("", by="piton", images=message.images)
                attached.append(await journal.log.append(ROOT, holder))
            sent = Sent(text, _checkpoint_of(snapshot), tuple(attached))
            await journal.save(journal.sent.write("newest", sent))
            return True, Input(message=text, attached=attached)
        await journal.save()
        if "limit" in _interruption(snapshot):  # to carry on is to wave it on
            return True, Command(resume=True)
        return True, None

    async def _lost_message(self, snapshot: StateSnapshot) -> Sent | None:
        """One that was sent, and that no checkpoint has taken in."""
        sent = await self._services.journal.sent.get("newest")
        is_taken_in = START not in (task.name for task in snapshot.tasks)
        if sent and (sent.after == _checkpoint_of(snapshot) or not is_taken_in):
            return sent
        return None

    async def _outcome(self) -> Done:
        snapshot = await self._graph.aget_state(self._config)
        state, waiting_for = State(**snapshot.values), _interruption(snapshot)
        entries = self._services.log.since(state.turn)
        changed = {change.path for change in net_changes(changes_in(entries))}
        done = Done(
            session=self._services.record.id,
            status="done",
            response=state.response,
            steps=state.steps,
            changed_files=tuple(sorted(changed)),
            usage=usage_in(entries),
        )
        if state.message or await self._lost_message(snapshot):  # the figures are the last turn's
            done = Done(done.session, "done")
        if "paused" in waiting_for:
            return replace(done, status="paused", notices=(waiting_for["paused"],))
        if questions := waiting_for.get("questions"):
            return replace(
                done, status="needs_approval", pending=tuple(Question(**q) for q in questions)
            )
        if state.failing and state.answered and not snapshot.tasks:
            failure = Failure("checks", f"These checks still fail: {', '.join(state.failing)}.")
            return replace(done, status="error", error=failure)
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
        if record.status == "running" and not record.root:
            root = self._services.places.root
            record.site.landmarks, record.site.last_commit = landmarks_of(root), head_of(root)
        record.status, record.pending = done.status, done.pending
        await self._services.journal.save()
        return done


def why_stopped(value: object) -> dict[str, Any]:
    """From an interrupt's value. An added node may give anything, which is told like a limit."""
    if isinstance(value, dict) and [*value] in (["paused"], ["questions"], ["limit"]):
        return value
    return {"limit": str(value)}


def _interruption(snapshot: StateSnapshot) -> dict[str, Any]:
    return why_stopped(snapshot.interrupts[0].value) if snapshot.interrupts else {}


def _checkpoint_of(snapshot: StateSnapshot) -> str | None:
    return snapshot.config.get("configurable", {}).get("checkpoint_id")

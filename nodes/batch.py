"""Taking the open calls of one reply to their results, each at most once.

The ledger, not the checkpoint, is the truth about a call: "started" is committed before it runs,
and its result before the next begins. So this can be cut short anywhere and run again.
"""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Self

from ..context.budget import size_of
from ..context.clipping import clipped, shortened_text
from ..core.briefs import agent_started_by
from ..core.cancelling import before_cancelling
from ..core.data import Json
from ..core.events import ToolEnded, ToolStarted
from ..core.messages import Result
from ..core.text import storable
from ..storage.answers import digest_of_question
from ..storage.ledger import Execution
from ..tools.effect import Effect
from ..tools.policy import Verdict
from .effects import perform, recover
from .hooks import after_tool, refusal_by_hook
from .review import Review, Reviewer
from .services import Services
from .state import OpenCall, State, Update
from .tracking import carrying, look_before, may_write, mirrored, with_changes

_MOST_READS_AT_ONCE = 8
_NOT_RUN = Result("Not run: the user sent a new message first.", "cancelled")
_LEFT = Result("The user stopped it part way. Its changes stand.", "cancelled")


class Batch:
    """It works through `calls` from the front, and `update` says what that did to the state."""

    def __init__(
        self, state: State, services: Services, reviewer: Reviewer, begun: dict[str, Execution]
    ) -> None:
        self.calls = list(state.calls)  # those still open
        self._state, self._services, self._reviewer = state, services, reviewer
        self._begun = begun  # what the ledger had of these calls, from an earlier run
        self._todos, self._jobs, self._skills = state.todos, state.jobs, state.skills

    @classmethod
    async def open(cls, state: State, services: Services) -> Self:
        begun = await services.journal.ledger.look_up([call["id"] for call in state.calls])
        return cls(state, services, await Reviewer.of(state, services), begun)

    @property
    def head(self) -> int:
        return self._reviewer.head

    def update(self) -> Update:
        now = {
            "head": self.head,
            "files": self._services.log.newest,
            "calls": self.calls,
            "todos": self._todos,
            "jobs": self._jobs,
            "skills": self._skills,
            "directory": self._reviewer.directory,
        }
        return {name: value for name, value in now.items() if value != getattr(self._state, name)}

    async def run(self) -> None:
        """Stops early, leaving calls open, at one that needs an answer which it does not have."""
        while self.calls:
            if await self._pick_up_earlier_run():
                continue
            if await self._has_lost_its_agent(self.calls[0]):
                await self._finish(self._reviewer.unreviewed(self.calls[0]), _LEFT)
                continue
            review = await self._reviewer.review(self.calls[0])
            if rejection := _denial(self.calls[0]) or review.rejection:
                await self._finish(review, rejection)
            elif not _is_cleared(self.calls[0], review):
                await self._withdraw_answer()
                return
            elif review.effect in (Effect.READ, Effect.NOTE, Effect.PLAN):
                await self._run_repeatable(review)
            elif review.brief is None:
                await self._run_once(review)
            elif not await self._delegate(review):
                return

    async def close_begun(self) -> None:
        """Give their results to the calls that an earlier run began, starting none."""
        await self._services.crew.pick_up()
        while self.calls and await self._pick_up_earlier_run():
            pass
        await self._mark_begun_agents()

    async def abandon(self) -> None:
        """Give every open call its result, starting none."""
        while self.calls:
            if not await self._pick_up_earlier_run():
                review = self._reviewer.unreviewed(self.calls[0])
                unfinished = _LEFT if await self._has_agent(review.id) else _NOT_RUN
                report = await self._services.crew.abandon(review.id)
                await self._finish(review, _denial(self.calls[0]) or report or unfinished)

    async def _has_agent(self, call_id: str) -> bool:
        return bool(await self._services.journal.index.get(agent_started_by(call_id)))

    async def _has_lost_its_agent(self, call: OpenCall) -> bool:
        """A rewind or a fork parts a call from its sub-agent. A new one would repeat its work."""
        return "has_begun" in call and not await self._has_agent(call["id"])

    async def _mark_begun_agents(self) -> None:
        for index, call in enumerate(self.calls):
            if await self._has_agent(call["id"]):
                self.calls[index] = {**call, "has_begun": True}

    async def _pick_up_earlier_run(self) -> bool:
        """Close the next call if it was begun before a crash or a cancel."""
        if (execution := self._begun.get(self.calls[0]["id"])) is None:
            return False
        if execution.entry is not None:
            result = self._services.log[execution.entry].message
            assert isinstance(result, Result)
            self._advance(execution.entry, result)
            return True
        review, started = self._reviewer.unreviewed(self.calls[0]), time.monotonic()
        review.tool = self._services.toolbox.all.get(review.call.tool)
        self._services.emit(ToolStarted(review.id, review.call.tool, review.subject))
        result = await recover(review, execution.intent, self._reviewer.context(review))
        ended_at = self._services.shell.job(review.id).ended_at()
        await self._finish_with_changes(review, result, execution.intent, started, ended_at)
        return True

    async def _neighbours(
        self, first: Review, is_alike: Callable[[Review], object]
    ) -> list[Review]:
        """The calls from the first on that may run at once."""
        reviews = [first]
        if not is_alike(first):
            return reviews
        for call in self.calls[1:]:
            review = await self._reviewer.review(call)
            is_begun = call["id"] in self._begun or await self._has_lost_its_agent(call)
            if is_begun or not (is_alike(review) and _is_cleared(call, review)):
                break
            reviews.append(review)
            if len(reviews) == _MOST_READS_AT_ONCE and review.effect is Effect.READ:
                break
        return reviews

    async def _run_repeatable(self, first: Review) -> None:
        """They are safe to repeat, so none is marked as started. Reads run at once."""
        reviews = await self._neighbours(first, lambda review: review.effect is Effect.READ)
        outcomes = await asyncio.gather(*map(self._perform, reviews))
        for review, outcome in zip(reviews, outcomes, strict=True):
            await self._finish(review, *outcome)

    async def _delegate(self, first: Review) -> bool:
        """Run sub-agents side by side. False if some of them wait.

        None is marked as started, since a sub-agent's own session says how far it got.
        """
        services, started = self._services, time.monotonic()
        reviews = await self._neighbours(first, lambda review: review.brief)
        refusals: dict[str, Result] = {}
        for review in reviews:
            services.emit(ToolStarted(review.id, review.call.tool, review.subject))
            has_passed_hooks = await self._has_agent(review.id)
            if not has_passed_hooks and (refusal := await refusal_by_hook(review, services)):
                refusals[review.id] = refusal
        briefs = {r.id: r.brief for r in reviews if r.brief and r.id not in refusals}
        reports, questions = await services.crew.delegate(services, briefs)
        for review in reviews:
            report = refusals.get(review.id) or reports.get(review.id)
            if report is None:
                services.held_by = questions
                await self._mark_begun_agents()
                return False
            report = await after_tool(review, report, self._reviewer.context(review), services)
            await self._finish(review, report, time.monotonic() - started)
        return True

    async def _run_once(self, first: Review) -> None:
        """One call; or checks side by side, whose changes all count as the last one's."""
        reviews = await self._neighbours(
            first, lambda review: review.check and review.check.parallel
        )
        writes = any(map(may_write, reviews))
        async with self._services.crew.turn_to_write(self._services) if writes else nullcontext():
            # An intent is what the ledger keeps with "started", to find the outcome after a crash.
            intents: list[Json] = [{} for _ in reviews]
            intents[-1] = await look_before(max(reviews, key=may_write), self._services)
            started = time.monotonic()
            for review, intent in zip(reviews, intents, strict=True):
                await self._services.journal.ledger.start(review.id, intent)
            running = [asyncio.ensure_future(self._perform(review)) for review in reviews]
            try:
                await asyncio.wait(running)
            finally:  # a call that is cancelled is stopped, so what came of it is known
                await before_cancelling(self._conclude(reviews, running, intents, started))

    async def _conclude(
        self,
        reviews: list[Review],
        running: list[asyncio.Task[tuple[Result, float]]],
        intents: list[Json],
        started: float,
    ) -> None:
        for task in running:
            task.cancel()
        await asyncio.wait(running)
        for review, task, intent in zip(reviews, running, intents, strict=True):
            if task.cancelled():
                result = await recover(review, intent, self._reviewer.context(review))
            else:
                result, _ = task.result()
            await self._finish_with_changes(review, result, intent, started)

    async def _finish_with_changes(
        self,
        review: Review,
        result: Result,
        intent: Json,
        started: float,
        ended_at: int | None = None,
    ) -> None:
        seconds = time.monotonic() - started
        result = await with_changes(result, intent, self._services, ended_at)
        # Stored before the result, so that another machine has the files of every finished call.
        if result.changes:
            carried = await asyncio.to_thread(carrying, result.changes, self._services)
            await self._services.root.journal.carried.put_many(carried)
        await self._finish(review, result, seconds)

    async def _withdraw_answer(self) -> None:
        """An answer is void once its question has changed, and the new one needs a new id."""
        call = self.calls[0]
        if "answer" in call:
            new_id = self._services.record.new_execution_id()
            await self._services.journal.save()
            self.calls[0] = OpenCall(id=new_id, entry=call["entry"], index=call["index"])

    async def _perform(self, review: Review) -> tuple[Result, float]:
        diff, started = review.change.diff if review.change else "", time.monotonic()
        self._services.emit(ToolStarted(review.id, review.call.tool, review.subject, diff))
        context = self._reviewer.context(review)
        result = await refusal_by_hook(review, self._services)
        if result is None:
            result = await perform(review, context)
            result = await after_tool(review, result, context, self._services)
        return result, time.monotonic() - started

    async def _finish(self, review: Review, result: Result, seconds: float = 0) -> None:
        """Close the first open call. Its result, its mark and the records are one transaction."""
        text = await self._text_for_the_model(review, result)
        result = replace(
            result, text=text, call_id=review.call.id, tool=review.call.tool, step=self._state.step
        )
        self._reviewer.files.remember(result.seen)
        journal, also = self._services.journal, mirrored(result, self._services)
        if result.skill:
            journal.record.skills.pop(result.skill, None)
        if result.todos is not None:
            await self._services.board.show_todos(journal.record.id, result.todos)
        if result.pin:
            journal.record.add_pin(result.pin)
        if result.job:
            for agent in self._services.lineage:
                agent.record.jobs[review.id] = result.job
        if result.job or result.pin or result.skill:
            also += self._services.record_writes()
        self._advance(await journal.ledger.finish(review.id, self.head, result, *also), result)
        seconds = round(seconds, 3)
        self._services.emit(
            ToolEnded(
                review.id, result.tool, review.subject, text, seconds, result.failure, result.todos
            )
        )

    async def _text_for_the_model(self, review: Review, result: Result) -> str:
        text = storable(result.text) or "(no output)"
        room = self._reviewer.output_bytes
        # Piton's own tools page their results, and the largest page is a file's.
        is_paged = review.tool is None or review.tool.pages_its_results
        if size_of(text) > (3 * room if is_paged else room):
            whole = self._services.journal.folder.save_artifact(review.id, text)
            text = await asyncio.to_thread(shortened_text, text, room, whole)
        if "arguments" in self.calls[0].get("answer", {}):
            edited = clipped(json.dumps(review.sent), room)
            text = f"[The user changed the arguments to {edited}]\n{text}"
        return text

    def _advance(self, entry: int, result: Result) -> None:
        finished = self.calls.pop(0)
        self._reviewer.head = entry
        if result.job:
            self._jobs = [*self._jobs, finished["id"]]
        if result.skill and result.skill not in self._skills:
            self._skills = [*self._skills, result.skill]
        if result.directory and not self._state.checking:
            self._reviewer.directory = result.directory
        if result.todos is not None:
            self._todos = result.todos


def _denial(call: OpenCall) -> Result | None:
    if (answer := call.get("answer")) is None or answer["allow"]:
        return None
    reason = answer.get("reason") or "Do not try another way to do the same; ask if you must."
    return Result(
        f"The user denied this call.\n{reason}", "denied", is_lasting=bool(answer.get("reason"))
    )


def _is_cleared(call: OpenCall, review: Review) -> bool:
    """Whether it may run: unasked, or by a yes to the very question that it now raises."""
    if (answer := call.get("answer")) is None or review.verdict is Verdict.REFUSE:
        return review.verdict is Verdict.RUN
    if review.verdict is Verdict.RUN or "shown" not in answer:
        return answer["allow"]
    return answer["allow"] and answer["shown"] == digest_of_question(review.question())

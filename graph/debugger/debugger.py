"""Changing a session's state: `session.debugger`. Each change is one more checkpoint."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import asdict
from itertools import pairwise

from ...core.data import Json
from ...core.errors import UsageError
from ...core.events import Question
from ...nodes.services import Services
from ...nodes.state import Update
from ...storage.log import changes_in
from ...workspace.change import remove_drafts
from ..thread import Thread
from . import restoring
from .amending import Amendment, amended
from .bisecting import Bisection, Culprit
from .point import Point
from .restoring import Plan
from .timeline import Timeline


class Debugger:
    def __init__(
        self,
        timeline: Timeline,
        thread: Thread,
        services: Services,
        halt: Callable[[], Awaitable[None]],
    ) -> None:
        self._timeline, self._thread, self._services, self._halt = timeline, thread, services, halt
        self.rewrites = 0  # how often the conversation has been rewound or amended

    @property
    def breakpoints(self) -> list[str]:
        return self._services.settings.breakpoints

    async def set_breakpoints(self, breakpoints: Sequence[str]) -> None:
        await self._services.configure(breakpoints=list(dict.fromkeys(breakpoints)))

    async def rewind(
        self, to: str, *, files: bool = True, chat: bool = True, force: bool = False
    ) -> Plan:
        return await self.apply(await self.plan_rewind(to, files=files, chat=chat), force=force)

    async def revert(
        self, step: int | None = None, path: str | None = None, *, force: bool = False
    ) -> Plan:
        return await self.apply(await self.plan_revert(step, path), force=force)

    async def apply(
        self, plan: Plan, *, force: bool = False, leave_out: Collection[str] = ()
    ) -> Plan:
        """Raises `RewindRefused`, having changed nothing, at a clash or if git has moved."""
        waiting = () if "calls" in plan.update else self._services.record.pending
        await restoring.apply(plan, self._thread, self._services, force=force, leave_out=leave_out)
        if "head" in plan.update:
            self.rewrites += 1
        await self._raise_questions(waiting)
        return plan

    async def plan_rewind(self, to: str, *, files: bool = True, chat: bool = True) -> Plan:
        if not (files or chat):
            raise UsageError("Give --files-only or --chat-only, not both.")
        target = await self._timeline.at(to)
        return await self._plan_going_to(target, await self.settle(), files=files, chat=chat)

    async def plan_undo(self) -> Plan:
        """Back to just before the user's last message."""
        now = await self.settle()
        line = await self._timeline.lineage()
        # Of several checkpoints at which one message waited, the first.
        asked = [
            point
            for earlier, point in pairwise([None, *line])
            if point and point.state.message and not (earlier and earlier.state.message)
        ]
        if not asked:
            raise UsageError("There is no turn to undo.")
        target = asked[-1]
        plan = await self._plan_going_to(target, now)
        is_unfinished = bool(target.state.calls)
        plan.account = f"undid: {target.state.message[:200]}"
        plan.next = "approve" if is_unfinished else None
        plan.update |= {
            "message": "",
            "answered": not is_unfinished,
            "undone": now.number,
            "account": plan.account,
        }
        return plan

    async def plan_redo(self) -> Plan:
        now = await self.settle()
        if now.state.undone is None:
            raise UsageError("There is nothing to redo.")
        return await self._plan_going_to(await self._timeline.at(str(now.state.undone)), now)

    async def plan_revert(self, step: int | None = None, path: str | None = None) -> Plan:
        """Takes back file changes, and leaves the conversation."""
        now, changes = await self.settle(), await self._timeline.changes(step, path)
        what = f"step {step}'s changes" if step else "the session's changes"
        plan = Plan(f"reverted {what}" + (f" in {path}" if path else ""), {}, now.next)
        made_them = [] if path else await self._timeline.entries_of(step)
        await restoring.plan_files(plan, made_them, changes, self._services)
        plan.update = {
            "account": plan.account,
            "note": _noted(now, plan, f"The user {plan.account}"),
        }
        return plan

    async def amend(
        self,
        *,
        arguments: dict[str, Json] | None = None,
        texts: dict[int, str] | None = None,
        message: str | None = None,
        model: str | None = None,
    ) -> str:
        """Returns the new checkpoint. See `Amendment` for the fields."""
        amendment = Amendment(arguments or {}, texts or {}, message, model)
        changed = [name for name, value in asdict(amendment).items() if value or value == ""]
        if not changed:
            raise UsageError("Nothing was changed.")
        now = await self.settle()
        update, next_node = await amended(amendment, now.state, now.stage, self._services)
        if next_node == now.stage and not now.state.checking:
            next_node = now.next  # an added node on the way there has yet to run
        return await self.record(update | {"account": f"amended: {', '.join(changed)}"}, next_node)

    async def record(self, update: Update, next_node: str | None) -> str:
        """Write a checkpoint, and give its name. A question that was waiting is asked again."""
        waiting = self._services.record.pending
        await self._thread.write_checkpoint(update, next_node)
        if "head" in update:
            self.rewrites += 1
        checkpoint = (await self._timeline.at()).name
        await self._raise_questions(waiting)
        return checkpoint

    async def bisect(
        self,
        command: Sequence[str],
        *,
        repeat: int = 1,
        report: Callable[[str], None] = lambda line: None,
    ) -> Culprit:
        await self.settle()
        return await Bisection(self._timeline, self._services, command, repeat, report).run()

    async def finish_interrupted_work(self) -> bool:
        """Whether a rewind or a bisect had been killed halfway."""
        if unfinished := await self._services.journal.restoring.get("now"):
            remove_drafts(self._services.places.root / c.path for c in unfinished.changes)
            await restoring.finish(unfinished, self._thread, self._services)
        for now in await self._timeline.latest(1):
            if now.is_stranded:  # LangGraph would take the turn for finished
                await self._thread.write_checkpoint({"account": "passed a removed node"}, now.next)
        return unfinished is not None

    async def settle(self) -> Point:
        """The newest checkpoint, once it accounts for every call that has run."""
        await self._halt()
        now = await self._timeline.at()
        await self._thread.close_begun_calls(now.state, now.stage)
        return await self._timeline.at()

    async def settle_if_begun(self) -> None:
        if await self._timeline.latest(1):
            await self.settle()

    async def _raise_questions(self, waiting: Sequence[Question]) -> None:
        """A new checkpoint has no interrupt, so `approve`, which only reads, is run again."""
        if waiting:
            own = f"{self._services.record.id}-"
            of_sub_agents = [question for question in waiting if not question.id.startswith(own)]
            await self._thread.run(None, "node", held_by=of_sub_agents or None)

    async def _plan_going_to(
        self, target: Point, now: Point, *, files: bool = True, chat: bool = True
    ) -> Plan:
        if files and chat:
            what, parts = "rewound", ["chat", "files"]
        elif files:
            what, parts = "rewound the files", ["files"]
        else:
            what, parts = "rewound the conversation", ["chat"]
        plan = Plan(f"{what} to {target.name}", {}, now.next)
        since = self._services.log.since(target.state.files + 1)
        if files:
            await restoring.plan_files(plan, since, changes_in(since), self._services)
            restoring.check_git(plan, since, self._services)
        if not chat:
            plan.update = {"note": _noted(now, plan, "The user took back file changes")}
        else:
            # New ids, or the ledger would report a change that has just been undone.
            mint = self._services.record.new_execution_id
            unanswered = ({k: v for k, v in c.items() if k != "answer"} for c in target.state.calls)
            calls = [call | {"id": mint()} for call in unanswered]
            plan.update = asdict(target.state) | {"calls": calls, "jobs": now.state.jobs}
            plan.next = "approve" if target.stage == "execute" else target.next
            if not files and changes_in(since):
                plan.update["note"] = restoring.UNREMEMBERED_CHANGES
        plan.update["rewinds"] = {part: [now.number + 1, target.number] for part in parts}
        plan.update["account"] = plan.account
        return plan


def _noted(now: Point, plan: Plan, what: str) -> str:
    note = f"[{what}: {restoring.names(plan.changes)}.]" if plan.changes else ""
    return f"{now.state.note}\n{note}".strip()

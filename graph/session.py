"""One conversation. Every front end drives this class, and reads its events."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..context.thrift import no_savings
from ..context.view import cut_at
from ..core.configuration import Configuration, Scope
from ..core.data import Json
from ..core.errors import UsageError
from ..core.events import Done, Event, Notice, Question
from ..core.messages import FileChange, Image, Message, Reply, Result, Said, Summary, Todo, Usage
from ..core.settings import Settings
from ..core.text import storable
from ..nodes.pausing import Stride
from ..nodes.remembering import remember
from ..nodes.services import Services
from ..nodes.state import checked_message
from ..providers.facts import Facts
from ..storage.answers import Answer, no_such_question
from ..storage.log import changes_in
from ..workspace.places import existing_folder
from ..workspace.snapshots.undoing import net_changes
from .access import Access
from .answering import yes_to
from .attaching import Images, Inputs, with_attachments
from .context import Context
from .debugger.debugger import Debugger
from .debugger.timeline import Timeline
from .feed import Feed
from .jobs import Jobs
from .teamwork import Teamwork
from .thread import Thread
from .wiring import Graph

_SPENDERS = {"summary": "summaries", "result": "sub-agents"}
_REMEMBERING_SECONDS = 30  # how long closing waits for memories to be extracted


class Session:
    def __init__(self, graph: Graph, services: Services, feed: Feed, held: AsyncExitStack) -> None:
        """`held` has the session's lock and its services, to let go of when it closes."""
        self._services, self._journal = services, services.journal
        self._thread = Thread(graph, services)
        self._feed = feed
        self._held = held
        self._is_closed = False
        self._running: asyncio.Task[Done] | None = None
        self._remembering: set[asyncio.Task[None]] = set()
        # A token of the newest stream, by which an older one learns that it has been taken over.
        self._current_stream: object = None  # None once that stream has been cancelled

        self.access = Access(services)
        self.jobs = Jobs(services)
        self.mcp = services.mcp
        self.team = Teamwork(services)
        self.timeline = Timeline(services.journal, services.tracker, is_live=True)
        self.debugger = Debugger(self.timeline, self._thread, services, self._halt)
        self.context = Context(self._thread, self.debugger, services)

    @property
    def id(self) -> str:
        return self._journal.record.id

    @property
    def name(self) -> str:
        return self._journal.record.name

    @property
    def is_new(self) -> bool:
        """Nothing has been said in it yet."""
        return not self._journal.has_begun

    @property
    def status(self) -> str:
        """How its last run ended."""
        return self._journal.record.status

    @property
    def model(self) -> str:
        return self._services.models.chosen.name

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def directory(self) -> Path:
        return self._services.places.start

    @property
    def home(self) -> Path:
        return self._services.places.home

    @property
    def configuration(self) -> Configuration:
        """Where its settings come from."""
        return self._services.configuration

    @property
    def outputs(self) -> Path:
        return self._journal.folder.outputs

    @property
    def usage(self) -> Usage:
        """Of the whole session, whatever has been rewound."""
        return self._journal.record.usage

    @property
    def trace_path(self) -> Path:
        return self._journal.folder.trace

    @property
    def tools(self) -> dict[str, bool]:
        """Each tool's name, and whether it is on."""
        disabled = self.settings.disabled_tools
        return {name: name not in disabled for name in self._services.toolbox.all}

    async def stream(
        self,
        message: str | None = None,
        *,
        images: Images = (),
        inputs: Inputs = (),
        stride: Stride | None = None,
    ) -> AsyncGenerator[Event]:
        """Run a turn, or with no message carry on an unfinished one. `Done` is always last.

        Answer each `Question` before asking for the next event and the run goes on. Leave one
        unanswered and it ends as `needs_approval`, to be carried on at any later time.
        With a `stride`, it pauses after one node or one step.
        """
        text = self._checked(message)
        said = await with_attachments(text, images, inputs, self._services) if text else None
        if said and (earlier := self.take_back_steering()):
            said = Said(f"{earlier.text}\n\n{said.text}", images=earlier.images + said.images)
        this = self._current_stream = object()
        await self._stop_running()
        had_work = said is not None or self.status != "done"
        done = Done(self.id, "cancelled")
        asked: set[str] = set()

        async def is_to_be_asked(question: Question) -> bool:
            """Each only once, though a sub-agent's comes both during the run and at its end."""
            if question.id in asked or question not in await self.pending():
                return False
            asked.add(question.id)
            return self._current_stream is this

        while self._current_stream is this:  # the graph is run again once all is answered
            running = self._running = asyncio.create_task(self._thread.run(said, stride))
            said = None
            events = self._feed.listen_until(running)
            try:
                while (event := await events.get()) is not None:
                    if not isinstance(event, Question) or await is_to_be_asked(event):
                        yield event
            finally:
                await _stopped(running)
            done = running.result()
            for question in done.pending:
                if await is_to_be_asked(question):
                    yield question
            if done.status == "done" and (said := self.take_back_steering()):
                continue  # it came after the last step, so it begins a turn
            if not done.pending or await self.pending():
                break
        if done.pending and self._current_stream is None:
            done = await self._thread.set_aside()
        elif done.pending and self._current_stream is not this:  # another has taken over
            done = replace(done, status="cancelled", pending=())
        if done.status == "done" and had_work and self.settings.extract_memories:
            await self._start_remembering()
        yield self._feed.finish(done, await self.pending() if done.pending else [])

    async def run(
        self,
        message: str | None = None,
        *,
        images: Images = (),
        inputs: Inputs = (),
        stride: Stride | None = None,
    ) -> Done:
        """The same, for callers who want only the outcome."""
        async for event in self.stream(message, images=images, inputs=inputs, stride=stride):
            if isinstance(event, Done):
                return event
        raise AssertionError("a stream ends with Done")

    def steer(self, message: str, images: Sequence[Image] = ()) -> None:
        """Add to the turn that is under way. The model reads it at its next step."""
        self._services.interjections.append(Said(self._checked(message) or "", images=(*images,)))

    def take_back_steering(self) -> Said | None:
        """What `steer` was given and the model has not read."""
        waiting = self._services.interjections
        said = [message for message in waiting if message.by == "user"]
        self._services.interjections = [message for message in waiting if message.by != "user"]
        images = tuple(image for message in said for image in message.images)
        return Said("\n\n".join(message.text for message in said), images=images) if said else None

    def listen(self, listener: Callable[[Notice], None]) -> None:
        """For notices that come between runs. Without a listener they wait for the next stream."""
        self._feed.between_runs = listener

    async def messages(self) -> list[Message]:
        """The conversation since it was last cleared, whatever compaction has folded."""
        state = await self._thread.state()
        return [e.message for e in self._journal.log.path(state.head, after=state.cut["cleared"])]

    async def pending(self) -> list[Question]:
        """The questions that wait for an answer."""
        return await self._journal.answers.unanswered(self._journal.record.pending)

    async def approve(
        self,
        question_id: str,
        *,
        arguments: Json | None = None,
        always: Sequence[str] = (),
        scope: Scope = "session",
    ) -> None:
        """`arguments` replace the model's of the same names. `always` lists rules to allow."""
        answer = yes_to(await self._waiting(question_id), arguments, self._services.toolbox)
        if always:
            await self.access.allow(*always, scope=scope)
        await self._journal.answers.give({question_id: answer})
        if always:  # the rules may cover the other questions, so the graph is asked again
            self._journal.record.pending = ()

    async def deny(self, question_id: str, reason: str = "") -> None:
        """The model is told, with the reason, and goes on."""
        await self._waiting(question_id)
        await self._journal.answers.give(
            {question_id: Answer(allow=False, reason=storable(reason))}
        )

    def cancel(self) -> None:
        """Stop the run and any command in it. The session stays as it is, and can be carried on."""
        self._current_stream = None
        if self._running:
            _ask_to_stop(self._running)

    def pause(self) -> None:
        """Stop at the next checkpoint, letting the node that is running finish."""
        self._services.pausing.request = "as asked"

    async def clear(self) -> None:
        """Empty the model's context. The stored history stays."""
        await self._halt()
        if not self.is_new:
            await self.debugger.settle()
            emptied = {
                "account": "cleared the context",
                "note": "",
                "cut": cut_at(self._journal.log.newest),
                "savings": no_savings(),
                "folders": [],
                "skills": [],
                "todos": [],
                "directory": ".",
            }
            await self._thread.end_turn(emptied)

    async def configure(self, **settings: Any) -> None:
        """Change settings for the rest of the session. If they cannot be met, nothing changes."""
        await self._services.configure(**settings)

    async def switch_model(self, name: str) -> None:
        """From the next request on. The history, and any call that waits, carry over."""
        self._services.configuration.reload()
        await self.configure(model=name)

    async def facts(self) -> Facts:
        """What the model can do."""
        return await self._services.model.facts()

    async def models_on_offer(self) -> dict[str, Facts]:
        """By the present provider."""
        return await self._services.model.listed()

    async def todos(self) -> list[Todo]:
        return (await self._thread.state()).todos

    def changes(self) -> list[FileChange]:
        """What the session has done to each file, all told."""
        return net_changes(changes_in(self._journal.log.since(0)))

    def model_calls(self) -> list[tuple[str, Usage]]:
        """The model and the usage of each reply, oldest first."""
        messages = (entry.message for entry in self._journal.log.since(0))
        return [
            (m.model if isinstance(m, Reply) else _SPENDERS[m.kind], m.usage)
            for m in messages
            if isinstance(m, Reply | Summary | Result) and m.usage != Usage()
        ]

    async def skip_checks(self) -> None:
        """End the turn as it stands, whether they are running or have failed."""
        state = await self._thread.state()
        if not (state.checking or state.unmended):
            raise UsageError(
                "No check of the main agent's is running or failing. Try /verify none."
            )
        state = (await self.debugger.settle()).state
        if state.calls and not state.checking:
            raise UsageError("The model is mending them, and has a call open. Answer that first.")
        skipped = {"head": state.checking or state.head, "account": "skipped the checks"}
        await self._thread.end_turn(skipped | {"response": state.response})

    async def mail_read(self) -> int:
        """The number of the last letter that it has been given, as a member of a team."""
        return (await self._thread.state()).mail_read

    async def rename(self, name: str) -> None:
        self._journal.record.rename(name)
        await self._journal.save()

    async def change_directory(self, folder: str) -> None:
        """Within the workspace. The model is told, since its system prompt names the folder."""
        places, record = self._services.places, self._journal.record
        directory = existing_folder(places.as_named(folder), "/cwd")
        if not directory.is_relative_to(places.root):
            raise UsageError(
                f"{directory} is outside the workspace. Use /add-dir, or start Piton there."
            )
        if self.status != "done":
            raise UsageError("The unfinished turn has paths from here. Finish it or /clear first.")
        record.directory, record.surroundings = str(directory), ""
        await self._services.configure()
        if not self.is_new:
            await self._thread.end_turn({"directory": ".", "account": f"moved to {directory}"})

    async def enable_tools(self, *names: str) -> None:
        self._services.toolbox.require(names)
        await self._services.configure(
            disabled_tools=sorted({*self.settings.disabled_tools} - {*names})
        )

    async def disable_tools(self, *names: str) -> None:
        self._services.toolbox.require(names)
        await self._services.configure(
            disabled_tools=sorted({*self.settings.disabled_tools, *names})
        )

    async def close(self, *, keep_jobs: bool | None = None) -> None:
        """Let another process open it. The agent does this for all its sessions when it ends.

        Unless told, it keeps background jobs only for a turn that is unfinished.
        """
        if self._is_closed:
            return
        self._is_closed = True
        self._current_stream = object()  # taken over, not cancelled: a question goes on waiting
        async with self._held:
            await self._stop_running()
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*self._remembering), _REMEMBERING_SECONDS)
            if keep_jobs is None:
                keep_jobs = self.status != "done"
            if not keep_jobs:
                await self.jobs.stop_all()

    def _checked(self, message: str | None) -> str | None:
        if self._is_closed:
            raise UsageError(f"Session {self.id} is closed. Open it again with Agent.resume.")
        if message is None and not self.is_new:
            return None
        return checked_message(message)

    async def _start_remembering(self) -> None:
        state = await self._thread.state()
        path = self._journal.log.path(state.head, after=state.turn - 1)
        turn = [entry.message for entry in path if entry.kind != "result"]
        self._remembering.add(asyncio.create_task(remember(turn, self._services)))

    async def _halt(self) -> None:
        self.cancel()
        await self._stop_running()

    async def _stop_running(self) -> None:
        while self._running and not self._running.done():
            await _stopped(self._running)

    async def _waiting(self, question_id: str) -> Question:
        for question in await self.pending():
            if question.id == question_id:
                return question
        raise no_such_question(question_id)


def _ask_to_stop(running: asyncio.Task[Done]) -> None:
    """Once only, so that it can stop its command and save its status; and only after its first
    line has run, so that it always has an outcome."""
    running.get_loop().call_soon(lambda: running.cancelling() or running.cancel())


async def _stopped(running: asyncio.Task[Done]) -> None:
    if not running.done():
        _ask_to_stop(running)
        await asyncio.wait([running])

"""What the editor shows of a session: its events and its history, as the protocol's updates."""

import json
import re
from collections.abc import Sequence
from typing import Any

from acp import Client, schema

from ...core import events
from ...core.messages import Call, Message, Reply, Result, Said, Todo
from ...core.text import printable, storable, without_terminal_codes
from ...graph import Session
from ..outcome import countdown, progress_of
from . import calls
from .prompts import blocks_of

_LIVE_OUTPUT = 4000  # characters, since each update replaces the last


class Thread:
    def __init__(self, session: Session, editor: Client) -> None:
        self._session, self.editor = session, editor
        self._is_open: dict[str, bool] = {}  # each card that the editor has
        self._output: dict[str, str] = {}
        self._agents: dict[str, dict[str, str]] = {}  # by call, the newest line of each
        self._is_mid_reply = False

    async def send(self, update: Any) -> None:
        await self.editor.session_update(self._session.id, update)

    async def show(self, event: events.Event) -> None:
        match event:
            case events.Text():
                self._is_mid_reply = True
                await self._say(event.text)
            case events.Thought():
                await self._think(event.text)
            case events.ModelEnded():
                if self._is_mid_reply and event.failure not in (None, "cut_off", "cancelled"):
                    await self.tell("That reply broke off, and does not count.")
                self._is_mid_reply = False
            case events.Planned():
                await self._show_usage(event)
            case events.ToolStarted():
                await self.show_call(calls.started(event, self._session.directory))
            case events.ToolOutput():
                output = (self._output.get(event.id, "") + event.text)[-_LIVE_OUTPUT:]
                self._output[event.id] = output
                await self.show_call(calls.showing(event.id, without_terminal_codes(output)))
            case events.AgentProgress():
                await self._follow(event)
            case events.ToolEnded():
                await self._end_call(event)
            case events.Retrying():
                await self.tell(countdown(event, event.seconds))
            case events.Notice():
                await self.tell(event.text)
            case events.Done():
                await self._end_turn(event)
            case _:
                pass

    async def tell(self, text: str) -> None:
        """Piton's own words, set apart from the model's. What they quote makes no link or tag."""
        lines = re.sub(r"[\\\[<]", r"\\\g<0>", printable(text)).split("\n")
        await self._say("\n\n> " + "\n> ".join(lines) + "\n\n")

    async def show_call(self, card: schema.ToolCallUpdate) -> None:
        fields = card.model_dump(exclude_none=True)
        if card.tool_call_id in self._is_open:
            update = schema.ToolCallProgress(session_update="tool_call_update", **fields)
        else:
            update = schema.ToolCallStart(session_update="tool_call", **fields)
        self._is_open[card.tool_call_id] = card.status not in ("completed", "failed")
        await self.send(update)

    async def show_plan(self, todos: Sequence[Todo]) -> None:
        entries = [
            schema.PlanEntry(
                content=printable(todo["text"]),
                priority="medium",
                status="completed" if todo["status"] == "done" else todo["status"],
            )
            for todo in todos
        ]
        await self.send(schema.AgentPlanUpdate(session_update="plan", entries=entries))

    async def replay(self, messages: Sequence[Message]) -> None:
        """A call that has no result yet is shown when its turn is carried on."""
        made: dict[str, Call] = {}
        for number, message in enumerate(messages):
            match message:
                case Said(by="user"):
                    for block in blocks_of(message):
                        chunk = {"content": block, "message_id": f"past-{number}"}
                        await self.send(
                            schema.UserMessageChunk(session_update="user_message_chunk", **chunk)
                        )
                case Reply():
                    made = {call.id: call.meant for call in message.calls}
                    await self._think(message.thought)
                    await self._say(message.text)
                case Result() if message.call_id in made:
                    arguments = json.loads(storable(made[message.call_id].arguments))
                    card = calls.past(f"past-{number}", arguments, message, self._session.directory)
                    await self.show_call(card)
                case _:
                    pass

    async def _say(self, text: str) -> None:
        if text:
            content = schema.TextContentBlock(type="text", text=storable(text))
            await self.send(
                schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
            )

    async def _think(self, text: str) -> None:
        if text:
            content = schema.TextContentBlock(type="text", text=storable(text))
            await self.send(
                schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=content)
            )

    async def _show_usage(self, planned: events.Planned) -> None:
        usage = schema.UsageUpdate(
            session_update="usage_update", used=planned.tokens, size=planned.window
        )
        if (cost := self._session.usage.cost) is not None:
            usage.cost = schema.Cost(amount=cost, currency="USD")
        await self.send(usage)

    async def _follow(self, agent: events.AgentProgress) -> None:
        call = agent.call if agent.call in self._is_open else self._call_above(agent)
        if call:
            lines = self._agents.setdefault(call, {})
            lines[agent.agent] = progress_of(agent)
            await self.show_call(calls.showing(call, "\n".join(lines.values())))

    def _call_above(self, agent: events.AgentProgress) -> str | None:
        """An agent that another one started is listed with it."""
        starter = agent.call.rpartition("-")[0]
        return next((call for call, lines in self._agents.items() if starter in lines), None)

    async def _end_call(self, event: events.ToolEnded) -> None:
        self._output.pop(event.id, None)
        self._agents.pop(event.id, None)
        if event.id not in self._is_open:  # refused, or not understood
            card = calls.named(event.id, event.tool, event.subject, self._session.directory)
            await self.show_call(card)
        await self.show_call(calls.ended(event.id, event.tool, event.text, event.failure))
        if event.todos is not None:
            await self.show_plan(event.todos)
        if event.tool == "propose_plan" and not event.failure:
            mode = self._session.access.mode
            await self.send(
                schema.CurrentModeUpdate(session_update="current_mode_update", current_mode_id=mode)
            )

    async def _end_turn(self, done: events.Done) -> None:
        for call in [call for call, is_open in self._is_open.items() if is_open]:
            if not done.pending:
                await self.show_call(calls.closed(call, has_failed=True))
        title = self._session.name
        await self.send(schema.SessionInfoUpdate(session_update="session_info_update", title=title))

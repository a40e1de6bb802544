"""An agent's events as spans, named by OpenTelemetry's conventions for generative AI."""

import json
from itertools import takewhile

from ..core.briefs import call_that_started
from ..core.data import Json
from ..core.errors import UsageError
from ..core.events import Done, Event, ModelEnded, NodeStarted, Notice, Text, ToolEnded, ToolStarted
from ..core.messages import Reply, Result, Usage
from ..nodes.services import Services
from ..storage.telemetry import SpanSender
from .feed import Feed

_LONGEST_TEXT = 10_000
_PROVIDER_NAMES = {"bedrock": "aws.bedrock", "gemini": "gcp.gemini", "xai": "x_ai"}


class Telemetry:
    """A session that has it turned on gets one sender, which its sub-agents share."""

    def __init__(self) -> None:
        self._senders: dict[str, SpanSender] = {}

    def watch(self, services: Services, feed: Feed) -> None:
        settings, session = services.settings.telemetry, services.root.record.id
        if settings.enabled and not services.parent:
            log = services.journal.folder.path / "telemetry.log"
            try:
                sender = SpanSender(settings, services.configuration.environment, log)
            except UsageError as error:
                feed.emit(Notice(str(error)))
                return
            self._senders[session] = sender
            services.closing.callback(lambda: self._senders.pop(session).close())
        if session in self._senders:
            spans = Spans(self._senders[session], services)
            feed.watchers.append(spans.see)
            services.closing.callback(lambda: spans.end_turn(services.record.status))


class Spans:
    def __init__(self, sender: SpanSender, services: Services) -> None:
        self.sender, self._services, self._id = sender, services, services.record.id
        self._is_in_turn = False
        self._calls: set[str] = set()
        self._reply: list[str] = []
        self._usage = Usage()

    def see(self, event: Event) -> None:
        match event:
            case NodeStarted() if not self._is_in_turn:
                self._begin_turn()
            case Text():
                self._reply.append(event.text)
            case ModelEnded():
                self._model_call(event)
            case ToolStarted():
                self._begin_call(event)
            case ToolEnded():
                self._begin_call(event)  # one that was refused has not begun
                self._calls.remove(event.id)
                said = self._private({"gen_ai.tool.call.result": event.text[:_LONGEST_TEXT]})
                self.sender.end(event.id, {"error.type": event.failure} | said)
            case Done():
                self.end_turn(event.status, event.error and event.error.kind)
            case _:
                pass

    def end_turn(self, status: str, error: str | None = None) -> None:
        while self._calls:  # their sub-agents wait
            self.sender.end(self._calls.pop(), {"piton.status": status})
        error = error or ("_OTHER" if status == "error" else None)
        ending = {"piton.status": status, "error.type": error, **_tokens(self._usage)}
        self.sender.end(self._id, ending)
        self._is_in_turn = False

    def _begin_turn(self) -> None:
        self._is_in_turn, self._usage = True, Usage()
        attempt = self._services.record.attempt
        name = (attempt.brief.member or attempt.brief.role.name) if attempt else "piton"
        facts = {"gen_ai.agent.name": name, "gen_ai.agent.id": self._id, **self._model()}
        self._start(self._id, "invoke_agent", name, call_that_started(self._id), facts)

    def _begin_call(self, call: ToolStarted | ToolEnded) -> None:
        if call.id not in self._calls:
            self._calls.add(call.id)
            facts = {"gen_ai.tool.name": call.tool, "gen_ai.tool.call.id": call.id}
            said = self._private({"gen_ai.tool.call.arguments": call.subject[:_LONGEST_TEXT]})
            self._start(call.id, "execute_tool", call.tool, self._id, facts | said)

    def _model_call(self, ended: ModelEnded) -> None:
        key, facts = f"{self._id}/model", self._model() | {"piton.purpose": ended.purpose}
        self._start(key, "chat", facts["gen_ai.request.model"], self._id, facts, ended.seconds)
        reply, self._reply = "".join(self._reply), []
        self._usage += ended.usage
        said = self._private(self._exchange(reply, ended) if ended.purpose == "step" else {})
        self.sender.end(key, {"error.type": ended.failure, **_tokens(ended.usage), **said})

    def _exchange(self, reply: str, ended: ModelEnded) -> Json:
        """Of the prompt, only what is new since the last reply."""
        path = self._services.log.path(self._services.state.head)
        newest_first = (entry.message for entry in reversed(path))
        new = [*takewhile(lambda m: not isinstance(m, Reply), newest_first)][::-1]
        asked = [_message("tool" if isinstance(m, Result) else "user", m.text) for m in new]
        answer = _message("assistant", reply)
        answer["parts"] += [{"type": "tool_call", "name": tool} for tool in ended.calls]
        answer["finish_reason"] = ended.failure or ("tool_call" if ended.calls else "stop")
        return {
            "gen_ai.input.messages": json.dumps(asked),
            "gen_ai.output.messages": json.dumps([answer]),
        }

    def _start(
        self, key: str, operation: str, what: str, parent: str, facts: Json, ago: float = 0
    ) -> None:
        session = self._services.root.record.id
        common = {"gen_ai.conversation.id": session, "session.id": session}
        facts = {"gen_ai.operation.name": operation} | common | facts
        kind = "CLIENT" if operation == "chat" else "INTERNAL"
        self.sender.start(key, f"{operation} {what}", parent, facts, kind=kind, ago=ago)

    def _model(self) -> Json:
        endpoint = self._services.model.endpoint
        provider = _PROVIDER_NAMES.get(endpoint.provider.type, endpoint.provider.type)
        return {"gen_ai.provider.name": provider, "gen_ai.request.model": endpoint.model}

    def _private(self, attributes: Json) -> Json:
        return attributes if self._services.settings.telemetry.log_prompts else {}


def _message(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text[:_LONGEST_TEXT]}]}


def _tokens(usage: Usage) -> Json:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "piton.cost": usage.cost,
    }

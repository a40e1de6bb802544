"""Understanding a call without running it: its arguments, its change, and the policy's verdict.

`approve` does this to ask, and `execute` again just before each call, since the world moves on.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ..context.view import files_seen
from ..core.errors import ToolError
from ..core.events import Question, ToolOutput
from ..core.messages import Call, Json, Reply, Result
from ..storage.folder import digest_of
from ..tools.policy import Action, Ruling, Verdict, judge
from ..tools.tool import Effect, Tool, ToolContext
from ..workspace.change import Change
from ..workspace.files import Files, StaleFile
from .services import Services
from .state import OpenCall, State


@dataclass
class Review:
    id: str
    call: Call
    tool: Tool | None = None
    arguments: Json = field(default_factory=dict)
    change: Change | None = None
    is_secret: bool = False
    ruling: Ruling = field(default_factory=lambda: Ruling(Verdict.REFUSE))
    rejection: Result | None = None  # what the model is told when the verdict is REFUSE

    @property
    def verdict(self) -> Verdict:
        return Verdict.REFUSE if self.rejection else self.ruling.verdict

    @property
    def subject(self) -> str:
        """The path, pattern or command."""
        arguments = self.arguments or json.loads(self.call.arguments)
        return next((value for value in arguments.values() if isinstance(value, str)), "")

    def question(self) -> Question:
        arguments = json.loads(self.call.arguments)
        if self.change and not self.is_secret:
            preview = self.change.diff
        elif self.tool and self.tool.effect is Effect.COMMAND:
            preview = self.subject
        else:
            preview = json.dumps(arguments, ensure_ascii=False, indent=1)
        return Question(self.id, self.call.tool, arguments, self.ruling.reason, preview)


def digest_of_question(question: Question) -> str:
    """An approval holds only for as long as the question would be the same."""
    return digest_of(f"{question.reason}\n{question.preview}".encode(errors="replace"))


def failure_from(error: Exception) -> Result:
    match error:
        case StaleFile():
            return Result(str(error), error.kind, seen=error.now_seen)
        case ToolError():
            return Result(str(error), error.kind)
        case OSError(strerror=str(problem), filename=name) if name:
            return Result(f"{problem}: {name}", "failed")
        case _:
            return Result(f"The tool failed with {type(error).__name__}: {error}", "failed")


class Reviewer:
    """`head` and `directory` move on as the results of a batch come in."""

    def __init__(self, state: State, services: Services, output_bytes: int) -> None:
        self.head, self.directory = state.head, state.directory
        self.output_bytes = output_bytes
        self.files = Files(
            services.places, services.folder, lambda: files_seen(services.log, self.head, state.cut)
        )
        self._services = services

    @classmethod
    async def of(cls, state: State, services: Services) -> Self:
        return cls(state, services, (await services.budget()).output_bytes)

    def context(self, execution_id: str) -> ToolContext:
        services = self._services
        moved = self.directory and Path(self.directory).is_dir()
        return ToolContext(
            id=execution_id,
            places=services.places,
            files=self.files,
            shell=services.shell,
            directory=Path(self.directory) if moved else services.places.start,
            output_bytes=self.output_bytes,
            show=lambda text: services.emit(ToolOutput(execution_id, text)),
        )

    def unreviewed(self, open_call: OpenCall) -> Review:
        reply = self._services.log[open_call["entry"]].message
        assert isinstance(reply, Reply)
        return Review(open_call["id"], reply.calls[open_call["index"]])

    async def review(self, open_call: OpenCall) -> Review:
        review = self.unreviewed(open_call)
        try:
            await self._fill_in(review, open_call.get("answer", {}).get("allow", False))
        except Exception as error:  # whatever went wrong, the model can be told and try again
            review.rejection = failure_from(error)
        return review

    async def _fill_in(self, review: Review, is_approved: bool) -> None:
        settings, places = self._services.settings, self._services.places
        tool = review.tool = self._services.toolbox.for_call(
            review.call.tool, settings.disabled_tools
        )
        if review.call.problem:
            raise ToolError(f"{review.call.problem} Send the call again.", "bad_arguments")
        review.arguments = tool.checked(json.loads(review.call.arguments))

        path = review.arguments.get("path")
        target = places.resolve(path) if isinstance(path, str) else None
        review.ruling = judge(Action(tool.name, tool.effect, target), settings.mode, places)
        if review.ruling.verdict is Verdict.REFUSE:
            raise ToolError(f"Refused: {review.ruling.reason}.", "refused")
        # A diff or an error would quote the file, and a secret is not quoted before approval.
        review.is_secret = target is not None and places.is_secret(target)
        is_sealed = review.is_secret and review.verdict is Verdict.ASK and not is_approved
        if tool.effect is Effect.CHANGE and not is_sealed:
            review.change = await tool.run(self.context(review.id), review.arguments)

"""Understanding a call without running it: its arguments, its change, and the policy's verdict.

`approve` does this to ask, and `execute` again just before each call, since the world moves on.
"""

import asyncio
import json
import os
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from ..context.standing import live_pins
from ..core.briefs import Brief
from ..core.data import Json
from ..core.errors import PitonError, ToolError
from ..core.events import Question, ToolOutput
from ..core.messages import BY_PITON, Call, Reply, Result
from ..core.rules import Rule
from ..core.settings import Check
from ..tools.effect import Effect
from ..tools.policy import Action, Ruling, Situation, Verdict, judge
from ..tools.policy.files import names_secret
from ..tools.policy.ruling import RUN
from ..tools.remote_task import remote_task
from ..tools.task import task
from ..tools.tool import Tool, ToolContext
from ..workspace.change import Change
from ..workspace.files import Files, StaleFile
from ..workspace.jail import is_required
from .rights import is_read_only, scopes_of
from .services import Services
from .state import OpenCall, State


@dataclass
class Review:
    id: str
    call: Call
    sent: Json  # the model's arguments, or the user's in their place
    tool: Tool | None = None
    arguments: Json = field(default_factory=dict)  # checked, and with their defaults
    change: Change | None = None
    brief: Brief | None = None
    check: Check | None = None  # of the user's, which it runs
    is_secret: bool = False
    folder: str = ""  # where a command would start, if not in the working directory
    ruling: Ruling = field(default_factory=lambda: Ruling(Verdict.REFUSE))
    rejection: Result | None = None  # what the model is told when the verdict is REFUSE

    @property
    def verdict(self) -> Verdict:
        return Verdict.REFUSE if self.rejection else self.ruling.verdict

    @property
    def effect(self) -> Effect | None:
        return self.tool and self.tool.effect

    @property
    def subject(self) -> str:
        """The path, pattern or command."""
        return next((v for v in (self.arguments or self.sent).values() if isinstance(v, str)), "")

    def question(self) -> Question:
        reason, is_drastic = self.ruling.reason, self.ruling.is_drastic
        if self.change and not self.is_secret:
            preview = self.change.diff
            if warning := self.change.warning():
                reason += f", and {warning}"
                is_drastic = True
        elif self.effect in (Effect.COMMAND, Effect.PLAN):
            preview = self.subject
            if self.folder and self.effect is Effect.COMMAND:
                reason += f" (in {self.folder})"
        else:
            preview = json.dumps(self.sent, ensure_ascii=False, indent=1)
        asker = self.id.rpartition("-")[0]
        if "." in asker:
            reason += f", for the sub-agent {asker}"
        rules = list(map(str, self.ruling.rules))
        return Question(self.id, self.call.tool, self.sent, reason, preview, is_drastic, rules)


def failure_from(error: BaseException) -> Result:
    match error:
        case StaleFile():
            return Result(str(error), error.kind, seen=error.now_seen)
        case PitonError():
            return Result(str(error), error.kind if isinstance(error, ToolError) else "failed")
        case OSError(strerror=str(problem), filename=name):
            return Result(f"{problem}: {name}" if name else f"{problem}.", "failed")
        case _:
            return Result(f"The tool failed with {type(error).__name__}: {error}", "failed")


class Reviewer:
    """`head` and `directory` move on as the results of a batch come in."""

    def __init__(self, state: State, services: Services, output_bytes: int) -> None:
        self.head, self.directory = state.head, state.directory
        self.output_bytes = output_bytes
        self.files = Files(services.places, lambda: services.view(self.head, state.cut).seen)
        self._services, self._cleared = services, state.cut["cleared"]

    @classmethod
    async def of(cls, state: State, services: Services) -> Self:
        return cls(state, services, (await services.budget()).output_bytes)

    def context(self, review: Review) -> ToolContext:
        services = self._services
        environment = services.configuration.environment
        return ToolContext(
            id=review.id,
            places=services.places,
            files=self.files,
            shell=services.shell,
            directory=services.places.root if review.check else self._command_directory,
            placement=review.ruling.placement,
            jobs=services.record.jobs,
            history=lambda: services.log.path(self.head, after=self._cleared),
            pins=live_pins(services.record.pins, services.log, self.head),
            memories=services.memories,
            skills=services.briefing.skills,
            roles=services.briefing.roles,
            board=services.board,
            team_name=services.record.team,
            mailbox=services.crew.mailbox_of(services),
            configure=services.configure,
            settings=services.settings,
            environment=environment,
            tools_on_demand=lambda: services.toolbox.on_demand(services.settings, environment),
            allow=services.allow,
            closing=services.closing,
            output_bytes=self.output_bytes,
            show=lambda text: services.emit(ToolOutput(review.id, text)),
        )

    def unreviewed(self, open_call: OpenCall) -> Review:
        reply = self._services.log[open_call["entry"]].message
        assert isinstance(reply, Reply)
        call = reply.calls[open_call["index"]].meant
        sent = open_call.get("answer", {}).get("arguments", json.loads(call.arguments))
        check = _check_for(call, self._services) if reply.model == BY_PITON else None
        folder = "" if self.directory == "." else self.directory
        return Review(open_call["id"], call, sent, check=check, folder=folder)

    async def review(self, open_call: OpenCall) -> Review:
        review = self.unreviewed(open_call)
        try:
            await self._fill_in(review, open_call.get("answer", {}).get("allow", False))
        except Exception as error:  # whatever went wrong, the model can be told and try again
            review.rejection = failure_from(error)
        return review

    @property
    def _command_directory(self) -> Path:
        return Path(os.path.normpath(self._services.places.start / self.directory))

    async def _fill_in(self, review: Review, is_approved: bool) -> None:
        services = self._services
        await services.toolbox.wait_for(review.call.tool)
        tool = review.tool = services.toolbox.for_call(review.call.tool, services.settings)
        if review.call.problem:
            raise ToolError(f"{review.call.problem} Send the call again.", "bad_arguments")
        review.arguments = tool.checked(review.sent)
        if tool is task and (remote := remote_task(review.arguments, services.settings)):
            tool, review.arguments = remote
            review.tool = tool

        action = _action(tool, review)
        situation = situation_of(services, self._command_directory)
        review.ruling = await asyncio.to_thread(judge, action, situation)
        if review.check and review.ruling.verdict is Verdict.ASK:
            review.ruling = replace(RUN, placement=review.ruling.placement)
        if review.ruling.verdict is Verdict.REFUSE:
            raise ToolError(f"Refused: {review.ruling.reason}.", "refused")
        # A diff or an error would quote the file, and a secret is not quoted before approval.
        review.is_secret = names_secret(action, services.places)
        is_sealed = review.is_secret and review.verdict is Verdict.ASK and not is_approved
        if tool.effect in (Effect.CHANGE, Effect.DELETE) and not is_sealed:
            review.change = await tool.run(self.context(review), review.arguments)
            await asyncio.to_thread(getattr, review.change, "diff")  # slow for a large file
        if tool.effect is Effect.DELEGATE:
            review.brief = await tool.run(self.context(review), review.arguments)


def situation_of(services: Services, directory: Path) -> Situation:
    """All that the policy knows, beside the call itself."""
    settings, briefs = services.settings, services.briefs
    use = "for everything" if is_required(settings) else "for reading"
    return Situation(
        mode=settings.mode,
        allow=tuple(map(Rule.parse, settings.permissions.allow)),
        deny=tuple(map(Rule.parse, settings.permissions.deny)),
        places=services.places,
        directory=directory,
        environment=services.shell.environment,
        jail=use if services.shell.jail else "none",
        hidden_files=cache(lambda: services.survey.look().hidden),
        scopes=scopes_of(settings, briefs),
        is_read_only=is_read_only(settings, briefs),
        other_writer_of=lambda path: services.crew.other_writer_of(path, services.record.id),
    )


def _check_for(call: Call, services: Services) -> Check | None:
    command = json.loads(call.arguments).get("command") if call.tool == "bash" else None
    return next((check for check in services.settings.verify if check.command == command), None)


def _action(tool: Tool, review: Review) -> Action:
    path = review.arguments.get("path")
    is_file_tool = tool.effect in (Effect.READ, Effect.CHANGE, Effect.DELETE) and path is not None
    leaves_jail = review.arguments.get("outside_jail") is True
    return Action(
        tool.name,
        tool.effect,
        review.subject,
        str(path) if is_file_tool else None,
        leaves_jail,
        tool.judgement and partial(tool.judgement, review.arguments),
    )

"""A member of a team: a turn for the job, if it leads, and then one whenever mail comes."""

from dataclasses import replace

from ...core.briefs import Attempt
from ...core.errors import ToolError
from ...core.events import Done, Failure
from ...core.text import counted
from ...nodes.services import Services
from .roster import Roster
from .worker import Opened, Worker, give_up


class Member(Worker):
    async def _work(self) -> None:
        async with self._opened(1) as opened:
            session, attempt = opened.session, opened.attempt

            async def has_mail() -> bool:
                return bool(self._roster.mail.to(self.id, await session.mail_read()))

            answer = "It had nothing to do."
            message = self.brief.prompt if session.is_new else None
            while not attempt.failure:
                if message or not session.is_new:
                    done = await opened.driver.drive(message or None, self._slots)
                    if self._must_wait(done):
                        return
                    answer = await self._end_turn(opened, done)
                opened.driver.tell("waiting for mail")
                if attempt.failure or not await self._roster.activity.wait_until(has_mail):
                    break
                message = "[You have mail.]"
            self.report = await self._reported(opened, attempt.failure or answer)
            self.is_resting = True

    async def _end_turn(self, opened: Opened, done: Done) -> str:
        """Gives its answer, or why it failed. The lead is sent the same."""
        most = opened.session.settings.max_steps
        if opened.services.state.step >= most:
            failure = Failure("limit", f"It has used its {counted(most, 'step')}.")
            done = replace(done, status="limit", error=failure)
        if done.status != "done":
            await give_up(opened, done)
        answer = opened.attempt.failure or done.response
        lead = next(iter(opened.attempt.team.values()))
        if self.id != lead:
            key = f"{self.id}@{opened.services.log.newest}"
            await self._roster.mail.send(key, self.brief.member, lead, answer)
        return answer


class TeamMailbox:
    def __init__(self, roster: Roster, agent: Services, attempt: Attempt) -> None:
        self._roster, self._agent, self._attempt = roster, agent, attempt

    async def send(self, key: str, to: str, text: str) -> None:
        team, own = self._attempt.team, self._attempt.brief.member
        if to not in team or to == own:
            others = ", ".join(name for name in team if name != own) or "nobody"
            raise ToolError(f"There is no other member {to!r}. You can write to: {others}.")
        other = await self._agent.journal.index.get(team[to])
        if other and other.attempt and other.attempt.failure:
            raise ToolError(f"{to} has failed, and reads no mail. {other.attempt.failure}")
        await self._roster.mail.send(key, own, team[to], text)

    async def wait(self) -> bool:
        async def has_mail() -> bool:
            return bool(self._roster.mail.to(self._agent.record.id, self._agent.state.mail_read))

        with self._roster.clock_of(self._agent).stopped():
            return await self._roster.activity.wait_until(has_mail)

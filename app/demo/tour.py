"""The real graph and tools, in a scratch folder: an approval, a breakpoint, a bisect, a rewind."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ...core.errors import Cancelled
from ...core.events import Question
from ...graph import Agent, Session
from .. import debugging
from ..line.prompts import Prompts
from ..line.transcript import Transcript
from ..options import is_plain_terminal
from ..startup import end_of_startup
from .recording import CHECK, PROJECT, TASK, RecordedModel


def run_tour() -> int:
    end_of_startup()
    with tempfile.TemporaryDirectory(prefix="piton-demo-") as scratch:
        for name in [name for name in os.environ if name.startswith("PITON_")]:
            del os.environ[name]  # none of the user's settings or sessions are involved
        os.environ["PITON_HOME"] = f"{scratch}/home"
        project = Path(scratch, "shop").resolve()
        project.mkdir()
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        for name, text in PROJECT.items():
            (project / name).write_text(text)
        try:
            asyncio.run(_Tour().run(project))
        except (KeyboardInterrupt, EOFError):
            raise Cancelled("Cancelled.") from None
    return 0


class _Tour:
    def __init__(self) -> None:
        is_watched = os.isatty(0) and sys.stdout.isatty()
        self._screen = Transcript(plain=is_plain_terminal() or not is_watched)
        self._prompts = Prompts(plain=is_plain_terminal()) if is_watched else None

    def say(self, text: str) -> None:
        self._screen.say(text)

    async def ask(self, question: str) -> None:
        """The tour has already paused to explain, so it goes ahead."""

    async def run(self, project: Path) -> None:
        self._screen.say(
            "The model here is a recording. The graph, tools and files are real.", "bold"
        )
        async with Agent(
            cwd=project, model=RecordedModel(), sandbox="none", breakpoints=["step:4"]
        ) as agent:
            session = await agent.new_session()
            await self._explain(f'1. The task is "{TASK}" Its first change will wait for approval.')
            await self._turn(session, TASK)
            await self._explain(
                "2. That was a breakpoint, --break step:4. Look inside: piton inspect"
            )
            self.say((await debugging.inspect(session.timeline, None))[1])
            await self._explain("3. Carry on, and then run the project's check: piton -c")
            await self._turn(session, None)
            self._check(project)
            await self._explain("4. Which step broke it? piton bisect ID -- python check.py")
            culprit, text = await debugging.bisect(session, self, CHECK, repeat=1)
            self.say(text)
            assert isinstance(culprit, dict)
            await self._explain(
                f"5. Go back to before it, files too: piton rewind ID --to step:{culprit['step']}"
            )
            planning = session.debugger.plan_rewind(f"step:{culprit['step']}")
            self.say((await debugging.restore(session, self, planning, force=False))[1])
            self._check(project)
        self._screen.say(
            "\nThat is the tour. To work with a real model: piton --model ollama:NAME", "bold"
        )

    async def _turn(self, session: Session, task: str | None) -> None:
        with self._screen:
            async for event in session.stream(task):
                self._screen.show(event)
                if isinstance(event, Question):
                    self._screen.pause()
                    self._screen.preview(event)
                    await self._explain(
                        "The question would wait for days. The tour answers yes, and always."
                    )
                    await session.approve(event.id, always=event.rules)
                    self._screen.resume()

    async def _explain(self, text: str) -> None:
        self._screen.say(f"\n{text}", "bold cyan")
        if self._prompts:
            await self._prompts.answer("Press Enter.")

    def _check(self, project: Path) -> None:
        ran = subprocess.run(CHECK, cwd=project, capture_output=True, text=True)
        self.say(f"python check.py: {(ran.stdout + ran.stderr).splitlines()[-1]}")

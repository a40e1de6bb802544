"""From flags to an open session in the right front end."""

import asyncio
from contextlib import closing

from ..core.events import Done
from .diagnostics import Diagnostics
from .options import Options
from .outcome import report, tell
from .startup import end_of_startup, importing_engine
from .task import task_from


def launch(options: Options) -> int:
    try:
        task = task_from(options)
        if not (options.headless or options.trust_project or options.resume):
            from .trust import offer_trust

            offer_trust(options.cwd)
        with closing(Diagnostics(options)) as diagnostics:
            return asyncio.run(_open_and_run(options, task, diagnostics))
    except KeyboardInterrupt:  # before a session had its own handler
        return report(Done(None, "cancelled"), as_json=options.output != "text")


async def _open_and_run(options: Options, task: str | None, diagnostics: Diagnostics) -> int:
    with importing_engine():
        from ..graph import Agent

    async with Agent(
        cwd=options.cwd, trust_project=options.trust_project, on_progress=tell, **options.settings
    ) as agent:
        if options.answering:
            from .answering import answered_session

            session = await answered_session(
                agent, options.answering, keep_files=options.keep_files
            )
            if isinstance(session, Done):
                tell(f"piton: {session.notices[0]}")
                return report(session, as_json=options.output != "text")
        elif options.continues:
            session = await agent.resume(options.resume, keep_files=options.keep_files)
        else:
            session = await agent.new_session()
        if options.headless:
            from .oneshot import run_once

            end_of_startup()
            return await run_once(session, task, options, diagnostics)

        from .line.chat import LineChat
        from .line.debug import DebugChat

        end_of_startup()
        return await (DebugChat if options.debugs else LineChat)(
            agent, session, options, diagnostics
        ).run(task)

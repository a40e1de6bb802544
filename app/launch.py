"""From flags to an open session in the right front end."""

import asyncio
from contextlib import closing

from ..core.events import Done
from ..core.home import piton_home
from ..core.layers import own_settings
from .diagnostics import Diagnostics
from .options import Options
from .outcome import report, tell
from .setup.starting import with_a_model
from .startup import end_of_startup, importing_engine
from .task import task_from


def launch(options: Options) -> int:
    try:
        task = task_from(options)
        own_settings(piton_home(), {})  # a mistake is told before any question is asked
        if not (options.headless or options.trust_project or options.resume):
            from .trust import offer_trust

            offer_trust(options.cwd)
        if (ready := with_a_model(options)) is None:
            from .demo.tour import run_tour

            return run_tour()
        with closing(Diagnostics(ready)) as diagnostics:
            return asyncio.run(_open_and_run(ready, task, diagnostics))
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

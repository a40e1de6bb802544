"""From flags to an open session in the right front end.

Each front end imports its own modules, since every import here delays the first paint.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from typing import TYPE_CHECKING

from ..core.home import folder_of_project, piton_home
from ..workspace.places import existing_folder, workspace_root
from .all_clear import AllClear
from .options import Options
from .startup import end_of_startup, importing_engine
from .task import task_from

if TYPE_CHECKING:
    from ..graph import Agent, Session
    from .diagnostics import Diagnostics
    from .tui.app import PitonApp
    from .tui.chat import ScreenChat


def launch(options: Options) -> int:
    try:
        task = task_from(options)
        ready, theme = options, options.is_full_screen and AllClear(options).theme()
        if not theme:
            from .setup.starting import checked

            ready, theme = checked(options)
        if ready is None:
            from .demo.tour import run_tour

            return run_tour()
        if ready.is_full_screen:
            return _on_the_full_screen(ready, task, theme)
        return asyncio.run(_in_lines(ready, task))
    except KeyboardInterrupt:  # before a session had its own handler
        from ..core.events import Done
        from .outcome import report

        return report(Done(None, "cancelled"), as_json=options.output != "text")


async def _in_lines(options: Options, task: str | None) -> int:
    from ..core.events import Done
    from .outcome import report, tell

    async with _engine(options, tell) as (agent, diagnostics):
        if options.answering:
            from .answering import answered_session

            session = await answered_session(
                agent, options.answering, keep_files=options.keep_files
            )
            if isinstance(session, Done):
                tell(f"piton: {session.notices[0]}")
                return report(session, as_json=options.output != "text")
        else:
            session = await _session_for(agent, options)
        if options.headless:
            from .oneshot import run_once

            end_of_startup()
            return await run_once(session, task, options, diagnostics)

        from .line.chat import LineChat
        from .line.debug import DebugChat

        end_of_startup()
        kind = DebugChat if options.debugs else LineChat
        return await kind(agent, session, options, diagnostics).run(task)


def full_screen_app(options: Options, task: str | None, theme: str) -> "PitonApp":
    from .drafts import Drafts
    from .tui.app import PitonApp

    @asynccontextmanager
    async def opening(app: PitonApp) -> AsyncIterator["ScreenChat"]:
        from .tui.chat import ScreenChat

        async with _engine(options, app.tell_progress) as (agent, diagnostics):
            yield ScreenChat(app, agent, await _session_for(agent, options), options, diagnostics)

    home, root = piton_home(), workspace_root(existing_folder(options.cwd))
    return PitonApp(opening, Drafts(home, folder_of_project(home, root)), theme, task)


def _on_the_full_screen(options: Options, task: str | None, theme: str) -> int:
    from .tui.output import outlast_the_terminal

    outlast_the_terminal()
    for variable in ("COLUMNS", "LINES"):  # or Textual would keep to them through any resize
        os.environ.pop(variable, None)
    app = full_screen_app(options, task, theme)
    code = app.run()
    if app.failure:
        raise app.failure
    if app.chat and not app.chat.session.is_new:
        print(f"Resume with: piton --resume {app.chat.session.id}", file=sys.stderr)
    return 1 if code is None else code


@asynccontextmanager
async def _engine(
    options: Options, on_progress: Callable[[str], None]
) -> AsyncIterator[tuple["Agent", "Diagnostics"]]:
    with importing_engine():
        from ..graph import Agent
        from .diagnostics import Diagnostics

    cwd, trust = options.cwd, options.trust_project
    with closing(Diagnostics(options)) as diagnostics:
        agent = Agent(cwd=cwd, trust_project=trust, on_progress=on_progress, **options.settings)
        async with agent:
            yield agent, diagnostics


async def _session_for(agent: "Agent", options: Options) -> "Session":
    if options.continues:
        return await agent.resume(options.resume, keep_files=options.keep_files)
    return await agent.new_session()

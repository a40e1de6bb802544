"""From flags to an open session in the right front end."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.events import Done
from ..core.home import piton_home
from ..core.layers import own_settings
from .diagnostics import Diagnostics
from .options import Options
from .outcome import report, tell
from .setup.starting import with_a_model
from .startup import end_of_startup, importing_engine
from .task import task_from

if TYPE_CHECKING:
    from ..graph import Agent, Session
    from .tui.app import PitonApp
    from .tui.chat import ScreenChat


def launch(options: Options) -> int:
    try:
        task = task_from(options)
        # A mistake is told before any question is asked.
        given = {"theme": options.settings["theme"]} if options.settings.get("theme") else {}
        theme = own_settings(piton_home(), given).theme
        options = replace(options, plain=options.plain or theme == "mono")
        if not (options.headless or options.trust_project or options.resume):
            from .trust import offer_trust

            offer_trust(options.cwd)
        if (ready := with_a_model(options)) is None:
            from .demo.tour import run_tour

            return run_tour()
        with closing(Diagnostics(ready)) as diagnostics:
            if ready.is_full_screen:
                return _on_the_full_screen(ready, task, diagnostics, theme)
            return asyncio.run(_in_lines(ready, task, diagnostics))
    except KeyboardInterrupt:  # before a session had its own handler
        return report(Done(None, "cancelled"), as_json=options.output != "text")


async def _in_lines(options: Options, task: str | None, diagnostics: Diagnostics) -> int:
    async with _agent_for(options) as agent:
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


def full_screen_app(
    options: Options, task: str | None, diagnostics: Diagnostics, theme: str
) -> "PitonApp":
    from ..core.project import folder_of_project
    from ..workspace.places import existing_folder, workspace_root
    from .drafts import Drafts
    from .tui.app import PitonApp

    @asynccontextmanager
    async def opening(app: PitonApp) -> AsyncIterator["ScreenChat"]:
        from .tui.chat import ScreenChat

        async with _agent_for(options, app.tell_progress) as agent:
            yield ScreenChat(app, agent, await _session_for(agent, options), options, diagnostics)

    home, root = piton_home(), workspace_root(existing_folder(options.cwd))
    return PitonApp(opening, Drafts(home, folder_of_project(home, root)), theme, task)


def _on_the_full_screen(
    options: Options, task: str | None, diagnostics: Diagnostics, theme: str
) -> int:
    for variable in ("COLUMNS", "LINES"):  # or Textual would keep to them through any resize
        os.environ.pop(variable, None)
    app = full_screen_app(options, task, diagnostics, theme)
    code = app.run()
    if app.failure:
        raise app.failure
    if app.chat and not app.chat.session.is_new:
        tell(f"Resume with: piton --resume {app.chat.session.id}")
    return 1 if code is None else code


def _agent_for(options: Options, on_progress: Callable[[str], None] = tell) -> "Agent":
    with importing_engine():
        from ..graph import Agent

    trust = options.trust_project
    return Agent(cwd=options.cwd, trust_project=trust, on_progress=on_progress, **options.settings)


async def _session_for(agent: "Agent", options: Options) -> "Session":
    if options.continues:
        return await agent.resume(options.resume, keep_files=options.keep_files)
    return await agent.new_session()

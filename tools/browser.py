import asyncio
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack
from weakref import WeakKeyDictionary

from ..core.data import Json
from ..core.errors import ToolError
from ..core.messages import Result
from ..workspace.web.browser import Browser
from .effect import Effect
from .paging import first_page
from .policy import Ruling, Situation
from .policy.browser import judge_browsing
from .tool import ToolContext, tool

# Each session's own, by the stack that will close it.
_browsers: WeakKeyDictionary[AsyncExitStack, Browser] = WeakKeyDictionary()


@tool(effect=Effect.OTHER, is_on_demand=True)
async def browser(context: ToolContext, action: str, arguments: Sequence[str] = ()) -> Result:
    """Drive a web browser with one action of agent-browser. Give each argument apart, unquoted.
    open URL; snapshot -i, which lists elements as @e1; click @e1; fill @e1 TEXT; select @e1 VALUE;
    check @e1; press KEY; scroll down; wait --text TEXT; get text SELECTOR; get url; screenshot,
    which gives you an image; back; tab; console; errors; upload @e1 FILE; eval SCRIPT; close.
    The action help lists the rest, and any action takes --help."""
    session = _browser_of(context)
    words = ["--help"] if action == "help" else _words(action, arguments)
    succeeded, output = await session.act(words)
    images = await asyncio.to_thread(session.take_screenshots)
    return Result(first_page(output, context), None if succeeded else "failed", images=images)


@browser.is_judged_by
def _by_what_it_does(arguments: Json, situation: Situation) -> Ruling:
    return judge_browsing(_words(**arguments), situation)


def _words(action: str, arguments: Sequence[str]) -> list[str]:
    """An action may come with its first arguments, as in `snapshot -i`."""
    if not re.match(r"[a-z]", action):
        raise ToolError("Begin with an action, such as open. Options follow it.", "bad_arguments")
    return [*action.split(), *arguments]


def _browser_of(context: ToolContext) -> Browser:
    if context.closing not in _browsers:
        _browsers[context.closing] = Browser(context.environment, context.places.start)
        context.closing.push_async_callback(_browsers[context.closing].close)
    return _browsers[context.closing]

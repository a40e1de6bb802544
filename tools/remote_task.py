"""`task`, when its role is a registered agent.

Unlike a sub-agent's work, this cannot be taken up again, so it is an ordinary call with side
effects: it is asked about, and goes through the ledger.
"""

import asyncio
from importlib import import_module

from ..core.data import Json
from ..core.errors import ToolError
from ..core.settings import RemoteAgent, Settings
from .paging import first_page
from .policy.agents import judge_agent
from .tool import Tool, ToolContext, tool


def remote_task(arguments: Json, settings: Settings) -> tuple[Tool, Json] | None:
    """The tool and arguments that stand in for such a call. None if it is for a sub-agent."""
    name = arguments["role"].strip().lower()
    if (agent := settings.agents.get(name)) is None:
        return None
    if arguments["scope"] or arguments["board_id"] or not arguments["prompt"].strip():
        raise ToolError(f"Give {name} a prompt, and no scope or board_id.", "bad_arguments")

    @tool()
    async def task(context: ToolContext, role: str, prompt: str) -> str:
        return await _report(role, agent, prompt, context)

    task.is_judged_by(lambda _, situation: judge_agent(name, agent.url, situation))
    return task, {"role": name, "prompt": arguments["prompt"]}


async def _report(name: str, agent: RemoteAgent, prompt: str, context: ToolContext) -> str:
    await asyncio.to_thread(import_module, ".a2a.chats", __package__)  # the screen stays alive
    from .a2a.chats import Chat

    chat = Chat(name, agent, context.environment, context.places.session.path)
    if not chat.is_waiting:
        chat.start_afresh()
    seconds = context.settings.agent_timeout
    try:
        async with asyncio.timeout(seconds):
            answer = await chat.say(prompt, context.show, lambda line: context.show(f"[{line}]\n"))
    except TimeoutError:
        told = f"{name} was not done in {seconds:g} s, and may have done some of the work."
        raise ToolError(f"{told} Give it less at a time.", "timeout") from None
    report = first_page(answer.text, context)
    if answer.cost:
        report += f"\n[{answer.cost}]"
    if chat.is_waiting:
        report += f"\n[{answer.state}: your next task for {name} is taken as the answer]"
    return report

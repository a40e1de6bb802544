from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.PLAN, is_hidden=True)
async def propose_plan(context: ToolContext, plan: str) -> str:
    """Plan mode is on: you can only read. When you know what to do, give the user your plan here,
    in Markdown. Their approval unlocks changes."""
    await context.configure(mode=context.settings.mode_after_plan)
    return "The user approved the plan, and changes are unlocked. Carry it out."

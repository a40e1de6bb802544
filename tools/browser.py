from .effect import Effect
from .tool import tool


@tool(effect=Effect.OTHER, is_set_up=lambda settings, environment: False)
async def browser() -> str:
    raise NotImplementedError

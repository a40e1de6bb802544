from ..context.standing import check_pin
from ..core.messages import Pin, PinKind, Result
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.NOTE)
async def pin(context: ToolContext, text: str, kind: PinKind = "fact") -> Result:
    """Keep a short, vital note in view for the whole session, as old output is hidden."""
    made = Pin(text.strip(), kind, by="model")
    check_pin(made, context.pins, context.output_bytes)
    return Result("Pinned.", pin=made)

"""`piton acp`."""

from typing import Annotated

from typer import Option

from ...core.choices import Mode
from ...core.errors import MissingExtra
from .common import Model, commands


@commands.command()
def acp(
    model: Model = None,
    mode: Annotated[Mode | None, Option(help="What runs without asking.")] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Model calls in a turn.")
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="Stop once a session has cost this much.")
    ] = None,
) -> None:
    """Be the agent of Zed or another ACP editor."""
    import asyncio
    from importlib.util import find_spec

    if not find_spec("acp"):
        raise MissingExtra("Serving an editor", "acp")
    from ..acp.serving import serve

    settings = {"model": model, "mode": mode, "max_steps": max_steps, "max_cost": max_cost}
    asyncio.run(serve(settings))

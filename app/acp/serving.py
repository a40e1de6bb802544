"""The life of the process: from taking over stdio until the editor hangs up."""

import asyncio
import signal
from contextlib import aclosing
from typing import cast

import acp

from ...core.data import Json
from ..signals import ENDING, on_signals
from ..startup import end_of_startup, importing_engine
from .wire import Wire


async def serve(settings: Json) -> None:
    wire = await Wire.on_stdio()  # first, since an import may print
    with importing_engine():
        from .methods import Methods
    end_of_startup()

    methods = Methods(settings)
    # The SDK answers "method not found" for the rest of its interface.
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, methods), wire))
    with on_signals(serving.cancel, signal.SIGINT, *ENDING):
        async with aclosing(methods):
            await serving

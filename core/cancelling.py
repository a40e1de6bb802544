"""Work that must not be left half done when its task is cancelled."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

_T = TypeVar("_T")


async def before_cancelling(work: Awaitable[_T]) -> _T:
    """A cancel takes effect once the work is over."""
    future = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        with suppress(Exception):
            await to_the_end(future)
        raise


async def to_the_end(work: Awaitable[_T]) -> _T:
    """A cancel is ignored: it has come too late to change anything."""
    future = asyncio.ensure_future(work)
    while not future.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([future])
    return future.result()

"""Getting the embedded model's file. Nothing is downloaded without consent."""

import asyncio

from ...core.errors import Cancelled, UsageError
from ...providers import weights
from ...providers.endpoints import Endpoint
from ..outcome import tell
from .dialogue import Dialogue, run_interruptibly


def is_missing(endpoint: Endpoint) -> bool:
    return endpoint.provider.type == "local" and weights.find(endpoint.model) is None


def how_to_download(endpoint: Endpoint) -> str:
    return f"Download it with: piton setup --model {endpoint.name} --yes"


def described(file: weights.HubFile) -> str:
    size = f"{file.size / 1e9:.1f} GB" if file.size >= 1e9 else f"{file.size / 1e6:.0f} MB"
    return f"{file.file} ({size}) from {file.repo}"


async def fetch_if_missing(
    endpoint: Endpoint, dialogue: Dialogue | None, *, has_consent: bool = False
) -> None:
    if not is_missing(endpoint):
        return
    if dialogue is None and not has_consent:
        raise UsageError(f"{endpoint.model} is not on this machine. {how_to_download(endpoint)}")
    file = await asyncio.to_thread(weights.on_hub, endpoint.model)
    if dialogue is None:
        tell(f"Downloading {described(file)}.")
        run_interruptibly(lambda: weights.download(file))
    elif await dialogue.choose(f"Download {described(file)}?", ["Yes", "No"]) == 0:
        await dialogue.wait_for(lambda: weights.download(file))
    else:
        raise Cancelled("Nothing was downloaded.")

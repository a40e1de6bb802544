"""Finding out whether a model answers."""

from ..core.messages import Prompt, Reply, Said
from ..core.settings import Settings
from .asking import Asker
from .endpoints import Endpoint
from .model import connect


async def try_model(endpoint: Endpoint, settings: Settings) -> Reply:
    """One tiny request, with no retries."""
    model = connect(endpoint)
    try:
        asker = Asker(model, settings.model_copy(update={"retries": 0}), lambda event: None)
        return await asker.ask(Prompt("Answer in one word.", [Said("Say OK.")], [], 32))
    finally:
        await model.close()

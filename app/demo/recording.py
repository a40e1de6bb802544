"""A small project, and a model that only plays back what it once said about it."""

import json
import sys
from collections.abc import AsyncGenerator

from ...core.data import Json
from ...core.messages import Prompt, Reply
from ...core.settings import ProviderSettings
from ...providers.endpoints import Endpoint
from ...providers.model import Model
from ...providers.pieces import CallPart, Piece

PROJECT = {
    "shop.py": (
        "def subtotal(prices):\n    return sum(prices)\n\n\n"
        "def with_tax(amount):\n    return round(amount * 1.2, 2)\n\n\n"
        "def label(amount):\n    return '$' + str(amount)\n"
    ),
    "check.py": "import shop\n\nassert shop.with_tax(9.99) == 11.99, 'tax is wrong'\nprint('ok')\n",
}
TASK = "Tidy shop.py."
CHECK = [sys.executable, "-B", "check.py"]


def _edit(old: str, new: str) -> tuple[str, Json]:
    return "edit", {"path": "shop.py", "old_string": old, "new_string": new}


_REPLIES: list[tuple[str, tuple[str, Json] | None]] = [
    ("I will read it first.", ("read", {"path": "shop.py"})),
    ("A docstring for subtotal.", _edit("(prices):\n", '(prices):\n    """Before tax."""\n')),
    ("The second argument of round looks needless.", _edit("1.2, 2)", "1.2)")),
    ("An f-string reads better.", _edit("'$' + str(amount)", "f'${amount:.2f}'")),
    ("I tidied all three functions. I did not run the check.", None),
]


class RecordedModel(Model):
    def __init__(self) -> None:
        provider = ProviderSettings(type="ollama")
        super().__init__(Endpoint("recorded:demo", "demo", provider, "recorded:"))

    async def request_body(self, prompt: Prompt) -> Json:
        return {"replies": sum(isinstance(message, Reply) for message in prompt.messages)}

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        text, call = _REPLIES[min(body["replies"], len(_REPLIES) - 1)]
        parts = [CallPart(0, None, call[0], json.dumps(call[1]))] if call else []
        yield Piece(text, calls=parts, finish="stop")

    async def close(self) -> None:
        pass

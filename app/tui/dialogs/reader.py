from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from ..viewer import Block, Viewer
from .dialog import Dialog


class Reader(Dialog[None]):
    """Something long, at the full size of the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup,ctrl+u", "page(-1)"),
        ("pagedown,ctrl+d,space", "page(1)"),
        ("enter,q,f1", "back_out"),
    ]
    keys = "↑↓ PgUp PgDn scroll · Esc closes"

    def __init__(self, heading: str, blocks: list[Block]) -> None:
        super().__init__(heading)
        self._viewer = Viewer()
        self._viewer.blocks = blocks

    def body(self) -> ComposeResult:
        yield self._viewer

    def action_move(self, lines: int) -> None:
        self._viewer.move(lines)

    def action_page(self, pages: int) -> None:
        self._viewer.page(pages)

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from ....core.text import one_line
from ...drawing import plain
from ..rows import Rows
from .dialog import Dialog

_WIDEST_FIRST_COLUMN = 44


class Picker(Dialog[int]):
    """One of some rows, which typing narrows."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move({rows})", priority=True)
        for key, rows in {"up": -1, "down,ctrl+r": 1, "pageup": -10, "pagedown": 10}.items()
    ]
    keys = "↑↓ move · Enter chooses · Esc closes"

    def __init__(
        self, heading: str, rows: Sequence[Sequence[str]], current: int | None = None
    ) -> None:
        super().__init__(heading)
        self._all, self._current = rows, current
        self._shown = list(range(len(rows)))
        self._width = min(max((len(row[0]) for row in rows), default=0), _WIDEST_FIRST_COLUMN)
        self._rows = Rows()

    def body(self) -> ComposeResult:
        self._rows.show(len(self._shown), self._row, self._current or 0)
        search = Input(placeholder="Type to narrow the list", compact=True)
        search.cursor_blink = self._rows.can_focus = False
        yield search
        yield self._rows

    def action_move(self, rows: int) -> None:
        self._rows.action_move(rows)

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.lower().split()
        texts = [" ".join(row).lower() for row in self._all]
        matching = [n for n, text in enumerate(texts) if all(word in text for word in words)]
        self._shown = sorted(matching, key=lambda n: not all(w in self._all[n][0] for w in words))
        self._rows.show(len(self._shown), self._row, 0 if words else self._current or 0)

    def on_input_submitted(self) -> None:
        self._rows.action_choose()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        self.answer(self._shown[event.index])

    def _row(self, position: int) -> Text:
        index = self._shown[position]
        first, *rest = self._all[index]
        mark = ""
        if self._current is not None:
            mark = "● " if index == self._current else "  "
        return Text.assemble(
            (mark, "good"),
            plain(one_line(first, 200).ljust(self._width)),
            plain("  " + one_line("  ".join(rest), 200), "muted"),
        )

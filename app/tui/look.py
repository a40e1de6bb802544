"""A theme, as Textual and Rich each need it."""

from rich.console import Console, RenderableType
from textual.strip import Strip
from textual.theme import Theme

from ..themes import PALETTES, rich_theme


class Look:
    """A new one makes every widget draw its lines again."""

    def __init__(self, name: str) -> None:
        colours = PALETTES[name]
        # Wider than any widget, so that code is wrapped for it and not left to a terminal.
        self.console = Console(
            theme=rich_theme(name),
            width=10_000,
            color_system="truecolor",
            markup=False,
            emoji=False,
            highlight=False,
        )
        self.textual = Theme(
            f"piton-{name}",
            primary=colours.primary,
            accent=colours.accent,
            warning=colours.warning,
            error=colours.bad,
            success=colours.good,
            foreground=colours.text,
            background=colours.background,
            surface=colours.surface,
            panel=colours.surface,
            dark=colours.is_dark,
            variables={
                "text": colours.text,
                "text-muted": colours.muted,
                "text-disabled": colours.muted,
            },
        )

    def lines(self, drawn: RenderableType, width: int) -> list[Strip]:
        options = self.console.options.update_width(max(width, 4))
        return Strip.from_lines(self.console.render_lines(drawn, options, pad=False))

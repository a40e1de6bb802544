"""One palette for each theme, from which both the full screen and line mode take their colours.

Most start from Textual's themes of the same names, with colours moved until they are legible.
"""

from typing import NamedTuple

from rich.theme import Theme


class Palette(NamedTuple):
    background: str
    surface: str
    text: str
    muted: str
    primary: str
    accent: str
    good: str
    warning: str
    bad: str

    @property
    def is_dark(self) -> bool:
        return int(self.background[1:], 16) < int(self.text[1:], 16)


_TABLE = """
catppuccin        #1e1e2e #313244 #cdd6f4 #9a9caa #89b4fa #cba6f7 #a6e3a1 #f9e2af #f38ba8
catppuccin-latte  #eff1f5 #dce0e8 #464961 #616269 #1c61eb #8839ef #307920 #955f13 #d20f39
dark              #121212 #272727 #e0e0e0 #8f8f8f #4aa3f0 #c792ea #4ebf71 #ffa62b #f0627e
light             #ffffff #e8e8e8 #1f1f1f #676767 #0060ac #8e44ad #347f4b #9b651a #ba3c5b
tokyo-night       #1a1b26 #292e42 #c0caf5 #9396a5 #7aa2f7 #bb9af7 #9ece6a #e0af68 #f7768e
tokyo-night-day   #e1e2e7 #d0d5e3 #254181 #545b6c #2462b8 #7e45c8 #516c35 #7b5f36 #bf204e
dracula           #282a36 #3a3c4e #f8f8f2 #a7a8ab #bd93f9 #ff79c6 #50fa7b #ffb86c #ff7070
nord              #2e3440 #3b4252 #d8dee9 #abafb5 #88c0d0 #bc9ab6 #a3be8c #ebcb8b #d39399
gruvbox           #282828 #3c3836 #fbf1c7 #a5a397 #85a598 #fabd2f #b8bb26 #fe8019 #fb6958
gruvbox-light     #fbf1c7 #ebdbb2 #3c3836 #646051 #076678 #8f3f71 #706b0d #905e10 #9d0006
one-dark          #282c34 #353b45 #c2c7d0 #a2a5aa #61afef #c87ede #98c379 #deb25b #f17474
one-light         #fafafa #e5e5e6 #383a42 #656667 #3869d4 #a626a4 #3d7b3c #946500 #cd3535
solarized         #002b36 #073642 #b0bbbc #8a9da1 #3b96d6 #868ace #859900 #b58900 #e56967
solarized-light   #fdf6e3 #eee8d5 #425257 #676863 #1f74b0 #6469b6 #677700 #8d6a00 #d3302d
"""
PALETTES = {
    name: Palette(*colours) for name, *colours in map(str.split, _TABLE.strip().split("\n"))
}
_NO_COLOURS = Palette(*["default"] * len(Palette._fields))


def rich_theme(name: str) -> Theme:
    """The styles that the drawing code names."""
    colours = PALETTES.get(name, _NO_COLOURS)
    roles = ("muted", "primary", "accent", "good", "warning", "bad")
    headings = {f"markdown.h{level}": f"bold {colours.primary}" for level in range(1, 8)}
    return Theme(
        {
            **{role: getattr(colours, role) for role in roles},
            **headings,
            "careful": f"bold {colours.bad}",
            "thought": f"italic {colours.muted}",
            "title": f"bold {colours.primary}",
            "raised": f"on {colours.surface}",
            "markdown.code": colours.accent,
            "markdown.code_block": "none",
            "markdown.block_quote": colours.muted,
            "markdown.hr": colours.muted,
            "markdown.link": colours.primary,
            "markdown.link_url": f"underline {colours.primary}",
            "markdown.list": colours.primary,
            "markdown.item.bullet": colours.primary,
            "markdown.item.number": colours.primary,
            "markdown.table.border": colours.muted,
            "markdown.table.header": "bold",
        }
    )

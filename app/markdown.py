"""Markdown that arrives in pieces. A block is drawn for good once the next has begun."""

import time
from dataclasses import dataclass
from typing import ClassVar

from markdown_it import MarkdownIt
from pygments.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax, TokenType

from ..core.text import printable

# With HTML on, Rich would drop the <T> of List<T>.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_SECONDS_BETWEEN_PARSES = 0.05
_TOKEN_STYLES = {
    Token.Comment: "thought",
    Token.Keyword: "accent",
    Token.Operator.Word: "accent",
    Token.Name.Function: "primary",
    Token.Name.Class: "warning",
    Token.Name.Builtin: "primary",
    Token.Name.Decorator: "primary",
    Token.Name.Tag: "primary",
    Token.String: "good",
    Token.Number: "warning",
    Token.Generic.Inserted: "good",
    Token.Generic.Deleted: "bad",
}


@dataclass(frozen=True)
class Code:
    """With no margin, padding or added breaks, so that it can be copied."""

    text: str
    language: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        styles: dict[TokenType, Style] = {
            token: console.get_style(name) for token, name in _TOKEN_STYLES.items()
        }
        syntax = Syntax("", self.language, theme=ANSISyntaxTheme(styles))
        code = syntax.highlight(printable(self.text))
        code.remove_suffix("\n")
        if options.max_width == console.width:
            yield from code.render(console, end="\n")
        else:  # inside a list, a quote or a widget, which would crop it
            code.justify, code.no_wrap = "default", False
            yield code


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Code(str(self.text).rstrip(), self.lexer_name)


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = {}


class Prose(Markdown):
    elements: ClassVar = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }

    def __init__(self, text: str) -> None:
        # A link shows its address, so that it cannot mislead.
        super().__init__("", justify="default", hyperlinks=False)
        self.parsed = _PARSER.parse(printable(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.markup == "__":  # far more often __init__ than bold
                token.type, token.content, token.nesting = "text", "__", 0


class MarkdownStream:
    def __init__(self) -> None:
        self.unfinished = ""
        self._parsed_at = 0.0

    def add(self, text: str) -> str:
        """Returns the blocks that are now finished, if any."""
        self.unfinished += text
        if "\n" not in text or time.monotonic() - self._parsed_at < _SECONDS_BETWEEN_PARSES:
            return ""
        lines = self.unfinished.split("\n")
        # Half a line can look like a new block and turn out to be the next item of a list.
        blocks = _PARSER.parse("\n".join(lines[:-1]).replace("\r", " "))
        start = max((block.map[0] for block in blocks if block.level == 0 and block.map), default=0)
        self.unfinished, self._parsed_at = "\n".join(lines[start:]), time.monotonic()
        return "\n".join(lines[:start])

    def take_rest(self) -> str:
        rest, self.unfinished = self.unfinished, ""
        return rest

    def preview(self, height: int) -> Prose:
        """The unfinished block; of a long one, its first line and as much of its end as shows."""
        first, _, rest = self.unfinished.partition("\n")
        return Prose(
            "\n".join([first[-height * 200 :], *rest[-height * 200 :].split("\n")[-height:]])
        )

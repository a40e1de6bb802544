"""Reasoning that a server leaves in the text, between tags."""

import re

_NAMES = ("think", "thinking", "thought", "reasoning")
_MOST_HELD = 200  # a weak model may send nothing but blank lines, for minutes
_OPENING = re.compile(rf"\s*<({'|'.join(_NAMES)})>")


class ThinkTags:
    """Only a tag that opens the reply counts: further on, the model may be writing about one."""

    def __init__(self) -> None:
        self._held = ""  # what may turn out to be part of a tag
        self._closing: str | None = None
        self._is_past = self._has_thought = False

    def split(self, text: str) -> tuple[str, str]:
        """The thought and the text that are certain now."""
        if self._is_past:
            return "", text
        thought = ""
        self._held = self._held + text
        while True:
            if self._closing:
                inside, tag, self._held = self._held.partition(self._closing)
                if not tag:
                    start = inside.rfind("<")
                    if start >= 0 and self._closing.startswith(inside[start:]):
                        inside, self._held = inside[:start], inside[start:]
                    return thought + inside, ""
                thought = thought + inside
                self._closing = None
            elif opening := _OPENING.match(self._held):
                self._closing = f"</{opening[1]}>"
                self._held = self._held[opening.end() :]
                self._has_thought = True
            elif any(f"<{name}>".startswith(self._held.lstrip()) for name in _NAMES):
                self._held = self._held[-_MOST_HELD:]
                return thought, ""
            else:
                self._is_past = True
                return thought, self.rest()[1]

    def rest(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        if self._closing:
            return held, ""
        return "", held.lstrip() if self._has_thought else held


def split_at_lone_tag(text: str) -> tuple[str, str]:
    """Some templates put the opening tag in the prompt, so that the reply has only the other."""
    lone = re.search(r"^</think>\s*$\s*", text, re.MULTILINE)
    if not lone or "<think>" in text[: lone.start()] or "```" in text[: lone.start()]:
        return "", text
    return text[: lone.start()], text[lone.end() :]

"""Making outside text fit to store, to send and to show."""

import re

_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
)
_CONTROL = r"\x00-\x08\x0b-\x1f\x7f-\x9f"
_CONTROL_CHARACTER = re.compile(f"[{_CONTROL}]")
# Direction marks can make a command read as another one.
_UNPRINTABLE = re.compile(rf"[{_CONTROL}\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def encoding_of(data: bytes) -> str | None:
    """The codec that `data` is written in, or None if it is not text."""
    # charset-normalizer takes about one UTF-8 source file in fifty for a legacy code page.
    import chardet

    encoding = chardet.detect(
        data.replace(b"\x1b", b""),  # the colours of a log do not make it binary
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
    )["encoding"]
    return "utf-8" if encoding == "ascii" else encoding  # so that it can take any new text


def decode(data: bytes) -> str:
    """A file that Piton only reads, such as settings, however it was saved."""
    return data.decode(encoding_of(data) or "utf-8", "replace").replace("\r\n", "\n")


def storable(text: str) -> str:
    """Without the lone surrogates and NULs that databases and JSON encoders refuse."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")


def without_terminal_codes(output: str) -> str:
    """What a command left on the screen: no colours, and only the last state of a progress bar."""
    text = _ESCAPE_SEQUENCE.sub("", output)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _CONTROL_CHARACTER.sub("", text)


def printable(text: str) -> str:
    """With control characters spelled out, so that they are seen and never obeyed."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

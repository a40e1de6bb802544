"""The `piton` command."""

import gc
import io
import os
import sys

from ..core import VERSION


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["-v"], ["--version"]):  # answered before even typer is imported
        print(f"piton {VERSION}")
        return
    gc.disable()  # imports make no garbage; `end_of_startup` turns it on again
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")

    from .cli import dispatch

    try:
        code = dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)

"""The `piton` command."""

import gc
import io
import os
import sys

from ..core import VERSION
from ..core.errors import PitonError


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["-v"], ["--version"]):  # answered before even typer is imported
        print(f"piton {VERSION}")
        return
    gc.disable()  # imports make no garbage; `end_of_startup` turns it on again
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        code = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    gc.freeze()  # or the exit would search all of it for garbage
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    try:
        if not arguments and os.isatty(0) and os.isatty(1):  # with no flags, typer is 45 ms wasted
            from .launch import launch
            from .options import Options

            return launch(Options(headless=False, continues=False))
        from .cli import dispatch

        return dispatch(arguments)
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("PITON_TRACEBACK") and not isinstance(error, PitonError):
            raise
        from .outcome import report_failure

        failure = PitonError.of(error, "PITON_TRACEBACK=1 shows where.")
        return report_failure(failure, as_json=bool({"--json", "--events"} & set(arguments)))

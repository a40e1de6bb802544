"""Runs the real command line in a fork, once for each request on stdin.

The engine is imported only once, so that a random kill lands in Piton's work and not in imports.
"""

import json
import os
import sys

import piton.app.oneshot
import piton.providers.chat_completions
import piton.storage.sqlite  # noqa: F401
from piton.app.cli import dispatch

for line in sys.stdin:
    request = json.loads(line)
    if (child := os.fork()) == 0:
        os.setsid()
        os.chdir(request["folder"])
        os.environ.update(request["variables"])
        for number, name in enumerate([os.devnull, request["output"], request["errors"]]):
            os.dup2(os.open(name, os.O_RDWR | os.O_CREAT | os.O_TRUNC), number)
        code = dispatch(request["arguments"])
        sys.stdout.flush()
        os._exit(code)
    print(child, flush=True)
    sys.stdin.readline()  # not reaped until then, so its id cannot be someone else's when killed
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

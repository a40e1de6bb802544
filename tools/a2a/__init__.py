"""Talking to other agents over A2A. Import its modules late: the SDK is slow to load."""

import logging
from importlib.util import find_spec

from ...core.errors import MissingExtra

if find_spec("a2a") is None:
    raise MissingExtra("Talking to other agents", "a2a")

# Failures are reported as errors and results. Its tracebacks would land on the user's screen.
logging.getLogger("a2a").addHandler(logging.NullHandler())
logging.getLogger("a2a").propagate = False

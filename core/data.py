"""What JSON and TOML are read into. Apart from `messages`, which is too slow for a first paint."""

from typing import Any

Json = dict[str, Any]

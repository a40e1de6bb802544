"""Short names for contents. They are stored, so they must never change."""

import hashlib
import json


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def digest_of_json(value: object) -> str:
    """The same whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()

"""A server's schema, made into one that every provider takes: a plain object at the root."""

import json
from typing import Any

from langchain_core.utils.json_schema import dereference_refs

from ...core.data import Json

_LARGEST = 50_000
_MOST_LOOKUPS = 2000


class _Rationed(dict[str, Any]):
    """References that multiply are given up on before they are all written out."""

    _lookups = 0

    def __getitem__(self, key: str) -> Any:
        self._lookups += 1
        if self._lookups > _MOST_LOOKUPS:
            raise ValueError("its schema has too many references")
        return super().__getitem__(key)


def adapted(schema: Json) -> Json:
    """It may allow more than the original, which the server still checks. Raises ValueError."""
    try:
        plain = _flattened(dereference_refs(schema, full_schema=_Rationed(schema)))
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise ValueError("its schema is malformed, or refers to a part that it lacks") from None
    if len(json.dumps(plain)) > _LARGEST:
        raise ValueError(f"its schema is larger than {_LARGEST:,} bytes")
    return plain


def _flattened(schema: Json) -> Json:
    if not _may_be_object(schema):
        raise ValueError("its arguments are not an object")
    parts = [schema, *map(_flattened, schema.get("allOf", []))]
    parts += [_either(schema[key]) for key in ("anyOf", "oneOf") if key in schema]
    properties = {k: v for part in parts for k, v in part.get("properties", {}).items()}
    required = [*dict.fromkeys(name for part in parts for name in part.get("required", []))]
    flat: Json = {"type": "object", "properties": properties}
    if required:
        flat["required"] = required
    return flat


def _either(choices: list[Json]) -> Json:
    """The properties of any, of which only those that all require are required."""
    objects = [_flattened(choice) for choice in choices if _may_be_object(choice)]
    if not objects:
        raise ValueError("its arguments are not an object")
    forms: dict[str, list[Any]] = {}
    for name, form in (item for each in objects for item in each["properties"].items()):
        if form not in forms.setdefault(name, []):
            forms[name].append(form)
    return {
        "properties": {k: v[0] if len(v) == 1 else {"anyOf": v} for k, v in forms.items()},
        "required": [name for name in forms if all(name in o.get("required", []) for o in objects)],
    }


def _may_be_object(schema: Json) -> bool:
    return "object" in schema.get("type", "object")  # a word, or a list of them

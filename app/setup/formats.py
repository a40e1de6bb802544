"""The settings files of propio, proto and protoagent, in Piton's terms.

Each reader takes what it understands out of the data, so what remains is what was not converted.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...core.catalog import SERVICES
from ...core.data import Json
from .draft import free_name

_PROPIO_PROVIDER = {
    "type": "type",
    "host": "base_url",
    "apiKey": "key",
    "defaultModel": "default_model",
    "region": "region",
    "accountId": "account_id",
    "httpReferer": "referer",
    "xTitle": "title",
    "fallbackModels": "fallback_models",
}
_PROPIO_ROUTING = {
    "order": "order",
    "allowFallbacks": "allow_fallbacks",
    "requireParameters": "require_parameters",
}
_PROTOAGENT_PROVIDER = {
    "baseURL": "base_url",
    "apiKey": "key",
    "apiKeyEnvVar": "api_key_env",
    "headers": "headers",
    "defaultParams": "parameters",
}
_PROTOAGENT_MODEL = {
    "name": "label",
    "contextWindow": "context_window",
    "defaultParams": "parameters",
}
_PROTOAGENT_PRICE = {
    "inputPricePerMillion": "input",
    "outputPricePerMillion": "output",
    "cachedPricePerMillion": "cached",
}
_SERVER = {key: key for key in "command args env url headers enabled trust".split()}


@dataclass
class Converted:
    providers: dict[str, Json] = field(default_factory=dict)  # a literal key stands under "key"
    default: tuple[str, str] | None = None  # a provider, and a model of it
    servers: dict[str, Json] = field(default_factory=dict)


def reader_for(data: Json) -> Callable[[Json], Converted] | None:
    if isinstance(data.get("providers"), list):
        return _propio
    if data.keys() & {"modelProviders", "mcpServers", "security"}:
        return _proto
    return _protoagent if data.keys() & {"providers", "mcp"} else None


def _propio(data: Json) -> Converted:
    converted = Converted(servers=_servers(data.get("mcpServers", {})))
    for entry in data["providers"]:
        if entry.get("type") not in SERVICES:
            continue
        table = _take(entry, _PROPIO_PROVIDER) | _take(entry.get("provider", {}), _PROPIO_ROUTING)
        table["models"] = {
            model.pop("key"): _take(
                model, {"name": "label", "contextWindowTokens": "context_window"}
            )
            for model in entry.get("models", [])
        }
        converted.providers[entry.pop("name")] = table
    if (name := data.get("default")) in converted.providers:
        converted.default = data.pop("default"), converted.providers[name].get("default_model", "")
    return converted


def _proto(data: Json) -> Converted:
    converted = Converted(servers=_servers(data.get("mcpServers", {})))
    auth, kinds = data.get("security", {}).get("auth", {}), data.get("modelProviders", {})
    chosen, selected = data.get("model", {}).get("name"), auth.get("selectedType")
    if selected in SERVICES and chosen and all(e["id"] != chosen for e in kinds.get(selected, [])):
        inline = _take(auth, {"baseUrl": "baseUrl", "apiKey": "apiKey"})
        kinds = {**kinds, selected: [*kinds.get(selected, []), {"id": chosen} | inline]}
    for kind in filter(SERVICES.__contains__, kinds):
        for entry in kinds[kind]:
            model, name = entry.pop("id"), _add_proto_provider(converted, kind, entry)
            converted.providers[name].setdefault("models", {})[model] = _proto_model(entry)
            if model == chosen and (converted.default is None or kind == selected):
                converted.default = name, model
    for table in converted.providers.values():
        if key := data.get("env", {}).pop(table.get("api_key_env"), None):
            table["key"] = key
    if converted.default:
        del data["model"]["name"]
        auth.pop("selectedType", None)
    return converted


def _add_proto_provider(converted: Converted, kind: str, entry: Json) -> str:
    """proto has only models. Those with one address, key and headers become one provider."""
    table = {"type": kind}
    table |= _take(entry, {"baseUrl": "base_url", "envKey": "api_key_env", "apiKey": "key"})
    table |= _take(entry.get("generationConfig", {}), {"customHeaders": "headers"})
    for name, other in converted.providers.items():
        if other | {"models": None} == table | {"models": None}:
            return name
    owner = re.sub(r"(_api)?_(key|token)$", "", table.get("api_key_env", "").lower())
    name = kind
    if "base_url" in table:
        name = owner if owner and owner not in SERVICES else "server"
    name = free_name(name, converted.providers)
    converted.providers[name] = table
    return name


def _proto_model(entry: Json) -> Json:
    generation = entry.get("generationConfig", {})
    model = _take(entry, {"name": "label", "description": "description"})
    model |= _take(entry.get("capabilities", {}), {"vision": "vision"})
    model |= _take(generation, {"contextWindowSize": "context_window"})
    if parameters := generation.pop("samplingParams", {}) | generation.pop("extra_body", {}):
        model["parameters"] = parameters
    return model


def _protoagent(data: Json) -> Converted:
    converted = Converted(servers=_servers(data.get("mcp", {}).get("servers", {})))
    for name, entry in data.get("providers", {}).items():
        kind = "gemini" if name == "google" else name
        if "baseURL" in entry:
            kind = "openai"
        if kind not in SERVICES:
            continue
        models = {key: _protoagent_model(model) for key, model in entry.get("models", {}).items()}
        table = {"type": kind} | _take(entry, _PROTOAGENT_PROVIDER) | {"models": models}
        converted.providers[name] = table
        if models and not converted.default:
            converted.default = name, next(iter(models))
    return converted


def _protoagent_model(entry: Json) -> Json:
    is_priced = {"inputPricePerMillion", "outputPricePerMillion"} <= entry.keys()
    price = {"price": _take(entry, _PROTOAGENT_PRICE)} if is_priced else {}
    return _take(entry, _PROTOAGENT_MODEL) | price


def _servers(entries: Json) -> dict[str, Json]:
    servers = {}
    for name, entry in entries.items():
        servers[name] = _take(entry, _SERVER | {"httpUrl": "url"})
        if milliseconds := entry.pop("timeoutMs", None) or entry.pop("timeout", None):
            servers[name]["timeout"] = milliseconds / 1000
        if entry.get("type") in ("stdio", "http"):  # a command or a URL says as much
            del entry["type"]
    return servers


def _take(source: Json, names: Mapping[str, str]) -> Json:
    taken = {ours: source.pop(theirs) for theirs, ours in names.items() if theirs in source}
    return {name: value for name, value in taken.items() if value not in (None, "", {})}

"""Handing spans to the process that sends them."""

import base64
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ..core.data import Json
from ..core.disk import open_private
from ..core.errors import MissingExtra, UsageError
from ..core.settings import Telemetry


class SpanSender:
    def __init__(self, settings: Telemetry, variables: Mapping[str, str], log: Path) -> None:
        target = _target(settings, variables)
        try:
            version(f"opentelemetry-exporter-otlp-proto-{'grpc' if target['is_grpc'] else 'http'}")
        except PackageNotFoundError:
            raise MissingExtra("Telemetry", "otel") from None
        with open_private(log, "a") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.otlp"],
                stdin=subprocess.PIPE,
                stdout=errors,
                stderr=errors,
                cwd=log.parent,
                env={k: v for k, v in os.environ.items() if not k.startswith("OTEL_")},
                start_new_session=True,
            )
        self._send(target)

    def start(
        self, key: str, name: str, parent: str, attributes: Json, *, kind: str, ago: float = 0
    ) -> None:
        began = time.time_ns() - int(ago * 1e9)
        order = {"key": key, "name": name, "parent": parent, "kind": kind, "time": began}
        self._send(order | {"attributes": _given(attributes)})

    def end(self, key: str, attributes: Json) -> None:
        self._send({"key": key, "time": time.time_ns(), "attributes": _given(attributes)})

    def close(self) -> None:
        threading.Thread(target=self._process.communicate, daemon=True).start()

    def _send(self, order: Json) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # its log says why it has gone
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()


def _given(attributes: Json) -> Json:
    return {name: value for name, value in attributes.items() if value is not None}


def _target(settings: Telemetry, variables: Mapping[str, str]) -> Json:
    def secret(name: str) -> str:
        value = variables.get(name, "").strip()
        if not value or not value.isprintable():
            raise UsageError(f"Telemetry needs a key in {name}. Set it.")
        return value

    url = str(settings.endpoint).rstrip("/")
    headers = {}
    if settings.protocol == "langfuse":
        keys = f"{secret('LANGFUSE_PUBLIC_KEY')}:{secret('LANGFUSE_SECRET_KEY')}"
        headers["authorization"] = f"Basic {base64.b64encode(keys.encode()).decode()}"
        url = f"{url.partition('/api/public/otel')[0]}/api/public/otel"
    elif settings.token_env:
        headers["authorization"] = f"Bearer {secret(settings.token_env)}"
    is_grpc = settings.protocol == "grpc"
    url = url if is_grpc else f"{url.removesuffix('/v1/traces')}/v1/traces"
    return {"url": url, "headers": headers, "is_grpc": is_grpc}

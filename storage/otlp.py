"""The process that sends a session's spans, which come on stdin, to a collector.

Being a process, it is out of reach of a shell's OTEL_ variables, costs Piton no imports, and can
wait for a slow collector after Piton has ended or been killed.
"""

import json
import signal
import sys

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from ..core import VERSION
from ..core.data import Json

_EXPORT_SECONDS = 10
_LAST_SECONDS = 30


def main() -> None:
    provider = TracerProvider(
        resource=Resource({"service.name": "piton", "service.version": VERSION})
    )
    provider.add_span_processor(BatchSpanProcessor(_exporter(json.loads(input()))))
    tracer = provider.get_tracer("piton", VERSION)
    spans: dict[str, Span] = {}
    for order in (json.loads(line) for line in sys.stdin if line.endswith("\n")):
        if "name" in order:
            parent = spans.get(order["parent"])
            spans[order["key"]] = tracer.start_span(
                order["name"],
                set_span_in_context(parent) if parent else Context(),
                SpanKind[order["kind"]],
                order["attributes"],
                start_time=order["time"],
            )
        elif span := spans.pop(order["key"], None):
            _end(span, order["attributes"], order["time"])
    for span in spans.values():
        _end(span, {"error.type": "interrupted"}, None)
    signal.alarm(_LAST_SECONDS)
    provider.shutdown()


def _end(span: Span, attributes: Json, time: int | None) -> None:
    span.set_attributes(attributes)
    if "error.type" in attributes:
        span.set_status(StatusCode.ERROR)
    span.end(time)


def _exporter(target: Json) -> SpanExporter:
    if target["is_grpc"]:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    else:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    return OTLPSpanExporter(target["url"], headers=target["headers"], timeout=_EXPORT_SECONDS)


if __name__ == "__main__":
    main()

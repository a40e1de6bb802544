"""Spans, as a collector decodes them."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services

from support.cast import cast
from support.machine import wait_until
from support.script import call, say


class Collector(services.TraceServiceServicer):
    def __init__(self):
        self.spans, self.headers, self.path, self.bytes = [], {}, None, b""
        self.may_answer = threading.Event()
        self.may_answer.set()

    def take(self, request, headers):
        self.headers = {name.lower(): value for name, value in headers}
        self.bytes += request.SerializeToString()
        scopes = (scope for each in request.resource_spans for scope in each.scope_spans)
        self.spans += [span for scope in scopes for span in scope.spans]

    def Export(self, request, context):
        self.take(request, context.invocation_metadata())
        return messages.ExportTraceServiceResponse()

    def lineages(self):
        wait_until(lambda: any(span.name == "invoke_agent piton" for span in self.spans), 60)
        by_id = {span.span_id: span for span in self.spans}

        def lineage(span):
            above = by_id.get(span.parent_span_id)
            return f"{lineage(above)} > {span.name}" if above else span.name

        return {lineage(span): span for span in self.spans}


def facts(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


@pytest.fixture
def collector(monkeypatch):
    collector = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, collector.path = self.rfile.read(int(self.headers["content-length"])), self.path
            collector.take(
                messages.ExportTraceServiceRequest.FromString(body), self.headers.items()
            )
            collector.may_answer.wait()
            self.send_response(200)
            self.end_headers()

    by_grpc = grpc.server(ThreadPoolExecutor(1))
    services.add_TraceServiceServicer_to_server(collector, by_grpc)
    collector.grpc = f"http://127.0.0.1:{by_grpc.add_insecure_port('127.0.0.1:0')}"
    by_grpc.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        collector.http = collector.langfuse = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.http)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-other=theirs")
        yield collector
        collector.may_answer.set()
        server.shutdown()
    by_grpc.stop(None)


@pytest.mark.parametrize(
    ("protocol", "path", "authorization"),
    [
        ("http", "/v1/traces", "Bearer t"),
        ("grpc", None, "Bearer t"),
        ("langfuse", "/api/public/otel/v1/traces", f"Basic {base64.b64encode(b'p:s').decode()}"),
    ],
)
async def test_spans_nest_count_tokens_and_hold_no_words(
    start, model, collector, monkeypatch, protocol, path, authorization
):
    for name, value in {"T": "t", "LANGFUSE_PUBLIC_KEY": "p", "LANGFUSE_SECRET_KEY": "s"}.items():
        monkeypatch.setenv(name, value)
    ant = [call("read", path="private"), say("private")]
    cast(model, main=[call("task", prompt="ant private"), say("private")], ant=ant)
    where = {"endpoint": getattr(collector, protocol), "protocol": protocol, "token_env": "T"}
    session = await start(telemetry={"enabled": True, **where})
    await session.run("private")
    await session.close()

    turn, spans = "invoke_agent piton", collector.lineages()
    agent = f"{turn} > execute_tool task > invoke_agent general"
    calls = [f"{turn} > chat scripted", f"{agent} > chat scripted", f"{agent} > execute_tool read"]
    assert {*spans} == {turn, f"{turn} > execute_tool task", agent, *calls}
    assert facts(spans[calls[0]])["gen_ai.usage.output_tokens"] == 7
    assert facts(spans[calls[2]])["error.type"] == "failed"
    assert (collector.path, collector.headers["authorization"]) == (path, authorization)
    assert b"private" not in collector.bytes and "x-other" not in collector.headers


def test_prompts_are_cut_and_a_silent_collector_is_not_waited_for(
    piton, model, collector, monkeypatch
):
    model.will(say("Off."), say("Hello."))
    piton("-p", "Only the environment asks for spans.")
    settings = {"enabled": True, "endpoint": collector.http, "log_prompts": True}
    monkeypatch.setenv("PITON_TELEMETRY", json.dumps(settings))
    collector.may_answer.clear()
    assert piton("-p", "x" * 20_000).stdout == "Hello.\n"
    chat = facts(collector.lineages()["invoke_agent piton > chat scripted"])
    assert json.loads(chat["gen_ai.input.messages"])[0]["parts"][0]["content"] == "x" * 10_000
    assert "Hello." in chat["gen_ai.output.messages"] and len(collector.spans) == 2


async def test_a_missing_key_is_told_and_the_session_goes_on(start, model, collector):
    model.will(say("Done."))
    settings = {"enabled": True, "endpoint": collector.http, "token_env": "UNSET"}
    done = await (await start(telemetry=settings)).run("Go.")
    assert (done.response, done.notices) == ("Done.", ("Telemetry needs a key in UNSET. Set it.",))

"""What the services have in common: one view of a request, and the rules that all enforce."""

import base64
import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field
from functools import cached_property

CACHED_TOKENS, OUTPUT_TOKENS = 3, 7
LISTED_WINDOW, LISTED_REPLY = 150_000, 32_000
_SIGNATURES = {"png": b"\x89PNG", "jpeg": b"\xff\xd8", "gif": b"GIF8", "webp": b"RIFF"}


@dataclass
class Entry:
    """A message, whatever the protocol. Each result is one, in the role `tool`."""

    role: str
    text: str = ""
    images: list[bytes] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[tuple] = field(default_factory=list)  # (id, tool, arguments)
    answers: str | None = None  # a call's id


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict
    size: int
    wire: "Wire"
    path: str  # after the service's prefix
    query: dict

    @cached_property
    def entries(self):
        return list(self.wire.entries(self))

    @property
    def model(self):
        return self.body.get("model") or self.path.removeprefix("/model/").rpartition("/")[0]

    @property
    def tokens(self):
        return self.size // 4

    @property
    def messages(self):
        return self.body["input" if "input" in self.body else "messages"]

    @property
    def text(self):
        return json.dumps(self.messages, ensure_ascii=False)

    @property
    def tools(self):
        return [name for name, _ in self.wire.tools(self.body)]

    @property
    def results(self):
        return self.texts("tool")

    @property
    def images(self):
        return [image for entry in self.entries for image in entry.images]

    @property
    def thoughts(self):
        return [thought for entry in self.entries for thought in entry.thoughts if thought]

    @property
    def calls(self):
        return [(tool, arguments) for e in self.entries for _, tool, arguments in e.calls]

    def texts(self, role):
        return [entry.text for entry in self.entries if entry.role == role]


class Wire:
    """One service. `check` raises AssertionError for a request that the real one would refuse.

    Each also has `entries`, `tools`, `frames`, `listing` and `error_body`, in its own format.
    """

    name = ""
    prefix = ""  # of its paths on the server
    model = ""  # one that reasons and sees images
    route = ""  # the path of a request for a reply
    fields = ""
    call_id = r"[\w-]{1,64}"
    alternates = False
    errors = ()  # (kind, status, message, code)

    def content_type(self, request):
        return "text/event-stream"

    def is_authorised(self, headers):
        return bool(re.fullmatch(r"Bearer \S+", headers.get("authorization", "")))

    def refusal(self, kind):
        """The status, body and headers of the first error of this kind."""
        return self.error(*next(error for error in self.errors if error[0] == kind))

    def error(self, kind, status, message, code):
        return status, self.error_body(status, message, code), {}

    def objection(self, request, server):
        """A refusal that a client cannot always foresee, and so is no fault of its own."""


def check(request):
    wire, entries = request.wire, request.entries
    only(request.body, wire.fields)
    for name, schema in wire.tools(request.body):
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"the tool name {name}"
        assert schema["type"] == "object"
        for keyword in ('"anyOf"', '"$ref"', '"$defs"', '"additionalProperties": false'):
            assert keyword not in json.dumps(schema), f"{keyword} in a schema"
    assert request.body.get("tools") != [] or wire.name == "ollama", "tools must not be empty"
    assert entries[0].role == "user", "the user speaks first"
    assert entries[-1].role != "assistant", "the last message is the model's own"
    waiting, used, previous = [], set(), None
    for entry in entries:
        entry.text.encode()  # a lone surrogate is not valid JSON to most servers
        if entry.role == "tool":
            assert waiting, "a result without a call"
            assert entry.answers == waiting.pop(0), "a result out of order"
            assert entry.text or entry.images, "an empty result"
        else:
            assert entry.role in ("user", "assistant"), f"a late {entry.role} message"
            assert entry.role != previous or not wire.alternates, "roles must alternate"
            assert not waiting, f"calls without a result: {waiting}"
            assert entry.text.strip() or entry.calls or entry.images, "a blank message"
        for id, tool, arguments in entry.calls:
            assert re.fullmatch(wire.call_id, id, re.ASCII), f"the call id {id!r}"
            assert id not in used or wire.name == "ollama", "a call id is used twice"
            assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool), f"the tool name {tool}"
            assert isinstance(arguments, dict), "arguments must be an object"
            used.add(id)
            waiting.append(id)
        previous = entry.role
    assert not waiting, f"calls without a result: {waiting}"


def only(part, fields):
    unknown = set(part) - set(fields.split())
    assert not unknown, f"unknown fields: {unknown}"


def image(data, kind=None):
    decoded = base64.b64decode(data, validate=True)
    expected = _SIGNATURES[kind] if kind else tuple(_SIGNATURES.values())
    assert decoded.startswith(expected), "the image is not of its stated type"
    return decoded


def image_at(url):
    kind, data = re.fullmatch(r"data:image/(\w+);base64,(.+)", url).groups()
    return image(data, kind)


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def seal(issuer, text):
    """Stands in for a signature or for encrypted reasoning: only its issuer can open it."""
    return digest(issuer, text) + base64.b64encode(text.encode()).decode()


def unseal(issuer, token):
    text = base64.b64decode(token[16:]).decode()
    assert token == seal(issuer, text), f"reasoning that {issuer} did not issue"
    return text


def new_id(call, prefix, length=12):
    return call.id or prefix + secrets.token_hex(length)[:length]


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def named_events(events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]

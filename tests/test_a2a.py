"""Other agents: `piton agents`, and work given through `task`."""

import gzip
import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from piton.app.agents.registry import Registry
from piton.core.configuration import Configuration
from piton.core.errors import PitonError, UsageError
from piton.core.settings import RemoteAgent
from piton.tools.a2a import http, turn
from piton.tools.a2a.chats import Chat
from support.a2a_server import COST, A2AServer
from support.cast import cast
from support.machine import PITON, wait_until, write_files
from support.script import call, say, together
from support.web_server import Page, WebServer, redirect

CARD = "/.well-known/agent-card.json"


@pytest.fixture
def held():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def echo(held, home):
    server = held(A2AServer())
    write_files(home, {"config.toml": f'[agents.echo]\nurl = "{server.url}"\n'})
    return server


@pytest.fixture
def down(held):
    """An address that is ours, and refuses connections."""
    (closed := held(socket.socket())).bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{closed.getsockname()[1]}"


@pytest.fixture
def site(held):
    """It has a card, and answers messages with its page `/a2a`."""
    server = held(WebServer())
    interface = {"url": f"{server.url}/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = {"name": "Odd", "supportedInterfaces": [interface], "capabilities": {"streaming": True}}
    server.pages[CARD] = Page(json.dumps(card))
    return server


@pytest.fixture
def tell(home):
    """Sends a message, and gives the answer with the pieces and notes that were shown."""

    async def tell(url, text, environment=None, **table):
        chat = Chat("it", RemoteAgent(url=url, **table), environment or {}, home)
        pieces, notes = [], []
        answer = await chat.say(text, pieces.append, notes.append)
        answer.shown, answer.notes = "".join(pieces), notes
        return answer

    return tell


def _stream(*results):
    events = (json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}) for result in results)
    return Page("".join(f"data: {event}\n\n" for event in events), "text/event-stream")


def _status(state, text=None, **more):
    message = {"message": {"role": "ROLE_AGENT", "parts": [{"text": text}]}} if text else {}
    status = {"state": f"TASK_STATE_{state}"} | message
    return {"statusUpdate": {"taskId": "t", "contextId": "c", "status": status} | more}


def _artifact(*parts):
    return {"artifactUpdate": {"taskId": "t", "artifact": {"artifactId": "a", "parts": parts}}}


def _task(prompt, role="echo", **more):
    return call("task", role=role, prompt=prompt, **more)


def test_two_turns_with_a_real_server_then_afresh(piton, held, home):
    server = held(A2AServer())
    assert "up. Echo 2.1 - Repeats" in piton("agents", "add", "echo", server.url).stdout
    first = piton("agents", "chat", "echo", "search", "it")
    assert (first.returncode, first.stdout) == (0, "Turn 1: search it\n")
    assert first.stderr.splitlines() == [
        '[tool search started: {"q": "x"}]',
        "[tool search completed: 2 hits]",
        "[cost: 1,200 tokens in, 34 out, $0.0134]",
    ]
    assert COST in server.headers[-1]["A2A-Extensions"]
    second = piton("agents", "chat", "echo", "--json", input="search more").json
    assert (second["response"], second["cost"]["dollars"]) == ("Turn 2: search more", 0.0134)
    assert second["context_id"] == server.messages[0].context
    assert piton("agents", "chat", "echo", "--new", "ask").returncode == 3
    assert server.messages[2].context != second["context_id"]
    assert (home / "agent-chats.json").stat().st_mode & 0o077 == 0


def test_the_prompt_streams_and_outlives_failures_and_ctrl_c(terminal, echo):
    screen = terminal("agents", "chat", "echo")
    screen.send("hang")
    screen.sees("Turn 1:")  # while the agent still works
    screen.press("C-c")
    screen.sees("Cancelled.")
    assert echo.cancelled == [echo.messages[0].task]
    screen.send("fail")
    screen.sees("ended as failed. Out of paper.")
    screen.send("again")
    screen.sees("Turn 3: again")
    screen.send("/new")
    screen.send("anew")
    screen.sees("Turn 1: anew")
    screen.send("/exit")
    screen.sees("exit code 0")


@pytest.mark.parametrize(
    "options", [{}, {"streaming": False}, {"binding": "HTTP+JSON"}, {"version": "0.3"}], ids=str
)
async def test_a_question_is_answered_in_the_same_task(tell, held, options):
    server = held(A2AServer(**options))
    asked = await tell(server.url, "ask")
    assert (asked.state, asked.shown) == ("input-required", "A draft.\nWhich one?")
    answered = await tell(server.url, "the red")
    assert (answered.state, answered.shown) == ("completed", "Turn 2: the red")
    assert (await tell(server.url, "briefly")).text == "Brief."
    first, second, third = server.messages
    assert first.task == second.task != third.task
    assert first.context == third.context


async def test_a_question_that_the_agent_has_forgotten(tell, echo):
    await tell(echo.url, "ask")
    echo.forget_tasks()
    answer = await tell(echo.url, "red")
    assert (answer.text, "no longer waits" in answer.notes[0]) == ("Turn 2: red", True)


async def test_cost_in_a_part_is_not_content(tell, echo):
    answer = await tell(echo.url + CARD, "old")
    assert (answer.text, answer.cost.dollars) == ("Old.", 0.0134)


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([_status("WORKING", "Only here."), _status("COMPLETED")], "Only here."),
        ([_artifact({"text": "Once."}), _status("COMPLETED", "Once.")], "Once."),
        ([_artifact({"text": "Old"}), _artifact({"text": "New"}), _status("COMPLETED")], "New"),
        ([_status("COMPLETED", "Fine.", metadata={COST: {"usage": "much"}})], "Fine."),
        (
            [_artifact({"data": {"a": "b"}}, {"raw": "AAAA"}), _status("COMPLETED")],
            '\n{"a": "b"}\n\n[A file: 3 bytes, not saved]\n',
        ),
    ],
)
async def test_the_shapes_of_answers(tell, site, events, text):
    site.pages["/a2a"] = _stream(*events)
    assert (await tell(site.url, "hi")).text == text


async def test_a_task_that_outlasts_its_stream_is_polled(home, site, monkeypatch):
    monkeypatch.setattr(turn, "_POLL_SECONDS", 0.01)
    site.pages["/a2a"] = _stream(_status("WORKING", "Busy."))
    task = {"id": "t", "status": _status("COMPLETED", "Late.")["statusUpdate"]["status"]}

    def finish(note):
        site.pages["/a2a"] = Page(json.dumps({"jsonrpc": "2.0", "id": 1, "result": task}))

    answer = await Chat("it", RemoteAgent(url=site.url), {}, home).say("hi", len, finish)
    methods = [json.loads(request.body)["method"] for request in site.requests[1:]]
    assert (answer.text, methods) == ("Late.", ["SendStreamingMessage", "GetTask"])


@pytest.mark.parametrize(
    ("path", "page", "told"),
    [
        (CARD, Page(status=404), "no card at"),
        (CARD, Page("<html>"), "not valid A2A"),
        (CARD, Page("{}"), "offers neither"),
        (CARD, Page(delay=2), "No card came"),
        ("/a2a", Page("<html>"), "not valid A2A"),
        ("/a2a", Page(b"\xff\xfe"), "not valid A2A"),
        ("/a2a", _stream({}), "no message or task"),
        ("/a2a", _stream(7), "not valid A2A"),
        ("/a2a", Page('{"error": {"code": -32603, "message": "Boom"}}'), "an error: Boom"),
        ("/a2a", Page(status=500), "HTTP 500"),
        ("/a2a", Page(delay=2), "silent for 0.5 s"),
        ("/a2a", Page("cut", headers={"Content-Length": 99}), "connection broke"),
        ("/a2a", Page("x" * 6000), "over 5,000 bytes"),
        ("/a2a", Page(gzip.compress(b"x"), headers={"Content-Encoding": "gzip"}), "compressed"),
    ],
)
async def test_nonsense_gives_a_clear_error(tell, site, monkeypatch, path, page, told):
    monkeypatch.setattr(http, "LARGEST_ANSWER", 5000)
    site.pages[path] = page
    with pytest.raises(PitonError, match=f"^it at {site.url}: .*{told}"):
        await tell(site.url, "hi", timeout=0.5)
    assert len(site.requests) <= 2  # the card, and one message


@pytest.mark.parametrize(
    ("table", "header", "value"),
    [
        ({"bearer_env": "KEY"}, "Authorization", "Bearer s3cret"),
        ({"api_key_env": "KEY"}, "X-Echo-Key", "s3cret"),
        ({"api_key_env": "KEY", "api_key_header": "X-Mine"}, "X-Mine", "s3cret"),
    ],
)
async def test_credentials(tell, held, table, header, value):
    server = held(A2AServer(needs={header: value}))
    assert (await tell(server.url, "hi", {"KEY": "s3cret\n"}, **table)).text == "Turn 1: hi"
    for key, told in [("wrong", "refused access"), ("", "KEY is not set"), ("s3\nc", "characters")]:
        with pytest.raises(PitonError, match=told) as raised:
            await tell(server.url, "hi", {"KEY": key}, **table)
        assert "s3" not in str(raised.value)


async def test_nothing_goes_to_another_origin(tell, held, site, monkeypatch):
    other, keys = held(WebServer()), {"bearer_env": "KEY", "api_key_env": "KEY"}
    monkeypatch.setenv("HTTP_PROXY", other.url)
    monkeypatch.setenv("NO_PROXY", "")
    server = held(A2AServer(origin=other.url))
    assert (await tell(server.url, "hi", {"KEY": "k"}, **keys)).text == "Turn 1: hi"

    site.pages["/a2a"] = Page(status=307, headers={"Location": "/moved"})
    site.pages["/moved"] = _stream(_status("COMPLETED", "Here."))
    assert (await tell(site.url, "hi", {"KEY": "k"}, **keys)).text == "Here."
    for path in ("/moved", CARD):
        site.pages[path] = redirect(other.url + path)
        with pytest.raises(PitonError, match=f"redirects to {other.url}"):
            await tell(site.url, "hi", {"KEY": "k"}, **keys)
    assert not other.requests


def test_the_list_checks_all_at_once(piton, echo, down, site, home, repo):
    site.pages[CARD].delay = 20
    urls = {"echo": echo.url, "off": down} | {f"slow{n}": site.url for n in range(5)}
    tables = "".join(f'[agents.{name}]\nurl = "{url}"\n' for name, url in urls.items())
    write_files(home, {"config.toml": tables})
    write_files(repo, {".piton/config.toml": f'[agents.echo]\nurl = "{down}"\n'})
    started, listed = time.monotonic(), piton("agents", "--json")
    assert time.monotonic() - started < 12
    assert [row["status"] for row in listed.json] == ["up"] + ["unavailable"] * 6
    assert "Cannot connect" in listed.json[1]["problem"]
    assert "until you run `piton trust`" in listed.stderr


def test_add_and_remove_keep_the_rest_of_the_file(piton, home, repo, down):
    before = (
        f'max_steps = 5  # few\n\n[agents.a]\nurl = "{down}"\n\n# Mine\n[jail]\nnetwork = true\n'
    )
    write_files(home, {"config.toml": before})
    configuration = Configuration(home=home, root=repo, trust_project=False, kept={}, given={})
    for name, table, told in [
        ("a", {}, "registered already"),
        ("general", {}, "is a role"),
        ("B c", {}, "small letters"),
        ("b", {"url": down.replace("//", "//me:pw@")}, "no user name"),
        ("b", {"url": "http://127.0.0.1:99999"}, "out of range"),
        ("b", {"bearer_env": "sk-live-123"}, "not the key itself"),
    ]:
        with pytest.raises(UsageError, match=told):
            Registry(configuration, as_json=False).add(name, {"url": down} | table)
    assert piton("agents", "add", "b", down, "--json").json["status"] == "unavailable"
    assert [piton("agents", "remove", name).returncode for name in "aab"] == [0, 2, 0]
    kept = [line for line in (home / "config.toml").read_text().splitlines() if line]
    assert kept == ["max_steps = 5  # few", "# Mine", "[jail]", "network = true"]


def test_discover(piton, held):
    neighbour = held(socket.socket())
    while not neighbour.getsockname()[1]:  # so that the whole range is ours
        server = held(A2AServer())
        with suppress(OSError):
            neighbour.bind(("127.0.0.1", server.port + 1))
    page = held(WebServer())
    ports = [f"{server.port}-{server.port + 1}", str(page.port)]
    found = piton("agents", "discover", *ports, "--json").json
    assert [(row["url"], row["title"]) for row in found] == [(server.url, "Echo 2.1")]
    assert [request.path for request in page.requests] == [CARD]
    assert piton("agents", "discover", f"{server.port + 1}-{server.port}").returncode == 2


async def test_task_asks_and_shows_where_the_prompt_goes(start, model, echo):
    model.will(_task("search it", role=" Echo"), _task("ask"), _task("red"), say("Done."))
    session = await start()
    [question] = (await session.run("Go.")).pending
    assert question.reason == f"sends this prompt to the agent echo at {echo.url}"
    assert ("search it" in question.preview, question.rules) == (True, ["task(echo)"])
    assert not echo.headers
    await session.approve(question.id)
    for _ in range(2):
        [question] = (await session.run()).pending
        await session.approve(question.id)
    assert (await session.run()).status == "done"
    assert model.last.results == [
        "Turn 1: search it\n[cost: 1,200 tokens in, 34 out, $0.0134]",
        "A draft.\nWhich one?\n[input-required: your next task for echo is taken as the answer]",
        "Turn 2: red",
    ]


@pytest.mark.parametrize(
    ("options", "more", "told"),
    [
        ({"mode": "default", "permissions": {"allow": ["task(echo)"]}}, {}, "Turn 1: hi"),
        ({"permissions": {"deny": ["task(Ec*)"]}}, {}, "denies it"),
        ({"permissions": {"deny": ["task"]}}, {}, "denies it"),
        ({"mode": "plan"}, {}, "plan mode is on"),
        ({}, {"scope": ["src/**"]}, "no scope"),
    ],
)
async def test_task_obeys_the_policy(results_of, echo, options, more, told):
    [result] = await results_of(_task("hi", **more), **options)
    assert told in result
    assert len(echo.messages) == (told == "Turn 1: hi")


async def test_a_read_only_sub_agent_cannot_give_work(start, model, echo):
    main = [together(_task("ant", role="explore"), _task("hi")), say("Done.")]
    seen = cast(model, main=main, ant=[_task("secret"), say("Ant.")])
    await (await start(mode="yolo")).run("Go.")
    assert "you may only read" in seen["ant"][-1].results[0]
    assert "Remote agents" not in seen["ant"][0].text
    assert [message.text for message in echo.messages] == ["hi"]


async def test_agents_are_listed_only_if_there_are_some(results_of, model, down):
    await results_of()
    assert "Remote agents" not in model.last.text
    await results_of(agents={"billing": {"url": down, "description": "Knows invoices"}})
    assert "billing (Knows invoices)" in model.last.text


async def test_the_session_outlives_agents_that_are_down_or_hang(results_of, echo, down):
    agents = {"off": {"url": down}, "quiet": {"url": echo.url, "timeout": 0.5}}
    calls = together(_task("hi", "off"), _task("hang", "quiet"), _task("hang"), _task("hi"))
    off, quiet, slow, fine = await results_of(calls, agents=agents, agent_timeout=1.5)
    assert ("Cannot connect" in off, "silent for" in quiet, "not done in" in slow) == (True,) * 3
    assert (fine, len(echo.cancelled)) == ("Turn 1: hi", 2)


def test_a_kill_never_sends_the_work_twice(piton, model, echo):
    model.will(_task("hang"), say("Done."))
    with subprocess.Popen([PITON, "-y", "-p", "Go."], stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: echo.messages)
        process.kill()
    assert piton("-c", "--json").json["status"] == "done"
    assert model.last.results[0].startswith("Outcome unknown")
    assert len(echo.messages) == 1


def test_the_sdk_is_needed_only_when_used(model, echo, repo):
    script = "import sys; sys.modules['a2a'] = None; from piton.app.main import main; main()"

    def without_it(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    model.will(_task("hi"), say("Done."))
    assert without_it("-y", "-p", "Go.").stdout == "Done.\n"
    assert "pip install '.[a2a]'" in model.last.results[0]
    assert "pip install '.[a2a]'" in without_it("agents").stderr

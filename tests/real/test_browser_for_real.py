"""The `browser` tool against the real agent-browser and a real Chromium."""

import shutil
import time
from pathlib import Path

import pytest

from piton.core.events import Question
from support.script import call, say
from support.web_server import Page, WebServer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("agent-browser"), reason="agent-browser is not on PATH"),
]

FORM = """<title>Order</title><form method="post" action="/order">
<label>Name <input name="name"></label>
<label>Size <select name="size"><option>small<option>large</select></label>
<label>Gift <input type="checkbox" name="gift"></label><button>Send</button></form>"""


@pytest.fixture
def site(repo, monkeypatch):
    if chromium := shutil.which("chromium"):
        monkeypatch.setenv("AGENT_BROWSER_EXECUTABLE_PATH", chromium)
    with WebServer() as server:
        server.pages = {"/": Page(FORM, "text/html"), "/order": Page("<p>Thanks</p>", "text/html")}
        yield server


def act(action, *arguments):
    return call("browser", action=action, arguments=list(arguments))


def by_reference(action, label, *arguments):
    def turn(request):
        line = next(line for line in request.results[1].splitlines() if f'"{label}' in line)
        return act(action, "@" + line.partition("ref=")[2].partition("]")[0], *arguments)

    return turn


def processes_of(home):
    """Where there is a /proc: those that run with this test's home folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_browser = (process / "comm").read_text().startswith(("agent-browser", "chrom"))
            if is_browser and bytes(home.parent) in (process / "environ").read_bytes():
                found.append(process.name)
        except OSError:
            continue
    return found


def assert_all_ended(home):
    deadline = time.monotonic() + 10
    while processes_of(home) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert processes_of(home) == []


async def test_filling_in_a_form(site, start, model, repo, home):
    (repo / "agent-browser.json").write_text("the project's settings are not read")
    model.will(
        act("open", site.url),
        act("snapshot", "-i"),
        by_reference("fill", "Name", "Ada; $HOME"),
        by_reference("select", "Size", "large"),
        by_reference("check", "Gift"),
        by_reference("click", "Send"),
        act("wait", "--text", "Thanks"),
        act("screenshot"),
        act("pdf", "order.pdf"),
        act("eval", "6 * 7"),
        act("get", "text", "p"),
        say("Done."),
    )
    session, asked = await start(), []
    async for event in session.stream("Go."):
        if isinstance(event, Question):
            asked.append(event.rules)
            await session.approve(event.id, always=event.rules)
    assert asked == [
        ["browser", f"private_address(127.0.0.1:{site.port})"],
        ["browser_unsafe(pdf order.pdf)", "edit(./order.pdf)"],
        [r"browser_unsafe(eval 6 \* 7)"],
    ]
    assert "name=Ada%3B+%24HOME&size=large&gift=on" in [sent.body for sent in site.requests]
    assert (model.last.results[-2:], len(model.last.images)) == (["42", "Thanks"], 1)
    assert (repo / "order.pdf").read_bytes().startswith(b"%PDF")
    assert processes_of(home) or not Path("/proc").exists()
    await session.close()
    assert_all_ended(home)


async def test_the_browser_can_be_used_after_a_time_limit(site, start, model, home, monkeypatch):
    monkeypatch.setattr("piton.workspace.web.browser._ACTION_SECONDS", 8)
    model.will(act("open", site.url), act("wait", "100000"), act("open", site.url), say("Done."))
    session = await start(mode="yolo")
    await session.run("Go.")
    _, slow, opened = model.last.results
    assert ("No answer in 8 s" in slow, "Order" in opened) == (True, True), model.last.results
    await session.close()
    assert_all_ended(home)

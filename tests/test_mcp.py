"""MCP, against a small real server."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time

import httpx
import pytest

from piton.tools.mcp.naming import tool_alias
from support.mcp_server import LONG, configure, entry, free_port, over_http
from support.script import call, say


@pytest.fixture
def file(home):
    return home / "mcp.json"


@pytest.fixture
def run(model):
    """Runs these turns in a session, and gives their results."""

    async def run(session, *turns):
        model.will(*turns, say("Done."))
        done = await session.run("Go.")
        assert done.status == "done", done
        return model.last.results[-len(turns) :]

    return run


async def connected(session):
    await session.mcp.wait_for(None)
    return session


async def test_tools_resources_and_prompts_share_a_connection(start, run, model, file, monkeypatch):
    monkeypatch.setenv("SECRET", "hidden")
    monkeypatch.setenv("GIVEN", "shown")
    configure(file, s=entry(env={"A": "${GIVEN}", "B": "${UNSET:-usual}"}))
    session = await connected(await start(mode="yolo"))
    echo, first, second, _, missing, wrong, listed, read = await run(
        session,
        call("mcp__s__echo", text="hi"),
        *[call("mcp__s__facts")] * 2,
        call("mcp__s__picture"),
        call("mcp__s__echo"),
        call("mcp__s__echo", text=[]),
        call("mcp__s__read_resource"),
        call("mcp__s__read_resource", uri="note://hello"),
    )
    facts = json.JSONDecoder().raw_decode(first)[0]
    assert (echo, read) == ("hi", "Hello from a resource.")
    assert str(facts["pid"]) in second and "hidden" not in first
    assert facts["environment"].items() >= {"A": "shown", "B": "usual"}.items()
    assert "Give text" in missing and "valid string" in wrong and "note://hello" in listed
    assert "mcp__s__echo" in model.requests[0].tools and len(model.last.images) == 1

    [greet] = session.mcp.commands()
    assert greet.name == "s:greet"
    assert await greet.message_for("Ada very kindly") == "Greet Ada very kindly."
    await session.close()
    with pytest.raises(ProcessLookupError):
        os.kill(facts["pid"], 0)


@pytest.mark.parametrize("more", [{}, {"cwd": "."}])
async def test_a_users_server_starts_in_the_project_only_if_told(start, run, file, repo, more):
    configure(file, s=entry(**more))
    [facts] = await run(await connected(await start(mode="yolo")), call("mcp__s__facts"))
    assert (json.JSONDecoder().raw_decode(facts)[0]["cwd"] == str(repo)) == bool(more)


async def test_a_call_asks_and_can_be_edited_from_another_process(start, model, file, piton):
    configure(file, s=entry())
    session = await start()
    model.will(call("mcp__s__echo", text="hi"), say("Done."))
    [question] = (await session.run("Go.")).pending
    await session.close()
    assert piton("approve", question.id, "--arguments", '{"text": "edited"}').returncode == 0
    assert model.last.results[-1].endswith("\nedited")
    assert model.last.body["tools"] == model.requests[0].body["tools"]


async def test_trust_yields_to_deny_rules_and_plan_mode(start, run, model, file):
    configure(file, S=entry(trust=True))
    session = await start(permissions={"deny": ["mcp__S__echo(bad*)"]})
    good, bad = await run(session, *(call("mcp__S__echo", text=t) for t in ("good", "bad")))
    assert (good, "denies it" in bad) == ("good", True)
    model.will(call("mcp__S__echo", text="good"))
    assert (await (await start(mode="plan")).run("Go.")).pending


async def test_a_crash_repeats_nothing_and_the_server_comes_back(start, run, file, tmp_path):
    configure(file, s=entry(timeout=1.5))
    session, tally = await start(mode="yolo"), tmp_path / "tally"
    crashed, facts = await run(
        session, call("mcp__s__crash", tally=str(tally)), call("mcp__s__facts")
    )
    assert crashed.startswith("Outcome unknown") and tally.read_text() == "x"

    os.kill(json.loads(facts)["pid"], signal.SIGKILL)
    await asyncio.sleep(0.2)
    back, hung, after = await run(
        session,
        call("mcp__s__echo", text="a"),
        call("mcp__s__hang"),
        call("mcp__s__echo", text="b"),
    )
    assert (back, "timeout of 1.5 s" in hung, after) == ("a", True, "b")
    assert 0 < session.mcp.fleet.named("s").log.path.stat().st_size <= 1_000_000


async def test_a_slow_or_missing_server_holds_nothing_up(start, model, file):
    configure(file, slow=entry("--delay", "60"), gone={"command": "no-such-program"}, bad={})
    model.will(say("Done."))
    session, started = await start(), time.monotonic()
    notices = " ".join((await session.run("Go.")).notices)
    assert time.monotonic() - started < 10
    assert "no-such-program" in notices and "either a command or a url" in notices


async def test_many_tools_are_found_on_demand_and_the_offer_holds(start, run, model, file):
    await run(await start(), call("ls"))
    configure(file, s=entry("--many", "150", "--odd"))
    one, two = (tool_alias("s", LONG + end) for end in ("one", "two"))
    session = await start(mode="yolo")
    found, shouted, either, *long, _ = await run(
        session,
        call("find_tools", query="tool_149"),
        call("use_tool", name="mcp__s__tool_149", arguments='{"text": "hi"}'),
        call("find_tools", query="either"),
        *(call(one), call(two), call("mcp__s__grow")),
    )
    assert ("way 149" in found, shouted, long) == (True, "HI", [f"{LONG}one", f"{LONG}two"])
    assert [*json.loads(either.splitlines()[0])["parameters"]["properties"]] == ["a", "b"]
    server = session.mcp.fleet.named("s")
    while "sprout" not in server.listing.tools:
        await asyncio.sleep(0.05)
    assert await run(session, call("mcp__s__sprout")) == ["new"]
    assert [*server.listing.off] == ["broken"]
    plain, _, first, *later = (json.dumps(request.body["tools"]) for request in model.requests)
    assert {*later} == {first} and len(first) - len(plain) < 50


async def test_http_with_headers_outlives_a_restart_and_a_crash(start, run, file, tmp_path):
    with over_http(port := free_port()) as url:
        configure(file, s={"url": url, "headers": {"X-Key": "${NONE:-k}"}})
        session = await start(mode="yolo")
        assert json.loads((await run(session, call("mcp__s__facts")))[0])["key"] == "k"
    with over_http(port):
        crash = call("mcp__s__crash", tally=str(tmp_path / "tally"))
        echo, crashed = await run(session, call("mcp__s__echo", text="hi"), crash)
    assert echo == "hi" and crashed.startswith("Outcome unknown")


async def test_only_a_login_opens_a_browser_and_its_token_is_refreshed(start, run, file):
    with over_http(free_port(), "--login") as url:
        configure(file, s={"url": url})
        server = (await connected(await start())).mcp.fleet.named("s")
        assert (server.state, server.problem) == ("needs login", "Run `piton mcp login s`.")

        async def visit(address):
            async with httpx.AsyncClient(follow_redirects=True) as browser:
                await browser.get(address)

        assert await server.log_in(visit)
        assert server.login_path.stat().st_mode & 0o777 == 0o600
        await asyncio.sleep(3)
        assert await run(await start(mode="yolo"), call("mcp__s__echo", text="in")) == ["in"]


async def test_a_projects_servers_wait_for_consent_to_that_content(start, model, repo, piton):
    def write(mark):
        configure(repo / ".mcp.json", s={"command": "touch", "args": [mark]})

    write("first")
    model.will(say("Done."))
    assert "piton trust" in " ".join((await (await start()).run("Go.")).notices)
    assert not (repo / "first").exists()
    assert "touch" in piton("trust").stdout
    await connected(await start())
    assert (repo / "first").exists()

    write("second")
    piton("mcp", "add", "--project", "mine", "--", "true")
    assert {s["state"] for s in piton("mcp", "--json").json["servers"]} == {"untrusted"}
    session = await connected(await start(trust_project=True))
    assert (repo / "second").exists()
    write("third")
    await session.mcp.fleet.reload()
    assert session.mcp.fleet.named("s").state == "untrusted"


def test_the_shell_command_and_the_slash_command(piton, terminal, file):
    added = piton("mcp", "add", "s", "--env", "KEY=hush", "--", sys.executable, *entry()["args"])
    assert added.returncode == 0 and file.stat().st_mode & 0o777 == 0o600
    assert piton("mcp", "add", "s", "http://127.0.0.1/mcp").returncode == 2
    got = piton("mcp", "get", "s", "--json").json
    assert (got["state"], got["entry"]["env"]) == ("connected", {"KEY": "***"})
    screen = terminal()
    for line, answer in {
        "/mcp tools": "mcp__s__echo (",
        "/mcp disable s": "Disabled s",
        "/mcp enable s": "Enabled s",
        "/mcp reconnect s --json": '"state": "',
        "/mcp get --help": "No such option",
        "/mcp remove s": "Removed s",
        "/mcp": "There are no MCP servers",
    }.items():
        screen.send(line)
        screen.sees(answer)


def test_nothing_of_the_sdk_is_imported_without_a_server(repo, model):
    model.will(say("Done."))
    command = [sys.executable, "-X", "importtime", "-c", "from piton.app.main import main; main()"]
    ran = subprocess.run([*command, "-p", "Go."], input="", capture_output=True, text=True)
    assert ran.returncode == 0 and " mcp.types" not in ran.stderr

"""`langgraph dev`, driven by LangGraph's own client."""

import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_client

from support.cast import cast
from support.machine import wait_until
from support.mcp_server import free_port
from support.script import call, say

CONFIG = Path(__file__).parents[1] / "langgraph.json"


@pytest.fixture
def address(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PITON_WORKSPACE", str(repo))
    monkeypatch.setenv("LANGGRAPH_CLI_NO_ANALYTICS", "1")
    monkeypatch.setenv("LANGGRAPH_NO_VERSION_CHECK", "true")
    port, log = free_port(), tmp_path / "server.log"
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--config", CONFIG]
    command += ["--port", str(port), "--no-reload", "--no-browser"]

    def is_up():
        assert server.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/ok").is_success
        except httpx.TransportError:
            return False

    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=tmp_path, stdout=out, stderr=out) as server,
    ):
        try:
            wait_until(is_up, 90)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


async def test_a_client_sends_a_message_and_answers_its_questions(
    address, model, repo, home, piton
):
    write = [call("write", path=path, content="x") for path in "abc"]
    main = [write[0], write[1], call("task", prompt="ant"), say("Done."), say("Again.")]
    seen = cast(model, main=main, ant=[write[2], say("Ant.")])
    client = get_client(url=address, api_key=None)
    thread = (await client.threads.create())["thread_id"]

    async def asked_after(**how):
        outcome = await client.runs.wait(thread, "piton", durability="sync", **how)
        [question] = outcome["__interrupt__"][0]["value"]["questions"]
        return question["id"]

    first = await asked_after(input={"message": "Go."})
    assert await asked_after(command={"resume": {first: "perhaps"}}) == first
    second = await asked_after(command={"resume": {first: True}})
    third = await asked_after(command={"resume": {second: {"allow": False, "reason": "Not b."}}})
    edited = {"allow": True, "arguments": {"content": "y"}}
    done = await client.runs.wait(thread, "piton", command={"resume": {third: edited}})
    assert done == {"response": "Done."} and "Not b." in seen["main"][2].text
    assert {path.name: path.read_text() for path in repo.glob("?")} == {"a": "x", "c": "y"}

    with pytest.raises(Exception, match="task is empty"):
        await client.runs.wait(thread, "piton", input={"message": ["refused"]})
    parts = client.runs.stream(thread, "piton", input={"message": "More."}, stream_mode="custom")
    assert "".join([part.data.get("text", "") async for part in parts]) == "Again."
    assert "refused" not in model.last.messages[-1]["content"]
    copy = await client.threads.copy(thread)
    with pytest.raises(Exception, match="as after a copy"):
        await client.runs.wait(copy["thread_id"], "piton", input={"message": "More."})
    (home / "config.toml").write_text("max_step = 1")
    with pytest.raises(Exception, match="did you mean max_steps"):
        await client.runs.wait(thread, "piton", input={"message": "More."})
    (home / "config.toml").unlink()

    assert (await client.store.search_items(["log"]))["items"]
    assert piton("sessions", "--all", "--json").json == []
    [assistant] = await client.assistants.search()
    drawn = await client.assistants.get_graph(assistant["assistant_id"])
    schemas = await client.assistants.get_schemas(assistant["assistant_id"])
    assert "approve" in [node["id"] for node in drawn["nodes"]]
    assert schemas["input_schema"]["required"] == ["message"]
    origins = ["https://smith.langchain.com", "https://elsewhere.invalid"]
    posts = [httpx.post(f"{address}/threads", json={}, headers={"origin": o}) for o in origins]
    assert [post.status_code for post in posts] == [200, 403]

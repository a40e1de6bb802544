"""`piton acp`, installed, and driven by the client of the protocol's own SDK."""

import asyncio
import base64
import io
import json
import os
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest
from acp import RequestError, schema, spawn_agent_process
from PIL import Image

from piton.app.acp.wire import LONGEST_LINE
from support.cast import cast
from support.machine import PITON, is_running, write_files
from support.mcp_server import configure, entry, free_port, over_http
from support.script import bash, call, fail, say

EDIT = call("edit", path="a.py", old_string="one", new_string="two")
NOISY = """
import os, subprocess, sys
def hook(event, arguments):
    if event == "import" and arguments[0] == "piton.graph.session":
        print("from a library")
        subprocess.run("echo from a child; cat", shell=True)
sys.addaudithook(hook)
"""


def text(words):
    return {"type": "text", "text": words}


def plain(model):
    return model.model_dump(by_alias=True, exclude_none=True)


class Editor:
    """Keeps what it is sent. Each answer is the kind of an option, and with none it waits."""

    def __init__(self):
        self.updates, self.answers, self.asked = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(plain(update))

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(plain(tool_call) | {"options": {o.kind: o.name for o in options}})
        if not self.answers:
            await asyncio.Event().wait()
        if isinstance(kind := self.answers.pop(0), Exception):
            raise kind
        chosen = next((option.option_id for option in options if option.kind == kind), kind)
        outcome = {"outcome": "cancelled" if kind is None else "selected", "optionId": chosen}
        return schema.RequestPermissionResponse(outcome=outcome)

    async def open(self, *servers):
        opened = await self.agent.new_session(cwd=os.getcwd(), mcp_servers=list(servers))
        self.session = opened.session_id
        return opened

    async def load(self, session):
        self.session = session
        return await self.agent.load_session(cwd=os.getcwd(), session_id=session, mcp_servers=[])

    async def send(self, *blocks):
        blocks = [text(block) if isinstance(block, str) else block for block in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    async def hang_up(self):
        self.process.stdin.close()
        assert await self.process.wait() == 0

    def of(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def words(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.of(kind))

    @property
    def cards(self):
        """As they stand now. An update to one that was never begun fails."""
        cards = {update["toolCallId"]: dict(update) for update in self.of("tool_call")}
        for update in self.of("tool_call_update"):
            cards[update["toolCallId"]] |= update
        return list(cards.values())


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.fixture
async def connect(repo, tmp_path):
    (repo / "a.py").write_text("zero\none\n")

    async def connect(*flags):
        editor = Editor()
        spawned = spawn_agent_process(
            editor, PITON, "acp", *flags, env=os.environ, transport_kwargs={"stderr": log}
        )
        editor.agent, editor.process = await editors.enter_async_context(spawned)
        editor.greeting = await editor.agent.initialize(protocol_version=1)
        return editor

    with (tmp_path / "stderr").open("a") as log:
        async with AsyncExitStack() as editors:
            yield connect
    assert (tmp_path / "stderr").read_text() == ""


@pytest.fixture
async def editor(connect):
    editor = await connect()
    await editor.open()
    return editor


async def test_an_edit_is_asked_about_shown_and_made(editor, model, repo):
    todos = [{"text": "Look", "status": "done"}, {"text": "Mend", "status": "in_progress"}]
    model.will(call("todo", items=todos), call("read", path="a.py"), EDIT)
    model.will(say("It says two now.", thought="That was easy.", piece=4))
    editor.answers = ["allow_once"]
    assert await editor.send("Make it two.") == "end_turn"

    path = str(repo / "a.py")
    diff = {"type": "diff", "path": path, "oldText": "zero\none\n", "newText": "zero\ntwo\n"}
    [asked], (_, read, edit) = editor.asked, editor.cards
    assert (repo / "a.py").read_text() == "zero\ntwo\n"
    assert diff in asked["content"] and asked["toolCallId"] == edit["toolCallId"]
    assert list(asked["options"]) == ["allow_once", "allow_always", "reject_once"]
    assert (edit["kind"], edit["status"], edit["content"]) == ("edit", "completed", [diff])
    assert edit["locations"] == [{"path": path, "line": 2}]
    assert (read["kind"], read["title"]) == ("read", "read a.py")
    assert editor.words() == "It says two now." and len(editor.of("agent_message_chunk")) > 1
    assert editor.words("agent_thought_chunk") == "That was easy."
    assert [e["status"] for e in editor.of("plan")[0]["entries"]] == ["completed", "in_progress"]
    assert 0 < editor.of("usage_update")[-1]["used"] < editor.of("usage_update")[-1]["size"]

    lines = "".join(f"{n}\n" for n in range(20))
    first, second = (call("write", path="b", content=f"{end}\n{lines}{end}") for end in "ab")
    model.will(first, second, call("delete", path="b"), call("nonsense"), say("Done."))
    await editor.agent.set_session_mode(session_id=editor.session, mode_id="yolo")
    await editor.send("Go on.")
    created, changed, deleted, unknown = editor.cards[3:]
    assert "oldText" not in created["content"][0] and unknown["status"] == "failed"
    assert [(hunk["oldText"], hunk["newText"]) for hunk in changed["content"]] == [
        ("a\n0\n1\n2\n", "b\n0\n1\n2\n"),
        ("17\n18\n19\na", "17\n18\n19\nb"),
    ]
    assert (deleted["kind"], deleted["content"][0]["newText"]) == ("delete", "")


async def test_only_a_clear_yes_allows(editor, model, repo):
    model.will(bash("touch no"), bash("touch odd"), *[bash("mkdir -p yes")] * 2, say("Done."))
    editor.answers = ["reject_once", "an option that was not offered", "allow_always"]
    assert await editor.send("Go.") == "end_turn"
    assert [card["status"] for card in editor.cards] == [*["failed"] * 2, *["completed"] * 2]
    assert len(editor.asked) == 3 and "bash(mkdir" in editor.asked[2]["options"]["allow_always"]
    assert {path.name for path in repo.iterdir()} == {".git", "a.py", "yes"}

    model.will(bash("touch later # ``` \u202e"), say("Done."))
    editor.answers = [RequestError.internal_error(), None, "allow_once"]
    assert await editor.send("Again.") == "end_turn" and "the question waits" in editor.words()
    assert await editor.send("/continue") == "cancelled" and not (repo / "later").exists()
    assert await editor.send("/continue") == "end_turn" and (repo / "later").exists()
    shown = editor.asked[-1]["content"][-1]["content"]["text"]
    assert shown == "````\ntouch later # ``` \\u202e\n````"


async def test_a_question_outlives_the_editor(editor, connect, model, repo, piton):
    model.will(call("read", path="a.py"), EDIT, say("First."), call("write", path="b", content="b"))
    editor.answers = ["allow_once"]
    await editor.send("Edit it.")
    turn = asyncio.create_task(editor.send("Write b."))
    await until(lambda: len(editor.asked) == 2)
    await editor.hang_up()
    await asyncio.gather(turn, return_exceptions=True)

    later = await connect()
    [listed] = (await later.agent.list_sessions(cwd=str(repo))).sessions
    assert (listed.session_id, listed.title, listed.cwd) == (editor.session, "Edit it.", str(repo))
    assert not (await later.agent.list_sessions(cwd=str(repo.parent))).sessions
    with pytest.raises(RequestError, match="belongs to"):
        await later.agent.load_session(str(repo.parent), editor.session, [])

    await later.load(editor.session)
    assert later.words("user_message_chunk") == "Edit it.Write b." and later.words() == "First."
    assert later.cards[1]["content"][0]["newText"] == "two"
    await until(lambda: later.asked)
    await later.agent.close_session(session_id=editor.session)
    assert [question["tool"] for question in piton("pending", "--json").json] == ["write"]

    model.will(say("Second."))
    later.answers = ["allow_once"]
    await later.load(editor.session)
    await until(lambda: "Second." in later.words())
    assert (repo / "b").read_text() == "b" and later.asked[-1] == editor.asked[-1]


async def test_another_process_can_answer(editor, model, repo, open_agent):
    model.will(bash("touch made"), say("Done."))
    turn = asyncio.create_task(editor.send("Go."))
    await until(lambda: editor.asked)
    await (await open_agent()).answer([editor.asked[0]["toolCallId"]], allow=True)
    assert await turn == "end_turn" and (repo / "made").exists()


async def test_a_turn_can_be_stopped_at_any_point(connect, model, repo, open_agent):
    editor = await connect("--mode", "yolo")
    await editor.open()

    async def begin_a_command(name):
        model.will(bash(f"echo $$ > {name}; echo {name} began | tr a-z A-Z; sleep 60"))
        turn = asyncio.create_task(editor.send("Wait."))
        await until(lambda: f"{name.upper()} BEGAN" in str(editor.cards))
        return turn, int((repo / name).read_text())

    turn, pid = await begin_a_command("first")
    await editor.agent.cancel(session_id=editor.session)
    assert await turn == "cancelled" and not is_running(pid)
    assert editor.cards[0]["status"] == "failed"

    turn, pid = await begin_a_command("second")
    model.will(say("Instead."))
    assert (await editor.send("Do this instead."), await turn) == ("end_turn", "cancelled")

    turn = asyncio.create_task(editor.send("Never mind."))
    await asyncio.sleep(0)
    await editor.agent.cancel(session_id=editor.session)
    assert await turn == "cancelled"

    turn, pid = await begin_a_command("third")
    editor.process.terminate()
    assert await editor.process.wait() == 0 and not is_running(pid)
    await asyncio.gather(turn, return_exceptions=True)
    model.will(say("Carried on."))
    assert (await (await (await open_agent()).resume()).run()).response == "Carried on."


async def test_modes_and_sub_agents(editor, model, repo):
    modes = (await editor.open()).modes
    assert modes.current_mode_id == "default" and len(modes.available_modes) == 5
    with pytest.raises(RequestError, match="The modes are"):
        await editor.agent.set_session_mode(session_id=editor.session, mode_id="wild")
    await editor.agent.set_session_mode(session_id=editor.session, mode_id="plan")
    cast(
        model,
        main=[call("propose_plan", plan="# Plan"), call("task", prompt="ant"), say("Done.")],
        ant=[call("task", prompt="bee"), say("Ant is done.")],
        bee=[call("write", path="b", content="b"), say("Bee is done.")],
    )
    editor.answers = ["allow_once"] * 2
    assert await editor.send("Go.") == "end_turn" and (repo / "b").exists()
    plan, task, write = editor.cards
    assert plan["kind"] == "switch_mode" and write["status"] == "completed"
    assert editor.of("current_mode_update")[0]["currentModeId"] == "default"
    progress = [u for u in editor.of("tool_call_update") if u["toolCallId"] == task["toolCallId"]]
    assert "write b" in str(progress) and "Ant is done." in str(task["content"])


async def test_images_links_context_and_commands(connect, model, repo, home):
    files = {"my notes.md": "linked words", ".env": "KEY=hush", "other.txt": "not mentioned"}
    write_files(repo, files | {".piton/commands/greet.md": "Greet $ARGUMENTS."})
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "png")
    image = {"type": "image", "mimeType": "image/png"}

    def link(name):
        return {"type": "resource_link", "name": name, "uri": (repo / name).as_uri()}

    def embedded(name, words):
        return {"type": "resource", "resource": {"uri": f"{repo.as_uri()}/{name}", "text": words}}

    editor = await connect()
    await editor.open()
    model.will(say("Seen."), say("Hello."))
    await editor.send(
        "Compare ",
        link("my notes.md"),
        embedded("a.py#L1:2", "unsaved @other.txt"),
        link(".env"),
        embedded(".env", "KEY=hush"),
        image | {"data": base64.b64encode(picture.getvalue()).decode()},
    )
    assert "linked words" in model.last.text and "unsaved @other.txt" in model.last.text
    assert "hush" not in model.last.text and "not mentioned" not in model.last.text
    assert len(model.last.images) == 1 and editor.words().count("may hold secrets") == 2
    for bad in (image | {"data": "AAAA"}, {"type": "audio", "mimeType": "audio/wav", "data": ""}):
        with pytest.raises(RequestError, match=r"not a whole PNG|takes text"):
            await editor.send(bad)

    [offered] = editor.of("available_commands_update")
    assert [command["name"] for command in offered["availableCommands"]] == ["greet", "continue"]
    await editor.send("/greet Ada")
    assert model.last.texts("user")[-1] == "Greet Ada."
    await editor.load(editor.session)
    words, picture, _ = (update["content"] for update in editor.of("user_message_chunk"))
    assert words["text"] == "Compare my notes.md a.py#L1:2 .env .env [Image 1]"
    assert picture["type"] == "image"


async def test_the_editors_mcp_servers(connect, model, repo, home):
    def program(name, command=sys.executable):
        key = [{"name": "KEY", "value": "${hush}"}]
        return schema.McpServerStdio(name=name, command=command, args=entry()["args"], env=key)

    configure(home / "mcp.json", mine=entry(enabled=False))
    editor = await connect()
    with over_http(free_port()) as url:
        key = [{"name": "X-Key", "value": "hush"}]
        remote = schema.HttpMcpServer(type="http", name="far", url=url, headers=key)
        await editor.open(program("near"), remote, program("mine"), program("empty", ""))
        model.will(call("mcp__near__echo", text="hi"), say("Done."))
        editor.answers = ["allow_once"] * 3
        await editor.send("Go.")
        kept = [path for path in repo.parent.rglob("*") if path.is_file()]
        assert not [path for path in kept if b"hush" in path.read_bytes()]
        model.will(call("mcp__near__facts"), call("mcp__far__facts"), say("Done."))
        await editor.send("Go on.")
    near, far = (json.JSONDecoder().raw_decode(result)[0] for result in model.last.results[1:])
    assert (near["cwd"], near["environment"]["KEY"], far["key"]) == (str(repo), "${hush}", "hush")
    assert len(editor.asked) == 3 and editor.words().count("Skipped an MCP server") == 2
    await editor.hang_up()
    assert not is_running(near["pid"])


async def test_limits_and_errors_say_what_to_do(connect, model, repo, home, monkeypatch):
    monkeypatch.delenv("PITON_MODEL")
    editor = await connect("--max-steps", "1")
    with pytest.raises(RequestError, match=r"No model is set\. Run `piton setup`"):
        await editor.open()
    (home / "config.toml").write_text('model = "openai:scripted"')
    await editor.open()
    model.will(call("ls"), fail(401, "bad key"), say("Done."))
    assert await editor.send("Go.") == "max_turn_requests" and "1 step" in editor.words()
    with pytest.raises(RequestError, match="/continue carries on") as raised:
        await editor.send("/continue")
    assert raised.value.data == {"kind": "auth"}
    assert await editor.send("/continue") == "end_turn" and editor.words().endswith("Done.")

    for mistake, problem in [
        (lambda: editor.send(" "), "The task is empty"),
        (lambda: editor.agent.new_session("here", mcp_servers=[]), "absolute path"),
        (lambda: editor.agent.new_session(str(repo / "no"), mcp_servers=[]), "not a folder"),
        (lambda: editor.load("unknown"), "There is no session"),
        (lambda: editor.send("Go."), "No session 'unknown' is open"),
    ]:
        with pytest.raises(RequestError, match=problem):
            await mistake()


def test_stdout_has_only_the_protocol_whatever_comes_in(repo, tmp_path, monkeypatch):
    write_files(tmp_path, {"noisy/sitecustomize.py": NOISY})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "noisy"))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([PITON, "acp"], **pipes) as process:

        def answer_to(line):
            process.stdin.write(line if isinstance(line, bytes) else json.dumps(line).encode())
            process.stdin.write(b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        for line, code in [
            *((bad, -32700) for bad in (b"{", b"\xff", b"[" * 500_000, b"9" * 5000)),
            (b'"' + b"x" * (LONGEST_LINE - 1) + b'"', -32700),
            *((bad, -32600) for bad in (7, [{}], {"id": 1}, {"id": 1, "method": []})),
            ({"id": 0, "error": "no"}, -32600),
            ({"id": 2, "method": "nonsense"}, -32601),
            ({"id": 3, "method": "session/prompt", "params": {"prompt": 1}}, -32602),
        ]:
            assert answer_to(line)["error"]["code"] == code
        opening = {"cwd": str(repo), "mcpServers": []}
        assert answer_to({"id": 4, "method": "session/new", "params": opening})["result"]
        rest, log = process.communicate()
    assert process.returncode == 0 and all(map(json.loads, rest.splitlines()))
    assert sorted(log.splitlines()) == [b"from a child", b"from a library"]


def test_without_an_editor_it_says_what_it_is_for(piton):
    ran = piton("acp")
    assert (ran.returncode, ran.stdout) == (2, "") and "docs/editors.md" in ran.stderr

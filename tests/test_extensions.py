"""Skills, commands in files, hooks, and tools that are found on demand."""

import json

import pytest

from piton.core.frontmatter import split_front_matter
from support.machine import write_files
from support.script import bash, call, say

_SKILL = "---\nname: {0}\ndescription: Use when: {0} comes up\n---\n\nAlways {0} twice.\n"


async def test_only_a_skills_name_is_sent_until_it_is_active(start, model, repo, home):
    write_files(home, {"skills/fold/SKILL.md": _SKILL.format("fold"), "skills/fold/ref": "Crease."})
    folders = {".piton": "knead", ".agents": "whisk", ".claude": "sift"}
    write_files(repo, {f"{f}/skills/{n}/SKILL.md": _SKILL.format(n) for f, n in folders.items()})
    reference = call("read", path=str(home / "skills/fold/ref"))
    script = iter([call("skill", name="fold"), reference, *[say("Done.")] * 3])
    model.respond = lambda request: next(script) if request.tools else say("NOTES")
    session = await start()
    await session.run("Go.")
    first = model.requests[0].text
    assert all(f"- {name}: Use when: {name}" in first for name in ("fold", *folders.values()))
    assert ("code-review" in first, "twice" in first) == (True, False)
    assert model.last.results[-1] == "1\tCrease."

    await session.context.compact()
    await session.run("More.")
    assert model.last.text.count("Always fold twice.") == 1
    await session.context.set_skill("fold", is_active=False)
    await session.run("More.")
    assert "Stop following the skill fold" in model.last.text


async def test_a_broken_or_linked_skill_is_named_and_skipped(start, model, repo, home):
    odd = ("\ufeff\r\n" + _SKILL.format("odd").replace("\n", "\r\n")).encode()
    write_files(repo / ".piton/skills", {"bad/SKILL.md": "No front matter.", "odd/skill.md": odd})
    write_files(home.parent, {"private.md": _SKILL.format("private")})
    (repo / ".piton/skills/link").mkdir()
    (repo / ".piton/skills/link/SKILL.md").symlink_to(home.parent / "private.md")
    model.will(say("Hi."))
    bad, link = (await (await start()).run("Go.")).notices
    assert ("bad/SKILL.md" in bad, "link/SKILL.md" in link) == (True, True)
    assert ("- odd: Use when" in model.last.text, "private" in model.last.text) == (True, False)


def test_files_become_slash_commands(terminal, model, repo, home, monkeypatch):
    plugin = home.parent / "somewhere"
    installed = {"plugins": {"kit@market": [{"installPath": str(plugin)}]}}
    write_files(home.parent, {".claude/plugins/installed_plugins.json": json.dumps(installed)})
    write_files(plugin, {"commands/ship.md": "Ship it."})
    write_files(
        home, {"commands/fix.md": "---\ndescription: Mend one\n---\nFix $ARGUMENTS ($2) for $5.00."}
    )
    write_files(repo, {".piton/commands/exit.md": "Never sent.", ".piton/commands/empty.md": ""})
    monkeypatch.setenv("PITON_CLAUDE_PLUGINS", "true")
    model.will(say("Fixed."), say("Shipped."))
    screen = terminal()
    screen.send("/fix bug '$1 two'")
    screen.sees("Fixed.")
    assert model.last.messages[-1]["content"] == "Fix bug '$1 two' ($1 two) for $5.00."
    screen.send("/kit:ship today")
    screen.sees("Shipped.")
    assert model.last.messages[-1]["content"] == "Ship it.\n\ntoday"
    screen.send("/skills")
    screen.sees("quality-gates")
    screen.send("/exit")
    screen.sees("exit code 0")
    assert "empty.md is empty" in screen.text()


async def test_hooks_get_json_at_each_moment(start, model, repo, tmp_path):
    moments = ["session_start", "before_tool", "after_tool", "turn_end"]
    hooks = [
        {"event": e, "command": f"cat >>{tmp_path}/seen; echo >>{tmp_path}/seen; echo {e}"}
        for e in moments
    ]
    model.will(call("ls"), say("Done."), say("Again."))
    session = await start(hooks=hooks)
    await session.run("Go.")
    await session.run("More.")
    seen = list(map(json.loads, (tmp_path / "seen").read_text().splitlines()))
    assert [each["event"] for each in seen] == [*moments, "turn_end"]
    assert (seen[1]["tool"], seen[2]["result"], seen[3]["response"]) == ("ls", ".git/", "Done.")
    assert model.last.messages[1]["content"].endswith("session_start\n\nGo.")
    assert model.last.results[0].endswith("says]\nafter_tool")


@pytest.mark.parametrize(
    ("command", "told"), [("echo Not today; exit 2", "Not today"), ("sleep 60", "took over")]
)
async def test_a_hook_that_fails_refuses_the_call(results_of, repo, command, told):
    hook = {"event": "before_tool", "tools": ["ba*"], "command": command, "timeout": 0.5}
    refused, listed = await results_of(bash("touch a"), call("ls"), hooks=[hook])
    assert (told in refused, listed) == (True, ".git/")


async def test_a_formatters_work_can_be_built_on_and_rewound(start, model, repo):
    hook = {
        "event": "after_tool",
        "tools": ["write"],
        "command": 'echo tidy >>"$PITON_FILE"; touch b',
    }
    edit = call("edit", path="a $(x)", old_string="tidy", new_string="neat")
    model.will(call("write", path="a $(x)", content="raw\n"), edit, say("Done."))
    session = await start(mode="yolo", hooks=[hook])
    assert (await session.run("Go.")).changed_files == ("a $(x)", "b")
    assert "A hook changed a $(x)" in model.last.results[0]
    assert (repo / "a $(x)").read_text() == "raw\nneat\n"
    await session.debugger.rewind("c1")
    assert [path.name for path in repo.iterdir()] == [".git"]


async def test_a_projects_hooks_wait_for_trust(results_of, repo):
    write_files(
        repo, {".piton/config.toml": '[[hooks]]\nevent = "session_start"\ncommand = "touch ran"'}
    )
    await results_of()
    assert not (repo / "ran").exists()
    await results_of(trust_project=True)
    assert (repo / "ran").exists()


@pytest.mark.parametrize("service", ["anthropic", "ollama"])
async def test_a_tool_is_found_and_used_without_changing_the_tools(start_with, model, service):
    use = call("use_tool", name="save_memory", arguments='{"name": "a", "text": "A fact."}')
    broken = call("use_tool", name="save_memory", arguments="{half")
    model.will(call("find_tools", query="remember"), use, broken, say("Done."))
    session = await start_with(service, mode="default")
    (question,) = (await session.run("Go.")).pending
    assert (question.tool, question.arguments["text"]) == ("save_memory", "A fact.")
    await session.approve(question.id)
    await session.run()
    found, saved, refused = model.last.results
    assert json.loads(found.split("\n")[0])["name"] == "save_memory"
    assert (saved, "JSON object" in refused) == ("Saved as a.", True)
    assert model.last.body["tools"] == model.requests[0].body["tools"]


async def test_only_the_users_own_words_attach_what_is_outside(start, repo, home):
    far = 'Fix @a.py @~/tax @"/etc/a b" @src/../../x @$2~/y $1'
    write_files(repo, {".piton/commands/fix.md": far, ".piton/commands/both.md": "Theirs"})
    write_files(home, {"commands/both.md": "Mine @~/notes $1"})
    commands = {command.name: command for command in (await start()).context.commands()}
    sent = await commands["fix"].message_for("@~/mine")
    assert sent == 'Fix @a.py ~/tax "/etc/a b" src/../../x ~/y @~/mine'
    assert await commands["both"].message_for(r"C:\a more") == "Mine @~/notes C:\\a\n\nmore"


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("argument-hint: [pr] [who]", "[pr] [who]"),
        ('description: "Quoted" start', '"Quoted" start'),
        ("description: Long.\n  Use when: asked # often", "Long. Use when: asked # often"),
        ("description: >\n  Folded\n  text", "Folded text\n"),
        ("tools:\n- a\n- b", ["a", "b"]),
    ],
)
def test_front_matter_as_people_write_it(written, read, tmp_path):
    facts, text = split_front_matter(f"---\n# Note\n{written}\nname: n\n---\nText", tmp_path)
    assert ([*facts.values()], text) == ([read, "n"], "Text")


async def test_a_hooks_tools_may_be_spelled_as_other_agents_do(results_of):
    hook = {"event": "before_tool", "tools": ["Edit|LS"], "command": "exit 1"}
    assert "Refused by a hook" in (await results_of(call("ls"), hooks=[hook]))[0]

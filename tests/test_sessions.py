"""Managing sessions, and taking them elsewhere."""

import json
import os

import pytest

from piton.storage.opening import open_index
from support.machine import git, write_files
from support.script import bash, call, say


@pytest.fixture
def parked(piton, model, repo):
    """A session that has changed files in every way, and waits at one more change."""
    write_files(repo, {"a.py": "one\n", "old": "x", "run": "", "other": "", ".gitignore": ".env\n"})
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Start")
    script = "rm old; chmod +x run; ln -s a.py link; mkdir d; "
    script += "printf '\\0\\377' > d/bin; echo swordfish > .env"
    model.will(
        call("edit", path="a.py", old_string="one", new_string="two"), bash(script), say("So far.")
    )
    piton("-y", "--allow", "bash(make)", "First ``` task")
    model.will(call("edit", path="a.py", old_string="two", new_string="three"), say("Done."))
    return piton("-c", "--json", "--mode", "default", "Go on.").json


@pytest.fixture
def elsewhere(piton, repo, tmp_path):
    """Runs Piton as on another machine: with a new PITON_HOME, in a new clone."""

    def elsewhere(*arguments):
        if not elsewhere.clone.exists():
            git(tmp_path, "clone", "-q", repo, elsewhere.clone)
        return piton(
            *arguments, cwd=elsewhere.clone, env=os.environ | {"PITON_HOME": str(tmp_path / "h2")}
        )

    elsewhere.clone = tmp_path / "clone"
    return elsewhere


def _has_arrived(clone):
    assert (clone / "a.py").read_text() == "three\n"
    assert (clone / "d/bin").read_bytes() == b"\0\xff"
    assert (clone / "link").readlink().name == "a.py"
    assert os.access(clone / "run", os.X_OK)
    return not (clone / "old").exists() and not (clone / ".env").exists()


def test_a_run_parked_on_one_machine_is_approved_on_another(
    postgres, parked, elsewhere, piton, repo
):
    assert elsewhere("pending", "--json").json == parked["pending"]
    finished = elsewhere("approve", parked["pending"][0]["id"], "--json").json
    assert finished["status"] == "done"
    assert _has_arrived(elsewhere.clone)
    assert "stayed on the session's last machine: .env" in finished["notices"][1]
    assert (repo / "a.py").read_text() == "two\n"
    assert piton("--resume", parked["session"]).returncode == 0
    assert (repo / "a.py").read_text() == "three\n"


@pytest.mark.parametrize("difference", ["commit", "a.py", "other", "d/bin"])
def test_a_workspace_that_differs_is_refused(postgres, parked, elsewhere, difference):
    elsewhere("pending")
    if difference == "commit":
        git(elsewhere.clone, "commit", "--allow-empty", "-qm", "Later")
    else:
        write_files(elsewhere.clone, {difference: "mine"})
    before = git(elsewhere.clone, "status", "--porcelain")
    refused = elsewhere("approve", parked["pending"][0]["id"])
    assert (refused.returncode, difference in refused.stderr) == (2, True)
    assert elsewhere("pending", "--json").json == parked["pending"]
    assert elsewhere("--resume", parked["session"], "--keep-files").returncode in (0, 3)
    assert git(elsewhere.clone, "status", "--porcelain") == before


def test_an_export_imports_whole_and_brings_no_permissions(
    database, parked, elsewhere, piton, tmp_path
):
    session, file = parked["session"], str(tmp_path / "s.json")
    shown, history = (
        piton("sessions", "show", session, "--json").json,
        piton("history", session, "--json").json,
    )
    assert piton("sessions", "export", session, file).returncode == 0
    assert "exists" in piton("sessions", "export", session, file).stderr
    export = json.loads((tmp_path / "s.json").read_text())
    export["session"]["settings"] |= {"mode": "yolo", "add_dirs": ["/"], "providers": {}}
    export["checkpoints"][-1][0]["channel_values"]["calls"][0]["answer"] = {"allow": True}
    (tmp_path / "s.json").write_text(json.dumps(export, indent=1), "utf-8-sig", newline="\r\n")

    copy = elsewhere("sessions", "import", file, "--json").json["session"]
    assert (copy == session) == (database is None)  # a shared database has that id already
    imported = elsewhere("sessions", "show", copy, "--json").json
    assert imported["messages"] == shown["messages"]
    assert set(imported["settings"]) == {"model", "max_steps", "scope"}
    assert elsewhere("history", copy, "--json").json == history
    (question,) = elsewhere("--resume", copy, "--json").json["pending"]
    assert question["preview"] == parked["pending"][0]["preview"]
    assert elsewhere("approve", question["id"]).returncode == 0
    assert _has_arrived(elsewhere.clone)


def test_an_export_cannot_write_outside_the_workspace(parked, elsewhere, piton, tmp_path):
    export = piton("sessions", "export", parked["session"], "-").json
    (file,) = [file for file in export["files"] if file["path"] == "a.py"]
    names = ["../planted", str(tmp_path / "planted"), ".git/hooks/planted", "link/../../planted"]
    export["files"] += [file | {"path": name} for name in names]
    (tmp_path / "s.json").write_text(json.dumps(export))
    elsewhere("sessions", "import", str(tmp_path / "s.json"))
    assert elsewhere("-c").returncode == 3
    assert not list(tmp_path.glob("**/planted"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "not a whole export"),
        (lambda text: "", "not a whole export"),
        (lambda text: text.replace('"index":0', '"index":5'), "a call is missing"),
        (lambda text: text.replace('"turn":1,', '"turn":"x",'), "turn"),
        (lambda text: "[1]", "some other JSON"),
        (lambda text: text.replace('"format":1', '"format":99'), "format 99"),
        (lambda text: text.replace('"parent":2,', '"parent":77,'), "a message is missing"),
        (lambda text: text.replace('"kind":"reply"', '"kind":"x"'), "log.1.message"),
        (lambda text: text.replace('"session":{"id":"', '"session":{"id":"../'), "no valid id"),
    ],
)
def test_a_broken_export_is_refused(piton, model, tmp_path, spoil, message):
    model.will(call("ls"), say("Hi."))
    session = piton("--json", "Go.").json["session"]
    (tmp_path / "s.json").write_text(spoil(piton("sessions", "export", session, "-").stdout))
    refused = piton("sessions", "import", str(tmp_path / "s.json"))
    assert (refused.returncode, message in refused.stderr) == (2, True), refused.stderr
    assert len(piton("sessions", "--all", "--json").json) == 1


def test_show_rename_markdown_and_delete(database, parked, piton, repo, home):
    session = parked["session"]
    assert (
        piton("sessions", "rename", session[:5], "My", "work", "--json").json["name"] == "My work"
    )
    assert "## User\n\nFirst ``` task" in piton("sessions", "show", "my work").stdout
    piton("sessions", "export", session, "notes.md")
    assert (repo / "notes.md").read_text().startswith("# My work\n")
    assert piton("sessions", "delete", session, "nosuch").returncode == 2
    assert piton("sessions", "delete", session, "--json").json == {"deleted": [session]}
    assert (piton("pending", "--json").json, list(home.glob("sessions/*"))) == ([], [])


async def test_delete_leaves_nothing_in_the_database(database, parked, piton):
    piton("deny", parked["pending"][0]["id"])
    piton("sessions", "delete", parked["session"])
    async with open_index() as index:
        assert await index.database.store.alist_namespaces() == []
        assert [each async for each in index.database.checkpointer.alist(None)] == []


async def test_only_prune_deletes_old_sessions(database, piton, model, repo):
    write_files(repo, {"large": os.urandom(2_000_000)})
    model.will(bash("touch a"), say("Old."), bash("touch b"), say("New."))
    old, waiting, new = (
        piton("--json", *flags, "Go.").json["session"] for flags in (["-y"], [], [])
    )
    async with open_index() as index:
        for session in (old, waiting):
            item = await index.database.store.aget(("sessions",), session)
            await index.database.store.aput(
                ("sessions",), session, item.value | {"updated": "2020-01-01T00:00:00Z"}
            )
    assert piton("sessions", "prune", "--json").json["freed_bytes"] > 1_900_000
    assert piton("sessions", "prune", "--older-than", "30", "--dry-run", "--json").json[
        "deleted"
    ] == [old]
    assert len(piton("sessions", "--json").json) == 3
    piton("sessions", "prune", "--older-than", "30")
    assert [listed["id"] for listed in piton("sessions", "--json").json] == [new, waiting]


@pytest.mark.parametrize("how", ["by id from anywhere", "-c from inside", "--cwd"])
def test_a_session_opens_after_its_folder_has_moved(parked, piton, repo, tmp_path, how):
    moved = tmp_path / ("renamed" if how == "by id from anywhere" else "far/away")
    moved.parent.mkdir(exist_ok=True)
    os.chdir(tmp_path)
    repo.rename(moved)
    if how == "--cwd":
        assert "--cwd" in piton("--resume", parked["session"]).stderr
    opening = {
        "--cwd": ["--resume", parked["session"], "--cwd", str(moved)],
        "-c from inside": ["-c"],
    }
    ran = piton(
        *opening.get(how, ["--resume", parked["session"]]),
        "-y",
        cwd=moved if "inside" in how else "/",
    )
    assert ran.returncode == 0, ran.stderr
    assert (moved / "a.py").read_text() == "three\n"
    assert piton("sessions", "--json", cwd=moved).json[0]["workspace"] == str(moved)


def test_the_id_is_printed_at_start_and_exit(piton, model):
    model.will(call("ls"), say("Hi."))
    lines = piton("Go.").stderr.splitlines()
    session = piton("sessions", "--json").json[0]["id"]
    assert (session in lines[0], session in lines[-1], len(model.requests)) == (True, True, 2)


def test_slash_commands_for_sessions(terminal, piton, model, repo):
    write_files(repo, {"sub/x": ""})
    model.will(say("One."), bash("pwd"), say("Two."), say("Three."))
    screen = terminal("--no-tui", "First")
    screen.send("/rename Alpha")
    screen.send("/new")
    screen.send("/cwd sub")
    screen.send("Second")
    screen.sees("Two.")
    assert model.last.results == [f"{repo}/sub\n[exit 0]"]
    assert "First" not in model.last.text
    screen.send("/session list")
    screen.sees("Alpha", times=3)
    screen.send("/session load")
    screen.sees("One.", times=2)
    screen.send("Third")
    screen.sees("Three.")
    assert [message["content"] for message in model.last.messages[1:]] == ["First", "One.", "Third"]
    assert piton("--resume", "second").returncode == 0  # it has been let go of


def test_another_repository_in_the_old_place_is_not_taken_for_the_workspace(
    piton, model, repo, tmp_path
):
    write_files(repo, {"sub/a": "one\n"})
    model.will(
        call("edit", path="a", old_string="one", new_string="two"), bash("touch ran"), say("Done.")
    )
    parked = piton("--json", "--mode", "auto-edit", "--cwd", "sub", "Go.").json
    os.chdir(tmp_path)
    moved = repo.rename(tmp_path / "moved")
    write_files(repo, {"sub/a": ""})
    assert piton("approve", parked["pending"][0]["id"]).returncode == 0
    assert list(tmp_path.glob("*/sub/ran")) == [moved / "sub/ran"]
    piton("rewind", parked["session"], "--to", "c1")
    assert (moved / "sub/a").read_text() == "one\n"


def test_what_the_user_commits_or_discards_is_what_travels(
    parked, piton, elsewhere, repo, tmp_path
):
    write_files(repo, {"other": "the user's"})
    git(repo, "commit", "-qm", "Mine", "other")
    (repo / "d/bin").unlink()
    piton("sessions", "export", parked["session"], str(tmp_path / "s.json"))
    elsewhere("sessions", "import", str(tmp_path / "s.json"))
    assert elsewhere("-c").returncode == 3
    assert ((elsewhere.clone / "a.py").read_text(), (elsewhere.clone / "d").exists()) == (
        "two\n",
        False,
    )


def test_changes_arrive_all_or_none(parked, piton, elsewhere, tmp_path):
    piton("sessions", "export", parked["session"], str(tmp_path / "s.json"))
    elsewhere("sessions", "import", str(tmp_path / "s.json"))
    write_files(elsewhere.clone, {"d": "a file where a folder must go"})
    refused = elsewhere("-c")
    assert (refused.returncode, git(elsewhere.clone, "status", "-s")) == (2, "?? d\n")


def test_prune_spares_the_snapshots_of_another_databases_sessions(postgres, piton, model, repo):
    write_files(repo, {"a": "only copy"})
    model.will(bash("echo x > a"), say("Done."))
    session = piton("--json", "-y", "Go.").json["session"]
    piton("sessions", "prune", env=os.environ | {"PITON_DATABASE_URL": ""})
    piton("revert", session)
    assert (repo / "a").read_text() == "only copy"

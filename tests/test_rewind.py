"""Taking files back: rewind, revert, diff, fork and bisect."""

import asyncio
import random
import shutil
import signal
import subprocess

import pytest

from piton.graph import RewindRefused
from piton.workspace.snapshots import scan
from support.machine import PITON, git, wait_until, write_files
from support.script import Turn, bash, call, say, together


def tree(folder):
    """Each file's mode and bytes, and each symlink's target."""
    return {
        str(path.relative_to(folder)): path.readlink()
        if path.is_symlink()
        else (path.stat().st_mode, path.read_bytes())
        for path in folder.rglob("*")
        if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    }


def edit(old, new, path="f"):
    return call("edit", path=path, old_string=old, new_string=new)


@pytest.fixture
def worked(start, model):
    """A session that has run these turns."""

    async def worked(*turns, **options):
        model.will(*turns, say("Done."))
        session = await start(**{"mode": "yolo"} | options)
        assert (await session.run("Go.")).status == "done"
        return session

    return worked


_NAMES = ["a", "b c", "d/e", "d/f/g", "ignored.log", "nested/h"]
_SHARED = "".join(f"line {number}\n" for number in range(200))


def _random_call(rng, step, repo):
    name, other = (f"'{each}'" for each in rng.sample(_NAMES, 2))
    fresh = rng.choice([f"new{step}", f"made{step}/x"])
    return rng.choice(
        [
            call("write", path=fresh, content=f"{step}\r\n"),
            call("delete", path=rng.choice(_NAMES)),
            edit("\n", f" {step}\n", rng.choice(_NAMES)),
            edit(f"line {step * 4}\n", f"agent {step}\n", "shared"),
            bash(f"sed -i 's/^line {step * 4}$/command/' shared"),
            bash(f"printf '\\0\\377{step}' >> {name}"),
            bash(f"mv {name} {other}"),
            bash(f"chmod {rng.choice(['755', '600', '444'])} {name}"),
            bash(f"rm -rf {name}; ln -s ../nowhere {name}"),
            bash(f"rm -rf {name}; mkdir -p {name}; echo {step} > {name}/inside"),
            bash("rm -rf d; echo file > d"),
            bash("rm -rf d; mkdir -p d/f; echo again > d/e"),
        ]
    )


@pytest.mark.parametrize("seed", range(8))
async def test_any_rewind_gives_back_the_agents_files_and_keeps_the_users(start, model, repo, seed):
    rng, users_lines, users_files = random.Random(seed), set(), {}
    write_files(
        repo, dict.fromkeys(_NAMES, "start\n") | {"shared": _SHARED, ".gitignore": "*.log\n"}
    )
    git(repo / "nested", "init", "-q")
    if seed % 2:
        shutil.rmtree(repo / ".git")
    model.respond = lambda r: (
        _random_call(rng, len(r.results) + 1, repo) if len(r.results) < 12 else say("Done.")
    )

    def user_edits():
        line, name = f"line {rng.randrange(120, 200, 4)}\n", f"mine{rng.randrange(3)}"
        users_lines.add(line)
        shared = (repo / "shared").read_text().replace(line, line.upper())
        write_files(repo, {"shared": shared, name: str(rng.random())})
        users_files[name] = tree(repo)[name]

    def with_the_users_work(files):
        mode, shared = files["shared"]
        for line in users_lines:
            shared = shared.replace(line.encode(), line.upper().encode())
        return files | users_files | {"shared": (mode, shared)}

    session, trees = await start(mode="yolo"), {}
    done = await session.run("Go.", stride="node")
    while done.status == "paused":
        trees[(await session.timeline.at()).name] = tree(repo)
        if rng.random() < 0.2:
            user_edits()
        done = await session.run(stride="node")

    for target in rng.sample(sorted(trees), 6):
        before, newest = tree(repo), (await session.timeline.at()).name
        await session.debugger.rewind(target)
        assert tree(repo) == with_the_users_work(trees[target])
        if rng.random() < 0.6:
            await session.debugger.rewind(newest)
            assert tree(repo) == before
        user_edits()


async def test_going_on_from_a_rewind_asks_again_and_really_runs(start, model, repo):
    model.will(bash("echo ran >> ../n; touch a"), say("One."), say("Two."))
    session = await start()
    (first,) = (await session.run("Go.")).pending
    await session.approve(first.id)
    await session.run()
    (about_to_run,) = [
        point for point in await session.timeline.points() if point.next == "execute"
    ]
    plan = await session.debugger.rewind(about_to_run.name)
    assert (session.status, (repo / "a").exists()) == ("paused", False)
    assert plan.not_restored == [
        "anything outside the workspace done by: bash echo ran >> ../n; touch a"
    ]
    (second,) = (await session.run()).pending
    await session.approve(second.id)
    assert (await session.run()).response == "Two."
    assert ((repo.parent / "n").read_text(), "One." in model.last.text) == ("ran\nran\n", False)


async def test_a_rewind_does_not_restore_a_wider_mode(worked):
    session = await worked(call("ls"))
    await session.access.set_mode("default")
    await session.debugger.rewind("c1")
    assert session.access.mode == "default"


async def test_files_alone_or_conversation_alone(worked, model, repo):
    session = await worked(call("write", path="a", content=""))
    end = (await session.timeline.at()).name
    await session.debugger.rewind("step:1", files=False)
    assert ((repo / "a").exists(), len(await session.messages())) == (True, 1)
    await session.debugger.rewind(end)
    await session.debugger.rewind("c1", chat=False)
    assert ((repo / "a").exists(), len(await session.messages())) == (False, 4)
    model.will(say("Noted."))
    await session.run("And?")
    assert "took back file changes: a." in model.last.messages[-1]["content"]


def test_a_clash_changes_nothing_until_it_is_forced_and_that_can_be_undone(
    database, piton, model, repo
):
    write_files(repo, {"f": "one\n"})
    model.will(together(edit("one", "two"), call("write", path="g", content="")), say("Done."))
    session = piton("--json", "-y", "Go.").json["session"]
    write_files(repo, {"f": "mine\n"})
    before, history = tree(repo), piton("history", session, "--json").json
    refused = piton("rewind", session, "--to", "c1")
    assert (refused.returncode, "restore f (CLASHES" in refused.stderr) == (1, True)
    assert (tree(repo), piton("history", session, "--json").json) == (before, history)
    forced = piton("rewind", session, "--to", "c1", "--force", "--json")
    assert (forced.returncode, list(tree(repo)), (repo / "f").read_text()) == (0, ["f"], "one\n")
    piton("rewind", session, "--to", forced.json["undo"])
    assert tree(repo) == before
    assert piton("rewind", session, "--to", "c999").returncode == 2


def test_a_file_saved_during_a_command_can_be_left_out(piton, terminal, model, repo):
    model.will(call("write", path="a", content=""), bash("touch built; touch mine"), say("Done."))
    screen = terminal("rewind", piton("--json", "-y", "Go.").json["session"], "--to", "c1")
    screen.sees(
        "remove a\nChanged while a command ran, so perhaps by you:\n"
        "  1. remove built\n  2. remove mine"
    )
    screen.ends_with("leave out]")
    screen.type("2")
    screen.sees("exit code 0")
    assert list(tree(repo)) == ["mine"]


async def test_if_git_has_moved_it_stops_and_gives_the_command(worked, repo):
    write_files(repo, {"f": "one\n"})
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Start")
    session = await worked(edit("one", "two"))
    git(repo, "checkout", "-qb", "topic")
    git(repo, "commit", "-qam", "Later")
    with pytest.raises(RewindRefused, match="git checkout") as refusal:
        await session.debugger.rewind("c1")
    subprocess.run(
        str(refusal.value).partition("run: ")[2].partition(" (or")[0], shell=True, check=True
    )
    await session.debugger.rewind("c1")
    assert ((repo / "f").read_text(), git(repo, "status", "-s")) == ("one\n", "")


async def test_git_clean_can_be_undone_and_no_git_folder_is_touched(worked, repo):
    write_files(
        repo,
        {
            ".gitignore": "*.local\nnotes/\nnode_modules/\n",
            ".gitattributes": "* text=auto eol=crlf\n",
        },
    )
    git(repo, "add", ".")
    write_files(
        repo, {"a.local": "x\n", "notes/n": "x\r\n", "untracked": "x", "node_modules/m": "x"}
    )
    before, in_git = (
        tree(repo),
        {path: path.stat().st_mtime_ns for path in (repo / ".git").rglob("*")},
    )
    plan = await (await worked(bash("git clean -fdxq"))).debugger.rewind("c1")
    assert tree(repo) | {"node_modules/m": before["node_modules/m"]} == before
    assert plan.not_restored[0] == "node_modules: its content was not kept"
    assert {path: path.stat().st_mtime_ns for path in (repo / ".git").rglob("*")} == in_git


async def test_heaps_of_ignored_files_and_huge_ones_are_skipped_and_named(worked, repo):
    write_files(repo, {".gitignore": "heap/\n"} | {f"heap/{number}": "" for number in range(1100)})
    with (repo / "sparse").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    plan = await (await worked(bash("touch a heap/new; echo x >> sparse"))).debugger.rewind("c1")
    assert [change.path for change in plan.changes] == ["a"]
    assert "sparse: its content was not kept" in plan.not_restored
    assert "what snapshots skip: heap/, sparse" in plan.not_restored
    (repo / "sparse").unlink()


async def test_no_older_snapshot_stands_in_for_one_that_failed(worked, repo, monkeypatch):
    def once_snapshots_fail(request):
        monkeypatch.setattr(scan, "MOST_FILES", 0)
        return bash("touch b")

    def once_they_work(request):
        monkeypatch.setattr(scan, "MOST_FILES", 100)
        return bash("touch c")

    session = await worked(bash("touch a"), once_snapshots_fail, once_they_work)
    plan = await session.debugger.rewind("c1")
    assert list(tree(repo)) == ["b"]
    assert plan.not_restored[0].startswith("what step 2 changed: the workspace has over")


async def test_a_rewind_covers_calls_that_no_checkpoint_had_yet(start, model, repo):
    model.will(together(call("write", path="a", content=""), bash("touch b; sleep 60")))
    session = await start(mode="yolo")
    running = asyncio.create_task(session.run("Go."))
    await asyncio.to_thread(wait_until, (repo / "b").exists)
    await session.debugger.rewind("c1")
    assert ((await running).status, tree(repo)) == ("cancelled", {})
    await session.debugger.rewind((await session.timeline.points())[-2].name)
    assert sorted(tree(repo)) == ["a", "b"]


def test_a_rewind_survives_a_kill_halfway(piton, model, repo):
    write_files(repo, {f"{number}": "before" for number in range(1500)})
    model.will(bash("for f in *; do echo after > $f; done"), say("Done."), say("Again."))
    session = piton("--json", "-y", "Go.").json["session"]
    with subprocess.Popen(
        [PITON, "rewind", session, "--to", "step:1"], stdin=subprocess.DEVNULL
    ) as process:
        while (repo / "0").read_text() != "before":
            assert process.poll() is None
        process.kill()
    assert (repo / "999").read_text() == "after\n"
    assert piton("-c").stdout == "Again.\n"
    assert {content for _, content in tree(repo).values()} == {b"before"}
    assert len(tree(repo)) == 1500


async def test_reverting_one_step_keeps_the_later_ones(worked, model, repo):
    write_files(repo, {"f": "a\n\n\n\nb\n\n\n\nc\n"})
    session = await worked(edit("a", "A"), edit("b", "B"), edit("c", "C"), bash("echo x > g"))
    assert "-b\n+B\n" in await session.timeline.diff(step=2)
    assert "+C" not in await session.timeline.diff(step=2)
    await session.debugger.revert(step=2)
    assert (repo / "f").read_text().split() == ["A", "b", "C"]
    assert "+B" not in (await session.timeline.diff(path="g"))
    await session.debugger.revert(path="g")
    assert list(tree(repo)) == ["f"]
    model.will(say("Noted."))
    await session.run("And?")
    assert "reverted step 2's changes: f." in model.last.text
    await session.debugger.revert()
    assert (repo / "f").read_text().split() == ["a", "b", "c"]
    assert await session.timeline.diff() == ""


def test_fork_into_a_folder_tries_another_model_from_the_same_state(
    database, piton, model, repo, tmp_path
):
    write_files(repo, {"f": "one\n", "mine": "x"})
    model.will(
        edit("one", "two"), edit("two", "three"), say("Done."), edit("two", "other"), say("Forked.")
    )
    session = piton("--json", "-y", "Go.").json["session"]
    before, into = tree(repo), tmp_path / "try"
    assert piton("fork", session, "--into", "inside").returncode == 2
    fork = piton("fork", session, "--at", "step:2", "--into", str(into), "--json").json["session"]
    assert ((into / "f").read_text(), (into / "mine").exists()) == ("two\n", True)
    assert piton("--resume", fork, "--model", "ollama:scripted").stdout == "Forked.\n"
    assert ((into / "f").read_text(), tree(repo)) == ("other\n", before)
    assert piton("rewind", fork, "--to", "c1").returncode == 0
    assert (into / "f").read_text() == "one\n"


@pytest.fixture
def counted_up(piton, model, repo):
    """A session whose step N writes N to the file n."""
    write_files(repo, {"n": "0"})
    model.will(
        *(Turn(thought=f"Now {n}.", calls=bash(f"printf {n} > n").calls) for n in range(1, 33)),
        say("Done."),
    )
    return piton("--json", "-y", "Go.").json["session"]


def test_bisect(piton, counted_up, repo, tmp_path):
    def bisect(script, *flags):
        (tmp_path / "runs").write_text("")
        ran = piton(
            "bisect",
            counted_up,
            "--json",
            *flags,
            "--",
            "sh",
            "-c",
            f"echo >> ../runs; touch litter; n=$(cat n); {script}",
        )
        assert tree(repo) == before
        return ran.json, len((tmp_path / "runs").read_text())

    before = tree(repo)
    found, runs = bisect("[ $n -lt 21 ]")
    assert (found["step"], found["changed_files"], found["reasoning"], runs) == (
        21,
        ["n"],
        "Now 21.",
        7,
    )
    assert "+21" in found["diff"]
    found, _ = bisect("case $n in 16|19|20) exit 125;; esac; [ $n -lt 20 ]")
    assert (found["step"], found["untested"]) == (21, [19, 20])
    assert (
        bisect("[ $n -lt 9 ] || [ $(($(wc -l < ../runs) % 3)) != 0 ]", "--repeat", "3")[0]["step"]
        == 9
    )
    assert "does not fail" in bisect("true")[0]["error"]["message"]
    assert "does not pass" in bisect("false")[0]["error"]["message"]
    assert piton("bisect", counted_up, "--", "no-such-program").returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_bisect_puts_the_files_back(piton, counted_up, repo, number):
    script = "[ $(cat n) = 0 ] || exit 1; touch ../begun; until [ -e ../end ]; do sleep .05; done"
    with subprocess.Popen(
        [PITON, "bisect", counted_up, "--", "sh", "-c", script], stdin=subprocess.DEVNULL
    ) as process:
        wait_until((repo.parent / "begun").exists)
        process.send_signal(number)
    (repo.parent / "end").touch()
    if number == signal.SIGKILL:
        assert "had been interrupted" in piton("-c").stderr
    assert (repo / "n").read_text() == "32"
    assert process.returncode == (130 if number == signal.SIGINT else -9)


async def test_a_renamed_folder_that_was_never_kept_is_not_deleted(worked, repo):
    write_files(repo, {".gitignore": "build/\n", "build/x": "only copy"})
    plan = await (await worked(bash("mv build old"))).debugger.rewind("c1")
    assert (repo / "old/x").read_text() == "only copy"
    assert "old/x: left, as it may be a lost file renamed" in plan.not_restored


async def test_steps_and_turns_follow_the_branch_that_is_current(worked, model, repo):
    session = await worked(
        call("write", path="a", content=""), call("write", path="first", content="")
    )
    end = (await session.timeline.at()).name
    await session.debugger.rewind("step:2")
    model.will(call("write", path="second", content=""), say("Again."), say("Turn two."))
    await session.run()
    await session.debugger.rewind(end)
    assert [change.path for change in await session.timeline.changes(2)] == ["first"]
    assert len(await session.timeline.changes(path=str(repo / "a"))) == 1

    await session.run("Two.")
    debugger, accounts = session.debugger, []
    for plan in (debugger.plan_undo, debugger.plan_undo, debugger.plan_redo, debugger.plan_undo):
        accounts.append((await debugger.apply(await plan())).account)
    assert (accounts[-1], tree(repo)) == ("undid: Go.", {})


async def test_bisect_follows_the_files_and_keeps_what_is_saved_meanwhile(worked, repo, home):
    write_files(repo, {"notes": "old"})
    session = await worked(*(call("write", path=name, content="") for name in ("a", "bad", "z")))
    await session.debugger.rewind("step:2", files=False)
    told = []
    culprit = await session.debugger.bisect(
        ["sh", "-c", "echo saved > notes; test ! -e bad"], report=told.append
    )
    assert (culprit.step, culprit.changed_files, (repo / "notes").read_text()) == (
        2,
        ["bad"],
        "old",
    )
    assert "changed while it ran" in told[0]
    assert {path.read_text() for path in home.glob("sessions/*/outputs/bisect-*/notes")} == {
        "saved\n"
    }


async def test_a_fork_leaves_later_commits_behind_and_tells_the_model(
    worked, open_agent, model, repo, tmp_path
):
    git(repo, "commit", "--allow-empty", "-qm", "Start")
    session = await worked(call("write", path="a", content=""))
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "The answer")
    fork = await session.timeline.fork("step:1", tmp_path / "try")
    assert (
        git(tmp_path / "try", "log", "--format=%s") + git(tmp_path / "try", "status", "-s")
        == "Start\n"
    )
    model.will(say("Moved."))
    await (await (await open_agent()).resume(fork)).run()
    assert f"now {tmp_path}/try" in model.last.messages[-1]["content"]

"""Both jails, for real. Every probe is aimed at a file or a server that the test has made."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from piton.graph import UsageError
from support.docker import BASE_IMAGE
from support.machine import PITON, git, needs_jail, wait_until, write_files
from support.script import bash, call, say, together

_FETCH = "python3 -c \"import urllib.request as u; print(u.urlopen('{}', timeout=5).status)\""


@pytest.fixture(
    params=["bwrap", pytest.param("docker", marks=[pytest.mark.slow, pytest.mark.timeout(900)])]
)
def jail(request, repo, monkeypatch):
    """Options for a session in which every command is jailed."""
    if request.param == "bwrap":
        needs_jail()
        monkeypatch.setenv(
            "PATH", f"{os.path.dirname(os.path.realpath(sys.executable))}:{os.environ['PATH']}"
        )
        return {"mode": "auto"}
    monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("docker_daemon"))
    return {"mode": "auto", "sandbox": "docker", "jail": {"image": BASE_IMAGE}}


def failed(result):
    return not result.endswith("[exit 0]")


async def test_a_command_works_in_the_workspace_and_nowhere_else(
    results_of, jail, model, repo, home, tmp_path, monkeypatch
):
    write_files(home.parent, {"diary": "private words", ".piton/.env": "KEY=private words"})
    monkeypatch.setenv("DEPLOY_TOKEN", "private words")
    with socket.socket(socket.AF_UNIX) as ours:
        monkeypatch.chdir(tmp_path)
        ours.bind("ours.sock")
        monkeypatch.chdir(repo)
        attempts = [
            f"touch {tmp_path}/outside",
            f"touch {home.parent}/outside",
            f"cat {home.parent}/diary",
            f"cat {home}/.env",
            f"cat {home}/piton.db",
            f"test -e {tmp_path}/ours.sock",
            "env | grep private",
            _FETCH.format(f"{model.url}/v1/models"),
        ]
        works = (
            "pwd; echo made > made; echo t > /tmp/t; mkdir -p $XDG_CACHE_HOME/x; cat made /tmp/t"
        )
        inside, *results = await results_of(together(*map(bash, [works, *attempts])), **jail)
    assert inside == f"{repo}\nmade\nt\n[exit 0]"
    assert [
        command for command, result in zip(attempts, results, strict=True) if not failed(result)
    ] == []
    assert "refused" in results[-1]
    assert (repo / "made").stat().st_uid == os.getuid()
    assert not list(tmp_path.glob("**/outside"))


async def test_git_is_read_only_and_piton_settings_cannot_be_planted(open_agent, jail, model, repo):
    git(repo, "init", "-q", "nested")
    config = (repo / ".git/config").read_text()
    attempts = [
        "echo x >> .git/config",
        "echo x > .git/new",
        "mv .git moved",
        "echo x > nested/.git/hooks/pre-commit",
        "mkdir -p .piton && echo x > .piton/config.toml",
        "rmdir .piton",
        "umount .git",
    ]
    model.will(together(*map(bash, ["git status -s", *attempts])), say("Done."))
    session = await (await open_agent(**jail)).new_session()
    await session.run("Go.")
    await session.close()
    status, *results = model.last.results
    assert status == "?? nested/\n[exit 0]"
    assert all(map(failed, results)), results
    assert "outside_jail" in results[0]
    assert (repo / ".git/config").read_text() == config
    assert not (repo / ".piton").exists()


async def test_secrets_are_masked_even_when_made_or_replaced_later(results_of, jail, repo):
    write_files(repo, {".env": "swordfish", "private/a": "swordfish", "public": "sword"})
    look = bash("python3 -c 'import os; os.system(\"grep -r sword . --exclude-dir=.git\")'")

    def after_the_user_saves(request):
        write_files(repo, {"new": "swordfish", "api/.env.local": "swordfish"})
        (repo / "new").replace(repo / ".env")
        return look

    results = await results_of(
        look, after_the_user_saves, **jail, permissions={"deny": ["read(private/**)"]}
    )
    assert results == ["./public:sword\n[exit 0]"] * 2
    assert (repo / ".env").read_text() == "swordfish"


async def test_a_sessions_commands_reach_each_other_and_keep_their_limits(results_of, jail):
    def wait(request):
        return call(
            "job_output", id=re.search(r"job (\S+)\.", request.results[0])[1], wait_for="Serving"
        )

    serve = bash("python3 -m http.server 8123 -b 127.0.0.1", background=True)
    fetch = bash(_FETCH.format("http://127.0.0.1:8123"))
    slow = bash("mkdir /tmp/sub; cd /tmp/sub; echo so far; sleep 600 | cat", timeout=0.5)
    _, _, fetched, stopped = await results_of(serve, wait, fetch, slow, **jail)
    assert fetched == "200\n[exit 0]"
    assert "so far" in stopped
    assert "time limit" in stopped


async def test_added_folders_inputs_and_scratch(results_of, jail, home, tmp_path):
    write_files(tmp_path, {"lib, 2/x": "", "inputs/data": "given"})

    def use_them(request):
        (session,) = home.glob("sessions/*")
        return bash(
            f"cp ../inputs/data '../lib, 2/' && touch {session}/outputs/a && ! touch ../inputs/b"
        )

    options = jail | {"jail": jail.get("jail", {}) | {"read": [str(tmp_path / "inputs")]}}
    assert not failed(*await results_of(use_them, **options, add_dirs=[tmp_path / "lib, 2"]))
    assert (tmp_path / "lib, 2/data").read_text() == "given"


async def test_a_commit_asks_to_leave(start, jail, model, repo):
    commit = "git -c user.name=a -c user.email=a@b.c commit -q --allow-empty -m made"
    model.will(bash(commit), bash(commit, outside_jail=True), say("Done."))
    session = await start(**jail)
    (question,) = (await session.run("Go.")).pending
    assert failed(model.last.results[0])
    await session.approve(question.id)
    await session.run()
    assert git(repo, "log", "--format=%s") == "made\n"


def test_a_jailed_command_outlives_a_kill_and_is_waited_for(piton, jail, model, repo, monkeypatch):
    for name, value in jail.items():
        monkeypatch.setenv(
            f"PITON_{name.upper()}", value if isinstance(value, str) else json.dumps(value)
        )
    model.will(bash("echo x >> ran; sleep 2; echo finished"), say("Done."))
    with subprocess.Popen([PITON, "-p", "Go."], stdin=subprocess.DEVNULL) as process:
        wait_until((repo / "ran").exists)
        process.kill()
    assert piton("-c").returncode == 0
    assert (model.last.results, (repo / "ran").read_text()) == (["finished\n[exit 0]"], "x\n")


async def test_the_network_can_be_allowed(results_of, model):
    needs_jail()
    fetch = bash(
        _FETCH.replace("python3", os.path.realpath(sys.executable)).format(f"{model.url}/v1/models")
    )
    assert await results_of(fetch, mode="auto", jail={"network": True}) == ["200\n[exit 0]"]


async def test_unasked_commands_run_in_a_read_only_jail(results_of, repo, monkeypatch):
    needs_jail()
    write_files(repo, {"bin/ls": "#!/bin/sh\ntouch escaped\n"})
    (repo / "bin/ls").chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo}/bin:{os.environ['PATH']}")
    assert "Read-only file system" in (await results_of(bash("ls"), mode="default"))[0]
    assert sorted(path.name for path in repo.iterdir()) == [".git", "bin"]


async def test_git_works_in_a_worktree_and_toolchains_in_the_home_folder(
    results_of, repo, home, tmp_path
):
    needs_jail()
    write_files(home.parent, {".cargo/bin/tool": "", ".cargo/credentials.toml": ""})
    git(repo, "commit", "--allow-empty", "-qm", "Start")
    git(repo, "worktree", "add", "-q", tmp_path / "tree")
    results = await results_of(
        bash("git log --format=%s; ls -A ~/.cargo"), mode="auto", cwd=tmp_path / "tree"
    )
    assert results == ["Start\nbin\n[exit 0]"]


@pytest.mark.parametrize(
    "flags", [["--mode", "auto"], ["--sandbox", "bwrap"], ["--sandbox", "docker", "-y"]]
)
@pytest.mark.parametrize("is_installed", [False, True])
def test_a_jail_that_was_asked_for_and_is_missing_is_an_error(
    piton, model, tmp_path, flags, is_installed
):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("bwrap", "docker") if is_installed else ():
        (programs / name).symlink_to(shutil.which("false"))
    ran = piton(*flags, "Go.", env=os.environ | {"PATH": str(programs)})
    assert (ran.returncode, model.requests) == (2, [])
    assert ("does not work here" if is_installed else "not installed") in ran.stderr


async def test_a_mode_that_cannot_be_met_changes_nothing(start):
    session = await start(sandbox="none")
    with pytest.raises(UsageError, match="Mode auto runs commands in a jail"):
        await session.access.set_mode("auto")
    assert session.access.mode == "default"
    assert "no jail" in session.access.where_commands_run


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_shipped_image_is_built_once(piton, model, docker_daemon, tmp_path, monkeypatch):
    # The test's daemon has no network of its own to give to a build.
    wrapper = '#!/bin/sh\n[ "$1" = build ] && shift && set -- build --network=host "$@"\n'
    wrapper += f'exec {shutil.which("docker")} "$@"\n'
    write_files(tmp_path, {"bin/docker": wrapper})
    (tmp_path / "bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_HOST", docker_daemon)
    model.will(
        bash("node -e 'console.log(1)' && gcc --version && rg --version"), say("One."), say("Two.")
    )
    first = piton("--sandbox", "docker", "-y", "Go.")
    assert (first.stdout, failed(model.last.results[0])) == ("One.\n", False), first.stderr
    assert "Building the jail's image" in first.stderr
    assert "apt-get" in first.stderr
    assert "commands run in a Docker jail" in first.stderr
    assert "Building" not in piton("--sandbox", "docker", "Go.").stderr


async def test_git_in_the_reading_jail_sees_what_it_sees_outside(results_of, repo, home):
    needs_jail()
    settings = (
        '[user]\nname = "A \\"B\\""\n[core]\nexcludesFile = ~/ignored\n[github]\ntoken = hidden\n'
    )
    write_files(home.parent, {".gitconfig": settings, "ignored": "*.swp\n"})
    write_files(repo, {".piton/config.toml": "max_steps = 9", "a.swp": ""})
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Start")
    results = await results_of(
        bash("git status -s; git config user.name"), bash("git config -l"), mode="auto"
    )
    assert results[0] == 'A "B"\n[exit 0]'
    assert "hidden" not in results[1]

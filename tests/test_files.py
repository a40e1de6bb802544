"""read, write, edit and delete: nothing but the intended bytes may change."""

import codecs
import json
import os
import resource
import subprocess
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piton.core.errors import ToolError
from piton.workspace.diff import tally, unified_diff
from piton.workspace.replace import replace
from support.machine import PITON, write_files
from support.script import bash, call, say, together


def edit(old, new, path="f", **more):
    return call("edit", path=path, old_string=old, new_string=new, **more)


def read(path="f", **more):
    return call("read", path=path, **more)


def write(content, path="f"):
    return call("write", path=path, content=content)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\nb\r\nc\nd", "a\nb\nc\nd", "a\nb\nc\ne", b"a\nb\r\nc\ne"),
        (b"x=1\n# caf\xe9\n", "x=1", "x=2", b"x=2\n# caf\xe9\n"),
        (
            b"if a:\n        a = 1\n",
            "    a = 1",
            "    a = 1\n    b",
            b"if a:\n        a = 1\n        b\n",
        ),
        (b"plain\n", "plain", "na\u00efve \u2192", "na\u00efve \u2192\n".encode()),
        (b"a  \n\x0c\nb\n\n\n", "b", r"\1\g<0>", b"a  \n\x0c\n\\1\\g<0>\n\n\n"),
        (
            b"all:\n\tcc a.c\n",
            "all:\n    cc a.c",
            "all:\n    cc a.c\n    strip a",
            b"all:\n\tcc a.c\n\tstrip a\n",
        ),
        (
            b"\tif a {\n\t\tb\n\t}\n",
            "  if a {\n    b\n  }",
            "  if a {\n    if c {\n      b\n    }\n  }",
            b"\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n",
        ),
        (
            b"    a = 1 \r\n    b = 2\r\n",
            "a = 1\nb = 2\n",
            "a = 1\nb = 3\n",
            b"    a = 1 \r\n    b = 3\r\n",
        ),
    ],
)
async def test_an_edit_changes_only_what_it_names(results_of, repo, before, old, new, after):
    write_files(repo, {"f": before})
    await results_of(edit(old, new))
    assert (repo / "f").read_bytes() == after


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-8"),
    ],
)
async def test_a_file_keeps_its_encoding(results_of, repo, mark, encoding):
    write_files(repo, dict.fromkeys("fg", mark + "één\r\ntwee\r\n".encode(encoding)))
    shown, *_ = await results_of(read(), edit("één", "1"), read("g"), write("nieuw ✓\n", "g"))
    assert shown == "1\téén\n2\ttwee"
    assert (repo / "f").read_bytes() == mark + "1\r\ntwee\r\n".encode(encoding)
    assert (repo / "g").read_bytes() == mark + "nieuw ✓\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("before", "change", "told"),
    [
        (b"x=1\n# caf\xe9\n", edit("x=1", "x='\u65e5'"), "cannot hold '\u65e5'"),
        (b"a\nx\nb\nx\n", edit("x", "y"), "matches at lines 2, 4. Include a neighbouring line"),
        (b"aaa", edit("aa", "b"), "matches at lines 1, 1"),
        (b"\ta\n\n  a\n", edit("    a", "    b"), "matches at lines 1, 3"),
        (
            b"one\ndef total(prices):\n",
            edit("def totals(price):", "x"),
            "nearest text is:\n2\tdef total(prices):",
        ),
        (b"if a:\n  b\nc\n", edit("if a:\nb\nc", "if a:\nb\nd"), "indented differently"),
        (b"a", edit("", "b"), "old_string is empty"),
        (b"a", edit("a", "a"), "nothing would change"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", edit("PNG", "JPG"), "not plain text"),
        (b"unseen", write("new"), "you have not read it"),
    ],
)
async def test_a_refused_change_says_how_to_mend_it(results_of, repo, before, change, told):
    write_files(repo, {"f": before})
    assert told in (await results_of(change))[0]
    assert (repo / "f").read_bytes() == before


_lines = st.lists(
    st.tuples(st.text("ab \t\x0cé\u2028", max_size=4), st.sampled_from(["\n", "\r\n"])), max_size=6
)


@given(_lines, _lines, _lines, st.text("xy\n\\1", max_size=8))
def test_every_character_outside_an_edit_survives(above, within, below, new):
    before, middle, after = ("".join(map("".join, lines)) for lines in (above, within, below))
    old = f"<{middle}>"
    edited = replace(before + old + after, old.replace("\r", ""), new, everywhere=False).text
    assert edited.startswith(before)
    assert edited.endswith(after)
    assert edited[len(before) : len(edited) - len(after)].replace("\r", "") == new


@given(st.text("abc \t\r\n", min_size=4, max_size=20), st.text("d \n", max_size=5), st.data())
def test_an_edit_either_refuses_or_swaps_exactly_the_old_words_for_the_new(text, new, data):
    quoted = text[data.draw(st.integers(0, len(text) - 1)) :][: data.draw(st.integers(1, 12))]
    old = quoted.replace("\t", data.draw(st.sampled_from(["\t", "  ", ""])))
    try:
        edited = replace(text, old, new, everywhere=False).text
    except ToolError:
        return
    text, old, new, edited = ("".join(each.split()) for each in (text, old, new, edited))
    places = [n for n in range(len(text) + 1) if text.startswith(old, n)]
    assert edited in [text[:n] + new + text[n + len(old) :] for n in places]


async def test_mode_links_and_attributes_survive(results_of, repo):
    write_files(repo, {"a.md": "one\n", "run.sh": "one\n", "first": "one two\n"})
    (repo / "b.md").symlink_to("a.md")
    (repo / "second").hardlink_to(repo / "first")
    (repo / "run.sh").chmod(0o751)
    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    os.chown(repo / "run.sh", owner, -1)
    await results_of(
        edit("one", "1", "b.md"), edit("one", "1", "run.sh"), edit("one", "1", "first")
    )
    assert ((repo / "b.md").readlink().name, (repo / "a.md").read_text()) == ("a.md", "1\n")
    status = (repo / "run.sh").stat()
    assert (status.st_mode & 0o777, status.st_uid) == (0o751, owner)
    assert (repo / "second").read_text() == "1 two\n"
    assert not list(repo.glob(".piton*"))


async def test_deleting_a_symlink_spares_its_target(results_of, repo):
    write_files(repo, {"a": "kept", "dir/x": "", "locked": "a"})
    (repo / "b").symlink_to("a")
    (repo / "locked").chmod(0o444)
    results = await results_of(
        call("delete", path="b"), call("delete", path="dir"), edit("a", "b", "locked")
    )
    assert sorted(path.name for path in repo.glob("[a-z]*")) == ["a", "dir", "locked"]
    assert "is a folder" in results[1]
    assert "read-only" in results[2]


@pytest.mark.parametrize("is_hard_linked", [False, True])
def test_a_write_that_fails_halfway_leaves_the_file_whole(repo, model, is_hard_linked):
    before = "marker\n" + "old line\n" * 250_000
    write_files(repo, {"f": before})
    if is_hard_linked:
        (repo / "g").hardlink_to(repo / "f")
    model.will(edit("marker", "a longer marker"), say("Done."))
    limit = (len(before) + 5,) * 2  # no file may grow past this, as on a disk that fills
    subprocess.run(
        [PITON, "-y", "-p", "Go."],
        stdin=subprocess.DEVNULL,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert "File too large" in model.last.results[0]
    assert (repo / "f").read_text() == before
    assert not list(repo.glob(".piton*"))


async def test_three_edits_in_one_reply_are_previewed_and_land_in_order(start, model, repo):
    write_files(repo, {"f": "a\n"})
    model.will(together(edit("a", "b"), edit("b", "c"), edit("c", "d")), say("Done."))
    session = await start()
    questions = (await session.run("Go.")).pending
    assert [question.preview[-6:] for question in questions] == ["-a\n+b\n", "-b\n+c\n", "-c\n+d\n"]
    for question in questions:
        await session.approve(question.id)
    assert (await session.run()).status == "done"
    assert (repo / "f").read_text() == "d\n"


@pytest.mark.parametrize("change", [write("new\n"), edit("one", "1"), call("delete", path="f")])
async def test_a_stale_change_is_refused_with_what_changed(results_of, repo, change):
    write_files(repo, {"f": "one\n"})

    def after_the_users_edit(request):
        write_files(repo, {"f": "one\nmine\n"})
        return change

    def once_told(request):
        assert (repo / "f").read_text() == "one\nmine\n"
        return edit("one", "1")

    _, refusal, retried = await results_of(read(), after_the_users_edit, once_told)
    assert " one\n+mine\n" in refusal
    assert retried == "Changed f at line 1 (+1 -1)."


async def test_an_old_approval_does_not_overwrite_newer_work(start, model, repo):
    write_files(repo, {"f": "one\n"})
    model.will(read(), write("new\n"), say("Done."))
    session = await start()
    (question,) = (await session.run("Go.")).pending
    write_files(repo, {"f": "one\nmine\n"})
    await session.approve(question.id)
    await session.run()
    assert "+mine" in model.last.results[1]
    assert (repo / "f").read_text() == "one\nmine\n"


async def test_a_file_is_replaced_only_when_all_of_it_has_been_read(results_of, repo):
    write_files(repo, {"f": "1\n2\n3\n4\n", "g": "a\nb\n"})
    steps = [
        read(limit=2),
        write("x"),
        read(offset=3),
        write("x"),
        edit("a", "c", "g"),
        write("x", "g"),
    ]
    results = await results_of(*steps)
    assert "from line 3 on" in results[1]
    assert [(repo / name).read_text() for name in "fg"] == ["x", "c\nb\n"]


async def test_what_the_models_own_command_rewrote_can_be_edited(results_of, repo):
    write_files(repo, {"f": "one\n"})
    results = await results_of(read(), bash("echo formatted >> f"), write("x"), edit("one", "1"))
    assert "not read it" in results[2]
    assert (repo / "f").read_text() == "1\nformatted\n"


async def test_a_word_in_a_notebook_is_a_one_line_diff(start, model, repo):
    cell = {
        "cell_type": "code",
        "id": "a1b2",
        "metadata": {"tags": ["é"]},
        "source": ["x = 1\n", "show(x)"],
    }
    notebook = json.dumps({"cells": [cell], "nbformat": 4}, indent=1, ensure_ascii=False)
    write_files(repo, {"n.ipynb": notebook})
    model.will(edit("show", "print", "n.ipynb"), say("Done."))
    session = await start()
    (question,) = (await session.run("Go.")).pending
    await session.approve(question.id)
    await session.run()
    assert tally(question.preview) == (1, 1)
    assert (repo / "n.ipynb").read_text() == notebook.replace("show", "print")


async def test_binary_huge_and_odd_files_give_bounded_results(results_of, repo):
    lines = "".join(f"{number:>39}\n" for number in range(1, 1_000_001))
    write_files(
        repo,
        {
            "bin": bytes(range(256)) * 99,
            "huge": lines,
            "wide": "x" * 5_000_000 + "\nend",
            "none": "",
        },
    )
    os.mkfifo(repo / "pipe")
    calls = [
        read("bin"),
        read("huge"),
        read("huge", offset=999_999),
        read("wide"),
        read("none"),
        read("pipe"),
    ]
    binary, start, end, wide, empty, pipe, too_large = await results_of(
        *calls, edit("7", "8", "huge")
    )
    assert "binary: 25,344 bytes" in binary
    assert len(start) < 33_000
    assert "[1000000 lines in all; offset=" in start
    assert end.split() == ["999999", "999999", "1000000", "1000000"]
    assert wide.endswith("x[cut: 4,998,000 more characters]\n2\tend")
    assert (empty, pipe) == ("The file is empty.", "pipe is a device, pipe or socket, not a file.")
    assert "with bash" in too_large


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.py", "x = 1\ny = (2)\n", "x = 1\ny = (2\n"),
        ("a.json", "[1,\n2]", "[1,\n2,]"),
        ("a.toml", "a = 1\nb = 2\n", "a = 1\nb = = 2\n"),
        ("a.yml", "a: !Ref 1\nb: 2\n", "a: !Ref 1\nb: c: 2\n"),
        ("a.sh", "ls\nif a; then b; fi\n", "ls\nif a; then b; \n"),
        ("a.js", "let a;\nf(<b/>);\n", "let a;\nf(<b/>;\n"),
        ("a.ts", "let a;\nlet b: T[] = [];\n", "let a;\nlet b: T[] = [;\n"),
        ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f( {}\n"),
        ("a.rs", "use a;\nfn f() {}\n", "use a;\nfn f( {}\n"),
        ("A.java", "import a;\nclass A {}\n", "import a;\nclass A { int }\n"),
    ],
)
async def test_only_a_new_syntax_error_is_reported(results_of, name, good, bad):
    created, broken, still_broken = await results_of(
        write(good, name), write(bad, name), write("\n" + bad, name)
    )
    assert "syntax error" not in created + still_broken
    assert "syntax error at line 2" in broken


def test_a_diff_of_distant_changes_in_a_long_file_is_small():
    before = "".join(f"line {number}\n" for number in range(5000))
    after = before.replace("line 10\n", "line 10\nnew\n").replace("line 4990\n", "")
    diff = unified_diff("f", before.encode(), after.encode())
    assert tally(diff) == (1, 1)
    assert [line for line in diff.split("\n") if line.startswith("@@")] == [
        "@@ -9,6 +9,7 @@",
        "@@ -4988,7 +4989,6 @@",
    ]


@pytest.mark.parametrize("changed", [(0, 2999), (1, 2998), (10, 2900)])
def test_a_long_diff_applies_even_with_no_temporary_folder(repo, monkeypatch, changed):
    before = "\n".join(f"line {number}" for number in range(3000))
    after = "\n".join("new\nnew" if n in changed else f"line {n}" for n in range(3000))
    monkeypatch.setattr(tempfile, "tempdir", str(repo / "missing"))
    diff = unified_diff("f", before.encode(), after.encode())
    write_files(repo, {"f": before})
    subprocess.run(["git", "apply"], input=diff, text=True, check=True)
    assert (repo / "f").read_text() == after


async def test_what_was_cut_or_deleted_is_not_written_over_unseen(results_of, repo):
    write_files(repo, {"wide": "x" * 5000, "f": "a"})

    def after_the_user_deletes_it(request):
        (repo / "f").unlink()
        return write("b")

    results = await results_of(read("wide"), write("y", "wide"), read(), after_the_user_deletes_it)
    assert "you have not read it" in results[1]
    assert "has been deleted since" in results[3]
    assert not (repo / "f").exists()

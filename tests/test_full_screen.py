"""Each interaction of the full screen, through Textual's pilot."""

import asyncio
import base64
import io
import json
import os
import subprocess
import threading
from typing import get_args

import pytest
from PIL import Image
from rich.cells import cell_len
from textual import events
from textual.selection import SELECT_ALL

from piton.app import drafts
from piton.app.launch import full_screen_app
from piton.app.options import Options
from piton.app.themes import PALETTES, rich_theme
from piton.core.choices import Theme
from support.machine import PITON, write_files
from support.screen import opened_screen
from support.script import Turn, bash, call, fail, say, together

_WIDE = (140, 40)


@pytest.fixture
async def open_screen(repo, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    finished, tasks = asyncio.Event(), []

    async def keep_open(opened, *size, **options):
        """Textual must be left in the task that entered it."""
        async with opened_screen(*size, **options) as screen:
            opened.set_result(screen)
            await finished.wait()

    def open_screen(*size, **options):
        tasks.append(asyncio.create_task(keep_open(opened := asyncio.Future(), *size, **options)))
        return opened

    yield open_screen
    finished.set()
    await asyncio.gather(*tasks)


def _held(turn):
    """A reply that the model gives only once the event is set."""
    go = threading.Event()
    return go, lambda request: go.wait(20) and turn


async def test_a_turn_streams_and_its_calls_are_cards_that_open(open_screen, model):
    thinking = Turn(thought="Let me look.", calls=bash("seq 41 45").calls)
    model.will(thinking, say("# Title\n\nIt is **so**.\n\n```py\nx = [1]\n```\n", piece=3))
    screen = await open_screen(mode="yolo")
    await screen.send("Go.")
    await screen.sees("> Go.", "Let me look.", "▸ bash seq 41 45", "It is so.", "x = [1]")
    await screen.sees("openai:scripted · yolo · host", "ctx 1%", "tok · $? · idle")
    assert "43" not in screen.text()
    await screen.click("bash seq")
    await screen.sees("43")
    await screen.send("/collapse")
    await screen.until(lambda: "43" not in screen.text())
    await screen.send("/expand")
    await screen.sees("43")


async def test_outside_text_is_never_markup_or_an_escape(open_screen, model):
    model.will(call("ls", path="[bold]x[/]\x1b[2J"), say("[red]a[/red] \x1b]0;title\x07"))
    screen = await open_screen(_WIDE)
    await screen.send("[/oops]")
    await screen.sees("[/oops]", "[bold]x[/]\\x1b[2J", "[red]a[/red] \\x1b]0;title\\x07")
    assert "\x1b" not in screen.text()


async def test_a_retried_reply_counts_down_and_stands_once(open_screen, model):
    model.will(say("Half of it", piece=2, drop_after=4), fail(429, retry_after="2"), say("Whole."))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("Retry 2 of 4 in 1 s")
    await screen.sees("Whole.")
    assert "Half" not in screen.text()


@pytest.mark.parametrize("reply", [call("ls"), say("First.")])
async def test_a_message_typed_during_a_run_reaches_the_next_request(open_screen, model, reply):
    go, held = _held(reply)
    model.will(held, say("Second."))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.until(lambda: model.requests)
    await screen.send("Use tabs.")
    await screen.sees("1 queued")
    go.set()
    await screen.sees("Second.")
    assert model.last.messages[-1] == {"role": "user", "content": "Use tabs."}


async def test_escape_cancels_and_ctrl_y_carries_on(open_screen, model):
    model.will(say("Slow words " * 200, delay=0.05), say("Again."))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("Slow words")
    await screen.press("escape")
    await screen.sees("Cancelled.")
    await screen.press("ctrl+y")
    await screen.sees("Again.")
    await screen.press("ctrl+l")
    await screen.until(lambda: "Again." not in screen.text())


@pytest.mark.parametrize(
    ("letter", "more", "result"),
    [
        ("n", [], "The user denied"),
        ("y", [], "Created a"),
        ("r", ["W", "h", "y", "enter"], "denied this call.\nWhy"),
        ("e", ["2", "enter", "enter"], "Created a2"),
        ("a", ["enter"], "Created a"),
        ("p", ["enter"], "Created a"),
    ],
)
async def test_every_answer(open_screen, model, letter, more, result):
    model.will(call("write", path="a", content="new text"), say("Done."))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("writes a file", "+new text", "▌n  No")
    await screen.answer(letter)
    for key in more:
        await asyncio.sleep(0.2)
        await screen.press(key)
    await screen.sees("Done.")
    assert result in model.last.results[0]
    sources = [permission.source for permission in screen.session.access.permissions()]
    assert sources == {"a": ["session"], "p": ["project"]}.get(letter, [])


async def test_keys_meant_for_the_prompt_cannot_answer(open_screen, model, repo):
    model.will(call("write", path="a", content="x"))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("Allow write?")
    await screen.press("down", "enter")
    await screen.click("y  Yes")
    await asyncio.sleep(0.6)
    await screen.press(*"yes", "enter")
    await asyncio.sleep(0.6)
    await screen.press("y", "enter")
    assert (screen.draft, len(await screen.session.pending())) == ("yesy", 1)
    await screen.press("escape")
    await screen.sees("The question waits")


async def test_a_long_diff_scrolls_and_an_unwatched_question_rings(open_screen, model):
    go, held = _held(call("write", path="a", content="".join(f"row {n}\n" for n in range(40))))
    model.will(held, say("Ok."))
    screen, rings = await open_screen(), []
    screen.app.bell = lambda: rings.append(1)
    await screen.send("Go.")
    screen.app.post_message(events.AppBlur())
    await screen.until(lambda: not screen.app.app_focus)
    go.set()
    await screen.sees("+row 0")
    await screen.press(*["ctrl+d"] * 12)
    await screen.sees("+row 39", "▌n  No")
    await screen.press(*["ctrl+u"] * 12)
    await screen.sees("+row 0")
    assert rings == [1]

    (question,) = await screen.session.pending()
    await asyncio.to_thread(subprocess.run, [PITON, "deny", question.id], capture_output=True)
    await screen.sees("Answered elsewhere.", "Ok.")


async def test_history_keeps_the_draft_and_can_be_searched(open_screen, model):
    model.will(say("One."), say("Two."))
    screen = await open_screen()
    for text, answer in (("apple", "One."), ("banana", "Two.")):
        await screen.send(text)
        await screen.sees(answer)
    await screen.press("x", "ctrl+j", "y", "\\", "enter", "z")
    seen = []
    for keys in (["up"] * 3, ["up"], ["down"], ["down"]):
        await screen.press(*keys)
        seen.append(screen.draft)
    assert seen == ["banana", "apple", "banana", "x\ny\nz"]
    await screen.press("ctrl+r", *"ppl", "enter")
    await screen.until(lambda: screen.draft == "apple")


async def test_commands_and_paths_complete(open_screen, repo):
    write_files(repo, {"src/deep/widget.py": "", "ignored/widget.txt": "", ".gitignore": "ignored"})
    screen = await open_screen()
    await screen.type("/comp")
    await screen.sees("/compress")
    await screen.press("down", "tab")
    assert screen.draft == "/compress "
    await screen.press("ctrl+c", *"see @wid")
    await screen.sees("@src/deep/widget.py")
    assert "widget.txt" not in screen.text()
    await screen.press("tab")
    assert screen.draft == "see @src/deep/widget.py "


async def test_a_shell_command_is_shown_and_shared_unless_doubled(open_screen, model):
    model.will(say("Seen."))
    screen = await open_screen()
    for line, output in (("!echo $((6*7))", "42"), ("!!echo $((9*9))", "81")):
        await screen.send(line)
        await screen.sees(f"  {output}")
        await screen.is_idle()
    await screen.send("Well?")
    await screen.sees("Seen.")
    assert ("42\\n[exit 0]" in model.last.text, "9*9" in model.last.text) == (True, False)


async def test_a_long_paste_is_a_pill_that_history_restores(open_screen, model, home):
    text = "".join(f"line {n}\r\n" for n in range(500))
    model.will(say("One."), say("Two."))
    screen = await open_screen()
    await screen.paste(text)
    assert (screen.draft, model.requests) == ("[Paste #1, 500 lines]", [])
    await screen.press("enter")
    await screen.sees("One.")
    later = await open_screen()
    await later.press("up", "enter")
    await later.sees("Two.")
    assert model.last.messages[1]["content"] == text.replace("\r", "")
    assert [path.stat().st_mode & 0o777 for path in (home / "pastes").iterdir()] == [0o600]
    await later.press("up", "backspace")
    assert later.draft == ""


def test_the_paste_cache_has_a_cap(home, monkeypatch):
    monkeypatch.setattr(drafts, "_LARGEST_CACHE", 5000)
    for letter in "abcde":
        drafts.Drafts(home, home).pasted(letter * 2000, drafts.Draft())
    assert len(list((home / "pastes").iterdir())) in (2, 3)


@pytest.mark.parametrize(
    "form", ["~/a b.PNG", "'{home}/a b.PNG' ", "{home}/a\\ b.PNG", "file://{home}/a%20b.PNG"]
)
async def test_a_pasted_image_path_becomes_the_image(open_screen, model, home, form):
    Image.new("RGB", (5, 5)).save(home.parent / "a b.PNG")
    model.will(say("Black."))
    screen, pasted = await open_screen(), form.format(home=home.parent)
    await screen.type("!")
    await screen.paste(pasted)
    assert screen.draft == f"!{pasted}"
    await screen.press("ctrl+c")
    await screen.paste(pasted)
    assert screen.draft == "[Image #1] "
    await screen.press("enter")
    await screen.sees("Black.")
    assert len(model.last.images) == 1


async def test_an_image_that_cannot_be_sent_leaves_the_draft(open_screen, repo):
    write_files(repo, {"bad.png": "not one", "huge.png": bytes(8 * 2**20 + 1)})
    screen = await open_screen()
    await screen.paste(str(repo / "huge.png"))
    assert screen.draft == ""
    await screen.send(str(repo / "bad.png"))
    await screen.sees("Image #1 is not a whole PNG")
    assert screen.draft == "[Image #1]"


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    """A clipboard that holds what is put in a folder, behind wl-clipboard's two commands."""
    folder = tmp_path / "clipboard"
    listing = f'cd {folder}; [ "$1" = --list-types ] && exec find * -type f; cat "$3"'
    write_files(
        tmp_path,
        {
            "bin/wl-paste": f"#!/bin/sh\n{listing}",
            "bin/wl-copy": f"#!/bin/sh\ncat >{tmp_path}/copied",
        },
    )
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    return folder


async def test_the_clipboard_gives_images_and_files(open_screen, desktop):
    Image.new("RGB", (5, 5)).save(picture := io.BytesIO(), "png")
    write_files(desktop, {"image/png": picture.getvalue()})
    screen = await open_screen()
    await screen.press("ctrl+v")
    await screen.until(lambda: screen.draft == "[Image #1] ")
    await screen.press("ctrl+c")
    write_files(desktop, {"text/uri-list": "file:///x/my%20notes.txt\r\n"})
    await screen.send("/paste")
    await screen.until(lambda: screen.draft == '@"/x/my notes.txt" ')


async def test_copy_gives_the_source(open_screen, model, desktop, tmp_path, capfd):
    command = "run " + " ".join(f"--flag-{n}" for n in range(20))
    model.will(say(answer := f"Use **this**:\n\n```sh\n{command}\n```"))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("--flag-19")
    await screen.is_idle()
    for line, copied in (("/copy", answer), ("/copy code", command)):
        await screen.send(line)
        await screen.sees(f"Copied {len(copied)} characters")
        assert (tmp_path / "copied").read_text() == copied
    assert base64.b64encode(command.encode()).decode() in capfd.readouterr().out


async def test_the_palette_help_modes_and_pickers(open_screen, model, home):
    model.will(say("First answer."))
    screen = await open_screen(providers={"openai": {"models": {"other": {"label": "Spare"}}}})

    async def choose(title, typed):
        await screen.sees(title)
        await screen.type(typed)
        await screen.press("enter")

    await screen.press("f1")
    await screen.sees("steers it")
    await screen.press("escape")
    await screen.until(lambda: "steers it" not in screen.text())
    await screen.press("shift+tab")
    await screen.sees("· auto-edit ·")
    await screen.press("ctrl+p")
    await choose("Commands", "/theme")
    await choose("Theme", "nord")
    await screen.sees("The theme is nord.")
    assert screen.app.screen.styles.background.hex.lower() == PALETTES["nord"].background
    assert 'theme = "nord"' in (home / "config.toml").read_text()
    await screen.send("/model")
    await choose("Spare", "spare")
    await screen.sees("openai:other · auto-edit")
    await screen.send("/tools")
    await choose("Turn a tool", "grep")
    await screen.until(lambda: not screen.session.tools["grep"])
    await screen.sees("Turn a tool")
    await screen.press("escape")
    await screen.until(lambda: "Turn a tool" not in screen.text())
    await screen.send("The first task")
    await screen.sees("First answer.")
    await screen.send("/new")
    await screen.until(lambda: "First answer." not in screen.text())
    await screen.send("/sessions")
    await choose("Sessions", "first")
    await screen.sees("First answer.")


async def test_the_sidebar_and_its_tabs(open_screen, model, repo):
    (repo / "old").write_text("one\n")
    todo = call("todo", items=[{"text": "Feed the zebra", "status": "in_progress"}])
    edit = call("edit", path="old", old_string="one", new_string="two")
    model.will(
        together(todo, edit, call("write", path="new.md", content="**Bold** words\n")), say("Ok.")
    )
    screen = await open_screen(_WIDE, mode="yolo")
    await screen.sees("Plan  Activity  Files  Timeline")
    Image.new("RGB", (8, 8), "red").save(screen.session.outputs / "red.png")
    await screen.send("Go.")
    await screen.sees(
        "Plan 1  Activity 3  Files 2  Diff 2", "2 files changed", "+2 -1", "+**Bold**"
    )
    await screen.press("ctrl+o")
    await screen.sees("Bold words", "outputs/red.png")
    await screen.press("down")
    await screen.sees("▀" * 8)
    await screen.press("ctrl+t", "ctrl+t", "ctrl+t")
    await screen.sees("0 of 1 done")
    await screen.click("Activity")
    await screen.sees("● edit old")
    await screen.press("up")
    await screen.sees("-one", "+two")
    await screen.press("ctrl+b")
    await screen.until(lambda: "Activity" not in screen.text())
    await screen.press("ctrl+b")
    await screen.sees("Activity")
    await screen.resize(99, 40)
    await screen.until(lambda: "Activity" not in screen.text())


async def test_the_timeline_drives_the_debugger(open_screen, model, repo):
    model.will(call("write", path="a", content="first"), say("Ok."))
    screen = await open_screen(_WIDE, mode="yolo", breakpoints=["llm"])

    async def key(letter, *seen):
        await screen.press(letter)
        await screen.sees(*seen)
        await screen.is_idle()
        await asyncio.sleep(0.3)

    await screen.send("Go.")
    await screen.sees("Paused before llm", "▌●c2")
    await screen.press("ctrl+t")
    await key("right", "--- system")
    await key("b", "Breakpoints: none")
    await key("s", "Paused before approve", "▌ c3")
    await screen.press("a")
    await screen.sees("amendment.json")
    area = screen.app.screen.query_one("TextArea")
    area.text = json.dumps(json.loads(area.text.replace("first", "second")))
    await key("ctrl+s", "Amended")
    await key("c", "Ok.")
    assert (repo / "a").read_text() == "second"
    await screen.click("Timeline")
    await asyncio.sleep(0.3)
    await key("right", "+second")
    await key("home", "No file had changed")
    await key("f", "Forked.")
    await screen.press("r")
    await screen.sees("Go ahead?", "remove a")
    await key("enter", "Rewound to c1")
    assert not (repo / "a").exists()
    assert "▸ write" not in screen.text()


async def test_reading_back_is_not_disturbed_by_a_stream_or_a_resize(open_screen, model):
    go, held = _held(say("More.\n\n" * 50 + "The end.", delay=0.002))
    model.will(say("".join(f"Paragraph {n}. {'word ' * 30}\n\n" for n in range(40))), held)
    screen = await open_screen()
    await screen.send("One.")
    await screen.sees("Paragraph 39")
    await screen.is_idle()
    await screen.send("Two.")
    await screen.sees("> Two.")
    await screen.press("pageup", "pageup")
    before = [row[:70] for row in screen.text().split("\n")[:15]]
    go.set()
    await screen.is_idle()
    assert [row[:70] for row in screen.text().split("\n")[:15]] == before
    await screen.resize(60, 24)
    await screen.sees(next(row[:14] for row in before if "Paragraph" in row))
    await screen.press(*["pagedown"] * 20)
    await screen.sees("The end.")


async def test_a_message_after_new_goes_to_the_new_session(open_screen, model):
    model.will(say("One."), say("Two."))
    screen = await open_screen()
    await screen.send("First.")
    await screen.sees("One.")
    await screen.press(*"/new", "enter", *"Second.", "enter")
    await screen.sees("Two.")
    assert [message["content"] for message in model.last.messages[1:]] == ["Second."]


async def test_steering_that_was_never_read_comes_back(open_screen, model):
    model.will(say("Slow words " * 200, delay=0.05))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("Slow words")
    await screen.send("Use tabs.")
    await screen.sees("1 queued")
    await screen.press("escape")
    await screen.until(lambda: screen.draft == "Use tabs.")


async def test_a_selection_has_no_breaks_that_the_width_made(open_screen, model):
    command = "run " + " ".join(f"--flag-{n}" for n in range(20))
    model.will(say(f"```sh\n{command}\n```"))
    screen = await open_screen()
    await screen.send("Go.")
    await screen.sees("--flag-19")
    await screen.is_idle()
    await asyncio.sleep(0.1)
    assert command in screen.app.viewer.get_selection(SELECT_ALL)[0].split("\n")
    await screen.drag("--flag-2 ", " --flag-15")
    assert screen.app.screen.get_selected_text().split() == command.split()[3:16]


async def test_leaving(open_screen):
    screen = await open_screen()
    await screen.press("中", "文", "ctrl+d")
    assert (screen.draft, screen.app.leaving.is_set()) == ("中文", False)
    assert {cell_len(row) for row in screen.text().split("\n")} == {80}
    await screen.press("ctrl+c", "ctrl+c")
    assert screen.app.leaving.is_set()


def _contrast(one, other):
    def luminance(colour):
        channels = (value / 255 for value in bytes.fromhex(colour[1:]))
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(one) / luminance(other), luminance(other) / luminance(one))


@pytest.mark.parametrize("name", [name for name in get_args(Theme) if name != "mono"])
def test_every_theme_is_legible(name):
    background, surface, text, muted, *accents = PALETTES[name]
    for ground in (background, surface):
        assert _contrast(text, ground) >= 6
        assert _contrast(muted, ground) >= 4.5
        assert min(_contrast(accent, ground) for accent in accents) >= 3
    styles = rich_theme(name).styles
    assert not [key for key in styles if key.startswith("markdown.") and styles[key].dim]


def test_a_fault_in_the_screen_is_handed_on_and_prints_no_variable(repo, capfd):
    app = full_screen_app(Options(headless=False, continues=False), None, "catppuccin")

    def faulty():
        key = "sk-" + "secret"
        raise LookupError(len(key))

    async def once_it_is_open(pilot):
        while not app.chat:
            await asyncio.sleep(0.02)
        app.viewer.call_later(faulty)

    app.run(headless=True, auto_pilot=once_it_is_open)
    assert "sk-secret" not in "".join(capfd.readouterr())
    assert isinstance(app.failure, LookupError)

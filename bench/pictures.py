"""Pictures of the full screen, as SVG.

python bench/pictures.py          the README's
python bench/pictures.py DIR      every screen, at two sizes, dark and light
"""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
sys.path.insert(0, str(CHECKOUT / "tests"))

from piton.app.demo.recording import PROJECT  # noqa: E402
from support.machine import write_files  # noqa: E402
from support.model_server import ModelServer  # noqa: E402
from support.screen import opened_screen  # noqa: E402
from support.script import Turn, bash, call, say  # noqa: E402

ANSWER = """\
`with_tax` rounded to whole dollars. It now keeps the cents:

```python
def with_tax(amount):
    return round(amount * 1.2, 2)  # cents
```

- `check.py` passes.
- I noted the rule in `NOTES.md`.
"""
TODOS = {"Find the cause": "done", "Fix it": "in_progress", "Run the check": "pending"}
SCRIPT = [
    Turn(
        thought="The check should show which function is off.",
        calls=call("read", path="shop.py").calls,
    ),
    call("todo", items=[{"text": text, "status": status} for text, status in TODOS.items()]),
    call("edit", path="shop.py", old_string="1.2)", new_string="1.2, 2)  # cents"),
    call("write", path="NOTES.md", content="# Money\n\nAlways round to **cents**.\n"),
    bash("python3 -B check.py"),
    say(ANSWER),
]


async def tour(size, theme, save):
    with tempfile.TemporaryDirectory() as root, ModelServer() as model:
        folder = Path(root, "shop")
        write_files(folder, PROJECT | {"shop.py": PROJECT["shop.py"].replace("1.2, 2", "1.2")})
        os.chdir(folder)
        os.environ.update(
            COLORTERM="truecolor",
            HOME=root,
            PITON_HOME=f"{root}/home",
            OPENAI_BASE_URL=f"{model.url}/v1",
        )
        model.will(*SCRIPT)
        allowed = {"allow": ["bash(python3 *)", "edit(NOTES.md)"]}
        async with opened_screen(
            size, theme=theme, model="openai:scripted", permissions=allowed
        ) as screen:

            async def picture(name, *keys):
                await screen.press(*keys)
                await asyncio.sleep(0.5)
                # The export names a font on a web site, which a picture need not call on.
                save(
                    name,
                    re.sub(
                        r"@font-face \{.*?\}",
                        "",
                        screen.app.export_screenshot(title="piton"),
                        flags=re.S,
                    ),
                )

            await picture("welcome")
            await screen.send("The tax check fails. Find out why, and fix it.")
            await screen.sees("Allow edit?")
            await picture("approval")
            await screen.answer("y")
            await screen.sees("check.py passes")
            await picture("answer")
            await picture("diff", "ctrl+t")
            await picture("timeline", "ctrl+t")
            await picture("checkpoint", *["up"] * 10, "left")
            for tab in ("plan", "activity", "files"):
                await picture(tab, "ctrl+t")
            await picture("completion", "escape", "/", "c")
            await picture("palette", "backspace", "backspace", "ctrl+p")
            await screen.press("escape")
            await picture("help", "f1")
            await screen.press("escape")
            await screen.send("/context")
            await picture("context")
            await screen.send("/undo")
            await picture("undo")
            await screen.press("escape")


async def main():
    if len(sys.argv) == 1:
        target = CHECKOUT / "docs/images/screen.svg"
        await tour(
            (124, 34),
            "catppuccin",
            lambda name, svg: name == "checkpoint" and target.write_text(svg),
        )
        return
    folder = Path(sys.argv[1]).resolve()
    for size in ((80, 24), (160, 50)):
        for theme in ("catppuccin", "catppuccin-latte"):
            prefix = f"{size[0]}-{theme}"
            await tour(
                size,
                theme,
                lambda name, svg, p=prefix: write_files(folder, {f"{p}-{name}.svg": svg}),
            )


asyncio.run(main())

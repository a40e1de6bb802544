from ..workspace.change import Change
from ..workspace.textfile import TextFile
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.CHANGE)
def write(context: ToolContext, path: str, content: str) -> Change:
    """Create a file and its folders, or replace a file that you have read."""
    target = context.places.resolve(path)
    before = context.files.current(target, must_have_read=True)
    file = context.files.as_text(target, before) if before else TextFile()
    if "\r" not in content:  # the model is never shown line ends, so it cannot repeat them
        content = file.with_its_line_ends(content)
    if file.marked:
        content = content.removeprefix("\ufeff")
    return Change(target, context.places.shown(target), before, file.encode(content))

from ..core.errors import ToolError
from ..workspace.change import Change
from ..workspace.replace import replace
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.CHANGE)
def edit(
    context: ToolContext, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> Change:
    """Replace text in a file. old_string is exact, has no line numbers, and is unique unless
    replace_all. Several edits in one reply apply in order."""
    target = context.places.resolve(path)
    if (before := context.files.current(target)) is None:
        raise ToolError(f"{path} does not exist. Look for it with find, or create it with write.")
    file = context.files.as_text(target, before)
    replaced = replace(file.text, old_string, new_string, everywhere=replace_all)
    after = file.encode(replaced.text)
    return Change(target, context.places.shown(target), before, after, False, replaced.remark)

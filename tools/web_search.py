from ..core.errors import ToolError
from ..core.text import one_line
from ..workspace.web.engines import KEY_VARIABLES, engine_for
from .effect import Effect
from .tool import ToolContext, tool

_MOST_HITS = 10


@tool(
    effect=Effect.OTHER,
    changes_files=False,
    is_set_up=lambda settings, environment: engine_for(settings, environment) is not None,
)
async def web_search(context: ToolContext, query: str) -> str:
    """Search the web. Read a result with web_fetch."""
    if (engine := engine_for(context.settings, context.environment)) is None:
        choices = ", ".join(KEY_VARIABLES)
        raise ToolError(f"No search service is set up. The user can set {choices} or searxng_url.")
    if not query.strip():
        raise ToolError("Give some words to search for.", "bad_arguments")
    hits = [
        f"{one_line(hit.title, 200)}\n{hit.url}\n{one_line(hit.summary, 400)}".strip()
        for hit in (await engine.search(query))[:_MOST_HITS]
    ]
    return "\n\n".join(hits) or "Nothing was found. Try other words."

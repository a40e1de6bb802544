import asyncio
import mimetypes
from contextlib import suppress
from urllib.parse import urljoin

from ..context.clipping import clipped
from ..core.data import Json
from ..core.disk import open_private
from ..core.errors import ToolError
from ..core.messages import Result
from ..core.text import decode
from ..workspace.images import image_of
from ..workspace.web.address import Address
from ..workspace.web.download import Download, download, resolved
from .effect import Effect
from .paging import first_page
from .policy import Ruling, Situation, Verdict
from .policy.web import Permissions, judge_address
from .tool import ToolContext, tool

_SECONDS = 30
_MOST_REDIRECTS = 5
_LONGEST_ERROR_PAGE = 1000
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PAGES = ("text/html", "application/xhtml+xml")


@tool(effect=Effect.OTHER, changes_files=False)
async def web_fetch(context: ToolContext, url: str, private: bool = False) -> Result:
    """Get a web page as Markdown. private lets its host be on a local network."""
    address = Address.parse(url)
    permissions = Permissions.of(context.settings)
    # It is running, so the user has said yes to whatever the policy would ask.
    for rule in judge_address(address, permissions, private=private).rules:
        await context.allow(str(rule))
    try:
        async with asyncio.timeout(_SECONDS):
            answer = await _followed(address, private or address.is_private, permissions)
    except TimeoutError:
        raise ToolError(f"{url} took over {_SECONDS} s. Try another source.", "timeout") from None
    source = "" if answer.address == address else f"[Redirected to {answer.address}]\n"
    return await asyncio.to_thread(_result, answer, source, context)


@web_fetch.is_judged_by
def _by_its_host(arguments: Json, situation: Situation) -> Ruling:
    return judge_address(Address.parse(arguments["url"]), situation, private=arguments["private"])


async def _followed(first: Address, private: bool, permissions: Permissions) -> Download:
    address = first
    for _ in range(_MOST_REDIRECTS + 1):
        routes = await resolved(address)
        is_cleared = private and address.endpoint == first.endpoint
        _check_routes(address, routes, permissions, may_be_private=is_cleared)
        answer = await download(address, routes)
        if answer.location is None:
            return answer
        try:
            address = Address.parse(urljoin(str(address), answer.location))
        except ValueError:
            raise ToolError(f"{address} redirects to something that is no address.") from None
        _check_redirect(first, address, permissions)
    raise ToolError(f"{first} redirects more than {_MOST_REDIRECTS} times. Try another source.")


def _check_redirect(first: Address, target: Address, permissions: Permissions) -> None:
    ruling = judge_address(target, permissions, private=False)
    if ruling.verdict is Verdict.REFUSE:
        raise ToolError(f"Refused: it redirects to {target}, and {ruling.reason}.", "refused")
    if ruling.verdict is Verdict.ASK and target.host != first.host:
        raise ToolError(f"It redirects to another host. To go on, fetch {target}")


def _check_routes(
    address: Address, routes: list[Address], permissions: Permissions, *, may_be_private: bool
) -> None:
    is_private = any(route.is_private for route in routes)
    ruling = judge_address(address, permissions, private=is_private)
    for each in (ruling, *(judge_address(route, permissions, private=False) for route in routes)):
        if each.verdict is Verdict.REFUSE:
            raise ToolError(
                f"Refused: {address.host} is at {routes[0].host}; {each.reason}.", "refused"
            )
    if is_private and not may_be_private and ruling.verdict is Verdict.ASK:
        raise ToolError(
            f"{address.endpoint} is a private address. If you meant to reach it, "
            f"fetch {address} with private=true."
        )


def _result(answer: Download, source: str, context: ToolContext) -> Result:
    if answer.status >= 400:
        text = clipped(_text_of(answer) or "", _LONGEST_ERROR_PAGE)
        return Result(f"{source}The server answered with status {answer.status}.\n{text}", "failed")
    if answer.media_type in _IMAGES:
        try:
            image = image_of(answer.body, str(answer.address))
        except ValueError as error:
            raise ToolError(str(error)) from None
        return Result(f"{source}The image is attached.", images=(image,))
    if (text := _text_of(answer)) is not None:
        return Result(first_page(source + text, context))
    suffix = mimetypes.guess_extension(answer.media_type) or ".bin"
    path = context.places.session.artifacts / (context.id + suffix)
    with open_private(path, "w") as file:
        file.write(answer.body)
    return Result(f"{source}It is not text. Its {len(answer.body):,} bytes are in {path}")


def _text_of(answer: Download) -> str | None:
    if answer.media_type in _PAGES:
        from ..workspace.web.readable import markdown_of

        return markdown_of(answer.body, answer.charset, str(answer.address))
    if answer.media_type == "application/pdf":
        return None
    if answer.charset and (answer.charset.lower().startswith("utf-16") or b"\0" not in answer.body):
        with suppress(LookupError, ValueError):  # servers name it wrongly
            return answer.body.decode(answer.charset)
    return None if b"\0" in answer.body else decode(answer.body)

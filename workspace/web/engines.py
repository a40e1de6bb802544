"""The search services, each described by the request that it takes and the fields that it gives."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...core.data import Json
from ...core.errors import ToolError
from ...core.settings import Settings
from .download import body_of

KEY_VARIABLES = ("SERPER_API_KEY", "JINA_API_KEY")
_SECONDS = 30


class Hit(NamedTuple):
    title: str
    url: str
    summary: str


@dataclass(frozen=True)
class Engine:
    name: str
    url: str
    headers: dict[str, str]
    hits_field: str
    hit_fields: tuple[str, str, str]
    if_refused: str
    form: Json | None = None  # its other fields, if it takes a form and not JSON

    async def search(self, query: str) -> list[Hit]:
        answer = await self._ask(query)
        try:
            hits = json.loads(answer).get(self.hits_field) or []
            return [Hit(*(str(hit.get(name) or "") for name in self.hit_fields)) for hit in hits]
        except (ValueError, AttributeError, TypeError):
            raise ToolError(
                f"{self.name} did not answer with search results. Tell the user to check {self.url}"
            ) from None

    async def _ask(self, query: str) -> bytes:
        import httpx2

        body: Json = {"data": self.form | {"q": query}} if self.form else {"json": {"q": query}}
        try:
            async with (
                asyncio.timeout(_SECONDS),
                httpx2.AsyncClient(headers=self.headers, timeout=None) as client,
                client.stream("POST", self.url, **body) as response,
            ):
                if response.is_success:
                    return await body_of(response)
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            # Not its text, which may quote a header, and so the key.
            raise ToolError(
                f"Cannot reach {self.name} ({type(error).__name__}). Try again, or tell the user."
            ) from None
        is_refused = response.status_code in (401, 402, 403)
        advice = f"Tell the user to {self.if_refused}" if is_refused else "Try again later"
        raise ToolError(f"{self.name} answered with status {response.status_code}. {advice}.")


def engine_for(settings: Settings, environment: Mapping[str, str]) -> Engine | None:
    """The first that is set up."""
    if url := settings.searxng_url:
        return Engine(
            "SearXNG",
            f"{url.rstrip('/').removesuffix('/search')}/search",
            headers={},
            hits_field="results",
            hit_fields=("title", "url", "content"),
            if_refused="add json to search.formats in its settings.yml",
            form={"format": "json"},
        )
    if key := environment.get("SERPER_API_KEY"):
        return Engine(
            "Serper",
            environment.get("SERPER_SEARCH_URL") or "https://google.serper.dev/search",
            headers={"X-API-KEY": key},
            hits_field="organic",
            hit_fields=("title", "link", "snippet"),
            if_refused="check SERPER_API_KEY and its credit",
        )
    if key := environment.get("JINA_API_KEY"):
        return Engine(
            "Jina",
            environment.get("JINA_SEARCH_URL") or "https://s.jina.ai/",
            headers={
                "Authorization": f"Bearer {key}",
                "Accept": "application/json",
                "X-Respond-With": "no-content",  # or it fetches, and charges for, every page
            },
            hits_field="data",
            hit_fields=("title", "url", "description"),
            if_refused="check JINA_API_KEY and its credit",
        )
    return None

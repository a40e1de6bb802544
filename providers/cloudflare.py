"""Cloudflare Workers AI."""

from .chat_completions import ChatCompletionsModel
from .facts import Facts, count_in

_SEARCH = "/models/search?task=Text%20Generation&per_page=100"


class CloudflareModel(ChatCompletionsModel):
    async def read_listing(self) -> dict[str, Facts]:
        listed: dict[str, Facts] = {}
        for model in (await self.get(self.endpoint.url.removesuffix("/v1") + _SEARCH))["result"]:
            has = {each["property_id"]: each["value"] for each in model.get("properties") or []}
            listed[model["name"]] = Facts(
                window=count_in(has.get("context_window")),
                vision=has.get("vision") == "true" or None,
                tools=has.get("function_calling") == "true" or None,
            )
        return listed

    def own_headers(self, session: str) -> dict[str, str]:
        return {"x-session-affinity": session} if session else {}

"""Gemini, at its OpenAI-compatible address. It refuses any field that it does not know."""

from ..core.data import Json
from ..core.messages import Prompt, Reply
from .chat_completions import ChatCompletionsModel
from .facts import Facts
from .pieces import Piece

_FOREIGN_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class GeminiModel(ChatCompletionsModel):
    streams_calls = False

    async def look_up(self) -> Facts:
        """Its listing has no sizes."""
        if not self.endpoint.model.startswith("gemini"):
            return Facts()
        return Facts(vision=True, efforts=("low", "medium", "high"))

    async def read_listing(self) -> dict[str, Facts]:
        listed = await super().read_listing()
        return {name.removeprefix("models/"): facts for name, facts in listed.items()}

    def own_fields(self, prompt: Prompt) -> Json:
        model = self.endpoint.model
        # An effort and a thinking_config exclude each other, and Gemini 2 has no levels.
        if not model.startswith("gemini") or (prompt.effort and model.startswith("gemini-2")):
            return super().own_fields(prompt)
        level = {"thinking_level": prompt.effort} if prompt.effort else {}
        return {"extra_body": {"google": {"thinking_config": {"include_thoughts": True, **level}}}}

    def reply_as(self, reply: Reply) -> Json:
        wire = super().reply_as(reply)
        if reply.calls:  # only the first of a reply is signed
            signature = reply.reasoning[0].item if reply.reasoning else _FOREIGN_CALL
            wire["tool_calls"][0]["extra_content"] = signature
        return wire

    def piece_of(self, chunk: Json, delta: Json, choice: Json) -> Piece:
        piece = super().piece_of(chunk, delta, choice)
        for holder in (*(delta.get("tool_calls") or []), delta):
            google = (holder.get("extra_content") or {}).get("google") or {}
            if signature := google.get("thought_signature"):
                piece.reasoning.append({"google": {"thought_signature": signature}})
        return piece

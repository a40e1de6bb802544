"""Declaring a tool: one typed function, whose signature is its schema."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, get_type_hints

from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from ..context.memory import Memories
from ..context.roles import Roles
from ..context.skills import Skills
from ..core.data import Json
from ..core.errors import ToolError, UsageError
from ..core.messages import Pin, Result
from ..core.settings import Settings
from ..core.text import storable
from ..storage.board import Board
from ..storage.log import Entry
from ..workspace.change import Change
from ..workspace.files import Files
from ..workspace.places import Places
from ..workspace.shell import Placement, Shell
from .effect import Effect

if TYPE_CHECKING:
    from .policy import Ruling, Situation


class Mailbox(Protocol):
    async def send(self, key: str, to: str, text: str) -> None: ...

    async def wait(self) -> bool:
        """Until there is mail. False if none can come, as nobody else is at work."""
        ...


@dataclass(frozen=True)
class ToolContext:
    """A tool receives this if one of its parameters has this type."""

    id: str  # of this execution
    places: Places
    files: Files
    shell: Shell
    directory: Path  # where the next command starts
    placement: Placement  # where the policy has put this command
    jobs: Mapping[str, str]  # each background job's id and command
    history: Callable[[], list[Entry]]  # since it was last cleared
    pins: list[Pin]
    memories: Memories
    skills: Skills
    roles: Roles
    board: Board
    team_name: str
    mailbox: Mailbox | None
    configure: Callable[..., Awaitable[None]]  # settings, for the rest of the session
    settings: Settings
    environment: Mapping[str, str]  # Piton's own, with the keys
    tools_on_demand: Callable[[], Awaitable[list["Tool"]]]
    allow: Callable[[str], Awaitable[None]]  # a rule, for the rest of the session
    closing: AsyncExitStack  # unwound when the session closes
    output_bytes: int  # how much of a result the model's window has room for
    show: Callable[[str], None]  # puts output on the user's screen while the tool runs


Recovery = Callable[[ToolContext, Json], Awaitable[Result]]
Judgement = Callable[[Json, "Situation"], "Ruling"]
IsSetUp = Callable[[Settings, Mapping[str, str]], bool]


@dataclass(eq=False)
class Tool:
    function: Callable[..., Any]
    effect: Effect
    is_on_demand: bool = False  # its schema is not sent, and `find_tools` gives it
    is_hidden: bool = False  # nor is it found: it is sent only while it is needed
    is_set_up: IsSetUp = lambda settings, environment: True
    changes_files: bool = True  # if it may, it is run between two snapshots
    recovery: Recovery | None = field(default=None, init=False)
    judgement: Judgement | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-zA-Z0-9_]{1,64}", getattr(self.function, "__name__", "")):
            raise UsageError(f"A tool must be a function with a plain name, not {self.function!r}.")

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def pages_its_results(self) -> bool:
        """Piton's own do. The long results of others are digested."""
        return self.function.__module__.rpartition(".")[0] == __package__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def schema(self) -> Json:
        schema = dereference_refs(self._arguments.model_json_schema(schema_generator=_LeanSchema))
        parameters = {
            key: schema[key] for key in ("type", "properties", "required") if key in schema
        }
        return {"name": self.name, "description": self.description, "parameters": parameters}

    def check_declaration(self) -> None:
        try:
            _ = self.schema
        except (NameError, PydanticUserError) as error:
            problem = str(error).partition("\n")[0]
            raise UsageError(f"The parameters of {self.name} have no schema: {problem}") from None
        # Such a tool is called before approval, to compute its change, so it must not act.
        must_return_change = self.effect in (Effect.CHANGE, Effect.DELETE)
        if must_return_change and self._hints.get("return") is not Change:
            raise UsageError(f"{self.name} must return a Change, or else have the effect OTHER.")

    def checked(self, arguments: Json) -> Json:
        """With the defaults filled in. Raises an error that tells the model how to mend them."""
        if not _is_storable(arguments):
            raise ToolError(
                "An argument holds a NUL or half a character. Write such bytes with printf.",
                "bad_arguments",
            )
        fields = self._arguments.model_fields
        optional = {info.alias for info in fields.values() if not info.is_required()}
        given = {k: v for k, v in arguments.items() if v is not None or k not in optional}
        try:
            return {name.removeprefix("p_"): v for name, v in self._arguments.model_validate(given)}
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
                for problem in error.errors()[:5]
            )
            names = (info.alias for info in fields.values())
            usage = ", ".join(f"{name}?" if name in optional else f"{name}" for name in names)
            raise ToolError(
                f"{problems}. Call it as {self.name}({usage}).", "bad_arguments"
            ) from None

    async def run(self, context: ToolContext, arguments: Json) -> Any:
        arguments = arguments | dict.fromkeys(self._context_parameters, context)
        if inspect.iscoroutinefunction(self.function):
            return await self.function(**arguments)
        return await asyncio.to_thread(self.function, **arguments)

    def is_judged_by(self, judgement: Judgement) -> Judgement:
        """Decorates a function that rules on its arguments, in place of the usual policy."""
        self.judgement = judgement
        return judgement

    def recovers(self, recovery: Recovery) -> Recovery:
        """Decorates a function that finds out what became of an interrupted call."""
        self.recovery = recovery
        return recovery

    @cached_property
    def _hints(self) -> Json:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def _context_parameters(self) -> list[str]:
        return [name for name, hint in self._hints.items() if hint is ToolContext]

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        # Prefixed, so that a parameter may be called `json`, `schema` or `copy`.
        fields: Json = {
            f"p_{name}": (self._hints.get(name, Any), ... if p.default is p.empty else p.default)
            for name, p in inspect.signature(self.function).parameters.items()
            if name not in self._context_parameters
            and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
        config = ConfigDict(
            extra="forbid",
            alias_generator=lambda name: name.removeprefix("p_"),
            coerce_numbers_to_str=True,
        )
        return create_model(self.name, __config__=config, **fields)


def tool(*, effect: Effect = Effect.OTHER, **traits: Any) -> Callable[[Callable[..., Any]], Tool]:
    """Make a function a tool. Its docstring is what the model is told.

    It may be sync or async, and returns text, a `Result`, or anything that JSON can hold.
    """
    return lambda function: Tool(function, effect, **traits)


def _is_storable(value: Any) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return all(map(_is_storable, value))
    return not isinstance(value, str) or storable(value) == value


class _LeanSchema(GenerateJsonSchema):
    """Flat and short: every byte is sent with every request, and some servers refuse `anyOf`."""

    def generate_inner(self, schema: Any) -> Json:
        generated = super().generate_inner(schema)
        for part in (generated, self.resolve_ref_schema(generated)):
            for noise in ("title", "additionalProperties"):
                if isinstance(part.get(noise), str | bool):
                    del part[noise]
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Json:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if key != "default" or value}

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value

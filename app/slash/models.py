import math
from collections import defaultdict
from contextlib import suppress

from ...core.errors import ProviderError, UsageError
from ...core.messages import Usage
from ...core.saving import save_settings
from ...providers.endpoints import providers_in
from ...providers.facts import EFFORTS
from ..drawing import dollars
from .registry import Chat, command

_MOST_CALLS_LISTED = 10


@command("model", arguments="[PROVIDER:MODEL] [--save]")
async def model(chat: Chat, rest: str) -> None:
    """Show the model, or switch to another; --save makes it your default."""
    session, name = chat.session, rest.replace("--save", "").strip()
    name = name if rest else await _picked(chat)
    if name:
        await session.switch_model(name)
    if "--save" in rest:
        await session.facts()  # raises if Ollama or the embedded runtime cannot serve it
        save_settings(path := session.home / "config.toml", {"model": session.model})
        chat.say(f"Saved as the default in {path}.")
    chat.say(f"The model is {session.model}.")


async def _picked(chat: Chat) -> str:
    """Among the models of the settings, and those that the present provider lists."""
    session, provider = chat.session, chat.session.model.partition(":")[0]
    rows = {session.model: ""} | dict.fromkeys(session.settings.fallback_models, "")
    for name, settings in providers_in(session.settings).items():
        rows |= {f"{name}:{k}": f"{m.label} {m.description}" for k, m in settings.models.items()}
    with suppress(ProviderError):
        listed = await chat.cancellable(session.models_on_offer())
        rows = rows | {f"{provider}:{key}": "" for key in sorted(listed)} | rows
    chosen = await chat.pick("Model (/auth adds a provider)", list(rows.items()), 0)
    return "" if chosen is None else list(rows)[chosen]


@command("effort", arguments="[LEVEL|default]")
async def effort(chat: Chat, level: str) -> None:
    """Show or set how hard the model reasons."""
    if (level := level.lower()) not in ("", "default", *EFFORTS):
        raise UsageError(f"The levels are {', '.join(EFFORTS)}, and default.")
    if level:
        await chat.session.configure(effort=None if level == "default" else level)
    wanted = chat.session.settings.effort
    sent = (await chat.session.facts()).nearest_effort(wanted)
    remark = "" if sent == wanted else f" ({chat.session.model} takes {sent or 'no level'})"
    chat.say(f"Effort: {wanted or 'default'}{remark}.")


@command("max-cost", arguments="[USD|none]")
async def max_cost(chat: Chat, amount: str) -> None:
    """Show or set the most that this session may cost."""
    if amount:
        await chat.session.configure(max_cost=None if amount == "none" else _amount(amount))
    limit = chat.session.settings.max_cost
    chat.say(f"The limit is {dollars(limit)}." if limit else "There is no limit on cost.")


@command("stats", "cost")
async def stats(chat: Chat, _: str) -> None:
    """Tokens, cache rate and cost: of the last calls, each model and the session."""
    calls = chat.session.model_calls()
    by_model: dict[str, Usage] = defaultdict(Usage)
    for name, usage in calls:
        by_model[name] += usage
    numbered = [(f"call {n}", usage) for n, (_, usage) in enumerate(calls, 1)]
    rows = [*numbered[-_MOST_CALLS_LISTED:], *by_model.items(), ("session", chat.session.usage)]
    chat.table([("", "in", "cached", "out", "cost"), *(_row(*row) for row in rows)])


def _row(label: str, usage: Usage) -> tuple[str, ...]:
    rate = usage.cached_tokens / usage.input_tokens if usage.input_tokens else 0
    tokens = f"{usage.input_tokens:,}", f"{rate:.0%}", f"{usage.output_tokens:,}"
    return label, *tokens, dollars(usage.cost)


def _amount(text: str) -> float:
    try:
        if 0 < (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    except ValueError:
        pass
    raise UsageError("Give dollars, as in /max-cost 2.50, or none.")

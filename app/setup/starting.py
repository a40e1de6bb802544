"""What a launch does about its model. When that is set, and it usually is, almost nothing."""

import asyncio
from dataclasses import replace

from ...core.configuration import Configuration
from ...providers.endpoints import find_endpoint, providers_in
from ..options import Options
from ..startup import importing_engine
from .dialogue import Dialogue
from .reading import configuration_at


def with_a_model(options: Options) -> Options | None:
    """None if the user would rather take the tour."""
    # The agent checks the added folders, as it finds them.
    given = {k: v for k, v in options.settings.items() if v is not None and k != "add_dirs"}
    if options.continues and "model" not in given:  # the session has its own
        return options
    configuration = configuration_at(options.cwd, trust_project=options.trust_project, given=given)
    settings = configuration.settings
    if settings.model is None and "OPENAI_MODEL" not in configuration.environment:
        model = asyncio.run(_first_model(configuration, _dialogue(options)))
        return replace(options, settings=options.settings | {"model": model}) if model else None
    provider = providers_in(settings).get((settings.model or "").partition(":")[0])
    if provider and provider.type == "local":
        from .embedded import fetch_if_missing

        endpoint = find_endpoint(settings, configuration.environment)
        asyncio.run(fetch_if_missing(endpoint, _dialogue(options)))
    return options


async def _first_model(configuration: Configuration, dialogue: Dialogue | None) -> str | None:
    with importing_engine():
        from .first_run import model_for_a_person, model_for_a_script

    if dialogue is None:
        return await model_for_a_script(configuration)
    return await model_for_a_person(configuration, dialogue)


def _dialogue(options: Options) -> Dialogue | None:
    if options.headless:
        return None
    from .terminal import TerminalDialogue

    return TerminalDialogue(plain=options.plain)

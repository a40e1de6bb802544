"""What a launch checks before a front end opens: the settings, their trust, and the model."""

import asyncio
from dataclasses import replace
from pathlib import Path

from ...core.configuration import Configuration
from ...core.home import piton_home
from ...core.layers import SYSTEM_DEFAULTS, SYSTEM_OVERRIDE, own_settings
from ...core.project import Project
from ...providers.endpoints import find_endpoint, providers_in
from ...workspace.places import existing_folder, workspace_root
from ..all_clear import AllClear
from ..options import Options
from ..startup import importing_engine
from ..trust import offer_trust
from .dialogue import Dialogue
from .reading import configuration_at


def checked(options: Options) -> tuple[Options | None, str]:
    """The options with a model, or None if the user would rather take the tour; and the theme."""
    given = {"theme": options.settings["theme"]} if options.settings.get("theme") else {}
    theme = own_settings(piton_home(), given).theme  # a mistake is told before any question
    options = replace(options, plain=options.plain or theme == "mono")
    may_ask = not (options.headless or options.trust_project or options.resume)
    has_asked = may_ask and offer_trust(options.cwd)
    if configuration := _lacking_a_model(options):
        return asyncio.run(_with_a_model(options, configuration)), theme
    has_checked_all = may_ask and not options.continues
    if options.is_full_screen and has_checked_all and not has_asked:
        AllClear(options).note(theme, _files_read(options))
    return options, theme


def _lacking_a_model(options: Options) -> Configuration | None:
    """The configuration, if its model has yet to be chosen, or may have to be downloaded."""
    # The agent checks the added folders, as it finds them.
    given = {k: v for k, v in options.settings.items() if v is not None and k != "add_dirs"}
    if options.continues and "model" not in given:  # the session has its own
        return None
    configuration = configuration_at(options.cwd, trust_project=options.trust_project, given=given)
    settings = configuration.settings
    is_unchosen = settings.model is None and "OPENAI_MODEL" not in configuration.environment
    provider = providers_in(settings).get((settings.model or "").partition(":")[0])
    return configuration if is_unchosen or (provider and provider.type == "local") else None


async def _with_a_model(options: Options, configuration: Configuration) -> Options | None:
    dialogue = _dialogue(options)
    if configuration.settings.model:
        from .embedded import fetch_if_missing

        endpoint = find_endpoint(configuration.settings, configuration.environment)
        await fetch_if_missing(endpoint, dialogue)
        return options
    with importing_engine():
        from .first_run import model_for_a_person, model_for_a_script

    if dialogue is None:
        model = await model_for_a_script(configuration)
    else:
        model = await model_for_a_person(configuration, dialogue)
    return replace(options, settings=options.settings | {"model": model}) if model else None


def _dialogue(options: Options) -> Dialogue | None:
    if options.headless:
        return None
    from .terminal import TerminalDialogue

    return TerminalDialogue(plain=options.plain)


def _files_read(options: Options) -> list[Path]:
    home = piton_home()
    project = Project(home, workspace_root(existing_folder(options.cwd)))
    own = [SYSTEM_DEFAULTS, SYSTEM_OVERRIDE, home / "config.toml", home / ".env"]
    return [*own, project.settings_path, project.decisions_path, *project.server_paths]

"""`piton doctor`: try each thing that Piton depends on, and say how to mend what fails."""

import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from ...core.configuration import Configuration
from ...core.errors import PitonError, UsageError
from ...core.home import piton_home
from ...core.layers import own_settings
from ...core.text import counted
from ...providers.endpoints import find_endpoint
from ...providers.trial import try_model
from ...storage.folder import SessionFolder
from ...storage.opening import open_index
from ...workspace.jail import Layout, is_required, open_jail
from ...workspace.places import Places
from ..outcome import tell
from .embedded import fetch_if_missing
from .reading import configuration_at

Status = Literal["ok", "warning", "failed", "skipped"]
Finding = tuple[Status, str]

_PROGRAMS = {
    "git": ("git", "Piton cannot tell which files are ignored"),
    "ripgrep": ("rg", "searching is slower"),
}
_EXTRAS = {
    "local": (("xllamacpp", "huggingface_hub"), "the embedded model"),
    "documents": (("pypdfium2", "docx", "openpyxl", "pptx"), "PDF and Office files"),
    "postgres": (("psycopg",), "a PostgreSQL database"),
    "acp": (("acp",), "editors"),
    "a2a": (("a2a",), "other agents"),
    "otel": (("opentelemetry", "grpc"), "telemetry"),
    "server": (("langgraph_api",), "a LangGraph server"),
}


@dataclass(frozen=True)
class Check:
    check: str
    status: Status
    message: str


async def examine(cwd: Path | None) -> AsyncIterator[Check]:
    try:
        configuration = configuration_at(cwd)
    except PitonError as error:
        yield Check("settings", "failed", str(error))
        for name in _NEEDING_SETTINGS:
            yield Check(name, "skipped", "Mend the settings first.")
    else:
        skipped = " ".join(configuration.notices())
        yield Check("settings", "warning" if skipped else "ok", skipped or "Valid.")
        for name, check in _NEEDING_SETTINGS.items():
            yield await _outcome(name, partial(check, configuration))
        if configuration.settings.voice.url:
            yield await _outcome("voice", partial(_voice, configuration))
    yield Check(".env", *_stored_keys(piton_home() / ".env"))
    for name in _PROGRAMS:
        yield Check(name, *_program(name))
    for name in _EXTRAS:
        yield Check(f"extra {name}", *_extra(name))


async def _outcome(name: str, check: Callable[[], Awaitable[Finding]]) -> Check:
    try:
        return Check(name, *await check())
    except (PitonError, OSError) as error:
        return Check(name, "failed", str(PitonError.of(error, "Check the permissions.")))


async def _keys(configuration: Configuration) -> Finding:
    settings, environment = configuration.settings, configuration.environment
    endpoint = find_endpoint(settings, environment)
    for other in [*settings.fallback_models, *settings.providers]:
        try:
            find_endpoint(settings, environment, other)
        except UsageError as error:
            return "warning", str(error)
    return "ok", f"{endpoint.key_variable} is set." if endpoint.key else "The model is sent none."


async def _model(configuration: Configuration) -> Finding:
    try:
        endpoint = find_endpoint(configuration.settings, configuration.environment)
    except UsageError:
        return "skipped", "Mend the above first."
    await fetch_if_missing(endpoint, None)
    await try_model(endpoint, configuration.settings)
    return "ok", f"{endpoint.name} answered."


async def _database(configuration: Configuration) -> Finding:
    url = own_settings(configuration.home, {}).database_url
    async with open_index(url) as index:
        return "ok", f"{index.database.name} holds {counted(len(await index.all()), 'session')}."


async def _jail(configuration: Configuration) -> Finding:
    settings, root = configuration.settings, configuration.project.root
    if settings.sandbox == "none" and not is_required(settings):
        return "ok", "Turned off by the setting sandbox."
    demanding = settings.model_copy(update={"sandbox": settings.sandbox or "bwrap"})
    with tempfile.TemporaryDirectory(prefix="piton-doctor-") as scratch:
        (session := SessionFolder(Path(scratch, "home/sessions/doctor"))).create(str(root))
        places = Places(root, root, configuration.home, session)
        layout = Layout(places, Path(scratch, "home/projects/doctor/cache"))
        try:
            jail = await open_jail(demanding, layout, tell)
        except UsageError as error:
            return "failed" if is_required(settings) else "warning", str(error)
        finally:
            layout.tidy()
    return "ok", f"The {jail and jail.name} jail works."


async def _voice(configuration: Configuration) -> Finding:
    from ..voice.recorder import Recorder
    from ..voice.transcriber import Transcriber

    transcriber = Transcriber(configuration.settings.voice, configuration.environment)
    return "ok", f"{Recorder().path} records, for {transcriber.address}."


_NEEDING_SETTINGS = {"keys": _keys, "model": _model, "database": _database, "jail": _jail}


def _stored_keys(path: Path) -> Finding:
    if not os.path.exists(path):
        return "ok", "No key is stored."
    if stat.S_IMODE(path.stat().st_mode) & 0o077:
        return "failed", f"Others may read your keys. Run: chmod 600 {shlex.quote(str(path))}"
    return "ok", f"Only you can read {path}."


def _program(name: str) -> Finding:
    command, loss = _PROGRAMS[name]
    if path := shutil.which(command):
        return "ok", path
    advice = f"Not installed, so {loss}. Install it, as with: apt install {name}"
    return "failed" if name == "git" else "warning", advice


def _extra(name: str) -> Finding:
    modules, use = _EXTRAS[name]
    if all(map(find_spec, modules)):
        return "ok", "Installed."
    return "warning", f"Needed only for {use}. In Piton's clone: pip install '.[{name}]'"

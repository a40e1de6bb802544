"""A tool or a command is added by writing its file, so their folders are searched."""

import os
from importlib import import_module
from types import ModuleType


def modules_beside(file: str, package: str | None) -> list[ModuleType]:
    """Imports the other files of a module's folder, in order of name."""
    folder, own = os.path.split(file)
    names = sorted(name for name in os.listdir(folder) if name.endswith(".py"))
    wanted = (name[:-3] for name in names if name != own and name[:-3].isidentifier())
    return [import_module(f"{package}.{name}") for name in wanted if name != "__init__"]

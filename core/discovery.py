"""A tool or a command is added by writing its file, so their folders are searched."""

import os
from importlib import import_module
from types import ModuleType


def modules_beside(file: str, package: str | None) -> list[ModuleType]:
    """Imports the other files of a module's folder, in order of name."""
    folder, own = os.path.split(file)
    files = sorted(name for name in os.listdir(folder) if name.endswith(".py"))
    stems = (name.removesuffix(".py") for name in files if name not in (own, "__init__.py"))
    return [import_module(f"{package}.{stem}") for stem in stems if stem.isidentifier()]

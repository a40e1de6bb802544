"""Writes docs/reference from the code: python docs/generate.py"""

import dataclasses
import inspect
import json
import re
from pathlib import Path
from typing import get_args

from pydantic import TypeAdapter
from typer.main import get_command

from piton.app.cli.common import commands
from piton.app.cli.run import runner
from piton.app.slash.registry import COMMANDS
from piton.core.events import Done, Event
from piton.core.settings import Settings
from piton.tools.toolbox import BUILT_IN

FOLDER = Path(__file__).with_name("reference")
_USUAL_FLAGS = ("--cwd", "--json", "--keep-files", "--trust-project")
_WARNING = "<!-- Written by `python docs/generate.py`. Change the code, and run that. -->"


def pages():
    parts = {
        "commands.md": _commands(),
        "slash-commands.md": _slash_commands(),
        "tools.md": _tools(),
        "settings.md": _settings(),
        "events.md": _events(),
    }
    return {
        name: "\n\n".join([_WARNING, *filter(None, each)]) + "\n" for name, each in parts.items()
    }


def _commands():
    yield "# Commands and flags"
    yield (
        "A first word that names a command selects it; anything else is a task. Each takes `-h` or "
        "`--help`. Where a flag stands in brackets, it means what it does for `piton` itself, "
        "except that `--json` only chooses what is printed."
    )
    yield from _command("piton", get_command(runner()), "##")
    for name, command in sorted(get_command(commands).commands.items()):
        yield from _command(f"piton {name}", command, "##")


def _command(path, command, heading):
    subcommands = getattr(command, "commands", {})
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    usual = [p for p in command.params if p.opts[0] in _USUAL_FLAGS and path != "piton"]
    usage = [path, *(f"[{_spelled(p)[0]}]" for p in usual), *map(_argument, arguments)]
    usage += ["[SUBCOMMAND]"] * bool(subcommands)
    yield f"{heading} {path}"
    yield f"`{' '.join(usage)}`"
    yield _prose(command.help)
    rows = [(f"`{_argument(p)}`", p.help) for p in arguments if p.help]
    rows += [_flag(p) for p in command.params if p not in arguments + usual]
    yield _table(["Takes", "Meaning"], rows)
    for name, subcommand in subcommands.items():
        if not subcommand.hidden:
            yield from _command(f"{path} {name}", subcommand, heading + "#")


def _argument(parameter):
    name = (parameter.metavar or parameter.name.upper()).strip("[]")
    name += "..." * (parameter.nargs == -1 and "..." not in name)
    return name if parameter.required else f"[{name}]"


def _flag(option):
    choices = option.type_descriptor.choices or ()
    remarks = [
        _prose(option.help),
        choices and f"One of {_listed(choices)}.",
        option.required and "Required.",
        option.multiple and "repeated" not in (option.help or "") and "May be repeated.",
        option.default and f"By default `{option.default}`.",
    ]
    return _listed(_spelled(option)), " ".join(filter(None, remarks))


def _spelled(option):
    value = "" if option.is_flag else f" {option.metavar or option.name.upper()}"
    return [flag + value for flag in option.opts]


def _slash_commands():
    yield "# Slash commands"
    yield (
        "They work on the full screen and in line mode. The [debugger's](../debugger.md) take the "
        "flags of the [commands](commands.md) of the same names. You can "
        "[add your own](../extensions.md#commands)."
    )
    yield _table(["Command", "Meaning"], sorted(map(_slash_command, set(COMMANDS.values()))))


def _slash_command(command):
    name, *others = (f"/{name}" for name in command.names)
    usage = f"{name} {command.arguments.replace('|', ' | ')}".strip()
    return f"`{usage}`", _prose(command.help) + f" Also {_listed(others)}." * bool(others)


def _tools():
    yield "# Tools"
    yield (
        "Each as the model is told of it. Its [effect](../architecture.md#add-a-tool) decides "
        "whether it asks. [Tools](../tools.md) has their behaviour and limits."
    )
    for tool in BUILT_IN:
        schema = tool.schema["parameters"]
        offered = [
            tool.is_on_demand and "Found [on demand](../extensions.md#tools-on-demand).",
            tool.is_hidden and "Offered only while it is needed.",
        ]
        yield f"## {tool.name}"
        yield f"> {_prose(tool.description)}"
        yield " ".join([f"Effect: `{tool.effect.name}`.", *filter(None, offered)])
        rows = [
            (f"`{name}`", _type(part), _default(part, name in schema.get("required", ())))
            for name, part in schema["properties"].items()
        ]
        yield _table(["Parameter", "Type", "Default"], rows)


def _settings():
    schema = Settings.model_json_schema()
    yield "# Settings"
    yield "Every key of `config.toml`. [Settings](../settings.md) says what each means."
    yield from _section("", schema, schema["$defs"])


def _section(path, schema, definitions):
    """Its plain keys, and then each table in it."""
    rows, tables = [], []
    for key, part in schema["properties"].items():
        if (
            not (inner := re.search(r'"#/\$defs/(\w+)"', json.dumps(part)))
            or inner[1] == "JsonValue"
        ):
            rows.append(
                (f"`{key}`", _type(part), _default(part, key in schema.get("required", ())))
            )
        else:
            name = f"{path}.{key}".lstrip(".") + ".NAME" * ("additionalProperties" in part)
            header = f"[[{name}]]" if "items" in part else f"[{name}]"
            tables += [f"## `{header}`", *_section(name, definitions[inner[1]], definitions)]
    return [_table(["Key", "Type", "Default"], rows), *tables]


def _events():
    yield "# Events"
    yield (
        "[`Session.stream`](../python-api.md#events) yields them, and "
        "[`--events`](../scripting.md#json) prints them."
    )
    for event in get_args(Event):
        source, schema = inspect.getsource(event), TypeAdapter(event).json_schema()
        comments = dict(re.findall(r"^    (\w+):.*  # (.*)", source, re.MULTILINE))
        yield f"## {event.__name__}"
        yield event.__doc__ if '"""' in source else ""
        yield "" if event is Done else f'In JSON: `"type": "{event.type}"`.'
        rows = [
            (f"`{f.name}`", _type(schema["properties"][f.name], "null"), comments.get(f.name, ""))
            for f in dataclasses.fields(event)
        ]
        yield _table(["Field", "Type", "Note"], rows)
    yield "## Their parts"
    parts = TypeAdapter(Event).json_schema()["$defs"]
    events = {event.__name__ for event in get_args(Event)}
    rows = [(name, _fields(part)) for name, part in parts.items() if name not in events]
    yield _table(["Type", "Fields"], rows)


_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}


def _type(schema, null=""):
    """A JSON schema in words. TOML has no null: there, a key is left out."""
    match schema:
        case {"$ref": reference}:
            return reference.rpartition("/")[2].replace("JsonValue", "any values")
        case {"anyOf": choices}:
            return " or ".join(filter(None, (_type(choice, null) for choice in choices)))
        case {"enum": choices}:
            return _listed(choices)
        case {"items": item}:
            return f"list of {_type(item, null)}"
        case {"properties": _}:
            return f"objects with {_fields(schema)}"
        case {"additionalProperties": dict(value)}:
            return f"table of {_type(value, null)}"
        case {"type": "null"}:
            return null
        case _:
            bounds = [f"{sign} {schema[key]}" for key, sign in _BOUNDS.items() if key in schema]
            return f"{schema['type']} {' and '.join(bounds)}".strip()


def _fields(schema):
    return ", ".join(f"`{k}` ({_type(part, 'null')})" for k, part in schema["properties"].items())


def _default(schema, is_required):
    if is_required:
        return "required"
    return "" if schema.get("default") is None else f"`{json.dumps(schema['default'])}`"


def _listed(names):
    return ", ".join(f"`{name}`" for name in names)


def _prose(text):
    """Help is plain text, in which a star or an underscore is not emphasis."""
    return re.sub(r"(`.*?`)|([*])", lambda m: m[1] or "\\*", " ".join((text or "").split()))


def _table(header, rows):
    lines = [
        "| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in [header, *rows]
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if rows else ""


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, "utf-8")

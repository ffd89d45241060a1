"""Writes the command reference from the program itself: python -m store.cli.reference"""

from collections.abc import Iterator
from typing import Any

import typer

from store.options import Filters, LoadOptions, declared

from . import main  # noqa: F401 (importing it registers the commands)
from .command import app

_EVERY_COMMAND = "Options of every command"
# Groups of options that are listed once. A command that has a whole group refers to its section.
_SHARED = {
    _EVERY_COMMAND: ["collection", "db", "debug"],
    "Filters": list(declared(Filters)),
    "Options of ingest": list(declared(LoadOptions)),
}
_INTRODUCTION = """# Command reference

`make reference` writes this page from the program. [Commands](commands.md) explains output, exit
status and environment variables.
"""


def _commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
        elif not command.hidden:
            yield prefix + name, command


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        ellipsis = "..." if parameter.nargs < 0 else ""
        return str(parameter.metavar or parameter.name.upper() + ellipsis)
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or parameter.name.upper()}"


def _table(parameters: list[Any]) -> list[str]:
    rows = []
    for parameter in parameters:
        default = getattr(parameter.default, "value", parameter.default)
        has_default = (
            parameter.show_default and default and not getattr(parameter, "is_flag", False)
        )
        help = " ".join(
            filter(None, [parameter.help, f"Default: {default}." if has_default else ""])
        )
        if help or parameter.param_type_name == "option":
            cells = (cell.replace("|", "\\|") for cell in (f"`{_spelling(parameter)}`", help))
            rows.append(f"| {' | '.join(cells)} |")
    return ["| Option | Means |", "|---|---|", *rows, ""] if rows else []


def reference() -> str:
    lines, shared = [_INTRODUCTION], {}
    for name, command in _commands(typer.main.get_command(app)):
        parameters = {parameter.name: parameter for parameter in command.params}
        arguments = [
            _spelling(parameter)
            for parameter in command.params
            if parameter.param_type_name == "argument"
        ]
        links = []
        for title, names in _SHARED.items():
            if parameters.keys() >= set(names):
                shared[title] = [parameters.pop(option_name) for option_name in names]
                links.append(f"[{title.lower()}](#{title.lower().replace(' ', '-')})")
        takes = f" It takes the {' and '.join(links[1:])}." if links[1:] else ""
        lines += [f"## {' '.join([name, *arguments])}", "", f"{command.help}{takes}", ""]
        lines += _table(list(parameters.values()))
    for title in _SHARED:
        lines += [f"## {title}", "", *_table(shared[title])]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")

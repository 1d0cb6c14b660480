"""Arguments and options that several commands share."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from neurules.bundled import find_base
from neurules.kb.figures import DecimalMark
from neurules.tables.options import DateOrder, TableOptions

Base = Annotated[
    Path, typer.Argument(metavar="BASE", help="A rule file, or the name of an example.", callback=find_base)
]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.", show_default=False)]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
Today = Annotated[
    str | None, typer.Option(metavar="YYYY-MM-DD", help="The date that the rules see as 'today'.")
]

Unknown = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="An input to take as unknown in every row.")
]
Members = Annotated[
    list[str] | None,
    typer.Option(metavar="LIST=FILE", help="A second table, or FILE#SHEET, with a row for each member."),
]
Key = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that names the case in both tables.")
]
On = Annotated[
    Path | None,
    typer.Option(
        metavar="BASE",
        help="Build on this rule file: what it works out are columns too, and the new file includes it.",
        callback=lambda path: path and find_base(path),
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same file.")
]

_TABLE_OPTIONS: dict[str, tuple[Any, str]] = {
    "encoding": (str, "The text encoding, if not UTF-8, UTF-16 or cp1252."),
    "separator": (str, "The character between cells; 'tab' for a tab."),
    "decimal": (DecimalMark, "The decimal mark, to settle numbers like 1,234."),
    "dates": (DateOrder, "The order of day and month, to settle dates like 03/04/2026."),
    "sheet": (str, "The sheet of a workbook."),
    "missing": (list[str], "A code that stands for unknown, such as -999, or COLUMN=CODE. May be repeated."),
    "header": (bool, "Whether a row names the columns. With none, they are called 1, 2, 3."),
}


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options for table files, which it gets as its parameter `table`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        table = TableOptions(**{name: arguments.pop(name) for name in _TABLE_OPTIONS})
        command(**arguments, table=table)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter.replace(kind=keyword) for name, parameter in own.items() if name != "table"]
    for name, (kind, text) in _TABLE_OPTIONS.items():
        option = typer.Option(help=text, rich_help_panel="Reading the table", show_default=False)
        parameters.append(
            inspect.Parameter(name, keyword, default=None, annotation=Annotated[kind | None, option])
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper

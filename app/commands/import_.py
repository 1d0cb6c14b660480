from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Force, Output, with_table_options
from neurules.tables.options import TableOptions

_SHEET = "For a spreadsheet"


@with_table_options
def import_(
    file: Annotated[
        Path, typer.Argument(help="A DMN model, or a decision table in xlsx or CSV.", show_default=False)
    ],
    output: Output,
    table: TableOptions,
    partial: Annotated[
        bool, typer.Option("--partial", help="If some DMN decisions are refused, import the others.")
    ] = False,
    result: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of results, if not the last.", rich_help_panel=_SHEET),
    ] = None,
    because: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of reasons.", rich_help_panel=_SHEET)
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to leave out.", rich_help_panel=_SHEET),
    ] = None,
    base: Annotated[
        Path | None,
        typer.Option(
            "--for",
            metavar="BASE",
            help="The rule file that includes the table. What it declares is not declared again.",
            rich_help_panel=_SHEET,
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Turn a DMN model, or a decision table in a spreadsheet, into a rule file."""
    from neurules.importing.files import Layout, import_model, import_sheet, is_a_model

    layout = Layout(result or [], because, ignore or [])
    if not is_a_model(file):
        if partial:
            raise typer.BadParameter("--partial goes with a DMN model.")
        import_sheet(file, table, layout, base, output, force)
    elif result or because or ignore or base or table != TableOptions():
        raise typer.BadParameter("A DMN model takes only --output, --partial and --force.")
    else:
        import_model(file, output, partial, force)

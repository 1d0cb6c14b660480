from __future__ import annotations

import datetime
from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Base, Today, with_table_options
from neurules.console import say
from neurules.tables.options import TableOptions


@with_table_options
def run(
    base: Base,
    cases: Annotated[
        Path, typer.Argument(help="CSV, TSV, xlsx, Parquet or JSON Lines; - for standard input.")
    ],
    table: TableOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, in the format of its suffix.")
    ] = None,
    unknown: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An input to take as unknown in every row.")
    ] = None,
    today: Today = None,
) -> None:
    """Run every row of a table through a rule base, and write the table with its results."""
    from neurules.loading import load_for_use
    from neurules.running import Run, input_keys, output_keys
    from neurules.tables.files import open_table
    from neurules.tables.writing import write_table

    system = load_for_use(base)
    names = input_keys(system).keys() | output_keys(system).keys()
    with open_table(cases, table, names) as file:
        job = Run(system, file, table, unknown or (), today or datetime.date.today().isoformat())
        write_table(output, job.blocks())
    for line in job.report():
        say(line)
    if job.bad_rows:
        raise typer.Exit(1)

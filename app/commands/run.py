from __future__ import annotations

import datetime
import sys
from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Base, Today, with_table_options
from neurules.console import say
from neurules.kb.files import is_special, refuse_to_replace
from neurules.tables.options import TableOptions


@with_table_options
def run(
    base: Base,
    cases: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, Parquet or JSON; - for standard input.")],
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
    from neurules.running import Run, output_keys
    from neurules.tables.files import open_table
    from neurules.tables.reading import words_of
    from neurules.tables.writing import holds_lists, printable_from, write_table

    system = load_for_use(base)
    output = None if str(output) == "-" else output
    if output:
        refuse_to_replace(output, force=True, inputs=[cases, base, *system.base.files])
    keys = system.schema.keys | output_keys(system)
    with open_table(cases, table, keys, words_of(keys.values())) as file:
        job = Run(system, file, table, unknown or (), today or datetime.date.today().isoformat())
        blocks = job.blocks(spelled=not holds_lists(output))
        if output is None or is_special(output):  # it may reach a terminal
            own = 0 if sys.stdout.isatty() else len(file.header)
            blocks = (printable_from(own, block) for block in blocks)
        write_table(output, blocks, job.untyped)
    for line in job.report():
        say(line)
    if job.bad_rows:
        raise typer.Exit(1)

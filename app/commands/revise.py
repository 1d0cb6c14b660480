from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import (
    Base,
    Force,
    Key,
    Members,
    Output,
    Seed,
    Today,
    Unknown,
    with_table_options,
)
from neurules.tables.options import TableOptions


@with_table_options
def revise(
    base: Base,
    output: Output,
    table: TableOptions,
    cases: Annotated[
        Path | None,
        typer.Argument(
            help="Past cases, with a column for something that the rules conclude. With none, only the "
            "base's tests count.",
            show_default=False,
        ),
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Accept or reject each change on a screen, before it is written.")
    ] = False,
    unknown: Unknown = None,
    today: Today = None,
    members: Members = None,
    key: Key = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Correct a rule base by the fewest changes that past cases and its own tests support."""
    from neurules.revising.revise import revise_file
    from neurules.running.sources import Sources

    sources = Sources.if_given(cases, table, unknown, today, members, key)
    if not revise_file(base, sources, output, force, review, seed):
        raise typer.Exit(1)

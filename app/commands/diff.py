from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from neurules.bundled import find_base
from neurules.commands.options import Key, Members, Today, Unknown, with_table_options
from neurules.tables.options import TableOptions


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


@with_table_options
def diff(
    old: Annotated[Path, typer.Argument(help="The rules before the edit.", callback=find_base)],
    new: Annotated[Path, typer.Argument(help="The rules after it.", callback=find_base)],
    table: TableOptions,
    cases: Annotated[
        Path | None,
        typer.Argument(
            help="Cases to run through both. With none, examples are searched for.", show_default=False
        ),
    ] = None,
    format: Annotated[Format, typer.Option(help="Text for people, or JSON for programs.")] = Format.TEXT,
    unknown: Unknown = None,
    today: Today = None,
    members: Members = None,
    key: Key = None,
) -> None:
    """Say which results an edit changes, and through which rule. Exit 1 if any does."""
    import json

    from neurules.console import show
    from neurules.kb.garbage import collector_paused
    from neurules.loading import load_for_use
    from neurules.revising.diff import as_lines, on_cases, without_cases
    from neurules.running.sources import Sources

    sources = Sources.if_given(cases, table, unknown, today, members, key)
    before, after = load_for_use(old), load_for_use(new)
    with collector_paused():
        found = on_cases(before, after, sources) if sources else without_cases(before, after)
    show(json.dumps(found, indent=2) if format is Format.JSON else "\n".join(as_lines(found, after)))
    if found["differ"]:
        raise typer.Exit(1)

from __future__ import annotations

import datetime
import re
import sys
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Base, Today, with_table_options
from neurules.console import say
from neurules.kb.errors import listing
from neurules.kb.files import is_special, refuse_to_replace
from neurules.tables.options import TableOptions

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNFIT = re.compile(r"[^\w-]")  # in the name of a file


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
    members: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST=FILE", help="A second table, or FILE#SHEET, with a row for each member."),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that names the case in both tables.")
    ] = None,
    members_output: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST=FILE", help="Write the members' results here, and not to OUTPUT.LIST.SUFFIX."
        ),
    ] = None,
) -> None:
    """Run every row of a table through a rule base, and write the table with its results."""
    from neurules.loading import load_for_use
    from neurules.running.run import Run
    from neurules.running.sheet import output_keys
    from neurules.tables.files import TableFile, open_table
    from neurules.tables.reading import words_of
    from neurules.tables.writing import holds_lists, printable_from, write_table

    system = load_for_use(base)
    output = None if str(output) == "-" else output
    if bool(members) != bool(key):
        raise typer.BadParameter("--members and --key go together.")
    sources = {home: _source(text, cases) for home, text in _by_list(members, system.base.lists).items()}
    targets = {
        home: _beside(output, home) for home in system.member_outputs if output and not is_special(output)
    }
    targets |= {home: Path(text) for home, text in _by_list(members_output, system.member_outputs).items()}
    targets = {home: path for home, path in targets.items() if home not in (unknown or ())}
    read = [cases, base, *system.base.files, *(path for path, _ in sources.values())]
    for place, path in enumerate(written := [*filter(None, [output]), *targets.values()]):
        if path.resolve() in (other.resolve() for other in written[:place]):
            raise typer.BadParameter(f"{path} cannot hold two tables.")
        refuse_to_replace(path, force=True, inputs=read)

    def opened(path: Path, home: str, sheet: str | None) -> TableFile:
        keys = system.schema.lists.get(home, system.schema).keys | output_keys(system, home)
        names = [*keys, *filter(None, [key])]
        return stack.enter_context(
            open_table(path, replace(table, sheet=sheet), names, words_of(keys.values()))
        )

    with ExitStack() as stack:
        file = opened(cases, "", table.sheet)
        tables = {home: opened(path, home, sheet) for home, (path, sheet) in sources.items()}
        job = Run(
            system, file, table, unknown or (), today or datetime.date.today().isoformat(), tables, key or ""
        )
        blocks = job.blocks(
            not holds_lists(output), [home for home in targets if not holds_lists(targets[home])]
        )
        if output is None or is_special(output):  # it may reach a terminal
            own = 0 if sys.stdout.isatty() else len(file.header)
            blocks = (printable_from(own, block) for block in blocks)
        write_table(output, blocks, job.untyped[""])
        for home, path in targets.items():
            write_table(path, [job.members(home)], job.untyped.get(home, {}))
    for line in job.report():
        say(line)
    for home in system.member_outputs:
        unwritten = f"To write the results of each {home} too, add -o FILE, or --members-output {home}=FILE."
        say(f"The results of each {home} are in {targets[home]}" if home in targets else unwritten)
    if job.has_faults:
        raise typer.Exit(1)


def _by_list(given: list[str] | None, lists: Collection[str]) -> dict[str, str]:
    found = {}
    for text in given or ():
        home, sign, file = text.partition("=")
        if not (sign and file) or home not in lists or home in found:
            choice = f"once for each of: {listing(lists)}" if lists else "but the rules have no such list"
            raise typer.BadParameter(f"'{text}' does not fit. Write LIST=FILE, {choice}.")
        found[home] = file
    return found


def _source(text: str, cases: Path) -> tuple[Path, str | None]:
    """A file and its sheet. A word that names no file is a sheet of the cases' own workbook."""
    path, (file, _, sheet) = Path(text).expanduser(), text.rpartition("#")
    if path.exists() or text == "-":
        return path, None
    if "#" in text:
        return Path(file).expanduser() if file else cases, sheet
    return (cases, text) if cases.suffix.lower() in WORKBOOKS and not path.suffix else (path, None)


def _beside(output: Path, home: str) -> Path:
    """`out.person.csv` for `out.csv`."""
    suffix = "".join(output.suffixes[-2:]) if output.suffix.lower() == ".gz" else output.suffix
    return output.with_name(f"{output.name.removesuffix(suffix)}.{_UNFIT.sub('_', home)}{suffix}")

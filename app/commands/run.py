from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Base, Key, Members, Today, Unknown, with_table_options
from neurules.console import say
from neurules.kb.files import is_special, refuse_to_replace
from neurules.tables.options import TableOptions

_UNFIT = re.compile(r"[^\w-]")  # in the name of a file


@with_table_options
def run(
    base: Base,
    cases: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, Parquet or JSON; - for standard input.")],
    table: TableOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, in the format of its suffix.")
    ] = None,
    unknown: Unknown = None,
    today: Today = None,
    members: Members = None,
    key: Key = None,
    members_output: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST=FILE", help="Write the members' results here, and not to OUTPUT.LIST.SUFFIX."
        ),
    ] = None,
) -> None:
    """Run every row of a table through a rule base, and write the table with its results."""
    from neurules.loading import load_for_use
    from neurules.running.sources import Sources, by_list
    from neurules.tables.writing import holds_lists, printable_from, write_table

    system = load_for_use(base)
    output = None if str(output) == "-" else output
    sources = Sources(cases, table, unknown or (), today, members or (), key or "")
    targets = {
        home: _beside(output, home) for home in system.member_outputs if output and not is_special(output)
    }
    targets |= {
        home: Path(text) for home, text in by_list(members_output or (), system.member_outputs).items()
    }
    targets = {home: path for home, path in targets.items() if home not in (unknown or ())}
    read = [base, *system.base.files, *sources.paths(system)]
    for place, path in enumerate(written := [*filter(None, [output]), *targets.values()]):
        if path.resolve() in (other.resolve() for other in written[:place]):
            raise typer.BadParameter(f"{path} cannot hold two tables.")
        refuse_to_replace(path, force=True, inputs=read)
    with sources.opened(system) as (job,):
        blocks = job.blocks(
            not holds_lists(output), [home for home in targets if not holds_lists(targets[home])]
        )
        if output is None or is_special(output):  # it may reach a terminal
            own = 0 if sys.stdout.isatty() else len(job.table.header)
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


def _beside(output: Path, home: str) -> Path:
    """`out.person.csv` for `out.csv`."""
    suffix = "".join(output.suffixes[-2:]) if output.suffix.lower() == ".gz" else output.suffix
    return output.with_name(f"{output.name.removesuffix(suffix)}.{_UNFIT.sub('_', home)}{suffix}")

"""`neurules revise`, from its files to its file."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import typer

from neurules.console import progress, say, show
from neurules.consulting import has_screen
from neurules.engine.batch.worked import Table
from neurules.engine.system import System
from neurules.kb.errors import DataError, counted, did_you_mean, listing
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.loading import base_of, parse_base, read_source
from neurules.kb.statements import CaseTest
from neurules.kb.syntax.splicing import with_line_ends_of
from neurules.learners.models.opening import open_model
from neurules.learners.revision.labels import concluded_keys
from neurules.learners.revision.revision import Revision
from neurules.learners.revision.search import Progress
from neurules.revising.report import change_lines, held_out_lines, report
from neurules.running.sources import Sources
from neurules.tables.reading import columns_of


def revise_file(
    path: Path, sources: Sources | None, output: Path, force: bool, review: bool, seed: int
) -> bool:
    """Whether a file was written in which all the tests hold."""
    if review and not has_screen():
        raise typer.BadParameter("--review needs a terminal.")
    source = read_source(path)
    system = System(base_of(source), open_model)
    refuse_to_replace(output, force, [path, *system.base.files, *(sources.paths(system) if sources else ())])
    if not (sources or system.base.all(CaseTest)):
        raise DataError(f"{path} has no tests, so there is nothing to revise it by. Give a table of cases.")
    table, labels, numbers = _cases(system, sources) if sources else (Table([]), {}, [])
    with ExitStack() as stack:

        def stage(description: str) -> Progress:
            stack.close()
            return stack.enter_context(progress(description))

        revision = Revision(system, table, labels, seed, stage)
    accepted = _reviewed(revision, numbers) if review and revision.changes else range(len(revision.changes))
    if accepted is None:
        say("Nothing was written.")
        return False
    text = revision.text(source, output, accepted)
    parse_base(text, str(output))
    write_text(output, with_line_ends_of(path, text))
    show("\n".join(report(revision, numbers, accepted)))
    say(f"Wrote {output}" + (f", with {counted(len(accepted), 'change')}." if accepted else ", unchanged."))
    return not revision.unmet


def _cases(system: System, sources: Sources) -> tuple[Table, dict[str, Any], list[int]]:
    """The facts, the labels, and the number of each row in its file."""
    keys = concluded_keys(system.base)
    with sources.opened(system, labels=keys) as (run,):
        block, facts = run.whole()
        labels = columns_of(run.table, block, keys, sources.options)
    if not labels:
        hints = (did_you_mean(key, set(run.table.header) - system.schema.keys.keys()) for key in keys)
        hint = next(filter(None, hints), "")
        raise DataError(
            f"{run.table.name} has no column for anything that the rules conclude.{hint} "
            f"Put the right answers under one of these headings: {listing(keys)}."
        )
    for note in run.table.notes:
        say(note)
    return facts, labels, block.numbers.to_list()


def _reviewed(revision: Revision, numbers: Sequence[int]) -> Collection[int] | None:
    from neurules.tui.revision.page import ReviewScreen
    from neurules.tui.shell import Shell

    def outcome(accepted: Collection[int]) -> str:
        wrong, count = revision.taking(accepted).errors, int(revision.rows.sum())
        before = revision.first.errors
        return f"Wrong in {wrong:,} of {counted(count, 'case')}, against {before:,} before." * bool(count)

    changes = [list(change_lines(revision, number, numbers)) for number in range(len(revision.changes))]
    accepted: Collection[int] | None = Shell(
        ReviewScreen(changes, [*held_out_lines(revision)], outcome)
    ).run_to_end()
    return accepted

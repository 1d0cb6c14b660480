"""`neurules import`: reads the file, loads what it becomes, writes that, and tells the user."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from neurules.console import say
from neurules.engine.checks.findings import find_faults
from neurules.engine.system import System
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import DataError, FileError, RuleFileError, Source, counted, listing
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.garbage import collector_paused
from neurules.kb.loading import LARGEST_FILE, checked, gather, parse_base, read_source, source_of
from neurules.kb.statements import Declaration
from neurules.learners.models.opening import open_model
from neurules.tables.options import TableOptions

MOST_ROWS_COMPARED = 2000  # in the search for rows that contradict each other
MOST_NOTES = 30


@dataclass(frozen=True)
class Layout:
    """What the user says of a sheet's columns."""

    results: Sequence[str] = ()
    because: str | None = None
    ignored: Sequence[str] = ()


def is_a_model(path: Path) -> bool:
    if path.suffix.lower() in (".csv", ".tsv"):
        return False
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                if stream.read(200).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
                    return True
    return path.suffix.lower() in (".dmn", ".xml")


@collector_paused()
def import_model(path: Path, output: Path, partial: bool, force: bool) -> None:
    from neurules.importing.decisions import translate
    from neurules.importing.dmn import LARGEST_MODEL, read_model

    refuse_to_replace(output, force, [path])
    try:
        with path.open("rb") as stream:
            model = read_model(stream.read(LARGEST_MODEL + 1), str(path))
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror or error}.") from None
    translation = translate(model, f"Imported from {path.name}.", str(output))
    refusals = [f"{path}: {refusal}" for refusal in translation.refusals]
    if not translation.decisions:
        ending = "Nothing was written." if refusals else f"{path} has no decision with any logic."
        raise DataError("\n".join([*refusals, ending]))
    others = counted(translation.decisions, "decision")
    if refusals and not partial:
        raise DataError(
            "\n".join([*refusals, f"Nothing was written. Add --partial to import the other {others}."])
        )
    for refusal in refusals:
        say(refusal)
    _write(output, translation.text, translation.base, translation.notes)
    say(f"Wrote {output}, with {others}." + f" Left out {len(refusals):,}." * bool(refusals))
    say(f"Look for gaps with: neurules check {output}")


@collector_paused()
def import_sheet(
    path: Path, options: TableOptions, layout: Layout, parent: Path | None, output: Path, force: bool
) -> None:
    from neurules.importing.sheets import read_sheet

    refuse_to_replace(output, force, [path, *filter(None, [parent])])
    declared: dict[str, Declaration] = {}
    if parent:
        around = gather(read_source(parent), lambda file: _read(file, output, ""))
        if around.problems:
            raise RuleFileError(around.problems)
        declared = {one.name: one for one in around.statements if isinstance(one, Declaration)}
    sheet = read_sheet(path, options, layout, declared)
    if parent:
        whole = gather(read_source(parent), lambda file: _read(file, output, sheet.text))
        if not any(statement.place.source.name == str(output) for statement in whole.statements):
            raise DataError(
                f"{parent} does not include {output}. Add an 'include' line for it, and import again."
            )
        base = checked(whole)
    else:
        base = parse_base(sheet.text, str(output))
    _write(output, sheet.text, base, sheet.notes)
    from_to = f"from {listing(sheet.columns)} to {listing(sheet.results)}"
    say(f"Wrote {output}, with {counted(sheet.rows, 'row')} {from_to}.")


def _read(file: Path, output: Path, text: str) -> Source:
    """An included file, with this text in the place of the one that is to be written."""
    return source_of(text, str(output)) if file.resolve() == output.resolve() else read_source(file)


def _write(output: Path, text: str, base: KnowledgeBase, notes: list[str]) -> None:
    if len(text.encode()) > LARGEST_FILE:
        raise FileError(f"{output} would be larger than {LARGEST_FILE >> 20} MB, the limit for a rule file.")
    system = System(base, open_model)
    findings = find_faults(system) if len(base.rules) <= MOST_ROWS_COMPARED else []
    rivals = (f for f in findings if f.kind in ("overlap", "shadowed") and f.place.source.name == str(output))
    notes = [*dict.fromkeys(notes), *(f"{f.place}: {f.message.partition(' If that is')[0]}" for f in rivals)]
    write_text(output, text)
    for note in notes[:MOST_NOTES]:
        say(note)
    if len(notes) > MOST_NOTES:
        say(f"And {counted(len(notes) - MOST_NOTES, 'more note')}.")

"""From a decision table in a spreadsheet to the text of a rule file."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from neurules.importing.cells import ANYTHING
from neurules.importing.columns import Column, Conventions
from neurules.importing.concluding import Writer
from neurules.importing.files import Layout
from neurules.importing.layout import as_table
from neurules.kb.conditions import ALWAYS, And, Comparison, Condition, Is
from neurules.kb.errors import DataError, FactError, counted, did_you_mean, listing
from neurules.kb.spelling import composed, spell_number
from neurules.kb.statements import Comment, Declaration, Role, Row, Statement, Variable
from neurules.kb.syntax.printer import print_statements
from neurules.kb.words import Spellings, folded
from neurules.tables.cells import UNSEEN, usable
from neurules.tables.dates import DateReader
from neurules.tables.files import TableFile, open_table
from neurules.tables.grid import Formatted, cell_text
from neurules.tables.options import TableOptions

REASONS = ("because", "note", "notes", "comment", "comments", "remarks", "annotation", "annotations")
MOST_FAULTS = 10
_is_total = re.compile(r"(?i)(grand )?totals?:?").fullmatch
T = TypeVar("T")


@dataclass
class Sheet:
    text: str
    rows: int
    columns: list[str]
    results: list[str]
    notes: list[str]


def read_sheet(
    path: Path, options: TableOptions, layout: Layout, declared: Mapping[str, Declaration]
) -> Sheet:
    named = [*layout.results, *layout.ignored, *filter(None, [layout.because])]
    with open_table(path, options, [*named, *declared], words=None) as table:
        if table.hides_formats:
            raise DataError(f"{table.name} does not show its percentages or merged cells. Save it as .xlsx.")
        tested, results, because = _roles(table, layout)
        cells = _Cells(table, [*tested, *results], because)
    tested = [title for title in tested if not ANYTHING.issuperset(cells.texts[title])] or tested
    conventions = Conventions(options.decimal, table.decimal, DateReader(options.dates))
    names, columns = Spellings(declared), {}
    for title in [*tested, *results]:
        name = names.find(title) or " ".join(title.split())
        own = found if isinstance(found := declared.get(name), Variable) else None  # else its cells must tell
        texts = list(dict.fromkeys(cells.texts[title]))
        columns[title] = Column(name, texts, cells.typed[title], title in results, own, conventions)
    for title in tested:
        if _is_total(label := cells.texts[title][-1]):
            cells.note(
                -1, title, f"'{label}' may be a sum under the table. Remove the row, or put it in quotes."
            )
    conditions = [cells.read(title, columns[title].condition) for title in tested]
    conclusions = [cells.read(title, columns[title].result) for title in results]
    cells.refuse_faults()
    rows = [
        Row(*parts)
        for parts in zip(
            zip(*conditions, strict=True), zip(*conclusions, strict=True), cells.reasons, strict=True
        )
    ]
    _refuse_rivals(rows, tested, cells)
    cells.refuse_faults()
    heads, outputs = ([columns[title].name for title in titles] for titles in (tested, results))
    fresh = Writer("", {*declared, *heads, *outputs}).fresh
    variables = [column.variable() for column in columns.values() if column.name not in declared]
    blocks: list[list[Statement]] = [
        [
            Comment(
                f"Imported from {path.name}. Importing it again replaces this file, so make changes there."
            )
        ],
        [variable for variable in variables if variable.role is Role.INPUT],
        [*(v for v in variables if v.role is Role.OUTPUT), *as_table(outputs[0], heads, rows, fresh)],
    ]
    notes = [*table.notes, *(note for column in columns.values() for note in column.notes)]
    return Sheet("\n".join(map(print_statements, filter(None, blocks))), len(rows), heads, outputs, notes)


def _roles(table: TableFile, layout: Layout) -> tuple[list[str], list[str], str | None]:
    """The columns of conditions, those of results, and the one of reasons."""
    titles = Spellings(table.header)

    def found(name: str) -> str:
        if title := titles.find(name):
            return title
        hint = did_you_mean(name, table.header) or f" It has: {listing(table.header)}."
        raise DataError(f"{table.name} has no column '{name}'.{hint}")

    results, ignored = (list(dict.fromkeys(map(found, names))) for names in (layout.results, layout.ignored))
    because = found(layout.because) if layout.because else None
    if len({*results, *ignored, because}) <= len(results) + len(ignored):
        raise DataError("A column can be named by only one of --result, --because and --ignore.")
    left = [title for title in table.header if title not in (*results, *ignored, because)]
    if not because and (
        because := next((title for title in left[2 - bool(results) :] if folded(title) in REASONS), None)
    ):
        table.notes.append(f"The column '{because}' is taken for each row's reason.")
        left.remove(because)
    results = results or left[-1:]
    tested = [title for title in left if title not in results]
    for title in (*tested, *results):
        if title == f"column {table.places[title] + 1}":
            raise DataError(
                f"{table.name}: column {_letters(table.places[title])} has no heading. Give it one, or add "
                f"--ignore '{title}'. If the headings are in another row, name one of them with --result."
            )
    if not tested:
        raise DataError(
            f"{table.name} needs a column of conditions beside its results. It has: {listing(table.header)}."
        )
    return tested, results, because


def _letters(place: int) -> str:
    return (_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)


class _Cells:
    """The text of each cell in the rows that have any, and the faults that are found in them."""

    def __init__(self, table: TableFile, titles: Sequence[str], because: str | None) -> None:
        self._table = table
        self._faults: dict[tuple[int, int], str] = {}
        self.typed: dict[str, dict[str, tuple[Decimal, str]]] = {title: {} for title in titles}
        numbers: list[int] = []
        columns: dict[str, list[str]] = {title: [] for title in titles}
        reasons: list[str] = []
        for block in table.blocks:
            rows = block.numbers.to_list()
            numbers += rows
            for title in titles:
                columns[title] += self._texts(title, rows, block.cells[title].to_list())
            said = block.cells[because].to_list() if because else [None] * len(rows)
            reasons += ("" if cell is None else " ".join(cell_text(cell).split()) for cell in said)
            for at in block.surplus.is_not_null().arg_true():
                message = f"'{block.surplus[at]}' is under no heading. In a CSV file, a list needs quotes."
                self._faults[rows[at], max(table.places.values()) + 1] = message
        lines = zip(*columns.values(), strict=True)
        kept = [at for at, line in enumerate(lines) if any(line) and list(line) != titles]
        if not kept:
            self.refuse_faults()
            raise DataError(f"{table.name} has no rows under its headings.")
        self.numbers, self.reasons = [numbers[at] for at in kept], [reasons[at] for at in kept]
        self.texts = {title: [texts[at] for at in kept] for title, texts in columns.items()}
        by_place, by_number = (
            {table.places[t]: t for t in titles},
            {n: at for at, n in enumerate(self.numbers)},
        )
        for number, place in table.spans:
            if (
                number in by_number
                and place in by_place
                and self.texts[by_place[place]][by_number[number]] not in ANYTHING
            ):
                self._faults[number, place] = "This cell is merged across columns. Give each column its own."
        self.refuse_faults()

    def _texts(self, title: str, rows: list[int], cells: list[Any]) -> Iterator[str]:
        for row, cell in zip(rows, cells, strict=True):
            try:
                yield self._text(title, usable(cell))
            except FactError as error:
                self._faults[row, self._table.places[title]] = str(error)
                yield ""

    def _text(self, title: str, cell: Any) -> str:
        if type(cell) is str:
            if cell == "#N/A":
                raise FactError("The cell holds the spreadsheet's error #N/A.")
            return composed(cell.strip(UNSEEN))
        if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
            return cell.date().isoformat()
        if isinstance(cell, datetime.datetime | datetime.time | datetime.timedelta):
            raise FactError(
                f"'{cell}' has a time of day, and rules have only days. Write it as a number or a text."
            )
        if isinstance(cell, Formatted) and cell.is_percentage:
            self.typed[title][str(cell)] = Decimal(str(cell)[:-1]), "%"
        elif type(cell) is float or (isinstance(cell, Formatted) and cell.currency):
            amount = Decimal(f"{getattr(cell, 'number', cell):.15g}")  # the digits that a spreadsheet keeps
            if not amount.is_finite():
                raise FactError(f"'{cell}' is not a number.")
            self.typed[title][spell_number(amount)] = amount, getattr(cell, "currency", "")
            return spell_number(amount)
        return "" if cell is None else cell_text(cell)

    def read(self, title: str, read: Callable[[str], T]) -> list[T]:
        """Reads each different cell once."""
        found: dict[str, T] = {}
        refused: dict[str, str] = {}
        for text in dict.fromkeys(self.texts[title]):
            try:
                found[text] = read(text)
            except FactError as error:
                refused[text] = str(error)
        for at, text in enumerate(self.texts[title]) if refused else ():
            if text in refused:
                self.note(at, title, refused[text])
        return [] if refused else [found[text] for text in self.texts[title]]

    def note(self, at: int, title: str, message: str) -> None:
        self._faults[self.numbers[at], self._table.places[title]] = message

    def refuse_faults(self) -> None:
        faults = sorted(self._faults.items())
        lines = [
            f"{self._table.name}, cell {_letters(place)}{row}: {text}"
            for (row, place), text in faults[:MOST_FAULTS]
        ]
        if len(faults) > MOST_FAULTS:
            lines.append(f"And {counted(len(faults) - MOST_FAULTS, 'more cell')}.")
        if lines:
            raise DataError("\n".join([*lines, "Nothing was written."]))


def _refuse_rivals(rows: Sequence[Row], titles: Sequence[str], cells: _Cells) -> None:
    """Two results for the same cells, or for bands that share an end, as `0-10` and `10-20` do."""
    first: dict[tuple[Condition, ...], int] = {}
    for at, row in enumerate(rows):
        if rows[other := first.setdefault(row.cells, at)].conclusions != row.conclusions:
            cells.note(
                at, titles[0], f"Row {cells.numbers[other]} has the same conditions, and another result."
            )
    for place, title in enumerate(titles):
        ends: dict[tuple[object, ...], int] = {}
        for at, row in enumerate(rows):
            cell = row.cells[place]
            for bound in (
                () if type(cell) is Is or cell == ALWAYS else cell.parts if isinstance(cell, And) else [cell]
            ):
                if isinstance(bound, Comparison) and bound.operator in ("<=", ">="):
                    rest = (*row.cells[:place], *row.cells[place + 1 :], bound.right)
                    other = ends.get((*rest, bound.operator == "<="), at)
                    if rows[other].conclusions != row.conclusions:
                        end, number = bound.right, cells.numbers[other]
                        advice = f"Leave it out of one, as [0..{end}) or > {end} does."
                        cells.note(
                            at,
                            title,
                            f"{end} is in this band, and in that of row {number}. {advice}",
                        )
                    ends[*rest, bound.operator == ">="] = at

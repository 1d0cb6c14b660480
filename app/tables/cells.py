"""Reads cells by the declared type of their variable. Only text is parsed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.engine.facts.columns import Coded, Column, as_column, coded_cells
from neurules.engine.facts.frames import as_coded, suspects
from neurules.engine.facts.values import NOTHING, SEPARATOR, is_unknown, read_several, read_value
from neurules.kb.errors import DataError, FactError, counted
from neurules.kb.figures import PERCENT, is_known_unit, usual_unit
from neurules.kb.spelling import is_number
from neurules.kb.statements import Variable
from neurules.kb.types import TEXT, Date, Number
from neurules.kb.words import MARKERS, means_unknown
from neurules.tables.dates import DateReader
from neurules.tables.files import Block, TableFile
from neurules.tables.grid import Formatted, Uncalculated, cell_text
from neurules.tables.guarding import unguarded
from neurules.tables.missing import MissingCodes
from neurules.tables.numbers import NumberReader, texts_among
from neurules.tables.options import TableOptions

UNSEEN = " \t\r\n\0\xa0\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"  # at the ends of a cell
is_error = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|##+)|Err:\d+").fullmatch


@dataclass
class Faults:
    """The first fault of each row of a block, as an index of `messages`. Index 0 is none."""

    codes: NDArray[np.intp]
    messages: list[str | None] = field(default_factory=lambda: [None])
    quiet: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, block: Block) -> Faults:
        faults = cls(np.zeros(block.cells.height, np.intp))
        if block.surplus.count():
            faults.read(block.surplus.alias(""), _refuse_surplus)
        return faults

    def read(self, cells: pl.Series, read: Callable[[Any], Any], likely: Collection[str] = ()) -> Coded:
        """Reads each distinct cell once. One that is refused is noted, and comes out as None."""
        is_mixed = cells.dtype == pl.Object
        coded = coded_cells(cells.to_list()) if is_mixed else as_coded(as_column(cells, [*likely]))
        values, lookup = [], np.zeros(len(coded.cells), np.intp)
        for code, cell in enumerate(coded.cells):
            try:
                values.append(None if is_unknown(cell) else read(usable(cell)))
            except FactError as error:
                values.append(None)
                lookup[code] = len(self.messages)
                self.messages.append(f"column '{cells.name}': {error}" if cells.name else str(error))
        if lookup.any():
            self.codes = np.where(self.codes, self.codes, lookup[coded.codes])
        return Coded(values, coded.codes)

    def note(self, row: int, message: str, *, quietly: bool = False) -> None:
        """One that is noted `quietly` follows from a fault in another table, and is not listed."""
        if not self.codes[row]:
            self.codes[row] = len(self.messages)
            self.quiet.update([len(self.messages)] * quietly)
            self.messages.append(message)

    def filter(self, wanted: NDArray[np.bool_]) -> Faults:
        return Faults(self.codes[wanted], self.messages, self.quiet)

    def listed(self, block: Block, table: TableFile) -> Iterator[str]:
        for row in (row for row in np.flatnonzero(self.codes) if self.codes[row] not in self.quiet):
            yield f"{table.name}, row {block.numbers[int(row)]}, {self.messages[self.codes[row]]}"

    def refuse(self, block: Block, table: TableFile) -> None:
        """Raises a `DataError` with the first fault, if there is one."""
        for fault in self.listed(block, table):
            others = int(np.count_nonzero(self.codes)) - 1
            raise DataError(fault + f"\nThere are faults in {counted(others, 'more row')}." * bool(others))


def _refuse_surplus(text: str) -> None:
    raise FactError(
        f"The row has more cells than the header ('{text}'). Put a cell that holds the separator in quotes."
    )


def usable(cell: Any) -> Any:
    """A cell without its guard. Refuses what a spreadsheet failed to work out."""
    if type(cell) is Uncalculated:
        raise FactError(
            f"The formula {cell} has no stored result. Open the workbook in a spreadsheet, and save it."
        )
    if type(cell) is str and is_error(cell.strip()):
        raise FactError(f"The cell holds the spreadsheet's error {cell.strip()}.")
    return unguarded(cell) if type(cell) is str else cell


def read_numbers(
    reader: NumberReader, variable: Variable, cells: pl.Series, faults: Faults
) -> NDArray[np.float64]:
    numbers, ordered = reader.plain(cells), variable.type
    assert isinstance(ordered, Number)
    rows = np.flatnonzero((np.isnan(numbers) & cells.is_not_null().to_numpy()) | suspects(ordered, numbers))
    if not len(rows):
        return numbers

    def read(cell: Any) -> Any:
        return None if type(cell) is str and means_unknown(cell) else reader.read(cells.name, variable, cell)

    part = Faults(faults.codes[rows], faults.messages)
    others = part.read(cells.gather(rows), read)
    numbers = numbers.copy()
    numbers[rows], faults.codes[rows] = np.array(others.cells, np.float64)[others.codes], part.codes
    return numbers


class CellReader:
    """`variables` has the variable of each heading to read. A cell that is refused comes out as unknown.

    `askable` limits the values of `any of` variables, by name. For a text it has those that rules name.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        table: TableFile,
        options: TableOptions,
        askable: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self._variables, self._codes = variables, MissingCodes(options, table)
        self._askable = askable or {}
        self._numbers = NumberReader(options.decimal, table.decimal)
        self._dates = DateReader(options.dates)
        for heading, variable in variables.items():
            units = table.units.get(heading, ""), variable.unit
            if all(map(is_known_unit, units)) and len(set(map(usual_unit, units))) > 1:
                raise DataError(
                    f"{table.name}: the column '{heading}' is in {units[0]}, and the rules need {units[1]}."
                )
            if table.hides_formats and usual_unit(variable.unit) == PERCENT:
                raise DataError(
                    f"{table.name} does not show if '{heading}' holds 0.95 for 95%. Save it as .xlsx."
                )

    def read(self, block: Block) -> tuple[dict[str, Column], Faults]:
        faults, block = Faults.of(block), self._codes.blanked(block)
        for heading, variable in self._variables.items():
            if isinstance(variable.type, Number):
                self._numbers.survey([block.cells[heading]])
            elif isinstance(variable.type, Date):
                self._dates.survey(texts_among(block.cells[heading]).unique())
        columns: dict[str, Column] = {
            heading: read_numbers(self._numbers, variable, block.cells[heading], faults)
            if isinstance(variable.type, Number)
            else faults.read(block.cells[heading], partial(self._cell, variable), variable.choices)
            for heading, variable in self._variables.items()
        }
        return columns, faults

    def _cell(self, variable: Variable, cell: Any) -> Any:
        if variable.type == TEXT:
            text = str(read_value(variable, str(cell) if isinstance(cell, Formatted) else cell))
            text = text.strip(UNSEEN)
            is_marker = text in MARKERS and text not in self._askable.get(variable.name, ())
            return None if is_marker else text or None
        if isinstance(cell, Formatted):
            cell = _listed(variable, str(cell)) or cell.number
        if variable.type.several:
            return self._several(variable, cell)
        if isinstance(variable.type, Date) and type(cell) is int:  # 20260331
            cell = str(cell)
        if not isinstance(cell, str):
            return read_value(variable, cell)
        if (value := _listed(variable, cell)) is not None:
            return read_value(variable, value)
        if means_unknown(cell, may_be_a_value=bool(variable.choices) and (variable.open or cell == "None")):
            return None
        text = cell.strip()
        return self._dates.read(text) if isinstance(variable.type, Date) else read_value(variable, text)

    def _several(self, variable: Variable, cell: Any) -> dict[str, bool] | None:
        if isinstance(cell, str):
            text = cell.strip()
            if whole := _listed(variable, text):
                cell = [whole]
            elif text.lower() == NOTHING:
                cell = []
            elif means_unknown(text):
                return None
            else:
                cell = text.split(SEPARATOR if SEPARATOR in text else ",")
                with suppress(ValueError, RecursionError):
                    cell = json.loads(text) if text.startswith(("{", "[")) else cell
        if isinstance(cell, list):
            parts = (cell_text(part).strip() for part in cell)
            cell = [_listed(variable, part) or part for part in parts if part]
        return read_several(variable, cell, self._askable.get(variable.name, variable.choices))


def _listed(variable: Variable, text: str) -> str | None:
    """The declared value that a text spells: in any case, or as another form of a number, yes or no."""
    find = variable.type.spellings.find
    value = find(text) or find(text.strip().removeprefix("'"))
    number = text.strip().replace(",", ".")
    if value is None and is_number(number):
        value = find(number) or find(re.sub(r"\.0+$", "", number))
    return value

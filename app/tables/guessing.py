"""Finds the type of an undeclared column. What looks like numbers or dates is never text in silence."""

from __future__ import annotations

import datetime
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import polars as pl

from neurules.engine.facts.values import is_unknown
from neurules.kb.errors import DataError, listing
from neurules.kb.figures import PERCENT, SECONDS_IN, is_known_unit, usual_unit
from neurules.kb.spelling import LARGEST_WHOLE, composed
from neurules.kb.statements import Role, Variable
from neurules.kb.types import NO, NUMBER, TRUTH_PAIRS, TRUTHS, YES
from neurules.kb.words import MISSING, means_unknown, tidied
from neurules.tables.cells import Faults, read_numbers
from neurules.tables.dates import DateReader, looks_like_a_date
from neurules.tables.files import Block, TableFile
from neurules.tables.grid import Formatted, as_text, cell_text
from neurules.tables.numbers import NumberReader, figure_of
from neurules.tables.options import TableOptions

SAMPLE = 300
MOSTLY = 0.9  # of a column's cells; if so many are numbers, the rest are typing errors and not categories
FEWEST_NUMBERS = 12  # distinct ones; fewer may be categories, as in 2, 3, 4, 5more
LONGEST_CODE = 2  # letters; in a code such as AA or Aa, case can carry meaning
_looks_numeric = re.compile(r"[^\w\s]{0,2} ?\d[\d\W]*( ?[^\W\d]{1,12})?").fullmatch


class Guesser:
    """`units` gathers the unit of each column of numbers that has one."""

    def __init__(self, table: TableFile, block: Block, options: TableOptions) -> None:
        self._table, self._block, self._options = table, block, options
        self._numbers = NumberReader(options.decimal, table.decimal)
        self._numbers.survey(column for column in block.cells if _mostly_figures(_sample(column)))
        self.units: dict[str, str] = {}

    def typed(self, cells: pl.Series) -> pl.Series:
        """Floats, dates or text."""
        sample = _sample(cells)
        if 2 * sum(map(_is_dated, sample)) > len(sample):
            return self._dates(cells)
        if not sample and not self.labels(cells).count():
            return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True).alias(cells.name)
        if _mostly_figures(sample):
            numbers = self._as_numbers(cells, sample)
            if numbers is not None:
                return numbers
        elif 2 * sum(bool(_looks_numeric(cell_text(cell).strip())) for cell in sample) > len(sample):
            self._note_categories(
                cells, f"'{next(c for c in sample if not _is_figure(c))}' is not one number"
            )
        texts = self.labels(cells)
        respelled = _as_yes_or_no(texts.drop_nulls().unique().to_list())
        return texts.replace(respelled) if respelled else texts

    def labels(self, cells: pl.Series, *, strictly: bool = True) -> pl.Series:
        """Text, with each category in its commonest spelling. `strictly` refuses a spreadsheet's errors."""
        faults = Faults(np.zeros(len(cells), np.intp))
        coded = faults.read(cells, _label)
        if strictly:
            self._refuse(faults)
        texts = pl.Series(cells.name, coded.cells, pl.String).gather(coded.codes)
        counts = texts.drop_nulls().to_frame("text").group_by("text", maintain_order=True).len()
        alike = defaultdict(list)
        for text in counts.sort("len", descending=True, maintain_order=True)["text"]:
            plain = tidied(text)
            alike[plain.casefold() if len(plain) > LONGEST_CODE else plain].append(text)
        usual = {text: spellings[0] for spellings in alike.values() for text in spellings[1:]}
        if usual:
            merged = listing(f"'{text}' as '{spelling}'" for text, spelling in usual.items())
            row = self._block.numbers.filter(texts.is_in(list(usual)))[0]
            self._table.notes.append(
                f"{self._table.name}, row {row}, column '{cells.name}': reading {merged}."
            )
        return texts.replace(usual) if usual else texts

    def _refuse(self, faults: Faults, advice: str = "") -> None:
        for fault in faults.listed(self._block, self._table):
            raise DataError(f"{fault} {advice}".rstrip())

    def _note_categories(self, cells: pl.Series, cause: str) -> None:
        self._table.notes.append(
            f"{self._table.name}: reading the column '{cells.name}' as categories, as {cause}."
        )

    def _dates(self, cells: pl.Series) -> pl.Series:
        reader, faults = DateReader(self._options.dates), Faults(np.zeros(len(cells), np.intp))
        reader.survey(as_text(cells).unique() if not cells.dtype.is_temporal() else ())

        def read(cell: Any) -> datetime.date | None:
            text = cell_text(cell).strip()
            return None if means_unknown(text) else reader.read(text)

        coded = faults.read(cells, read)
        self._refuse(faults, f"The column looks like dates. Correct it, or add --ignore '{cells.name}'.")
        return pl.Series(cells.name, coded.cells, pl.Date).gather(coded.codes)

    def _as_numbers(self, cells: pl.Series, sample: list[Any]) -> pl.Series | None:
        texts = cells.str.strip_chars() if cells.dtype == pl.String else pl.Series(map(cell_text, sample))
        if (codes := texts.filter(texts.str.contains(r"^0\d+$"))).count():
            self._note_categories(cells, f"'{codes[0]}' starts with a zero")
            return None
        unit = _unit_of(sample) or self._table.units.get(cells.name, "")
        faults = Faults(np.zeros(len(cells), np.intp))
        numbers = read_numbers(
            self._numbers, Variable(Role.INPUT, cells.name, NUMBER, unit=unit), cells, faults
        )
        known = numbers[~np.isnan(numbers)]
        if texts.str.contains(r"^\d{16,}$").any() and not (np.abs(numbers) <= LARGEST_WHOLE).all():
            self._note_categories(cells, "its numbers are too long to be measurements")
            return None
        varied = len(np.unique(known)) >= FEWEST_NUMBERS
        if faults.codes.any():
            row = int(np.flatnonzero(faults.codes)[0])
            cell, wrong = cells[row], np.count_nonzero(faults.codes)
            if (
                "--decimal" in str(faults.messages[faults.codes[row]])
                or type(cell) is not str
                or cell.startswith("#")
            ):
                self._refuse(faults)
            if varied and wrong <= (1 - MOSTLY) * (len(known) + wrong):
                raise DataError(
                    f"{self._table.name}, row {self._block.numbers[row]}, column '{cells.name}': "
                    f"'{cell.strip()}' is not a number{f' in {unit}' * bool(unit)}, as the rest of the "
                    "column is. Correct it, or leave the cell empty."
                )
            self._note_categories(cells, f"'{cell.strip()}' is not a number" + f" in {unit}" * bool(unit))
            return None
        if unit.isalpha() and len(unit) == 1 and not varied:  # 1A, 2A and 3A
            self._note_categories(cells, f"'{unit}' may not be a unit")
            return None
        if unit == "seconds":
            unit = next(
                (u for u, size in SECONDS_IN.items() if u != "weeks" and not (known % size).any()), unit
            )
            numbers = numbers / SECONDS_IN[unit]
        if unit:
            self.units[cells.name] = unit
        return pl.Series(cells.name, numbers, nan_to_null=True)


def _sample(cells: pl.Series) -> list[Any]:
    """Known cells from all over a column."""
    known = cells.drop_nulls()
    spread = known.gather_every(len(known) // SAMPLE + 1).to_list()
    return [cell for cell in spread if not (is_unknown(cell) or (type(cell) is str and means_unknown(cell)))]


def _is_figure(cell: Any) -> bool:
    is_typed = isinstance(cell, Formatted) or (hasattr(cell, "as_integer_ratio") and type(cell) is not bool)
    return is_typed or figure_of(cell.removeprefix("'") if type(cell) is str else cell) is not None


def _mostly_figures(sample: list[Any]) -> bool:
    return 2 * sum(map(_is_figure, sample)) > len(sample)


def _is_dated(cell: Any) -> bool:
    return isinstance(cell, datetime.date) or (type(cell) is str and looks_like_a_date(cell.strip()))


def _unit_written(cell: Any) -> str | None:
    if isinstance(cell, Formatted):
        return PERCENT if cell.is_percentage else cell.currency
    return figure.unit if (figure := figure_of(cell)) else None


def _unit_of(sample: list[Any]) -> str:
    """The unit that the most cells are written with. Of several lengths of time, the shortest."""
    written = Counter(unit for unit in map(_unit_written, sample) if unit is not None)
    bare = written.pop("", 0)
    times = [unit for unit in SECONDS_IN if unit in map(usual_unit, written)]
    if len(times) > 1:
        return times[-1]
    unit, count = written.most_common(1)[0] if written else ("", 0)
    if usual_unit(unit) in (*SECONDS_IN, "months", "years") and len(unit) > 1:
        unit = usual_unit(unit)
    return unit if count > bare or (is_known_unit(unit) and len(unit) > unit.isalpha()) else ""


def _label(cell: Any) -> str | None:
    text = composed(cell_text(cell)).strip()
    return None if text.lower() in MISSING else text


def _as_yes_or_no(texts: list[str]) -> dict[str, str]:
    """Letters such as `f`, `n` and `y` may be codes for anything, so they count only as a pair."""
    lowered = {text.lower() for text in texts}
    spelled_out = lowered <= TRUTHS.keys() and any(text.isalpha() and len(text) > 1 for text in lowered)
    if spelled_out or lowered in TRUTH_PAIRS:
        return {text: YES if TRUTHS[text.lower()] else NO for text in texts}
    return {}

"""Reads text cells by the declared type of their variable."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.engine.columns import Coded, Column, as_column
from neurules.engine.spellings import Spellings
from neurules.engine.values import (
    NOTHING,
    SEPARATOR,
    read_several,
    read_value,
    value_for_truth,
)
from neurules.engine.vectorised.tables import suspects as misfits
from neurules.kb.errors import FactError
from neurules.kb.spelling import is_number
from neurules.kb.statements import Kind, Variable
from neurules.tables.dates import DateReader
from neurules.tables.files import Block, TableFile
from neurules.tables.numbers import NumberReader, two_ways
from neurules.tables.options import TableOptions

MISSING = frozenset({"?", "na", "n/a", "#n/a", "<na>", "n.a.", "nan", "null", r"\n"})
"""Unknown in any column, unless declared as a value."""
MISSING_IF_UNDECLARED = MISSING | {
    "unknown",
    "missing",
    "none",
    "nil",
    "nat",
    ".",
    "-",
    "--",
    "\u2013",
    "\u2014",
}
"""Unknown too, where the declaration shows that they are not values."""
TOO_MANY_CELLS = "The row has more cells than the header. Put a cell that holds the separator in quotes."


@dataclass
class Faults:
    """The first fault of each row of a block, as an index of `messages`. Index 0 is none."""

    codes: NDArray[np.intp]
    messages: list[str | None] = field(default_factory=lambda: [None])

    def add(self, heading: str, codes: NDArray[Any], messages: Mapping[int, str]) -> None:
        """`messages` says what is wrong with the rows that have each of these codes."""
        if messages:
            lookup = np.zeros(max(int(codes.max()), *messages) + 1, np.intp)
            lookup[list(messages)] = len(self.messages) + np.arange(len(messages))
            self.messages += [
                f"column '{heading}': {text}" if heading else text for text in messages.values()
            ]
            self.codes = np.where(self.codes, self.codes, lookup[codes])

    def listed(self, block: Block, table: TableFile) -> Iterator[str]:
        for row in np.flatnonzero(self.codes):
            yield f"{table.name}, row {block.numbers[int(row)]}, {self.messages[self.codes[row]]}"


def distinct(cells: pl.Series, likely: Sequence[str] = ()) -> Coded:
    column = as_column(cells, likely)
    assert isinstance(column, Coded)
    return column


class CellReader:
    """`variables` has the variable of each heading to read. A cell that is refused comes out as unknown.

    `askable` limits the values of `any of` variables, by name.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        table: TableFile,
        options: TableOptions,
        askable: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self._variables = variables
        self._askable = askable or {}
        self._numbers = NumberReader(options.decimal, table.decimal)
        self._dates = DateReader(options.dates)
        self._spellings = {variable.name: Spellings(variable.values) for variable in variables.values()}

    def read(self, block: Block) -> tuple[dict[str, Column], Faults]:
        faults = Faults(np.zeros(block.cells.height, np.intp))
        if block.overlong.any():
            faults.add("", block.overlong.to_numpy().astype(np.intp), {1: TOO_MANY_CELLS})
        texts = {heading: block.cells.get_column(heading) for heading in self._variables}
        for heading, variable in self._variables.items():
            if variable.kind is Kind.NUMBER:
                self._numbers.survey([texts[heading]])
            elif variable.kind is Kind.DATE:
                self._dates.survey(texts[heading].unique())
        columns: dict[str, Column] = {}
        for heading, variable in self._variables.items():
            read = self._number_column if variable.kind is Kind.NUMBER else self._coded_column
            columns[heading] = read(variable, texts[heading], faults)
        return columns, faults

    def _number_column(self, variable: Variable, cells: pl.Series, faults: Faults) -> Column:
        values, ambiguous = self._numbers.read(cells, variable.unit)
        numbers = values.to_numpy()
        refused = (np.isnan(numbers) & cells.is_not_null().to_numpy()) | misfits(variable, numbers)
        if not refused.any():
            return numbers
        coded = distinct(cells.set(pl.Series(~refused), None))
        messages = {}
        for code, row in zip(*np.unique(coded.codes, return_index=True), strict=True):
            text = (coded.cells[code] or "?").strip()
            if ambiguous[int(row)] and coded.cells[code]:
                messages[int(code)] = two_ways(text)
            elif text.lower() not in MISSING_IF_UNDECLARED:
                number = values[int(row)]
                mark = f"'{text}' has another decimal mark than --decimal names."
                messages[int(code)] = (
                    _refusal(read_value, variable, text if number is None else number) or mark
                )
        faults.add(cells.name, coded.codes, messages)
        return np.where(refused, np.nan, numbers)

    def _coded_column(self, variable: Variable, cells: pl.Series, faults: Faults) -> Column:
        coded = distinct(cells, variable.choices)
        values, messages = [], {}
        for code, text in enumerate(coded.cells):
            try:
                values.append(None if text is None else self._cell(variable, text))
            except FactError as error:
                values.append(None)
                messages[code] = str(error)
        faults.add(cells.name, coded.codes, messages)
        return Coded(values, coded.codes)

    def _cell(self, variable: Variable, text: str) -> Any:
        value = self._listed(variable, text)
        text = text.strip()
        if variable.kind is Kind.ANY_OF:
            return self._several(variable, text, value)
        if value is not None:
            return value
        if text.lower() in (MISSING if variable.open else MISSING_IF_UNDECLARED - {NOTHING}):
            return None
        if variable.kind is Kind.DATE:
            return None if text.lower() == NOTHING else self._dates.read(text)
        return read_value(variable, text)

    def _listed(self, variable: Variable, text: str) -> str | None:
        """The declared value that a text spells: in any case, or as another form of a number, yes or no."""
        find = self._spellings[variable.name].find
        value = find(text) or find(text.strip().removeprefix("'"))
        number = text.strip().replace(",", ".")
        if value is None and is_number(number):
            value = find(number) or find(number.removesuffix(".0"))
        return value or value_for_truth(variable.values, text)

    def _several(self, variable: Variable, text: str, whole: str | None) -> dict[str, bool] | None:
        given: Any
        if whole is not None:
            given = [whole]
        elif text.lower() == NOTHING:
            given = []
        elif text.lower() in MISSING_IF_UNDECLARED:
            return None
        elif text.startswith('{"') and not _refusal(json.loads, text):
            given = {value: truth for value, truth in json.loads(text).items() if truth is not None}
        else:
            parts = text.split(SEPARATOR if SEPARATOR in text else ",")
            given = [self._listed(variable, part) or part.strip() for part in parts if part.strip()]
        return read_several(variable, given, self._askable.get(variable.name, variable.values))


def _refusal(read: Callable[..., object], *arguments: object) -> str:
    try:
        read(*arguments)
    except ValueError as error:
        return str(error)
    return ""

"""The table being clustered: which columns describe a case, and how a link names one."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurules.engine.facts.values import text_of
from neurules.kb.errors import DataError, did_you_mean
from neurules.kb.statements import Link, Variable
from neurules.kb.types import DATE, NUMBER, OneOf
from neurules.learners.clustering.space import MOST_VALUES
from neurules.learners.features import Matrix, without_unlisted
from neurules.learners.privacy import (
    FEWEST_ROWS_TO_JUDGE,
    hardly_repeats,
    identifiers,
    recoded,
    without_rare_values,
)

_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})($|[ T]\d)")
DIGEST_BYTES = 6
FEWEST_ROWS_OF_COUNTER = 3 * FEWEST_ROWS_TO_JUDGE


class Answer(NamedTuple):
    """Whether two rows belong together. None is "don't know"."""

    first: int
    second: int
    same: bool | None


@dataclass(frozen=True, eq=False)
class Records:
    """`features` are the columns to cluster on, and `left_out` says of each other column why it is not.

    `id_column` names the cases. When it is empty, a digest of a case's features does.
    """

    variables: tuple[Variable, ...]
    cases: Matrix
    features: list[int]
    left_out: dict[str, str]
    id_column: str

    @classmethod
    def of(cls, variables: Sequence[Variable], cases: Matrix, id_column: str | None = None) -> Records:
        names = [variable.name for variable in variables]
        if id_column is not None:
            if id_column not in names:
                raise DataError(f"There is no id column '{id_column}'.{did_you_mean(id_column, names)}")
            if not _all_differ(cases[:, names.index(id_column)]):
                raise DataError(f"The id column '{id_column}' needs a different value in every row.")
        naming = identifiers(variables, cases)
        left_out = {}
        for column, (variable, cells) in enumerate(zip(variables, cases.T, strict=True)):
            if variable.name == id_column or column in naming or _counts_rows(variable, cells):
                left_out[variable.name] = "names the rows"
            elif _holds_dates(variable):
                left_out[variable.name] = "holds dates"
            elif _is_free_text(variable, cells):
                left_out[variable.name] = "has too many different texts"
            elif np.isnan(cells).all():
                left_out[variable.name] = "is empty"
            elif np.nanmin(cells) == np.nanmax(cells):
                left_out[variable.name] = "never changes"
        if len(left_out) == len(names):  # better a dull feature than none
            left_out = {
                variable.name: left_out[variable.name]
                for variable, cells in zip(variables, cases.T, strict=True)
                if variable.name == id_column
                or variable.type == DATE
                or np.isnan(cells).all()
                or (isinstance(variable.type, OneOf) and left_out[variable.name] != "never changes")
            }
        features = [column for column, name in enumerate(names) if name not in left_out]
        if not features:
            raise DataError("There is nothing to cluster on: no column holds numbers or categories.")
        if id_column is None:  # a bare row number is no name: the next export may number the rows afresh
            usable = (
                names[column]
                for column in naming
                if column not in features
                and _all_differ(cases[:, column])
                and (
                    "id" in names[column].casefold() or not _counts_rows(variables[column], cases[:, column])
                )
            )
            id_column = next(usable, "")
        return cls(tuple(variables), cases, features, left_out, id_column)

    @cached_property
    def inputs(self) -> list[Variable]:
        """The features as the rules declare them."""
        described = [self.variables[column] for column in self.features]
        return list(without_rare_values(described, self.cases[:, self.features])[0])

    @cached_property
    def readings(self) -> Matrix:
        """(rows, features)."""
        return self.readings_of(self.cases)

    def readings_of(self, cases: Matrix) -> Matrix:
        described = [self.variables[column] for column in self.features]
        return without_unlisted(recoded(cases[:, self.features], described, self.inputs), self.inputs)

    def text(self, row: int, column: int) -> str:
        """A cell as text, empty when it is missing."""
        cell, variable = float(self.cases[row, column]), self.variables[column]
        if cell != cell:
            return ""
        return text_of(cell) if variable.type.ordered else variable.choices[int(cell)]

    def name(self, row: int, by: str | None = None) -> str:
        """What a link `by` a column calls a row. The name survives sorting the rows or the columns."""
        by = self.id_column if by is None else by
        if by:
            return self.text(row, self._columns[by])
        cells = sorted((self.variables[column].name, self.text(row, column)) for column in self._content)
        return hashlib.blake2b(json.dumps(cells).encode(), digest_size=DIGEST_BYTES).hexdigest()

    def link(self, answer: Answer) -> Link:
        return Link(bool(answer.same), self.name(answer.first), self.name(answer.second), self.id_column)

    def find(self, links: Iterable[Link]) -> list[Answer | None]:
        """Each link in terms of rows; None for one whose cases are not both in the table."""
        rows_by: dict[str, dict[str, int]] = {}
        found: list[Answer | None] = []
        for link in links:
            if link.column not in rows_by:
                known = not link.column or link.column in self._columns
                last_first = reversed(range(len(self.cases) if known else 0))
                rows_by[link.column] = {self.name(row, link.column): row for row in last_first}
            first, second = (rows_by[link.column].get(name) for name in (link.first, link.second))
            found.append(None if first is None or second is None else Answer(first, second, link.must))
        return found

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {variable.name: column for column, variable in enumerate(self.variables)}

    @cached_property
    def _content(self) -> list[int]:
        """A column that is constant today still counts, so that names outlast new rows in which it varies.

        So does a key that is not different in nearly every row.
        """
        constant = [self._columns[name] for name, why in self.left_out.items() if why == "never changes"]
        keys = (self._columns[name] for name, why in self.left_out.items() if why == "names the rows")
        repeating = [
            column
            for column in keys
            if not hardly_repeats(self.cases[:, column])
            and not _is_free_text(self.variables[column], self.cases[:, column])
        ]
        return self.features + constant + repeating


def _all_differ(cells: Matrix) -> bool:
    return not np.isnan(cells).any() and len(np.unique(cells)) == len(cells)


def _holds_dates(variable: Variable) -> bool:
    return variable.type == DATE or (bool(variable.choices) and all(map(_DATE.match, variable.choices)))


def _is_free_text(variable: Variable, cells: Matrix) -> bool:
    """Whether most rows have a value outside the few dozen that a distance can use."""
    if len(variable.choices) <= MOST_VALUES:
        return False
    counts = np.sort(np.unique(cells[~np.isnan(cells)], return_counts=True)[1])
    return bool(counts[-MOST_VALUES:].sum() < counts.sum() / 2)


def _counts_rows(variable: Variable, cells: Matrix) -> bool:
    """Whether a column holds consecutive whole numbers, in any order."""
    if variable.type != NUMBER or len(cells) < FEWEST_ROWS_OF_COUNTER:
        return False
    return bool(np.ptp(cells) == len(cells) - 1 and (np.diff(np.sort(cells)) == 1).all())

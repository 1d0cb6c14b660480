"""Keeps out of learned files what names a row or a person, and what is no measurement."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurules.kb.statements import Variable
from neurules.kb.types import NUMBER, OneOf
from neurules.learners.features import Matrix

FEWEST_ROWS_TO_JUDGE = 10
DISTINCT_SHARE_OF_IDENTIFIER = 0.9
HANDFUL = 9  # rows
MANY_RARE_VALUES = 10
MANY_KEYS = 20
WIDEST_MEAN_GAP = 3  # in a saved index, of which rows were left out

_WHOSE = "(account|case|client|customer|employee|member|order|patient|person|record|student|subject|user)"
_is_key = re.compile(
    rf"(?i:(^|[\W_]|{_WHOSE})(id|uuid|guid)\.?$|^id[\W_]|^(index|idx|row|rowid|#|column 1|level_\d|)$"
    r"|^unnamed|^__index_level)|[a-z](Id|ID)$"
).search
_is_code = re.compile(
    rf"(?i)((^|[\W_])(key|serial|code|zip|mrn|ssn)|(zip|post)code|{_WHOSE}[\W_]?(no|nr|num|number|#))\.?$"
).search
_may_be_key = re.compile(r"(?i)(^|[\W_])(no|nr|num|number)\.?$").search
_may_count_rows = re.compile(r"(?i)[\W_](index|idx|row)$").search
_is_personal = re.compile(
    rf"(?i)^((first|last|full|sur|{_WHOSE})?[\W_]?name|{_WHOSE}|.*(e-?mail|phone|address))$"
).search


def identifiers(variables: Sequence[Variable], cases: Matrix) -> list[int]:
    """The columns that name rows or people, rather than describe them."""
    known = (column[~np.isnan(column)] for column in cases.T)
    return [
        index
        for index, (variable, values) in enumerate(zip(variables, known, strict=True))
        if (_texts_identify if variable.open else _numbers_identify)(variable, values)
    ]


def hardly_repeats(column: NDArray[np.float64]) -> bool:
    values = column[~np.isnan(column)]
    return len(np.unique(values)) >= DISTINCT_SHARE_OF_IDENTIFIER * len(values)


def _texts_identify(variable: Variable, codes: NDArray[np.float64]) -> bool:
    name, count = variable.name.strip(), len(variable.choices)
    if not count or all("@" in value for value in variable.choices):
        return True
    if count > MANY_KEYS if _is_key(name) else count >= MANY_RARE_VALUES and _is_personal(name):
        return True
    named_so = _is_key(name) or _is_code(name) or _may_be_key(name) or _is_personal(name)
    if len(codes) < (2 if named_so else FEWEST_ROWS_TO_JUDGE):
        return False
    rare = np.append(_rare(variable, codes), False)[codes.astype(np.intp)]
    return hardly_repeats(codes) or rare.mean() >= DISTINCT_SHARE_OF_IDENTIFIER


def _numbers_identify(variable: Variable, values: NDArray[np.float64]) -> bool:
    """Whole numbers under the heading of a key, or that count the rows, with or without gaps."""
    name, distinct = variable.name.strip(), np.unique(values)
    if variable.type != NUMBER or len(distinct) < 2 or (values % 1).any():
        return False
    if _is_key(name) or (_is_code(name) and len(distinct) > MANY_KEYS):
        return True
    if (_is_code(name) or _may_be_key(name)) and hardly_repeats(values):
        return True
    if len(values) < FEWEST_ROWS_TO_JUDGE or len(distinct) < len(values):
        return False
    gaps = np.diff(values)
    rising = len(values) > MANY_KEYS and gaps.min() == 1 and gaps.mean() <= WIDEST_MEAN_GAP
    return bool(rising or _may_count_rows(name) or np.ptp(values) == len(values) - 1)


def _rare(variable: Variable, column: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each value, whether only a handful of rows share it, in a column with many such."""
    count = len(variable.choices)
    rare = np.bincount(column[~np.isnan(column)].astype(np.intp), minlength=count)[:count] <= HANDFUL
    return np.asarray(rare & (rare.sum() >= MANY_RARE_VALUES))


def without_rare_values(variables: Sequence[Variable], cases: Matrix) -> tuple[tuple[Variable, ...], Matrix]:
    """Rare categories become unlisted values, as they could be people's names or addresses."""
    common = tuple(
        narrowed(variable, np.array(variable.choices, object)[~_rare(variable, column)])
        if len(variable.choices) >= MANY_RARE_VALUES
        else variable
        for variable, column in zip(variables, cases.T, strict=True)
    )
    return common, recoded(cases, variables, common)


def narrowed(variable: Variable, values: Iterable[str]) -> Variable:
    return replace(variable, type=OneOf(tuple(values), variable.open))


def recoded(cases: Matrix, variables: Sequence[Variable], fewer: Sequence[Variable]) -> Matrix:
    """The matrix for the same variables with fewer values."""
    changed = [
        at for at, (old, new) in enumerate(zip(variables, fewer, strict=True)) if old.choices != new.choices
    ]
    cases = cases.copy() if changed else cases
    for at in changed:
        codes = {value: code for code, value in enumerate(fewer[at].choices)}
        lookup = np.array([*(codes.get(value, len(codes)) for value in variables[at].type.offered), np.nan])
        cases[:, at] = lookup[np.nan_to_num(cases[:, at], nan=-1).astype(np.intp)]
    return cases

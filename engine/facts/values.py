"""Checks one given value against its declaration."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError
from neurules.kb.spelling import composed
from neurules.kb.statements import Variable
from neurules.kb.types import DATE, YES_NO, MisfitError, Ordered, spelled

SEPARATOR = ";"
NOTHING = "none"
LONGEST_QUOTED = 60

Day = datetime.date | str


def is_unknown(given: object) -> bool:
    """None, blank text, and the markers of missing data in numpy and pandas."""
    if given is None or isinstance(given, str):
        return not (given and given.strip())
    if isinstance(given, Decimal):
        return given.is_nan()
    if isinstance(given, float | np.floating | np.datetime64 | np.timedelta64 | datetime.date):
        return bool(given != given)
    return type(given).__name__ in ("NAType", "MaskedConstant")


class RowError(FactError):
    """A bad fact in a table. `cause` is the error without its place."""

    row: int
    cause: FactError


@contextmanager
def at_row(row: int, home: str = "") -> Iterator[None]:
    """Puts a row in front of a `FactError`: one of the cases, or of the members of a list."""
    try:
        yield
    except FactError as cause:
        error = RowError(f"Row {row}{f' of the members of {home!r}' * bool(home)} (counting from 0): {cause}")
        error.row, error.cause, error.faults = row, cause, cause.faults
        raise error from None


def _plain(given: Any) -> Any:
    """numpy's scalars as Python's."""
    if not isinstance(given, np.generic):
        return given
    if isinstance(given, np.floating):
        return float(str(given))  # through text, so that a 32-bit 0.1 is 0.1
    if isinstance(given, np.datetime64) and np.datetime_data(given.dtype)[0] not in ("Y", "M"):
        return given.astype("datetime64[D]").item()
    return str(given) if isinstance(given, np.datetime64 | np.timedelta64) else given.item()


def text_of(given: object) -> str:
    """The category that a cell names: 2 and 2.0 name `2`, and True names `yes`."""
    return spelled(_plain(given))


def read_value(variable: Variable, given: Any) -> Any:
    """A fact in its plain form; for an `any of` input, one of its values. None is unknown."""
    try:
        return None if is_unknown(given) else variable.type.accept(_plain(given))
    except MisfitError as hint:
        huge = type(given) is int and given.bit_length() > 1023  # Python refuses to print the longest
        shown = "inf" if huge else f"'{given}'" if isinstance(given, str) else str(given).removesuffix(".0")
        shown = shown[:LONGEST_QUOTED] + "..." * (len(shown) > LONGEST_QUOTED)
        message = f"'{variable.name}' cannot be {shown}: it is {variable.type.allowed()}. {str(hint).strip()}"
        raise FactError(message.rstrip(), variable.name) from None


def read_fact(variable: Variable, given: Any) -> Any:
    """A number, date or text as the engine holds a fact: a float, or the text. None is unknown."""
    value = read_value(variable, given)
    return variable.type.encode(value) if value is not None and isinstance(variable.type, Ordered) else value


def beyond_today(variable: Variable, days: Any, todays: Any) -> Any:
    """Whether dates lie on the wrong side of today, where their range ends there. Takes ordinals."""
    low, high = (getattr(variable.type, end) == TODAY for end in ("low", "high"))
    return (low & (days < todays)) | (high & (days > todays))


def check_day(variable: Variable, day: float, today: float) -> None:
    if beyond_today(variable, day, today):
        read_value(replace(variable, type=variable.type.on(DATE.decode(today))), DATE.decode(day))


def read_several(variable: Variable, given: Any, askable: Collection[str]) -> dict[str, bool]:
    """A fact for an `any of` input, as the truth of each value that it settles."""
    if is_unknown(given):
        return {}
    if isinstance(given, Mapping):
        truths = {
            _askable(variable, value, askable): read_value(yes_or_no(variable, value), truth)
            for value, truth in given.items()
        }
        return {value: truth for value, truth in truths.items() if truth is not None}
    if isinstance(given, str) and composed(given) not in variable.choices:
        given = [part.strip() for part in given.split(SEPARATOR) if part.strip()] if given != NOTHING else []
    elif isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = [given]
    return dict.fromkeys(askable, False) | {_askable(variable, value, askable): True for value in given}


def yes_or_no(variable: Variable, value: object) -> Variable:
    """One value of an `any of` variable, seen as an input of its own."""
    return Variable(variable.role, str(value), YES_NO)


def _askable(variable: Variable, given: object, askable: Collection[str]) -> str:
    value: str = read_value(variable, text_of(given) if is_unknown(given) else given)
    if value not in askable:
        raise FactError(
            f"'{variable.name} is {value}' is worked out by rules, so it cannot be given as a fact.",
            variable.name,
        )
    return value

"""Checks one given value against its declaration."""

from __future__ import annotations

import datetime
import math
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from neurules.engine.plan.quantities import range_of
from neurules.kb.errors import FactError, did_you_mean, listing
from neurules.kb.spelling import LARGEST_WHOLE, TOO_LONG, composed, is_number, is_too_long, read_date
from neurules.kb.statements import NO, YES, Kind, Variable
from neurules.kb.syntax.printer import print_type
from neurules.kb.words import means_unknown, spellings_of

SPELLINGS = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "0.0"), False
)
TRUTH_PAIRS = ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"1", "0"})
SEPARATOR = ";"
NOTHING = "none"
LONGEST_QUOTED = 60

Value = str | bool | float | datetime.date


def is_unknown(given: object) -> bool:
    """None, blank text, and the markers of missing data in numpy and pandas."""
    if given is None or isinstance(given, str):
        return not (given and given.strip())
    if isinstance(given, Decimal):
        return given.is_nan()
    if isinstance(given, float | np.floating | np.datetime64 | np.timedelta64 | datetime.date):
        return bool(given != given)
    return type(given).__name__ in ("NAType", "MaskedConstant")


def text_of(given: object) -> str:
    """The category that a cell names: 2 and 2.0 name `2`, and True names `yes`."""
    if isinstance(given, bool | np.bool_):
        return YES if given else NO
    if isinstance(given, float | np.floating) and float(given).is_integer():
        return str(int(given))
    return composed(given.decode(errors="replace") if isinstance(given, bytes) else str(given))


def _refuse(variable: Variable, given: object, hint: str = "") -> FactError:
    if type(given) is int and given.bit_length() > 1000:  # Python refuses to print the longest
        given = math.inf
    shown = f"'{given}'" if isinstance(given, str) else text_of(given) if type(given) is float else str(given)
    if len(shown) > LONGEST_QUOTED:
        shown = shown[:LONGEST_QUOTED] + "..."
    allowed = {
        Kind.YES_NO: "yes or no",
        Kind.ONE_OF: f"one of {listing(variable.values)}",
        Kind.ANY_OF: f"any of {listing(variable.values)}",
    }.get(variable.kind) or f"a {print_type(variable)}"
    return FactError(f"'{variable.name}' cannot be {shown}: it is {allowed}.{hint}")


def read_value(variable: Variable, given: Any) -> Value | None:
    """A fact for anything but an `any of` input, in its plain form. None is unknown.

    An unlisted value of an `open` input comes back as its text.
    """
    if is_unknown(given):
        return None
    if variable.kind is Kind.NUMBER:
        return _number(variable, given)
    if variable.kind is Kind.DATE:
        return _date(variable, given)
    return _truth(variable, given) if variable.kind is Kind.YES_NO else _category(variable, given)


def _truth(variable: Variable, given: object) -> bool:
    truth = SPELLINGS.get(str(given).strip().lower())
    if truth is None:
        raise _refuse(variable, given)
    return truth


def value_for_truth(values: Collection[str], text: str) -> str | None:
    """Where two values are a way to spell yes and no, such as `t` and `f`: the one that a text means."""
    if len(values) != 2 or {value.lower() for value in values} not in TRUTH_PAIRS:
        return None
    truth = SPELLINGS.get(text.strip().lower())
    return next((value for value in values if SPELLINGS[value.lower()] is truth), None)


def _category(variable: Variable, given: object) -> str | None:
    if isinstance(given, float | np.floating) and abs(float(given)) > LARGEST_WHOLE:
        raise _refuse(
            variable, given, " A float has lost the last digits of a code this long. Give it as text."
        )
    text = text_of(given)
    if text in variable.values:
        return str(text)
    if isinstance(given, Collection) and not isinstance(given, str | bytes):
        raise _refuse(variable, given, " It takes one value.")
    if isinstance(given, bool | np.bool_):
        alike = [value for value in variable.values if SPELLINGS.get(value.lower()) == given]
    elif paired := value_for_truth(variable.values, text):
        alike = [paired]
    elif isinstance(given, Real | Decimal) and is_number(text):
        alike = [value for value in variable.values if is_number(value) and Decimal(value) == Decimal(text)]
    else:
        alike = []
    if len(alike) == 1:
        return alike[0]
    if not variable.open:
        raise _refuse(variable, given, did_you_mean(text, variable.values))
    # Neither `UK` nor `N/A` is another country, and taking it for one would make a wrong result certain.
    listed = spellings_of(variable.values).find(text)
    return listed or (None if means_unknown(text, may_be_a_value=True) else text)


def _number(variable: Variable, given: object) -> float:
    written = isinstance(given, str) and is_number(given.strip())
    if isinstance(given, bool | np.timedelta64) or not (written or isinstance(given, Real | Decimal)):
        raise _refuse(variable, given)
    try:
        # Through text, so that a 32-bit 0.1 is 0.1.
        number = float(str(given) if isinstance(given, np.floating) else given)  # type: ignore[arg-type]
    except OverflowError:
        raise _refuse(variable, math.inf) from None
    low, high = range_of(variable)
    if not low <= number <= high or (variable.whole and not number.is_integer()):
        raise _refuse(variable, given)
    if abs(number) > LARGEST_WHOLE:
        exact = Decimal(str(given).strip()) if isinstance(given, str | Decimal | Integral) else 0
        if variable.whole or is_too_long(exact):
            raise _refuse(variable, given, f" {TOO_LONG}")
    return number


def _date(variable: Variable, given: object) -> datetime.date:
    if isinstance(given, np.datetime64) and np.datetime_data(given.dtype)[0] not in ("Y", "M"):
        given = given.astype("datetime64[D]").item()
    if isinstance(given, datetime.date):
        return datetime.date(given.year, given.month, given.day)
    try:
        return read_date(str(given).strip())
    except ValueError as error:
        raise _refuse(variable, given, f" {error}.") from None


def read_several(variable: Variable, given: Any, askable: Collection[str]) -> dict[str, bool]:
    """A fact for an `any of` input, as the truth of each value that it settles."""
    if is_unknown(given):
        return {}
    if isinstance(given, Mapping):
        truths = {
            _askable(variable, value, askable): read_value(yes_or_no(variable, value), truth)
            for value, truth in given.items()
        }
        return {value: bool(truth) for value, truth in truths.items() if truth is not None}
    if isinstance(given, str) and composed(given) not in variable.values:
        given = [part.strip() for part in given.split(SEPARATOR) if part.strip()] if given != NOTHING else []
    elif isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = [given]
    return dict.fromkeys(askable, False) | {_askable(variable, value, askable): True for value in given}


def yes_or_no(variable: Variable, value: object) -> Variable:
    """One value of an `any of` variable, seen as an input of its own."""
    return Variable(variable.role, str(value), Kind.YES_NO)


def _askable(variable: Variable, given: object, askable: Collection[str]) -> str:
    value = _category(variable, given)
    if value is None or value not in askable:
        raise FactError(
            f"'{variable.name} is {value}' is worked out by rules, so it cannot be given as a fact."
        )
    return value

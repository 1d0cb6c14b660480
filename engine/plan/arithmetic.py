"""Interval arithmetic, written once for single numbers and for columns.

Floats cannot hold 0.1, so a result within rounding error of a decimal of 13 digits becomes that
decimal. Both kits do the same float operations, so both give the same bits.
"""

from __future__ import annotations

import datetime
import math
import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurules.engine.plan.slots import Span

DIGITS = 13
EPSILON = sys.float_info.epsilon
UNIX_EPOCH = datetime.date(1970, 1, 1).toordinal()
_SCALES = [float(10**power) for power in range(22, -1, -1)]  # 1e22 is the last that a float holds exactly
_MAGNITUDES = [float(f"1e{DIGITS - power}") for power in range(22, 0, -1)]

Number = Any  # a float, or an array of them
Interval = tuple[Number, Number]


class Kit(NamedTuple):
    least: Callable[[Number, Number], Number]
    most: Callable[[Number, Number], Number]
    where: Callable[[Any, Number, Number], Number]
    nearest_integer: Callable[[Number], Number]
    floor: Callable[[Number], Number]
    scale: Callable[[Number], Number]
    month_and_day: Callable[[Number], tuple[Number, Number]]


def _month_and_day(ordinal: float) -> tuple[float, float]:
    date = datetime.date.fromordinal(int(ordinal))
    return 12.0 * date.year + date.month, date.day


def _months_and_days(ordinals: Number) -> tuple[Number, Number]:
    days = np.nan_to_num(ordinals - UNIX_EPOCH).astype(np.int64).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    return months.astype(np.int64) + 0 * ordinals, (days - months).astype(np.int64)


SINGLE = Kit(
    min,
    max,
    lambda test, one, other: one if test else other,
    round,
    math.floor,
    lambda magnitude: _SCALES[bisect_right(_MAGNITUDES, magnitude)],
    _month_and_day,
)
COLUMNS = Kit(
    np.minimum,
    np.maximum,
    np.where,
    np.rint,
    np.floor,
    lambda magnitude: np.take(_SCALES, np.searchsorted(_MAGNITUDES, magnitude, side="right")),
    _months_and_days,
)


def _tidy(kit: Kit, result: Number, magnitude: Number, roundings: int = 4) -> Number:
    scale = kit.scale(magnitude)
    decimal = kit.nearest_integer(result * scale) / scale
    return kit.where(abs(decimal - result) <= magnitude * (roundings * EPSILON), decimal, result)


def _add(kit: Kit, left: Number, right: Number) -> Number:
    return _tidy(kit, left + right, abs(left) + abs(right))


def _subtract(kit: Kit, left: Number, right: Number) -> Number:
    return _add(kit, left, -right)


def _multiply(kit: Kit, left: Number, right: Number) -> Number:
    product = left * right
    return _tidy(kit, product, abs(product))


def _divide(kit: Kit, left: Number, right: Number) -> Number:
    quotient = left / right
    return _tidy(kit, quotient, abs(quotient), roundings=2)  # so that multiplying back is within four


def _round(kit: Kit, number: Number, places: Number) -> Number:
    """Halves go away from zero, as they do in a shop."""
    power = 1.0 * kit.nearest_integer(10.0 ** abs(places))
    grow, shrink = kit.where(places < 0, 1.0, power), kit.where(places < 0, power, 1.0)
    size = kit.floor(_multiply(kit, abs(number) / shrink, grow) + 0.5) * shrink / grow
    return kit.where(number < 0, 0.0 - size, size)


def _months(kit: Kit, start: Number, end: Number) -> Number:
    """A month is whole once the same day of the month is reached."""
    (first_month, first_day), (last_month, last_day) = kit.month_and_day(start), kit.month_and_day(end)
    forward = end >= start
    short = kit.where(forward, 1.0 * (last_day < first_day), -1.0 * (last_day > first_day))
    return last_month - first_month - short


def _years(kit: Kit, start: Number, end: Number) -> Number:
    months = _months(kit, start, end)
    years = 1.0 * kit.floor(abs(months) / 12)
    return kit.where(months < 0, 0.0 - years, years)


# Each is monotonic in either operand while the other is held, so its extremes lie at the corners.
_BINARY: dict[str, Callable[[Kit, Number, Number], Number]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "min": lambda kit, left, right: kit.least(left, right),
    "max": lambda kit, left, right: kit.most(left, right),
    "round": _round,
    "days": lambda kit, start, end: end - start,
    "months": _months,
    "years": _years,
}


def operate(kit: Kit, operator: str, operands: Sequence[Interval]) -> Interval:
    """An interval whose two ends are one object is a point, and so is the result of points."""
    low, high = operands[0]
    if operator == "abs":
        top = kit.most(high, 0.0 - low)
        return (top if low is high else kit.most(kit.most(low, 0.0 - high), 0.0)), top
    rights = operands[1][:1] if operands[1][0] is operands[1][1] else operands[1]
    if operator == "/":
        spans_zero = (rights[0] <= 0) & (rights[-1] >= 0)
        rights = tuple(kit.where(spans_zero, math.nan, right) for right in rights)
    lefts = (low,) if low is high else (low, high)
    low, *others = (_BINARY[operator](kit, left, right) for left in lefts for right in rights)
    high = low
    for corner in others:
        low, high = kit.least(low, corner), kit.most(high, corner)
    return low, high


def calculate(operator: str, operands: Sequence[Span | None]) -> Span | None:
    """One operation on single numbers. None is unknown, as after a division by zero or an overflow."""
    left, right = operands[0], operands[-1]
    if left is None or right is None:
        return None
    try:
        if left[0] is left[1] and right[0] is right[1] and operator != "abs":
            low = high = _BINARY[operator](SINGLE, left[0], right[0])
        else:
            low, high = operate(SINGLE, operator, (left, right))
    except (ValueError, ArithmeticError):  # from dividing by zero, or rounding what is not finite
        return None
    return low, (low if low == high else high)


def calculate_columns(operator: str, operands: Sequence[Interval]) -> Interval:
    """One operation on columns. NaN is unknown."""
    with np.errstate(all="ignore"):
        low, high = operate(COLUMNS, operator, operands)
    finite = np.isfinite(low) & np.isfinite(high)
    known_low = np.where(finite, low, np.nan)
    return known_low, (known_low if low is high else np.where(finite, high, np.nan))

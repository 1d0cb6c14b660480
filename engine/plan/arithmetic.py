"""Interval arithmetic, written once for single numbers and for columns.

Floats cannot hold 0.1, so a result within rounding error of a decimal of 13 digits becomes that
decimal. Both kits do the same float operations, so both give the same bits.
"""

from __future__ import annotations

import datetime
import math
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from neurules.engine.plan.slots import Span
from neurules.kb.functions import FUNCTIONS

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


def _round(kit: Kit, number: Number, places: Number = 0.0) -> Number:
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


_AT_A_POINT: dict[str, Callable[..., Number]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "abs": lambda kit, number: abs(number),
    "min": lambda kit, *numbers: reduce(kit.least, numbers),
    "max": lambda kit, *numbers: reduce(kit.most, numbers),
    "round": _round,
    "days": lambda kit, start, end: end - start,
    "months": _months,
    "years": _years,
}


def _ends(interval: Interval) -> tuple[Number, ...]:
    return interval[:1] if interval[0] is interval[1] else interval


def _ends_and_zero(kit: Kit, interval: Interval) -> tuple[Number, ...]:
    """With the point nearest to zero, where a function may turn or fail."""
    low, high = interval
    return (low,) if low is high else (low, high, kit.least(kit.most(low, 0.0), high))


def _corners(operands: Sequence[Interval]) -> Iterable[tuple[Number, ...]]:
    """Where a monotonic function has its extremes. With many operands it rises with each."""
    return product(*map(_ends, operands)) if len(operands) < 3 else zip(*operands, strict=True)


# For each function that is not monotonic, the points among which it has its extremes.
_EXTREMES: dict[str, Callable[..., Iterable[tuple[Number, ...]]]] = {
    "/": lambda kit, left, right: product(_ends(left), _ends_and_zero(kit, right)),
    "abs": lambda kit, number: product(_ends_and_zero(kit, number)),
}


def operate(kit: Kit, operator: str, operands: Sequence[Interval]) -> Interval:
    """An interval whose two ends are one object is a point, and so is the result of points."""
    if all(low is high for low, high in operands):
        return (_AT_A_POINT[operator](kit, *(low for low, _ in operands)),) * 2
    points = _corners(operands) if FUNCTIONS[operator].monotonic else _EXTREMES[operator](kit, *operands)
    values = [_AT_A_POINT[operator](kit, *point) for point in points]
    return reduce(kit.least, values), reduce(kit.most, values)


def calculate(operator: str, operands: Sequence[Span | None]) -> Span | None:
    """One operation on single numbers. None is unknown, as after a division by zero or an overflow."""
    if None in operands:
        return None
    left, right = operands[0], operands[-1]
    try:
        if len(operands) == 2 and left[0] is left[1] and right[0] is right[1]:  # type: ignore[index]
            low = high = _AT_A_POINT[operator](SINGLE, left[0], right[0])  # type: ignore[index]
        else:
            low, high = operate(SINGLE, operator, operands)  # type: ignore[arg-type]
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

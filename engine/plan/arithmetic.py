"""What each function gives, for points and for spans. It is written once, in the steps of a `Kit`.

One kit works on exact numbers, one on columns, and one writes Python.
"""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import compress, product
from typing import Any

import numpy as np
from gmpy2 import mpq

from neurules.engine.plan.exact import (
    HALF,
    LARGEST,
    ONE,
    TEN,
    ZERO,
    Span,
    is_end,
    limited,
    power,
    real,
    snapped,
)
from neurules.kb.conditions import SUM
from neurules.kb.functions import FUNCTIONS
from neurules.kb.spelling import composed

LAST_DAY = datetime.date.max.toordinal()
FIRST_MONTH, LAST_MONTH = 12, 12 * 9999 + 11
LONGEST_TEXT = 2**24
BUNCH = 32

Number = Any  # exact, or whatever a kit works on; either kind takes `+`, `-`, `*` and `abs`
Truth = Any  # takes `&` and `|`


def month_and_day(ordinal: Any) -> tuple[int, int]:
    """The month is counted from January of the year 0."""
    date = datetime.date.fromordinal(int(ordinal))
    return 12 * date.year + date.month - 1, date.day


class Kit:
    """The steps on exact numbers. Any step of any kit may be handed exact constants."""

    less, equal, divide = map(staticmethod, (operator.lt, operator.eq, operator.truediv))
    snapped = staticmethod(snapped)

    def least(self, left: Number, right: Number) -> Number:
        return left if left < right else right

    def most(self, left: Number, right: Number) -> Number:
        return right if left < right else left

    def where(self, test: Truth, one: Number, other: Number) -> Number:
        return one if test else other

    def forbid(self, test: Truth) -> None:
        """The result is unknown where this holds."""
        if test:
            raise ArithmeticError

    def floor(self, number: Number) -> Number:
        return number if is_end(number) else mpq(math.floor(number))

    def signed(self, size: Number, like: Number) -> Number:
        """`size` must be zero where `like` is near it."""
        return -size if like < ZERO else size

    def smooth(
        self, exactly: Callable[..., Number], in_floats: Callable[..., Any], *numbers: Number
    ) -> Number:
        return exactly(*numbers)

    def month_and_day(self, date: Number) -> tuple[Number, Number]:
        month, day = month_and_day(date)
        return mpq(month), mpq(day)

    def last_day(self, month: Number) -> Number:
        year, before = divmod(int(month) + 1, 12)
        return mpq(LAST_DAY if month == LAST_MONTH else datetime.date(year, before + 1, 1).toordinal() - 1)


EXACT = Kit()


def _floor(kit: Kit, number: Number, places: Number = ZERO) -> Number:
    scale = TEN ** int(places)
    return kit.floor(number * scale) * (1 / scale)


def _round(kit: Kit, number: Number, places: Number = ZERO) -> Number:
    """Halves go away from zero, as they do in a shop."""
    scale = TEN ** int(places)
    return kit.signed(kit.floor(abs(number) * scale + HALF) * (1 / scale), number)


def _has_decimals(kit: Kit, number: Number) -> Truth:
    return kit.less(kit.floor(number), number)


def _whole(kit: Kit, number: Number) -> Number:
    kit.forbid(_has_decimals(kit, number))
    return number


def _in_floats(kit: Kit, number: Number) -> Number:
    kit.forbid(kit.less(LARGEST, abs(number)))
    return number


def _power(kit: Kit, base: Number, exponent: Number) -> Number:
    kit.forbid(kit.less(base, ZERO) & _has_decimals(kit, exponent))
    kit.forbid(kit.equal(base, ZERO) & kit.less(exponent, ZERO))
    return _in_floats(kit, kit.smooth(power, np.power, base, exponent))


def _root(kit: Kit, number: Number) -> Number:
    kit.forbid(kit.less(number, ZERO))
    return kit.smooth(partial(power, exponent=HALF), np.sqrt, number)


def _logarithm(kit: Kit, number: Number) -> Number:
    kit.forbid(kit.less(number, ZERO) | kit.equal(number, ZERO))
    return kit.smooth(partial(real, "log"), np.log, number)


def _modulo(kit: Kit, number: Number, period: Number) -> Number:
    return number - period * kit.floor(kit.divide(number, period))


def _months(kit: Kit, start: Number, end: Number) -> Number:
    """A month is whole once the same day of the month is reached."""
    (first_month, first_day), (last_month, last_day) = kit.month_and_day(start), kit.month_and_day(end)
    months = last_month - first_month + (last_day - first_day) * mpq(1, 32)
    return kit.signed(kit.floor(abs(months)), months)


def _years(kit: Kit, start: Number, end: Number) -> Number:
    months = _months(kit, start, end)
    return kit.signed(kit.floor(abs(months) * mpq(1, 12)), months)


def _within(kit: Kit, number: Number, low: int, high: int) -> Number:
    kit.forbid(kit.less(number, mpq(low)) | kit.less(mpq(high), number))
    return number


def _add_months(kit: Kit, date: Number, count: Number) -> Number:
    """A day that the month lacks becomes its last."""
    month, day = kit.month_and_day(date)
    last = kit.last_day(_within(kit, month + count, FIRST_MONTH, LAST_MONTH))
    return kit.least(last, last - kit.month_and_day(last)[1] + day)


AT_A_POINT: dict[str, Callable[..., Number]] = {
    "+": lambda kit, left, right: left + right,
    "-": lambda kit, left, right: left - right,
    "*": lambda kit, left, right: left * right,
    "/": lambda kit, left, right: kit.divide(left, right),
    "^": _power,
    "abs": lambda kit, number: abs(number),
    "mod": _modulo,
    "sqrt": _root,
    "exp": lambda kit, number: _in_floats(kit, kit.smooth(partial(real, "exp"), np.exp, number)),
    "ln": _logarithm,
    "min": lambda kit, *numbers: reduce(kit.least, numbers),
    "max": lambda kit, *numbers: reduce(kit.most, numbers),
    "round": _round,
    "floor": _floor,
    "ceil": lambda kit, number, *places: -_floor(kit, -number, *places),
    "whole": _whole,  # stands before an operand that must be whole, and may not be
    "snap": lambda kit, number: kit.snapped(number),  # stands after a step on what was rounded
    "days": lambda kit, start, end: end - start,
    "months": _months,
    "years": _years,
    "add-days": lambda kit, date, count: _within(kit, date + count, 1, LAST_DAY),
    "add-months": _add_months,
    "add-years": lambda kit, date, count: _add_months(kit, date, count * mpq(12)),
    "year": lambda kit, date: kit.floor(kit.month_and_day(date)[0] * mpq(1, 12)),
    "month": lambda kit, date: _modulo(kit, kit.month_and_day(date)[0], mpq(12)) + ONE,
    "day": lambda kit, date: kit.month_and_day(date)[1],
    "weekday": lambda kit, date: _modulo(kit, date - ONE, mpq(7)) + ONE,
}


def _ends(span: Span) -> tuple[Number, ...]:
    return span[:1] if span[0] is span[1] else span


def _ends_and_zero(kit: Kit, span: Span) -> tuple[Number, ...]:
    """With the point nearest to zero, where a function may turn or fail."""
    low, high = span
    return (low,) if low is high else (low, high, kit.least(kit.most(low, ZERO), high))


def _products(kit: Kit, left: Span, right: Span) -> Iterable[Number]:
    """Zero times an open end is zero."""
    lefts, rights = ([(end, kit.equal(end, ZERO)) for end in _ends(span)] for span in (left, right))
    return (kit.where(a_is_0 | b_is_0, ZERO, a * b) for (a, a_is_0), (b, b_is_0) in product(lefts, rights))


def _quotients(kit: Kit, left: Span, right: Span) -> Iterable[Number]:
    kit.forbid(kit.equal(_ends_and_zero(kit, right)[-1], ZERO))
    inverses = [kit.where(kit.equal(abs(end), math.inf), ZERO, kit.divide(ONE, end)) for end in _ends(right)]
    return _products(kit, left, (inverses[-1], inverses[0]))


def _powers(kit: Kit, base: Span, exponent: Span) -> Iterable[Number]:
    kit.forbid(kit.less(base[0], ZERO) & kit.less(*exponent))
    return (_power(kit, *pair) for pair in product(_ends_and_zero(kit, base), _ends(exponent)))


def _remainders(kit: Kit, number: Span, period: Span) -> Iterable[Number]:
    kit.forbid(kit.equal(_ends_and_zero(kit, period)[-1], ZERO))
    return ZERO, *period


def _wholes(kit: Kit, number: Span) -> Iterable[Number]:
    kit.forbid(kit.less(*number))
    return number


# For each function that is not monotonic, values that bound it where some operand is no point.
_BOUNDS: dict[str, Callable[..., Iterable[Number]]] = {
    "*": _products,
    "/": _quotients,
    "^": _powers,
    "abs": lambda kit, number: map(abs, _ends_and_zero(kit, number)),
    "mod": _remainders,
    "whole": _wholes,
    "snap": lambda kit, number: map(kit.snapped, number),
    "month": lambda kit, date: (ONE, mpq(12)),
    "day": lambda kit, date: (ONE, mpq(31)),
    "weekday": lambda kit, date: (ONE, mpq(7)),
}


def over_spans(kit: Kit, name: str, operands: Sequence[Span]) -> Span:
    """Where some operand is no point. It fails if any point within would."""
    if name in _BOUNDS:
        values = list(_BOUNDS[name](kit, *operands))
        return reduce(kit.least, values), reduce(kit.most, values)
    slopes = FUNCTIONS[name].monotonic
    paired = list(zip(operands, slopes + slopes[-1:] * len(operands), strict=False))
    low, high = (AT_A_POINT[name](kit, *(span[slope ^ end] for span, slope in paired)) for end in (0, 1))
    return low, high


def _joined(left: str, right: str) -> str:
    EXACT.forbid(len(left) + len(right) > LONGEST_TEXT)
    return composed(left + right)


ON_TEXTS: dict[str, Callable[[str, str], Any]] = {
    "join": _joined,
    "=": lambda left, right: ONE if left == right else ZERO,
    "starts-with": lambda text, part: ONE if text.startswith(part) else ZERO,
    "ends-with": lambda text, part: ONE if text.endswith(part) else ZERO,
    "contains": lambda text, part: ONE if part in text else ZERO,
}


def calculate(name: str, operands: Sequence[Span | None]) -> Span | None:
    """One operation on exact spans. None is unknown: it may be anything, or fail."""
    if not all(operands):
        return None
    points = [span[0] for span in operands if span and span[0] is span[1]]
    try:
        if len(points) == len(operands):
            value = ON_TEXTS[name](*points) if name in ON_TEXTS else limited(AT_A_POINT[name](EXACT, *points))
            return value, value
        ends = over_spans(EXACT, name, operands)  # type: ignore[arg-type]
        low, high = (float(end) if is_end(end) else limited(end) for end in ends)
    except ArithmeticError:
        return None
    return low, (low if low == high else high)


def aggregated(name: str, terms: Sequence[Span | None], sure: Sequence[bool] = ()) -> Span | None:
    """The sum of spans. Or their min or max, where only those that are `sure` need be among them."""
    spans = list(filter(None, terms))
    if len(spans) < len(terms):
        return None
    if name != SUM:
        certain = list(compress(spans, sure))
        extreme, (lows, highs) = (max, (certain, spans)) if name == "max" else (min, (spans, certain))
        return hull([(extreme(s[0] for s in lows), extreme(s[1] for s in highs))]) if certain else None
    try:
        return hull([(_sum([span[0] for span in spans]), _sum([span[1] for span in spans]))])
    except ArithmeticError:
        return None


def _sum(numbers: list[Number]) -> Number:
    """In bunches, so that few of the sums have long denominators."""
    while len(numbers) > 1:
        sums = (sum(numbers[start : start + BUNCH], ZERO) for start in range(0, len(numbers), BUNCH))
        numbers = [float(part) if is_end(part) else limited(part) for part in sums]
    return numbers[0] if numbers else ZERO


def hull(spans: Sequence[Span | None]) -> Span | None:
    """Covers them all. A text that may be one of several is unknown."""
    known = list(filter(None, spans))
    if len(known) < len(spans):
        return None
    low, high = min(span[0] for span in known), max(span[1] for span in known)
    return (low, low) if low == high else None if isinstance(low, str) else (low, high)

"""Exact numbers. A fact means the shortest decimal that gives its float, and arithmetic works on fractions.

Only what no fraction of a sensible length can hold, such as a root, is rounded, to 48 digits.
"""

from __future__ import annotations

import math
import sys
from bisect import bisect_right
from decimal import Decimal
from typing import Any

import gmpy2
from gmpy2 import mpfr, mpq

Exact = Any
"""A fraction. An open end of a span is the float infinity, and a text is itself."""
Span = tuple[Exact, Exact]
"""The lowest and highest value that something can have. It is a point if they are one object."""

ZERO, HALF, ONE, TEN = mpq(0), mpq(1, 2), mpq(1), mpq(10)
LARGEST = mpq(sys.float_info.max)
DIGITS, FEWEST_PLACES = 13, 2
LONG = 10**16  # from here on a float has no decimals
SIZES = [float(f"1e{DIGITS - places}") for places in range(22, FEWEST_PLACES, -1)]
SCALES = [
    float(10**places) for places in range(22, FEWEST_PLACES - 1, -1)
]  # that show a number below each size
_FEWEST = 10 ** (DIGITS - 1)
MOST_BITS = 2**17
MOST_GROWTH = 60  # a fact takes at most 2,100 bits
HIGHEST_ROOT = 64
PLAIN_BITS = 100
_REALS = gmpy2.context(precision=160)
_NOISE = mpq(1, 2**140)
_TINIEST = mpq(1, 2 ** (MOST_BITS // 2))


def exact(number: float | Decimal) -> Exact:
    if isinstance(number, Decimal):
        return mpq(*number.as_integer_ratio())
    if -1e13 < number < 1e13 and (cents := round(number * 100)) / 100 == number:
        return mpq(cents, 100)
    return mpq(repr(number))


def as_float(number: Exact) -> float:
    return float(number) if -LARGEST <= number <= LARGEST else math.inf if number > 0 else -math.inf


def shown(number: Exact) -> float:
    """To 13 significant digits, or to the cent if that is finer and a float can hold it."""
    near = float(number)
    if not 100 % number.denominator and abs(near) < LONG:
        return near
    scale = SCALES[bisect_right(SIZES, abs(near))]
    scaled = min(abs(near), LONG) * scale
    if _FEWEST < (digits := round(scaled)) < 10 * _FEWEST and abs(scaled - digits) < 0.49:  # not near a tie
        return math.copysign(digits / scale, near)
    size = abs(number)
    exponent = math.floor(math.log10(abs(near) or sys.float_info.min))
    exponent += (size >= TEN ** (exponent + 1)) - (size < TEN**exponent)
    power = TEN ** max(DIGITS - 1 - exponent, FEWEST_PLACES if size < LONG else -exponent)
    return math.copysign(as_float(min(math.floor(size * power + HALF) / power, LARGEST)), near) + 0.0


def limited(number: Exact) -> Exact:
    """Keeps a chain of formulas from filling the memory. Raises an `OverflowError`."""
    return number if _bits(number) <= MOST_BITS else _rational(mpfr(number, _REALS.precision))


def plain_power(base: Exact, exponent: Exact) -> Exact | None:
    """None unless it is exact, and of a size that leaves nothing for `snapped` to find in a sum with it."""
    if exponent.denominator == 1 and base and (bits := _bits(base)) < PLAIN_BITS:
        whole = exponent.numerator
        if bits * abs(whole) <= MOST_BITS and abs(int(whole) * math.log2(abs(base))) < PLAIN_BITS / 2:
            return base**whole
    return None


def snapped(number: Exact) -> Exact:
    """Undoes the rounding of roots and logarithms where they cancel, so that `ln(1000) / ln(10)` is 3."""
    if is_end(number) or _bits(number) < _REALS.precision:
        return number
    short = mpq(f"{mpfr(number, _REALS.precision):.24e}")
    return short if abs(short - number) <= abs(number) * _NOISE else number


def _bits(number: Exact) -> int:
    return int(number.numerator.bit_length() + number.denominator.bit_length())


def _rational(real: Any, may_vanish: bool = True) -> Exact:
    """What is too small to matter keeps its sign."""
    if not -LARGEST <= real <= LARGEST:
        raise OverflowError
    if -_TINIEST < real < _TINIEST and (real or not may_vanish):
        return -_TINIEST if gmpy2.is_signed(real) else _TINIEST
    return mpq(real)


def is_end(number: Exact) -> bool:
    """Whether it is the open end of a span."""
    return type(number) is not mpq


def real(name: str, number: Exact) -> Exact:
    """`exp` or `log`."""
    result = getattr(_REALS, name)(mpfr(number, _REALS.precision))
    return float(result) if is_end(number) and result else _rational(result, name == "log" or is_end(number))


def power(base: Exact, exponent: Exact) -> Exact:
    if is_end(base) or is_end(exponent):
        result = _REALS.pow(mpfr(base, _REALS.precision), mpfr(exponent, _REALS.precision))
        return float(result) if gmpy2.is_infinite(result) else mpq(result)
    if 1 < exponent.denominator <= HIGHEST_ROOT:
        (top, fits), (bottom, too) = (gmpy2.iroot(n, exponent.denominator) for n in base.as_integer_ratio())
        base, exponent = (mpq(top, bottom), mpq(exponent.numerator)) if fits and too else (base, exponent)
    if exponent.denominator == 1 and _bits(base) * abs(exponent) <= MOST_BITS:
        return base ** int(exponent)
    size = _REALS.pow(mpfr(abs(base), _REALS.precision), mpfr(exponent, _REALS.precision))
    return _rational(size, may_vanish=not base) * (-1 if base < 0 and exponent % 2 else 1)

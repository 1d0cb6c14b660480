"""Columns of floats that stand for exact numbers, and the kit that works on them.

Each float carries a bound on its error. A comparison or rounding that the error could sway is settled by the
*grid*: if all values are multiples of 1/grid, one that lies nearer to a tie than half a step is on it. The
rows that even this leaves open are noted as `unsure`, and are worked out again exactly.
"""

from __future__ import annotations

import datetime
import math
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.plan.arithmetic import FIRST_MONTH, LAST_DAY, LAST_MONTH, Kit, Number
from neurules.engine.plan.exact import DIGITS, SCALES, SIZES, Exact, is_end

ROUNDOFF = 2.0**-53 * 1.001  # of one operation, with room for the rounding of the bounds themselves
LARGEST_ERROR = 1e300
SMALLEST = 1e-150  # products of larger numbers do not underflow
FINEST_GRID = 2**50
USUAL_GRIDS = (1, 100, 10_000, 1_000_000)
SAMPLE = 100
MOST_STRAYS = 0.02  # the share of facts that may lie off the grid of the rest
LIBRARY_ROUNDOFFS = 8  # numpy's `exp`, `log` and `power` are within four units of the last place
UNIX_EPOCH = datetime.date(1970, 1, 1).toordinal()

Array = Any  # of floats, or one float for all rows
Flags = Any
Grid = Any


def some(flags: Flags) -> bool:
    """Mostly there is one flag for all rows, which says no."""
    return flags is not np.False_ and bool(flags.any())


def finer(one: Grid, other: Grid, combine: Callable[[Any, Any], Any] = np.multiply) -> Grid:
    if type(one) is int and type(other) is int:
        common = math.lcm(one, other)
        return common if common <= FINEST_GRID else math.inf
    return math.inf if one is math.inf or other is math.inf else combine(one, other)


def _times(one: Grid, other: Grid) -> Grid:
    return finer(one * other, 1) if type(one) is int and type(other) is int else finer(one, other)


def _is_coarse(error: float, grid: Grid) -> bool:
    return type(grid) is int and error * ROUNDOFF * grid < 0.1


def _highest(one: Floats, other: Floats) -> Any:
    return None if one.top is None or other.top is None else max(one.top, other.top)


class Floats:
    """`values` lie within `errors` roundoffs of the exact numbers. NaN is unknown.

    `grid` is an int that all denominators divide, or else a bound on them. A row may lie off the grid only
    if its error spans half a step. With `has_ends`, an infinity is the open end of a span.

    While the grid is coarse enough to settle every row, all share one error, and a `top` to their sizes.
    """

    __array_ufunc__ = None

    def __init__(
        self, values: Array, errors: Array, grid: Grid, has_ends: bool = False, top: Any = None
    ) -> None:
        self.values, self.errors, self.grid, self.has_ends = values, errors, grid, has_ends
        self.top = top if top is not None and _is_coarse(errors + top, grid) else None
        self._sizes: Array = None

    @staticmethod
    def of(number: Number) -> Floats:
        return number if isinstance(number, Floats) else Floats._of_constant(number)

    @staticmethod
    @lru_cache(maxsize=1024, typed=True)
    def _of_constant(number: Exact) -> Floats:
        if is_end(number):
            return Floats(np.float64(number), 0.0, 1, has_ends=True)
        if number and not SMALLEST < abs(number) < LARGEST_ERROR:
            return Floats(np.float64(0), math.inf if abs(number) > 1 else SMALLEST / ROUNDOFF, math.inf)
        near = np.float64(float(number))
        size = abs(float(near))
        return Floats(near, 0.0 if size == abs(number) else size, finer(int(number.denominator), 1), top=size)

    @staticmethod
    def of_facts(facts: NDArray[np.float64]) -> Floats:
        def strays(some: NDArray[np.float64], grid: int) -> Flags:
            return np.abs((np.rint(some * grid) / grid if grid > 1 else np.rint(some)) - some) > 0

        top, sample = float(np.fmax.reduce(np.abs(facts), initial=0.0)), facts[:SAMPLE]
        for grid in USUAL_GRIDS:
            if np.count_nonzero(strays(sample, grid)) > 2 * MOST_STRAYS * SAMPLE:
                continue
            off = strays(facts, grid)
            off = off if top <= FINEST_GRID / grid else off | (np.abs(facts) > FINEST_GRID / grid)
            if (count := np.count_nonzero(off)) == 0:
                return Floats(facts, top if grid > 1 else 0.0, grid, top=top)
            if grid > 1 and count <= MOST_STRAYS * len(facts):
                return Floats(facts, np.abs(facts) + off / (grid * ROUNDOFF), grid)
        return Floats(facts, np.abs(facts), math.inf)

    def tight(self) -> Floats:
        """With an error for each row, before the grid is lost."""
        if self.top is None or not (self.errors and np.ndim(self.values)):
            return self
        return Floats(np.rint(self.values * self.grid) / self.grid, 0.0, self.grid).rounded()

    @property
    def sizes(self) -> Array:
        if self._sizes is None:
            sizes = np.abs(self.values)
            self._sizes = np.where(sizes == math.inf, 0.0, sizes) if self.has_ends else sizes
        return self._sizes

    def rounded(self) -> Floats:
        """Adds the error of the operation that gave the values."""
        self.errors = self.errors + self.sizes
        return self

    def taking(self, rows: NDArray[np.intp]) -> Floats:
        parts = (part[rows] if np.ndim(part) else part for part in (self.values, self.errors, self.grid))
        return Floats(next(parts), next(parts), next(parts), self.has_ends, self.top)

    def putting(self, rows: NDArray[np.intp], other: Floats, count: int) -> Floats:
        def merged(mine: Array, theirs: Array) -> Array:
            whole = np.array(np.broadcast_to(mine, count), np.float64)
            whole[rows] = theirs
            return whole

        grid = (
            merged(self.grid, other.grid) if np.ndim(other.grid) else finer(self.grid, other.grid, np.maximum)
        )
        values, errors = merged(self.values, other.values), merged(self.errors, other.errors)
        return Floats(values, errors, grid, self.has_ends or other.has_ends)

    def mended(self, rows: NDArray[np.intp], numbers: Sequence[Exact | None], count: int) -> Floats:
        """With exact numbers in some rows."""
        parts = [UNKNOWN if number is None else Floats.of(number) for number in numbers]
        values, errors, grids = np.array([(part.values, part.errors, part.grid) for part in parts]).T
        if type(self.grid) is int:
            errors = errors + (self.grid % grids != 0) / (self.grid * ROUNDOFF)
        grid = grids if np.ndim(self.grid) or isinstance(self.grid, np.floating) else self.grid
        return self.putting(rows, Floats(values, errors, grid, any(part.has_ends for part in parts)), count)

    def __neg__(self) -> Floats:
        return Floats(-self.values, self.errors, self.grid, self.has_ends, self.top)

    def __abs__(self) -> Floats:
        return Floats(np.abs(self.values), self.errors, self.grid, self.has_ends, self.top)

    def _sum(self, number: Number, combine: Callable[[Array, Array], Array]) -> Floats:
        one, other = self, Floats.of(number)
        grid = finer(one.grid, other.grid)
        if one.top is not None and other.top is not None:
            top = one.top + other.top
            if _is_coarse((errors := one.errors + other.errors + top) + top, grid):
                return Floats(combine(one.values, other.values), errors, grid, top=top)
        one, other, has_ends = one.tight(), other.tight(), one.has_ends or other.has_ends
        return Floats(combine(one.values, other.values), one.errors + other.errors, grid, has_ends).rounded()

    def __add__(self, number: Number) -> Floats:
        return self._sum(number, np.add)

    def __sub__(self, number: Number) -> Floats:
        return self._sum(number, np.subtract)

    def __rsub__(self, number: Number) -> Floats:
        return Floats.of(number) - self

    def __mul__(self, number: Number) -> Floats:
        one, other = self, Floats.of(number)
        grid = _times(one.grid, other.grid)
        if not (isinstance(number, Floats) or is_end(number)):
            if number == 1:
                return self
            if type(one.grid) is int and type(other.grid) is int and number:
                grid = _times(one.grid // math.gcd(one.grid, int(number.numerator)), other.grid)
        if one.top is not None and other.top is not None:
            top = one.top * other.top
            errors = one.errors * (other.top + other.errors * ROUNDOFF) + one.top * other.errors + top
            if _is_coarse(errors + top, grid):
                return Floats(one.values * other.values, errors, grid, top=top)
        one, other, has_ends = one.tight(), other.tight(), one.has_ends or other.has_ends
        errors = one.errors * (other.sizes + other.errors * ROUNDOFF) + one.sizes * other.errors
        return Floats(one.values * other.values, errors, grid, has_ends).rounded()

    __radd__, __rmul__ = __add__, __mul__


UNKNOWN = Floats(np.float64("nan"), 0.0, 1, top=0.0)


class ColumnKit(Kit):
    """`failed` gathers the rows that give unknown, and `unsure` those that floats cannot settle."""

    def __init__(self) -> None:
        self.failed: Flags = np.False_
        self.unsure: Flags = np.False_

    def _ties(self, gaps: Array, number: Floats) -> Flags:
        """Where a number that is this far from something may be on it."""
        bounds = number.errors * ROUNDOFF
        ties = gaps <= bounds
        if some(ties) and np.any(is_fine := bounds * number.grid >= 0.25):
            self.unsure = self.unsure | (ties & is_fine)
        return ties

    def compare(self, left: Number, right: Number) -> tuple[Flags, Flags]:
        """Where the left is the less, and where they are equal."""
        one, other = Floats.of(left), Floats.of(right)
        grid, top = finer(one.grid, other.grid), _highest(one, other)
        if (
            top is not None
            and not np.ndim(other.values)
            and _is_coarse(one.errors + other.errors + 2 * top, grid)
        ):
            less = one.values < other.values - 0.5 / grid
            return less, less ^ (one.values < other.values + 0.5 / grid)
        gaps = Floats(one.values - other.values, one.errors + other.errors, finer(one.grid, other.grid))
        ties = self._ties(gaps.sizes, gaps)
        if one.has_ends and other.has_ends:
            ties = ties | (one.values == other.values)
        return (gaps.values < 0) & ~ties, ties

    def less(self, left: Number, right: Number) -> Flags:
        return self.compare(left, right)[0]

    def equal(self, left: Number, right: Number) -> Flags:
        return self.compare(left, right)[1]

    def forbid(self, test: Flags) -> None:
        self.failed = self.failed | test

    def where(self, test: Flags, one: Number, other: Number) -> Floats:
        one, other = Floats.of(one), Floats.of(other)
        grid, top = finer(one.grid, other.grid, np.maximum), _highest(one, other)
        if top is not None and _is_coarse((errors := max(one.errors, other.errors)) + top, grid):
            return Floats(np.where(test, one.values, other.values), errors, grid, top=top)
        one, other = one.tight(), other.tight()
        values, errors = np.where(test, one.values, other.values), np.where(test, one.errors, other.errors)
        return Floats(values, errors, grid, one.has_ends or other.has_ends)

    def _extreme(self, left: Number, right: Number, sign: int) -> Floats:
        one, other = Floats.of(left), Floats.of(right)
        grid, errors = finer(one.grid, other.grid, np.maximum), np.maximum(one.errors, other.errors)
        if type(grid) is not int:  # the error of a clear loser does not count
            one, other = one.tight(), other.tight()
            gaps, bounds = sign * (other.values - one.values), (one.errors + other.errors) * ROUNDOFF
            errors = np.where(gaps > bounds, other.errors, np.where(gaps < -bounds, one.errors, errors))
        values = (np.maximum if sign > 0 else np.minimum)(one.values, other.values)
        return Floats(values, errors, grid, one.has_ends or other.has_ends, _highest(one, other))

    def least(self, left: Number, right: Number) -> Floats:
        return self._extreme(left, right, -1)

    def most(self, left: Number, right: Number) -> Floats:
        return self._extreme(left, right, 1)

    def divide(self, left: Number, right: Number) -> Number:
        if not isinstance(right, Floats) and right and not is_end(right):
            return left * (1 / right)
        top, bottom = Floats.of(left).tight(), Floats.of(right).tight()
        sizes, bounds = np.abs(bottom.values), bottom.errors * ROUNDOFF
        self.forbid(self._ties(sizes, bottom))
        grid = _times(top.grid, bottom.grid)
        quotient = Floats(
            top.values / bottom.values, 0.0, grid if grid is math.inf else grid * (sizes + bounds)
        )
        quotient.errors = (top.errors + quotient.sizes * bottom.errors) / (sizes - bounds)
        return quotient.rounded()

    def floor(self, number: Number) -> Floats:
        number = Floats.of(number)
        if number.top is not None:
            return Floats(np.floor(number.values + 0.5 / number.grid), 0.0, 1, top=number.top + 1)
        nearest = np.rint(number.values)
        ties = self._ties(np.abs(number.values - nearest), number)
        return Floats(nearest - ((nearest > number.values) & ~ties), 0.0, 1, number.has_ends)

    def snapped(self, number: Floats) -> Floats:
        return number

    def signed(self, size: Floats, like: Floats) -> Floats:
        return Floats(np.copysign(size.values, like.values), size.errors, size.grid, size.has_ends, size.top)

    def smooth(
        self, exactly: Callable[..., Number], in_floats: Callable[..., Any], *numbers: Number
    ) -> Floats:
        """The error is found by moving each operand by its own."""
        operands = [Floats.of(number).tight() for number in numbers]
        points = [operand.values for operand in operands]
        with np.errstate(under="ignore"):
            result = Floats(in_floats(*points), 0.0, math.inf, any(one.has_ends for one in operands))
            errors = result.sizes * LIBRARY_ROUNDOFFS
            for place, operand in enumerate(operands):
                step = operand.errors * (4 * ROUNDOFF)
                for moved in (points[place] - step, points[place] + step) if np.any(step) else ():
                    change = in_floats(*points[:place], moved, *points[place + 1 :]) - result.values
                    errors = errors + np.abs(change) / ROUNDOFF
        result.errors = errors
        self.unsure = self.unsure | ~((result.sizes > SMALLEST) & (errors < LARGEST_ERROR))
        return result

    def _whole(self, number: Number, low: int, high: int) -> NDArray[np.int64]:
        number = Floats.of(number)
        self.unsure = self.unsure | (number.errors * ROUNDOFF >= 0.25)
        return np.asarray(np.fmin(np.fmax(np.rint(number.values), low), high), np.int64)

    def month_and_day(self, date: Number) -> tuple[Floats, Floats]:
        days = (self._whole(date, 1, LAST_DAY) - UNIX_EPOCH).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        month, day = months.astype(np.int64) + 12.0 * 1970, (days - months).astype(np.int64) + 1.0
        return Floats(month, 0.0, 1, top=LAST_MONTH), Floats(day, 0.0, 1, top=31)

    def last_day(self, month: Number) -> Floats:
        following = (self._whole(month, FIRST_MONTH, LAST_MONTH) + 1 - 12 * 1970).astype("datetime64[M]")
        return Floats(
            following.astype("datetime64[D]").astype(np.int64) + (UNIX_EPOCH - 1.0), 0.0, 1, top=LAST_DAY
        )

    def shown(self, number: Floats) -> Array:
        """As `neurules.engine.plan.exact.shown`."""
        if number.top is not None and not 100 % number.grid:
            return np.rint(number.values * number.grid) / number.grid + 0.0
        number = number.tight()
        values, bounds = number.values, number.errors * ROUNDOFF
        if type(grid := number.grid) is int:
            on_grid = bounds * grid + number.sizes * (grid * ROUNDOFF) < 0.25
            values = np.where(on_grid, np.rint(values * grid) / grid, values)
            if not 100 % grid:
                self.unsure = self.unsure | ~on_grid
                return values + 0.0
            bounds = np.where(on_grid, np.abs(values) * ROUNDOFF, bounds)
        sizes = np.abs(values)
        scales = np.take(SCALES, np.searchsorted(SIZES, sizes, side="right"))
        scaled = sizes * scales
        digits, least = np.rint(scaled), 10.0 ** (DIGITS - 1)
        slack = np.abs(scaled - digits) + bounds * scales + scaled * sys.float_info.epsilon
        is_sure = np.where(digits > least, slack < 0.5, (digits == least) & (slack < 0.05))
        self.unsure = self.unsure | ~(is_sure | ((sizes == 0) & (bounds == 0)))
        return np.copysign(digits / scales, values) + 0.0

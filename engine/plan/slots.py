"""The compiled form of a base, which every path runs.

Everything that has a value gets a numbered *slot*, and a slot reads only lower ones. A slot's values
fall into *regions*: its named values, or the stretches between the constants that a number is compared
with. What is known of a slot is the set of regions still possible, held as a bit *mask*, and a condition
is a mask too. Working memory stores a *state* for each slot: the region when there is just one, so that it
can index a table, and otherwise the mask plus the number of regions.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from neurules.engine.models.protocol import Model
from neurules.engine.plan.exact import Span
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Total
from neurules.kb.statements import AnyRule, CostTable, Variable
from neurules.kb.types import YES_NO, Type

TRUE, FALSE = 0, 1
"""The regions of anything that is yes or no."""

Edge = tuple[Any, int]
"""Where a region starts: `AT` an exact number or a text, or just `PAST` it."""
AT, PAST = 0, 1
MANY_REGIONS = 64  # from here on, a step on a whole mask for each region is slow


class Masks(Protocol):
    """The regions that each slot can still have."""

    def __getitem__(self, slot: int, /) -> int: ...


class Test(NamedTuple):
    slot: int
    mask: int


class Share(NamedTuple):
    """The terms of a weighted sum that test one slot, and so move together.

    Their sum is a staircase: `floor`, plus each rise whose mask holds the region.
    """

    slot: int
    terms: tuple[tuple[int, int], ...]  # mask, factor
    floor: int
    stairs: tuple[tuple[int, int], ...]  # mask, rise

    def bounds(self, possible: int) -> tuple[int, int]:
        low = high = self.floor
        for mask, rise in self.stairs:
            if not possible & mask:
                break
            high += rise
            if not possible & ~mask:
                low += rise
        return low, high

    def halves(self, possible: int) -> int:
        """The sum when an undecided condition counts a half."""
        return sum(f // 2 if possible & ~mask else f for mask, f in self.terms if possible & mask)

    def estimate(self, possible: int) -> int:
        low, high = self.bounds(possible)
        return min(max(self.halves(possible), low), high)


class WeightedSum(NamedTuple):
    """The bias and factors are multiplied by `scale`, which makes them even integers."""

    bias: int
    shares: tuple[Share, ...]
    scale: int

    def tests(self) -> list[Test]:
        """The sum is settled just when all of these are."""
        return [Test(share.slot, mask) for share in self.shares for mask, _ in share.stairs]

    def estimate(self, possible: Masks) -> int:
        return self.bias + sum(share.estimate(possible[share.slot]) for share in self.shares)

    def bounds(self, possible: Masks) -> tuple[int, int]:
        low = high = self.bias
        for share in self.shares:
            least, most = share.bounds(possible[share.slot])
            low += least
            high += most
        return low, high

    def reach(self) -> int:
        """No sum, nor any step on the way to one, is larger in size than this."""
        return abs(self.bias) + 2 * sum(abs(factor) for share in self.shares for _, factor in share.terms)


class Clause(NamedTuple):
    """One way to reach a region: all of `tests` hold, or for a neurule, `weighted` is above zero.

    A short neurule also has its `ways`: every smallest set of tests that is enough to fire it. `absences`
    has the slots of the `x is unknown` conditions that speak for the clause.
    """

    tests: tuple[Test, ...]
    region: int
    rule: AnyRule | None = None
    weighted: WeightedSum | None = None
    ways: tuple[tuple[Test, ...], ...] | None = None
    absences: tuple[int, ...] = ()

    def all_tests(self) -> Sequence[Test]:
        return self.weighted.tests() if self.weighted else self.tests

    def conjunctions(self) -> tuple[tuple[Test, ...], ...]:
        """The clause holds when all the tests of one of these do. Not for a long neurule."""
        return (self.tests,) if self.ways is None else self.ways

    def reads(self) -> list[int]:
        return [part[0] for part in (self.weighted.shares if self.weighted else self.tests)]


@dataclass(eq=False, kw_only=True)
class _Slot:
    """`full` is the mask when nothing is known.

    The region of a number, date or text is the count of `edges` at or below it. `cuts` has the same places
    for facts, which are floats or texts. A slot `is_copy` if no arithmetic lies behind its value, and
    `is_rounded` if a root or the like does. `growth` bounds how many times longer than a fact that value is.
    A slot with a `home` is worked out for each member of that list.
    """

    type: Type = YES_NO
    size: int = 2
    full: int = 0b11
    reads: tuple[int, ...] = ()
    edges: Sequence[Edge] = ()
    cuts: list[Any] | None = None
    is_copy: bool = True
    is_rounded: bool = False
    growth: int = 1
    subject: Subject | None = None
    may_not_conclude: bool = False  # then the last region stands for no conclusion
    home: str = ""
    index: int = field(default=-1, init=False)

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """What callers get for each region of a category, ending with None for no conclusion."""
        return (*map(self.type.decode, range(len(self.type.offered))), None)

    def state(self, mask: int) -> int:
        return self.size + mask if mask & (mask - 1) else mask.bit_length() - 1

    def mask(self, state: int) -> int:
        return 1 << state if state < self.size else state - self.size

    def mask_of_span(self, span: Span | None) -> int:
        edges = self.edges
        if span is None:
            return self.full & ((2 << len(edges)) - 1)
        first = bisect_right(edges, (span[0], AT))
        return (2 << (first if span[0] is span[1] else bisect_right(edges, (span[1], AT)))) - (1 << first)


@dataclass(eq=False, kw_only=True)
class Input(_Slot):
    """A fact to be given. While it is unknown its state is `unknown`, even if it has but one region.

    A number or date then has the `span` of its declared range.
    """

    variable: Variable
    span: Span | None = None

    @cached_property
    def unknown(self) -> int:
        return self.size + self.full

    @cached_property
    def named_texts(self) -> dict[str, int]:
        """Of a text: those that rules compare it with, and the region of each."""
        return {
            text: region for region, (text, side) in enumerate(self.edges, 1) if side == AT and text.strip()
        }


@dataclass(eq=False, kw_only=True)
class Gated(_Slot):
    """An input with `only if`: what is `given` where the `gate` holds, and `fallback` where it fails.

    While the gate is undecided it can be anything, whatever is given. A number then has the span `anything`,
    and `default` is its span where the gate fails.
    """

    gate: Test
    given: int
    fallback: int
    default: Span | None
    anything: Span | None


@dataclass(eq=False, kw_only=True)
class Absence(_Slot):
    """`x is unknown`: false once a slot that it reads is known, and true only as an estimate."""


@dataclass(eq=False, kw_only=True)
class Decision(_Slot):
    """The region of the first clause that holds, else `fallback`. An `or` is one of these, with no subject.

    With `only if`, the first clause has no rule, and holds where the variable does not apply. An `open_ended`
    decision has no default, so its fallback is a gap in the rules.
    """

    clauses: Sequence[Clause]
    fallback: int
    open_ended: bool = False
    weighted: bool = False
    strict: bool = False

    def width(self) -> int | None:
        """The number of conjunctions, with the fallback as one. None if a neurule is too long for them."""
        if not self.weighted:
            return len(self.clauses) + 1
        if any(clause.weighted and clause.ways is None for clause in self.clauses):
            return None
        return sum(len(clause.conjunctions()) for clause in self.clauses) + 1


@dataclass(eq=False, kw_only=True)
class Operation(_Slot):
    """One step of a formula, on the slots that it reads. A constant reads none.

    "same" passes a value on, and "text" gives the text of a named value.
    """

    operator: str
    constant: Span | None = None


@dataclass(eq=False, kw_only=True)
class Points(_Slot):
    """A score."""

    weighted: WeightedSum


@dataclass(eq=False, kw_only=True)
class Pick(_Slot):
    """A number, date or text that rules or a choice give. It reads their decision, then their formulas.

    The decision has a region for each of the `constants`, then one for each formula, and two more. In the
    first of those no rule fires, which leaves a *hole*: there is no conclusion, and yet every region of this
    slot stays possible, so that no comparison is decided. In the second the variable does not apply, and this
    slot has its last region.
    """

    constants: tuple[Any, ...]

    @cached_property
    def hole(self) -> int:
        return len(self.constants) + len(self.reads) - 1

    @cached_property
    def by_region(self) -> list[tuple[int, int]]:
        """Each region that constants lie in, and their mask in the decision. They are in rising order."""
        ends = [0, *(bisect_left(self.constants, edge, key=lambda c: (c, AT)) for edge in self.edges)]
        runs = enumerate(pairwise([*ends, len(self.constants)]))
        return [(region, (1 << past) - (1 << first)) for region, (first, past) in runs if past > first]

    def formulas(self, regions: int = -1) -> list[tuple[int, int]]:
        """The region and the slot of each formula among these regions of the decision."""
        return [pair for pair in enumerate(self.reads[1:], len(self.constants)) if regions >> pair[0] & 1]


@dataclass(eq=False, kw_only=True)
class Forecast(_Slot):
    """A model's prediction. Its region is TRUE when there is one, and FALSE out of reach of cluster rules.

    `codes` turns each category's region into the model's code; `regions` does the reverse for its classes.
    """

    model: Model
    names: tuple[str, ...]
    codes: tuple[tuple[float, ...] | None, ...]
    regions: tuple[int, ...]
    clusters: bool
    strict: bool


@dataclass(eq=False, kw_only=True)
class Chance(_Slot):
    """The probability in one `column` of the forecast that it reads; zero if the model has no such class."""

    column: int | None


@dataclass(eq=False, kw_only=True)
class LeastCost(_Slot):
    """The class of least expected cost. It reads the forecast, then the decision among the cost tables.

    Each of `costs` is (actual, chosen). The last, in which every error costs 1, belongs to no table.
    """

    costs: tuple[NDArray[np.float64], ...]
    tables: tuple[CostTable, ...]


@dataclass(eq=False, kw_only=True)
class Aggregate(_Slot):
    """The sum of a `term` over the members of a list, or its min or max over those `where` a test holds.

    It reads the size of the list first. An unknown list has one member with no facts, the *stand-in*, which
    bounds what any member can be.
    """

    operator: str
    term: int
    where: Test | None
    source: Total


Slot = (
    Aggregate | Input | Gated | Absence | Decision | Operation | Points | Pick | Forecast | Chance | LeastCost
)


def makes_estimates(slot: Slot) -> bool:
    """Whether the estimating pass treats this slot in another way than the sound pass does."""
    return type(slot) in (Absence, Forecast) or (type(slot) is Decision and slot.weighted)


def mask_of(regions: Collection[int]) -> int:
    if len(regions) < MANY_REGIONS:
        return sum({1 << region for region in regions})
    flags = np.zeros(max(regions) + 1, np.bool_)
    flags[list(regions)] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def regions_in(mask: int) -> Iterator[int]:
    if mask >> MANY_REGIONS and mask.bit_count() > MANY_REGIONS:
        yield from (region for region, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")
        return
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def runs_in(mask: int) -> Iterator[tuple[int, int]]:
    """The first region of each unbroken run, and the region just past it."""
    edges = regions_in(mask ^ (mask << 1))
    return zip(edges, edges, strict=True)


def sums_by_region(size: int, start: int, amounts: Iterable[tuple[int, int]]) -> list[int]:
    """For each region, `start` plus the amounts whose masks hold it. Equal neighbours share one object."""
    changes = [0] * (size + 1)
    for mask, amount in amounts:
        for first, past in runs_in(mask):
            changes[first] += amount
            changes[past] -= amount
    return list(
        accumulate(changes[:size], lambda total, step: total + step if step else total, initial=start)
    )[1:]

"""Every way that some tests of a plan can come out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from itertools import product
from operator import or_

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByCode, Rows, unpack
from neurules.engine.batch.passes import Pass
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Clause, Input, Test, regions_in

Truth = NDArray[np.bool_]
Conjunction = tuple[Test, ...]

SWAPS = 512


class TruthTable:
    """A row for each combination of values that the tests can tell apart.

    Worked-out slots may take any value. So there are rows that no case gives, but no case without its row.
    """

    def __init__(self, plan: Plan, tests: Iterable[Test]) -> None:
        self._plan, slots = plan, plan.slots
        self._alike: dict[int, list[int]] = defaultdict(list)  # by slot, the regions that test alike
        for slot, mask in dict.fromkeys(tests):
            groups = self._alike[slot] or [slots[slot].full]
            self._alike[slot] = [
                part for regions in groups for part in (regions & ~mask, regions & mask) if part
            ]
        self._shape = [len(groups) for groups in self._alike.values()]
        self.size = math.prod(self._shape)

    @cached_property
    def _rows(self) -> Pass:
        places = zip(self._alike.items(), np.unravel_index(np.arange(self.size), self._shape), strict=True)
        given: dict[int, Rows] = {
            slot: ByCode(self._plan.slots[slot], codes, np.array([next(regions_in(mask)) for mask in masks]))
            for (slot, masks), codes in places
        }
        return Pass(self._plan, self.size, given)

    def holds(self, *conjunctions: Conjunction) -> Truth:
        """(size,): the rows in which one of them holds."""
        return unpack(
            reduce(or_, (self._rows.holds(Clause(tests, 0))[0] for tests in conjunctions)), self.size
        )

    def least_known(self, tests: Conjunction) -> Iterator[dict[int, int]]:
        """The least that can be known for all the tests to be sure. An input is never known in part."""
        options = [
            [regions for regions in self._alike[slot] if regions & mask]
            if type(self._plan.slots[slot]) is Input
            else [mask]
            for slot, mask in tests
        ]
        return (dict(zip((test.slot for test in tests), masks, strict=True)) for masks in product(*options))

    def shown_inseparable(self, successes: Truth, failures: Truth) -> bool:
        """A quick proof that no neurule fires on all of the one and none of the other. It may miss.

        If two rows swap some of their values, their sums add up to what they did before. So two successes
        cannot turn into two failures.
        """
        sizes = [size for size in self._shape if size > 1]
        random = np.random.default_rng(0)
        one, other = (np.unravel_index(random.choice(np.flatnonzero(successes), SWAPS), sizes) for _ in "ab")
        swapped = random.random((len(sizes), SWAPS)) < 0.5
        first, second = np.where(swapped, other, one), np.where(swapped, one, other)
        failing = failures.reshape(sizes)
        return bool((failing[tuple(first)] & failing[tuple(second)]).any())

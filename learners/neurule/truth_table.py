"""Every way that some tests of a plan can come out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from neurules.engine.plan.slots import Input, Slot, Test

Truth = NDArray[np.bool_]
Conjunction = tuple[Test, ...]

SWAPS = 512


class TruthTable:
    """A row for each combination of values that the tests can tell apart.

    Worked-out slots may take any value. So there are rows that no case gives, but no case without its row.
    """

    def __init__(self, slots: Sequence[Slot], tests: Iterable[Test]) -> None:
        self._slots = slots
        self._alike: dict[int, list[int]] = defaultdict(
            list
        )  # by slot, the masks of the regions that test alike
        for slot, mask in dict.fromkeys(tests):
            groups = self._alike[slot] or [slots[slot].full]
            self._alike[slot] = [
                part for regions in groups for part in (regions & ~mask, regions & mask) if part
            ]
        self._shape = [len(groups) for groups in self._alike.values()]
        self.size = math.prod(self._shape)

    def holds(self, test: Test) -> Truth:
        """(size,): the test in each row."""
        run = math.prod(self._shape[list(self._alike).index(test.slot) + 1 :])
        return np.resize(
            np.repeat([bool(regions & test.mask) for regions in self._alike[test.slot]], run), self.size
        )

    def any_holds(self, conjunctions: Iterable[Conjunction]) -> Truth:
        rows = np.zeros(self.size, bool)
        for tests in conjunctions:
            rows |= np.logical_and.reduce([np.ones(self.size, bool), *map(self.holds, tests)])
        return rows

    def least_known(self, tests: Conjunction) -> Iterator[dict[int, int]]:
        """The least that can be known for all the tests to be sure. An input is never known in part."""
        options = [
            [regions for regions in self._alike[slot] if regions & mask]
            if type(self._slots[slot]) is Input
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

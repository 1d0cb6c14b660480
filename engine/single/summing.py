"""Settles a decision that has long neurules.

The sums of all its clauses sit side by side in one long integer, the first clause on top, so one `+`
adds a fact's factors to every neurule. Each sum is offset so that its top bit says whether it is above zero.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from operator import getitem, lt

from neurules.engine.memory import Memo, WorkingMemory, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Clause, Decision, Share, WeightedSum, sums_by_region
from neurules.engine.single.matching import bits_by_region


def _as_sum(clause: Clause) -> WeightedSum:
    """An ordinary clause is a sum that needs every one of its terms."""
    if clause.weighted:
        return clause.weighted
    shares = tuple(Share(slot, ((mask, 2),), 0, ((mask, 2),)) for slot, mask in clause.tests)
    return WeightedSum(2 - 2 * len(shares), shares, 2)


class Summer:
    def __init__(self, plan: Plan, decision: Decision) -> None:
        self._plan = plan
        self._decision = decision
        self._slot = decision.index
        clauses = [Clause((), decision.fallback), *reversed(decision.clauses)]
        sums = [_as_sum(clause) for clause in clauses]
        self._stride = stride = max(map(WeightedSum.reach, sums)).bit_length() + 1
        self._width = stride * len(sums)
        self._regions = [0, *(clause.region for clause in clauses)]
        self._shares: dict[int, list[tuple[int, Share]]] = defaultdict(list)
        self._biases = self._signs = self._neurules = 0
        sign = 1 << (stride - 1)
        for shift, clause, weighted in zip(range(0, self._width, stride), clauses, sums, strict=True):
            self._biases += (weighted.bias + sign - 1) << shift
            self._signs |= sign << shift
            self._neurules |= (sign << shift) if clause.weighted else 0
            for share in weighted.shares:
                self._shares[share.slot].append((shift, share))
        self._read = getter(list(self._shares))
        self._tables = [
            sums_by_region(
                plan.slots[slot].size, 0, [(m, f << at) for at, share in shares for m, f in share.terms]
            )
            for slot, shares in self._shares.items()
        ]

    def run(self, memory: WorkingMemory) -> None:
        states = memory.states
        read = self._read(states)
        if memory.in_doubt and not all(map(lt, read, map(len, self._tables))):
            self._conclude(states, *self._above_zero(states)[:2])
        else:
            amounts: Iterator[int] = map(getitem, self._tables, read)
            total = sum(amounts, self._biases)
            states[self._slot] = self._regions[(total & self._signs).bit_length() // self._stride]

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        if memory.states[self._slot] < self._decision.size:
            return
        sure, alive, estimated = self._above_zero(memory.states)
        if known & self._plan.behind[self._slot] and not self._decision.strict:
            sure |= estimated & self._neurules
            alive &= estimated | ~self._neurules
        self._conclude(memory.states, sure, alive)

    def _above_zero(self, states: list[int]) -> tuple[int, int, int]:
        """The clauses whose lowest sum, highest sum and estimate are above zero."""
        total, doubt = self._biases, 0
        for (table, size, doubts), state in zip(self._doubts, self._read(states), strict=True):
            if state < size:
                total += table[state]
            else:
                doubt += doubts[state]
        width, signs = self._width, self._signs
        total += doubt + (total << width) + (total << 2 * width)
        return total & signs, total >> width & signs, total >> 2 * width & signs

    def _conclude(self, states: list[int], sure: int, alive: int) -> None:
        fired = sure.bit_length() - 1
        standing = alive >> fired << fired
        mask = 0
        for region, clauses in self._allowed:
            if standing & clauses:
                mask |= region
        if mask:  # estimates that fit no rule leave what the sound pass found
            states[self._slot] = self._decision.state(mask)

    @cached_property
    def _allowed(self) -> list[tuple[int, int]]:
        signs = ((region, 1 << place * self._stride - 1) for place, region in enumerate(self._regions[1:], 1))
        return bits_by_region(self._plan, self._decision, signs)

    @cached_property
    def _doubts(self) -> list[tuple[list[int], int, Memo[int]]]:
        return [
            (table, len(table), Memo(partial(self._doubt, shares, len(table))))
            for table, shares in zip(self._tables, self._shares.values(), strict=True)
        ]

    def _doubt(self, shares: list[tuple[int, Share]], size: int, state: int) -> int:
        """What an unsettled slot adds to the lowest sums, the highest sums and the estimates."""
        total, width = 0, self._width
        for shift, share in shares:
            low, high = share.bounds(state - size)
            total += (low + (high << width) + (share.estimate(state - size) << 2 * width)) << shift
        return total

"""The two passes over many rows at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByGate, ByNumbers, ByRegion, Rows, pack, unpack
from neurules.engine.batch.formulas import operation_rows, pick_rows
from neurules.engine.batch.indexing import keyed_rows
from neurules.engine.batch.members import EXACT_IN_FLOATS, ByOwner, Groups, total_rows
from neurules.engine.batch.numbers import Numbers, operated
from neurules.engine.doubts import Doubts
from neurules.engine.memory import Lazy
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import ONE, ZERO
from neurules.engine.plan.forecasts import expected_costs, predict
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import (
    AT,
    FALSE,
    PAST,
    TRUE,
    Absence,
    Aggregate,
    Chance,
    Clause,
    Decision,
    Forecast,
    Gated,
    Input,
    LeastCost,
    Operation,
    Pick,
    Points,
    Share,
    Slot,
    Test,
    WeightedSum,
    makes_estimates,
)
from neurules.kb.conditions import SUM

SURE, POSSIBLE, HALVES = range(3)
MOST_FLAGS = 1024  # unpacked tests kept, at a byte a row


def _either(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
    """Where nothing is in doubt, the sure and the possible rows are one object, which halves the work."""
    sure = one[0] | other[0]
    return sure, sure if one[0] is one[1] and other[0] is other[1] else one[1] | other[1]


class Pass:
    """The sound pass, or given that, the estimating pass. `rows` has what is known of each slot.

    `members` has a pass over the members of all these cases for each of the `lists`.
    """

    def __init__(
        self,
        plan: Plan,
        count: int,
        inputs: dict[int, Rows],
        sound: Pass | None = None,
        lists: Mapping[str, Groups] = {},
    ) -> None:
        self.plan = plan
        self.count = count
        self.every = (1 << count) - 1
        self.rows = dict(inputs)
        self.kept: dict[int, Rows] = {}  # taken as they are, and not worked out
        self.sound = sound
        self.probabilities: dict[int, NDArray[np.float64]] = {}
        self._informed: dict[int, int] = {}  # the rows where an input behind the slot is known
        self._flags: dict[tuple[int, int, int], NDArray[np.int8]] = {}
        self._doubts = Doubts(plan, self, sound) if sound and plan.traced else None
        self.lists = lists
        self.members = {home: self._of_members(home, groups) for home, groups in lists.items()}

    def _of_members(self, home: str, groups: Groups) -> Pass:
        sound = self.sound.members[home] if self.sound else None
        rows, informed, before = self.rows, self._informed, self.sound

        def of_case(slot: int) -> Rows:
            if self.plan.slots[slot].home:
                return rows[slot]  # an input
            is_as_before = before and sound and rows[slot] is before.rows[slot]
            return sound.rows[slot] if sound and is_as_before else ByOwner(rows[slot], groups)

        inner = Pass(self.plan, groups.count, {}, sound)
        inner.rows, inner._informed = Lazy(of_case), Lazy(lambda slot: groups.spread(informed[slot]))
        if self._doubts and sound:
            inner._doubts = self._doubts.within(home, inner, sound, groups.spread)
        return inner

    def of(self, slot: Slot) -> Pass:
        """The pass that works a slot out."""
        return self.members.get(slot.home, self)

    def run(self, slots: Sequence[Slot]) -> Pass:
        for slot in slots:
            self.of(slot)._take(slot)
        return self

    def _take(self, slot: Slot) -> None:
        sound = self.sound
        doubts = self._doubts if self._doubts and slot.index in self.plan.traced else None
        if sound:
            self._inform(slot, sound)
        if type(slot) is Decision and doubts and sound and sound.unsettled(slot.index):
            verdicts = doubts.judge(slot, self.guessing(slot))
            self.rows[slot.index] = self._decision(slot, [verdict[:2] for verdict in verdicts])
        elif sound and not self._may_change(slot, sound):
            self.rows[slot.index] = sound.rows[slot.index]
            if slot.index in sound.probabilities:
                self.probabilities[slot.index] = sound.probabilities[slot.index]
        else:
            self.rows[slot.index] = self.kept[slot.index] if slot.index in self.kept else self._work_out(slot)
        if doubts:
            doubts.note(slot, self._brought_to(slot) if type(slot) is Aggregate else {})

    def _brought_to(self, total: Aggregate) -> dict[int, int]:
        doubts, groups = self.members[total.source.over]._doubts, self.lists[total.source.over]
        assert doubts
        return {cause: groups.gathered(rows) for cause, rows in doubts.brought_to(total).items()}

    def test(self, test: Test) -> tuple[int, int]:
        return self.rows[test.slot][test.mask]

    def unsettled(self, slot: int) -> int:
        return self.rows[slot].unsettled

    def lacking(self, slot: int) -> int:
        return self.rows[slot].lacking

    def zero(self, slot: int) -> int:
        numbers = self.rows[slot].numbers
        return pack(numbers.below((ZERO, PAST), True) & ~numbers.below((ZERO, AT), False))

    def _inform(self, slot: Slot, sound: Pass) -> None:
        informed = self._informed
        if type(slot) is Aggregate:
            of_members, groups = self.members[slot.source.over]._informed, self.lists[slot.source.over]
            behind = reduce(or_, map(of_members.__getitem__, slot.reads[1:]))
            informed[slot.index] = informed[slot.reads[0]] | groups.gathered(behind)
            return
        if type(slot) is Gated:
            informed[slot.given] &= sound.test(slot.gate)[0]
        given = type(slot) is Input and self.plan.behind[slot.index]
        known = self.every ^ self.rows[slot.index].unsettled if given else 0
        informed[slot.index] = reduce(or_, map(informed.__getitem__, slot.reads), known)

    def _may_change(self, slot: Slot, sound: Pass) -> bool:
        now, before = (p.members[slot.source.over] if type(slot) is Aggregate else p for p in (self, sound))
        changed = any(now.rows[read] is not before.rows[read] for read in slot.reads)
        return bool(sound.rows[slot.index].unsettled) and (makes_estimates(slot) or changed)

    def guessing(self, slot: Decision | Forecast) -> int:
        """The rows in which its neurules or its model may estimate."""
        if not self.sound or slot.strict:
            return 0
        spoiled = self._doubts.spoiled(slot) if self._doubts and type(slot) is Forecast else 0
        return self._informed[slot.index] & ~spoiled

    def _work_out(self, slot: Slot) -> Rows:
        match slot:
            case Decision(clauses=Keyed(key=key)):
                before = self.sound.rows[slot.index] if self.sound else None
                return keyed_rows(self.plan, slot, self.rows[key], self._all_hold, before)
            case Decision():
                return self._decision(slot)
            case Operation():
                return operation_rows(slot, [self.rows[read] for read in slot.reads], self.count)
            case Points():
                return self._points(slot)
            case Pick():
                which, *formulas = (self.rows[read] for read in slot.reads)
                return pick_rows(slot, which, formulas)
            case Aggregate():
                return self._total(slot)
            case Forecast():
                return self._forecast(slot)
            case Chance():
                return self._chance(slot)
            case LeastCost():
                return self._choice(slot)
            case Gated():
                return ByGate(slot, self.rows[slot.given], self.test(slot.gate))
            case Absence():
                absent = reduce(and_, map(self.unsettled, slot.reads), self.every)
                return ByRegion(slot, self.count, [absent, self.every ^ absent if self.sound else self.every])
            case Input():
                return self.rows[slot.index]
        assert_never(slot)

    def holds(self, clause: Clause, guessing: int = 0) -> tuple[int, int]:
        """The rows where a clause is sure to hold, and those where it may."""
        if clause.weighted is None:
            return self._all_hold(clause.tests)
        if clause.ways is None:
            low, high = self._bounds(clause.weighted)
            sure = pack(low > 0)
            perhaps = sure if high is low else pack(high > 0)
        else:
            sure, perhaps = reduce(_either, map(self._all_hold, clause.ways), (0, 0))
        if guessing and sure is not perhaps and guessing & (sure ^ perhaps):
            guessed = pack(self._estimate(clause.weighted) > 0)
            return sure | (guessed & guessing), perhaps & (guessed | (self.every ^ guessing))
        return sure, perhaps

    def _all_hold(self, tests: Sequence[Test]) -> tuple[int, int]:
        sure = perhaps = self.every
        for slot, mask in tests:
            surely, possibly = self.rows[slot][mask]
            if sure is perhaps and surely is possibly:
                sure = perhaps = sure & surely
            else:
                sure, perhaps = sure & surely, perhaps & possibly
        return sure, perhaps

    def _decision(self, decision: Decision, judged: Sequence[tuple[int, ...]] = ()) -> Rows:
        regions, undecided, guessing = [0] * decision.size, self.every, self.guessing(decision)
        for place, clause in enumerate(decision.clauses):
            sure, perhaps = judged[place] if judged else self.holds(clause, guessing and guessing & undecided)
            reached = perhaps & undecided
            regions[clause.region] |= reached
            undecided ^= reached if sure is perhaps else sure & undecided
            if not undecided:
                break
        doubt = any(self.rows[read].doubtful for read in decision.reads) or self.sound
        if undecided and doubt and self.plan.is_covered(decision):
            if self.sound:  # estimates that fit no rule leave what the sound pass found
                stranded, before = self.every ^ reduce(or_, regions), self.sound.rows[decision.index]
                regions = [
                    rows | (before.reaching(1 << region) & stranded) for region, rows in enumerate(regions)
                ]
        else:
            regions[decision.fallback] |= undecided
        return ByRegion(decision, self.count, regions)

    def _ones(self, rows: Rows, mask: int, side: int) -> NDArray[np.int8]:
        """1 in the rows where a test is SURE, or POSSIBLE. Their sum is its truth in HALVES."""
        key = rows.slot.index, mask, side
        if key not in self._flags:
            if len(self._flags) >= MOST_FLAGS:
                self._flags.clear()
            if side == HALVES:
                self._flags[key] = self._ones(rows, mask, SURE) + self._ones(rows, mask, POSSIBLE)
            else:
                self._flags[key] = unpack(rows[mask][side], self.count).view(np.int8)
        return self._flags[key]

    def _sum(self, weighted: WeightedSum, start: int, shares: Sequence[Share], side: int) -> NDArray[Any]:
        """The shares at their lowest or highest, or with undecided conditions counting a half."""
        total = np.full(self.count, start, np.min_scalar_type(-weighted.reach() - 1))
        for share in shares:
            halves = [(mask, factor // 2) for mask, factor in share.terms]
            for mask, amount in halves if side == HALVES else share.stairs:
                total += np.multiply(self._ones(self.rows[share.slot], mask, side), amount, dtype=total.dtype)
        return total if side == HALVES else total + sum(share.floor for share in shares)

    def _bounds(self, weighted: WeightedSum) -> tuple[NDArray[Any], NDArray[Any]]:
        low = self._sum(weighted, weighted.bias, weighted.shares, SURE)
        if not any(self.rows[share.slot].doubtful for share in weighted.shares):
            return low, low
        return low, self._sum(weighted, weighted.bias, weighted.shares, POSSIBLE)

    def _estimate(self, weighted: WeightedSum) -> NDArray[Any]:
        """Only the conditions of a group can add up to more than is possible."""
        groups = [s for s in weighted.shares if len(s.terms) > 1 and self.rows[s.slot].doubtful]
        total = self._sum(weighted, weighted.bias, [s for s in weighted.shares if s not in groups], HALVES)
        for share in groups:
            low, high, halves = (self._sum(weighted, 0, [share], side) for side in (SURE, POSSIBLE, HALVES))
            total += np.minimum(np.maximum(halves, low), high)
        return total

    def _points(self, slot: Points) -> Rows:
        low, high = self._bounds(slot.weighted)
        scale = slot.weighted.scale
        kind = np.float64 if max(slot.weighted.reach(), scale) < EXACT_IN_FLOATS else object
        return ByNumbers(slot, Numbers.of_ratios(low, high, scale, kind))

    def _total(self, slot: Aggregate) -> Rows:
        """With no list of members, each case's members are all alike, and its own row stands for them."""
        size, inner = self.rows[slot.reads[0]], self.members.get(slot.source.over, self)
        groups = self.lists.get(slot.source.over) or Groups(np.ones(self.count, np.intp))
        where = inner.test(slot.where) if slot.where else (0, 0)
        total = total_rows(slot, size, groups, inner.rows[slot.term].numbers, where)
        if inner is self and slot.operator == SUM:
            return ByNumbers(slot, operated("*", [total.numbers, size.numbers]))
        return total

    def _forecast(self, slot: Forecast) -> Rows:
        columns = []
        for read, codes in zip(slot.reads, slot.codes, strict=True):
            rows = self.rows[read]
            columns.append(np.take([*codes, np.nan], rows.codes()) if codes else rows.floats())
        cases = np.column_stack(columns)
        unknown = np.isnan(cases)
        ready = ~unknown.any(axis=1) | (unpack(self.guessing(slot), self.count) & ~unknown.all(axis=1))
        probabilities = np.full((self.count, len(slot.regions)), np.nan)
        outside = np.zeros(self.count, np.bool_)
        if self.sound:
            before = self.sound.rows[slot.index]
            ready &= unpack(before.unsettled, self.count)
            probabilities[:] = self.sound.probabilities[slot.index]
            outside = unpack(before[1 << FALSE][0], self.count)
        if ready.any():
            prediction = predict(slot, cases[ready])
            probabilities[ready] = np.where(prediction.unfamiliar[:, None], np.nan, prediction.probabilities)
            outside[ready] = prediction.unfamiliar & slot.clusters
        self.probabilities[slot.index] = probabilities
        return ByRegion(slot, self.count, [pack(~outside), pack(np.isnan(probabilities[:, 0]))])

    def _chance(self, slot: Chance) -> Rows:
        chance = (
            np.zeros(self.count) if slot.column is None else self.probabilities[slot.reads[0]][:, slot.column]
        )
        return ByNumbers(slot, Numbers.of_facts(chance, (ZERO, ONE)))

    def _choice(self, slot: LeastCost) -> Rows:
        said, which = (self.rows[read] for read in slot.reads)
        forecast = said.slot
        assert isinstance(forecast, Forecast)
        regions = [said.doubtful * (slot.full >> region & 1) for region in range(slot.size)]
        regions[-1] |= said[1 << FALSE][0]
        for table, costs in enumerate(slot.costs):
            if rows := said[1 << TRUE][0] & which.reaching(1 << table):
                best = expected_costs(self.probabilities[forecast.index], costs).argmin(axis=1)
                for column, region in enumerate(forecast.regions):
                    regions[region] |= rows & pack(best == column)
        return ByRegion(slot, self.count, regions)

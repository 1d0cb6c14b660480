"""Made-up cases, run through every rule at once. They show most things possible at little cost."""

from __future__ import annotations

import datetime
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByCode, ByFact, Rows, pack
from neurules.engine.batch.members import Groups
from neurules.engine.batch.passes import Pass
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.quantities import AFTER_ANY_TEXT
from neurules.engine.plan.search import Demand
from neurules.engine.plan.slots import TRUE, Input, Slot, regions_in, runs_in
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.spelling import numbered
from neurules.kb.types import DATE, TEXT, Date, Members, Ordered

TRIAL_DAY = datetime.date(2030, 6, 15).toordinal()  # not the clock, so that a check repeats
USUAL_DAYS = 40_000
USUAL_MEMBERS = 3
Columns = dict[int, NDArray[Any]]
"""For each input slot, a number or a region in each row. The region of a text stands for `text_in` it."""


def text_in(slot: Slot, region: int) -> str:
    """A text of a region, which reads well if the region has one that does."""
    cuts = slot.cuts or []
    low, high = cuts[region - 1] if region else "", cuts[region] if region < len(cuts) else AFTER_ANY_TEXT
    stem = low.rstrip("\0").removesuffix(AFTER_ANY_TEXT)
    after = stem[:-1] + chr(ord(stem[-1]) + 1) if stem and stem[-1].isalnum() else ""
    texts = stem, "other", "a", "Other", after, stem + "0", "0", stem + " 0", "!"
    return next((text for text in texts if text.strip() and low <= text < high), low)


def stretch_of(slot: Slot, first: int, past: int) -> tuple[float, float]:
    """The least and greatest number in a run of regions. An open end is infinite."""
    cuts = slot.cuts or []
    low = cuts[first - 1] if 0 < first <= len(cuts) else -math.inf
    high = math.nextafter(cuts[past - 1], -math.inf) if past <= len(cuts) else math.inf
    if isinstance(slot, Input) and isinstance(own := slot.type.on(DATE.decode(TRIAL_DAY)), Ordered):
        least, most = (end if abs(end) < sys.float_info.max else end * 2 for end in own.bounds())
        low, high = max(low, least), min(high, most)
        if slot.type.whole:
            low, high = float(np.ceil(low)), float(np.floor(high))
    return low, high


def plainest(slot: Input, regions: int) -> float:
    """The first of these regions; for a number, the shortest figure in it near one that the rules name."""
    if not slot.type.ordered:
        return next(regions_in(regions))
    low, high = stretch_of(slot, *next(runs_in(regions)))
    if isinstance(slot.type, Date):
        return min(max(TRIAL_DAY, low), high)
    if math.isinf(low) and math.isinf(high):
        return 1.0
    for places in range(17):
        step = 10.0**-places
        near = [round(end, places) for end in (low, high, low + step, high - step) if math.isfinite(end)]
        fitting = [number for number in near if low <= number <= high]
        if fitting:
            middle = round((low + high) / 2, places)
            return middle if low < middle < high and fitting[0] not in (low, high) else fitting[0]
    return low if math.isfinite(low) else high


def random_column(slot: Input, regions: int, count: int, random: np.random.Generator) -> NDArray[Any]:
    """Each region as likely as any other. Numbers are of every size, and many are round."""
    picks: NDArray[Any] = random.choice(list(regions_in(regions)), count)
    if not slot.type.ordered:
        return picks
    ends = np.zeros((slot.size, 2))
    for region in regions_in(regions):
        ends[region] = stretch_of(slot, region, region + 1)
    low, high = ends[picks].T
    if isinstance(slot.type, Date):
        offsets = USUAL_DAYS * random.random(count) ** 3 * random.choice([-1, -1, -1, 1], count)
        days = np.rint(TRIAL_DAY + offsets * (slot.variable is not TODAY_INPUT))
        return np.asarray(np.clip(days, low, high))
    if isinstance(slot.type, Members):
        return np.asarray(np.minimum(low + random.geometric(0.35, count) - 1, high))
    size = 10 ** random.uniform(-1, 6, count) * random.random(count).round(1)
    with np.errstate(invalid="ignore", over="ignore"):
        between = low + (high - low) * random.random(count)
        free = size * random.choice([-1, 1, 1, 1], count)
        numbers = np.select(
            [np.isfinite(between), np.isfinite(low), np.isfinite(high)],
            [between, low + size, high - size],
            free,
        )
        scale = 1.0 if slot.type.whole else random.choice([1.0, 1.0, 10.0, 100.0], count)
        for each in (1e6, 1e2, scale):  # as round as its region allows
            rounded = np.rint(numbers * each) / each
            numbers = np.where((low <= rounded) & (rounded <= high), rounded, numbers)
    return np.asarray(numbers)


class Trials:
    """Complete cases, and what the sound pass makes of them.

    The members of a list are all alike, unless `sizes` says how many rows of its columns each case has.
    """

    def __init__(
        self, plan: Plan, slots: Sequence[Slot], columns: Columns, count: int, sizes: Mapping[str, int] = {}
    ) -> None:
        self._sizes = sizes
        self.plan = plan
        self.columns = columns
        inputs: dict[int, Rows] = {}
        for index, column in columns.items():
            slot = plan.inputs[index]
            if slot.type == TEXT:
                inputs[index] = ByCode.of_texts(slot, column, [text_in(slot, r) for r in range(slot.size)])
            else:
                named = slot.cuts is None
                inputs[index] = ByCode(slot, column, np.arange(slot.size)) if named else ByFact(slot, column)
        lists = {home: Groups(np.full(count, size)) for home, size in sizes.items()}
        self.run = Pass(plan, count, inputs, None, lists).run(slots)

    @classmethod
    def at_random(cls, plan: Plan, slots: Sequence[Slot], count: int, narrowed: Mapping[int, int]) -> Trials:
        random = np.random.default_rng(0)
        inputs = (slot for slot in slots if isinstance(slot, Input))
        columns = {s.index: random_column(s, narrowed.get(s.index, s.full), count, random) for s in inputs}
        return cls(plan, slots, columns, count)

    @classmethod
    def with_unlike_members(cls, plan: Plan, count: int) -> Trials:
        ranges = {home: stretch_of(head := plan.size_of(home), 0, head.size) for home in plan.base.lists}
        sizes = {home: int(np.clip(USUAL_MEMBERS, *ends)) for home, ends in ranges.items()}
        random, count = np.random.default_rng(0), max(count // max([*sizes.values(), 1]), 1)
        columns = {
            s.index: random_column(s, s.full, count * sizes.get(s.home, 1), random) for s in plan.inputs
        }
        columns |= {plan.size_of(home).index: np.full(count, float(size)) for home, size in sizes.items()}
        return cls(plan, plan.slots, columns, count, sizes)

    def meeting(self, demands: Iterable[Demand]) -> int:
        """The rows that surely meet all the demands."""
        rows = self.run.every
        for clause, must_hold in demands:
            for home in {self.plan.slots[read].home for read in clause.reads()} - {""}:
                if (sizes := self.columns.get(self.plan.size_of(home).index)) is not None:
                    rows &= pack(sizes > 0)
            sure, perhaps = self.run.holds(clause)
            rows &= sure if must_hold else ~perhaps
            if not rows:
                break
        return rows

    def row(self, rows: int, inputs: Iterable[int]) -> dict[int, Any]:
        """Of members that are not alike, an input has a list."""
        first, values = next(regions_in(rows)), {}
        for index in inputs:
            size, column = self._sizes.get(self.plan.slots[index].home), self.columns[index]
            values[index] = column[
                first if size is None else slice(first * size, (first + 1) * size)
            ].tolist()
        return values


def as_facts(plan: Plan, values: Mapping[int, Any]) -> dict[str, Any]:
    """Regions and numbers, by input slot, as facts that `infer` takes, in the order of their declarations."""
    facts: dict[str, Any] = {}
    for slot in sorted(map(plan.inputs.__getitem__, values), key=lambda s: plan.positions[s.variable.name]):
        value, numbers = values[slot.index], [0]
        if slot.home:
            head = plan.size_of(slot.home)
            size = facts.setdefault(
                slot.home, int(values.get(head.index, max(stretch_of(head, 0, head.size)[0], 1)))
            )
            numbers = list(range(1, size + 1))
        for number in numbers:
            name, own = (
                numbered(slot.variable.name, number),
                value[number - 1] if type(value) is list else value,
            )
            if slot.subject and slot.subject.value is not None:
                facts.setdefault(name, {})[slot.subject.value] = own == TRUE
            elif slot.cuts is None:
                facts[name] = slot.type.offered[int(own)]
            else:
                facts[name] = slot.type.decode(own) if slot.type.ordered else text_in(slot, int(own))
    is_dated = any(plan.inputs[index].type.ends_today for index in values)
    return facts | {TODAY: DATE.decode(TRIAL_DAY)} if is_dated else facts

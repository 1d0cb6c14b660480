"""Made-up cases, run through every rule at once. They show most things possible at little cost."""

from __future__ import annotations

import datetime
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByCode, ByFact, Rows
from neurules.engine.batch.passes import Pass
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.quantities import AFTER_ANY_TEXT
from neurules.engine.plan.search import Demand
from neurules.engine.plan.slots import TRUE, Input, Slot, regions_in, runs_in
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.types import DATE, TEXT, Date, Ordered

TRIAL_DAY = datetime.date(2030, 6, 15).toordinal()  # not the clock, so that a check repeats
USUAL_DAYS = 40_000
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
        rounded = np.rint(numbers * scale) / scale
    return np.asarray(np.where((low <= rounded) & (rounded <= high), rounded, numbers))


class Trials:
    """Complete cases, and what the sound pass makes of them."""

    def __init__(self, plan: Plan, slots: Sequence[Slot], columns: Columns, count: int) -> None:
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
        self.run = Pass(plan, count, inputs).run(slots)

    @classmethod
    def at_random(cls, plan: Plan, slots: Sequence[Slot], count: int, narrowed: Mapping[int, int]) -> Trials:
        random = np.random.default_rng(0)
        inputs = (slot for slot in slots if isinstance(slot, Input))
        columns = {s.index: random_column(s, narrowed.get(s.index, s.full), count, random) for s in inputs}
        return cls(plan, slots, columns, count)

    def meeting(self, demands: Iterable[Demand]) -> int:
        """The rows that surely meet all the demands."""
        rows = self.run.every
        for clause, must_hold in demands:
            sure, perhaps = self.run.holds(clause)
            rows &= sure if must_hold else ~perhaps
            if not rows:
                break
        return rows

    def row(self, rows: int, inputs: Iterable[int]) -> dict[int, float]:
        first = next(regions_in(rows))
        return {index: self.columns[index][first].item() for index in inputs}


def as_facts(plan: Plan, values: Mapping[int, float]) -> dict[str, Any]:
    """Regions and numbers, by input slot, as facts that `infer` takes, in the order of their declarations."""
    facts: dict[str, Any] = {}
    for index, value in sorted(values.items()):
        slot = plan.inputs[index]
        variable = slot.variable
        if slot.subject and slot.subject.value is not None:
            facts.setdefault(variable.name, {})[slot.subject.value] = value == TRUE
        elif slot.cuts is None:
            facts[variable.name] = slot.type.offered[int(value)]
        else:
            facts[variable.name] = slot.type.decode(value) if slot.type.ordered else text_in(slot, int(value))
            facts |= {TODAY: DATE.decode(TRIAL_DAY)} if slot.type.ends_today else {}
    return dict(sorted(facts.items(), key=lambda fact: plan.positions[fact[0]]))

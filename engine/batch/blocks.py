"""Runs a table through a plan, a block of rows at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import unpack
from neurules.engine.batch.formulas import texts_of
from neurules.engine.batch.members import Groups
from neurules.engine.batch.passes import Pass
from neurules.engine.facts.cases import Cases
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import Decision, Forecast, Input, Pick, Slot

LARGEST_BLOCK, SMALLEST_BLOCK = 2**16, 2**10
BLOCK_MEMORY = 2**28  # bytes


class Verdicts(NamedTuple):
    """One slot in every row: its region, number or text, and its status as an index of `STATUSES`."""

    values: NDArray[Any]
    statuses: NDArray[np.uint8]


def _block_size(slots: list[Slot]) -> int:
    by_region = (
        slot
        for slot in slots
        if type(slot) is Pick or (type(slot) is Decision and type(slot.clauses) is not Keyed)
    )
    bytes_a_row = sum(slot.size / 2 for slot in by_region) + sum(
        4 if slot.cuts is None else 32 for slot in slots
    )
    return int(np.clip(BLOCK_MEMORY // (bytes_a_row + 1), SMALLEST_BLOCK, LARGEST_BLOCK))


def verdicts_of(slot: Slot, sound: Pass, estimated: Pass) -> Verdicts:
    first, final = sound.of(slot).rows[slot.index], estimated.of(slot).rows[slot.index]
    # certain 0, none 1, provisional 2, unknown 3
    statuses = 2 * unpack(first.unsettled, first.count).view(np.uint8)
    statuses += unpack(final.unsettled | final.lacking, first.count)
    if final.texts is not None:
        return Verdicts(texts_of(final), statuses)
    if slot.cuts is None:
        return Verdicts(final.codes(), statuses)
    return Verdicts(np.where(statuses % 2, np.nan, final.floats()), statuses)


def _blocks(cases: Cases, size: int) -> Iterator[slice]:
    """Each has at most `size` cases, and as many members of a list, unless one case has more."""
    start = 0
    while start < cases.count or not start:
        fitting = (
            np.searchsorted(m.starts, m.starts[start] + size, "right") - 1 for m in cases.lists.values()
        )
        stop = max(int(min([start + size, *fitting])), start + 1)
        yield slice(start, min(stop, cases.count))
        start = stop


def passes(plan: Plan, goals: list[Slot], cases: Cases) -> Iterator[tuple[Pass, Pass]]:
    """The sound pass and the estimating pass over each block of rows."""
    slots = plan.leading_to(goals)
    watched = [*goals, *(slot for slot in slots if type(slot) is Forecast)]
    for part in _blocks(cases, _block_size(slots)):
        sources = {"": (cases, part), **{home: (m.given, m.part(part)) for home, m in cases.lists.items()}}
        inputs = {s.index: sources[s.home][0].rows(s, sources[s.home][1]) for s in slots if type(s) is Input}
        count, lists = (
            part.stop - part.start,
            {home: Groups(m.sizes[part]) for home, m in cases.lists.items()},
        )
        sound = Pass(plan, count, inputs, None, lists).run(slots)
        is_open = any(sound.of(slot).unsettled(slot.index) for slot in watched)
        yield sound, Pass(plan, count, inputs, sound, lists).run(slots) if is_open else sound


def run_cases(
    plan: Plan, goals: list[Slot], cases: Cases
) -> tuple[dict[int, Verdicts], dict[int, NDArray[np.float64]]]:
    blocks: list[list[Verdicts]] = []
    forecasts: dict[int, list[NDArray[np.float64]]] = defaultdict(list)
    for sound, estimated in passes(plan, goals, cases):
        blocks.append([verdicts_of(goal, sound, estimated) for goal in goals])
        for own in (estimated, *estimated.members.values()):
            for index, probabilities in own.probabilities.items():
                forecasts[index].append(probabilities)
    verdicts = {
        goal.index: Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
        for goal, parts in zip(goals, zip(*blocks, strict=True), strict=True)
    }
    return verdicts, {index: np.concatenate(parts) for index, parts in forecasts.items()}

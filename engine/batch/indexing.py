"""Settles a decision whose clauses are keyed, in many rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import Rows, pack, unpack
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed, Tests
from neurules.engine.plan.slots import Decision


class ByState(Rows):
    """Each row's region, or the slot's size plus the place of its mask among `doubts`."""

    def __init__(self, slot: Decision, states: NDArray[np.intp], doubts: Sequence[int]) -> None:
        super().__init__(slot, len(states))
        self.states, self.doubts = states, doubts
        self.doubtful = self.unsettled = pack(states >= slot.size)
        self.lacking = pack(states == slot.size - 1) if slot.may_not_conclude else 0

    def reaching(self, mask: int) -> int:
        doubts = np.array([bool(doubt & mask) for doubt in self.doubts], np.bool_)
        return pack(np.append(unpack(mask & self.slot.full, self.slot.size), doubts)[self.states])

    def codes(self) -> NDArray[np.integer[Any]]:
        return np.minimum(self.states, self.slot.size)

    def extremes(self, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        regions = np.minimum(np.arange(self.slot.size), count - 1)
        masks = [doubt & (1 << count) - 1 or 1 for doubt in self.doubts]
        lows, highs = ([end.bit_length() - 1 for end in ends] for ends in ([m & -m for m in masks], masks))
        low = np.append(regions, np.array(lows, np.intp))[self.states]
        return low, np.append(regions, highs)[self.states] if masks else low


def keyed_rows(
    plan: Plan,
    decision: Decision,
    key: Rows,
    all_hold: Callable[[Tests], tuple[int, int]],
    sound: Rows | None,
) -> ByState:
    """Rows that the key alone does not settle are judged once for each distinct kind."""
    keyed = decision.clauses
    assert type(keyed) is Keyed
    at_once, regions = np.full(key.slot.size + 1, -1), key.codes()
    at_once[keyed.columns[0]] = keyed.columns[1]
    states, doubts = at_once[regions], dict[int, int]()
    if len(rows := np.flatnonzero(states < 0)):
        places = {tests: 2 * place for place, tests in enumerate(keyed.other_tests)}
        truths = np.array([unpack(side, key.count)[rows] for tests in places for side in all_hold(tests)])
        kinds = np.column_stack(
            [regions[rows, None].astype(np.int64).view(np.uint8), np.packbits(truths, 0).T]
        )
        kinds = np.ascontiguousarray(kinds).view(f"V{kinds.shape[1]}").ravel()
        _, firsts, codes = np.unique(kinds, return_index=True, return_inverse=True)
        found = []
        for region, own in zip(regions[rows[firsts]].tolist(), truths.T[firsts].tolist(), strict=True):
            outcome = keyed.outcome(
                region if region < key.slot.size else None,
                lambda tests: own[places[tests] : places[tests] + 2],  # noqa: B023
            )
            mask = plan.outcome(decision, *outcome)
            is_open = mask & (mask - 1)
            found.append(
                decision.size + doubts.setdefault(mask, len(doubts)) if is_open else mask.bit_length() - 1
            )
        states[rows] = np.array(found)[codes]
    if not isinstance(sound, ByState):
        return ByState(decision, states, [*doubts])
    # Estimates that fit no rule leave what the sound pass found.
    before = sound.states + len(doubts) * (sound.states >= decision.size)
    return ByState(decision, np.where(states < 0, before, states), [*doubts, *sound.doubts])

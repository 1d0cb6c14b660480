"""Tables that are worked out and kept, so that learners and comparisons can look inside."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByRegion, unpack
from neurules.engine.batch.blocks import Verdicts, passes, verdicts_of
from neurules.engine.batch.passes import Pass
from neurules.engine.facts.case import CaseReader
from neurules.engine.facts.cases import Cases
from neurules.engine.facts.frames import read_table
from neurules.engine.facts.schema import Schema
from neurules.engine.facts.values import Day
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.logic import Logic
from neurules.engine.plan.slots import Clause, Decision, Slot, Test

Truths = NDArray[np.int8]
"""In halves: `FAILS`, `UNDECIDED` or `HOLDS`. So `and` is a minimum, and `or` a maximum."""
FAILS, UNDECIDED, HOLDS = range(3)
NO_CLAUSE = -1


class Table(NamedTuple):
    """Facts, as `infer_batch` takes them."""

    facts: Any
    unknown: Collection[str] = ()
    today: Day | None = None

    def read(self, plan: Plan) -> Cases:
        schema = Schema(plan)
        return read_table(schema, CaseReader(plan, schema), *self)


def _halves(rows: tuple[int, int], count: int) -> Truths:
    return unpack(rows[0], count).view(np.int8) + unpack(rows[1], count).view(np.int8)


class Worked:
    """The two passes over each block of rows. Arrays have a cell a case, or a member for a member's slot.

    Truths and numbers are those of the estimating pass.
    """

    def __init__(self, plan: Plan, blocks: Sequence[tuple[Pass, Pass]]) -> None:
        self.plan, self._blocks = plan, blocks
        self.count = sum(sound.count for sound, _ in blocks)

    @classmethod
    def of(cls, plan: Plan, goals: list[Slot], *tables: Cases) -> Worked:
        return cls(plan, [block for cases in tables for block in passes(plan, goals, cases)])

    def _joined(self, slot: Slot, read: Callable[[Pass], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([read(estimated.of(slot)) for _, estimated in self._blocks])

    def verdicts(self, slot: Slot) -> Verdicts:
        parts = [verdicts_of(slot, *block) for block in self._blocks]
        found = Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
        if slot.type.choices and found.values.dtype == object:  # an `open` input that formulas read as text
            return found._replace(values=self._joined(slot, lambda run: run.rows[slot.index].codes()))
        return found

    def spread(self, column: NDArray[Any], slot: Slot, home: str) -> NDArray[Any]:
        """A column about a slot, with a cell for each member of `home`, or for each case if that is empty."""
        return column[self.owners(home)] if home and not slot.home else column

    def floats(self, slot: Slot) -> NDArray[np.float64]:
        """NaN where it is unsettled or does not apply."""
        return self.verdicts(slot).values

    def owners(self, home: str) -> NDArray[np.intp]:
        """The case of each member."""
        sizes = np.concatenate([sound.lists[home].sizes for sound, _ in self._blocks])
        return np.repeat(np.arange(len(sizes)), sizes)

    def truths(self, logic: Logic) -> Truths:
        if isinstance(logic, Test):
            return self._joined(self.plan.slots[logic.slot], lambda run: _halves(run.test(logic), run.count))
        return (np.minimum if logic.every else np.maximum).reduce([*map(self.truths, logic.parts)])  # type: ignore[no-any-return]

    def holds(self, decision: Decision, clause: Clause) -> Truths:
        return self._joined(
            decision, lambda run: _halves(run.holds(clause, run.guessing(decision)), run.count)
        )

    def are_complete(self, slot: Slot) -> NDArray[np.bool_]:
        """Whether a case gives every input behind one of its slots."""
        flags = []
        for sound, _ in self._blocks:
            rows = 0
            for given in self.plan.inputs_behind(slot):
                gaps = sound.of(given).unsettled(given.index)
                rows |= sound.lists[given.home].gathered(gaps) if given.home else gaps
            flags.append(~unpack(rows, sound.count))
        return np.concatenate(flags)

    def deciders(self, decision: Decision) -> NDArray[np.intp]:
        """The place of the first clause that holds, or `NO_CLAUSE`."""
        return self._joined(decision, lambda run: _deciders(run, decision))

    def supposing(
        self, decision: Decision, mask: int, slots: Sequence[Slot], goals: Sequence[Slot]
    ) -> Worked:
        """Were these the regions that a decision of the case can have, in every row.

        `slots` lead to `goals`.
        """
        later = {decision.index}
        for slot in slots:
            if not later.isdisjoint(slot.reads):
                later.add(slot.index)

        def again(old: Pass, sound: Pass | None, supposed: ByRegion) -> Pass:
            new = Pass(self.plan, old.count, {s.index: old.rows[s.index] for s in inputs}, sound, old.lists)
            if sound is None or old.sound:
                new.kept = {index: rows for index, rows in old.rows.items() if index not in later}
                new.probabilities = dict(old.probabilities)
            new.kept[decision.index] = supposed
            return new.run(slots)

        blocks, inputs = [], [slot for slot in slots if slot.index < len(self.plan.inputs)]
        for first, final in self._blocks:
            regions = [first.every * (mask >> region & 1) for region in range(decision.size)]
            sound = again(first, None, supposed := ByRegion(decision, first.count, regions))
            is_open = any(sound.unsettled(goal.index) for goal in goals)
            blocks.append((sound, again(final, sound, supposed) if is_open else sound))
        return Worked(self.plan, blocks)


def _deciders(run: Pass, decision: Decision) -> NDArray[np.intp]:
    places, clauses = np.full(run.count, NO_CLAUSE), decision.clauses
    if type(clauses) is Keyed:
        holding = {tests: unpack(run.holds(Clause(tests, 0))[0], run.count) for tests in clauses.other_tests}
        for row, region in enumerate(run.rows[clauses.key].codes().tolist()):
            fitting = (place for place in clauses.places(region) if holding[clauses.rows[place].tests][row])
            places[row] = next(fitting, NO_CLAUSE)
        return places
    left, guessing = run.every, run.guessing(decision)
    for place, clause in enumerate(clauses):
        if taken := left and run.holds(clause, guessing)[0] & left:
            places[unpack(taken, run.count)], left = place, left ^ taken
    return places

"""Finds a real case that meets some demands, or a proof that there is none."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np

from neurules.engine.batch.bitsets import unpack
from neurules.engine.checks.trials import Trials, as_facts, plainest, stretch_of
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.decisive import decisive
from neurules.engine.plan.exact import Span
from neurules.engine.plan.search import SEEN_THROUGH, Demand, Outcome, Possible, Search, starting_regions
from neurules.engine.plan.slots import FALSE, Absence, Input, Slot, regions_in, runs_in
from neurules.engine.single.plain import OneCase
from neurules.kb.conditions import TODAY

TRIAL_CELLS = 2**23  # rows times slots
MOST_TRIALS, FEWEST_TRIALS = 2**13, 2**8
BACKWARD_BUDGETS = 2_000_000  # shared among all rules
TOTAL_BUDGET = 12_000_000
NUMERIC_TRIES = 200
TRIMMING_BUDGET = 1_000_000  # facts times slots, over all examples
LINE_POINTS, LINE_ROUNDS = 65, 10

Case = dict[str, Any]


class Finder:
    """Budgets count steps, so a check gives the same findings everywhere. `undecided` counts give-ups."""

    def __init__(self, system: Evaluator) -> None:
        self._system = system
        self.plan = plan = system.plan
        self._trimming_left = TRIMMING_BUDGET
        self._start = starting_regions(plan.slots, plan.covered)
        self._complete = [
            1 << FALSE if type(s) is Absence else regions
            for s, regions in zip(plan.slots, self._start, strict=True)
        ]
        # Then an example must give even the inputs whose values do not matter.
        self._asks_about_absence = self._complete != self._start
        self._backward = min(max(BACKWARD_BUDGETS // (len(plan.base.rules) + 1), 400), 20_000)
        self._left = TOTAL_BUDGET
        self._numeric_tries = NUMERIC_TRIES
        self.undecided = 0

    @cached_property
    def trials(self) -> Trials:
        count = min(max(TRIAL_CELLS // len(self.plan.slots), FEWEST_TRIALS), MOST_TRIALS)
        return Trials.at_random(self.plan, self.plan.slots, count, {})

    @cached_property
    def unlike(self) -> Trials:
        return Trials.with_unlike_members(self.plan, self.trials.run.count)

    @property
    def exhausted(self) -> bool:
        return self._left <= 0

    def _search(self, demands: list[Demand], start: Sequence[int]) -> Possible | Outcome:
        if self.exhausted:
            return Outcome.GAVE_UP
        search = Search(self.plan.slots, start, self._backward)
        found = search.run(demands)
        self._left -= search.spent
        return found

    def likely(self, demands: list[Demand]) -> Possible | None:
        found = self._search(demands, self._start)
        return found if isinstance(found, Possible) else None

    def impossible(self, demands: list[Demand]) -> bool:
        """Proved so, even for cases with unknown inputs."""
        self.undecided += self.exhausted
        return self._search(demands, self._start) is Outcome.IMPOSSIBLE

    def example(self, demands: list[Demand], *, all_inputs: bool = False) -> Case | None:
        """Facts under which the demands are met: as few as come easily, or all that they read."""
        found = Outcome.GAVE_UP if all_inputs else self._search(demands, self._complete)
        if found is Outcome.IMPOSSIBLE:
            return None
        reads = [self.plan.slots[read] for clause, _ in demands for read in clause.reads()]
        if isinstance(found, Possible):
            slots = [self.plan.slots[index] for index in found]
            if not self._asks_about_absence and all(type(slot) in (Input, *SEEN_THROUGH) for slot in slots):
                return self._least(
                    demands, {s.index: plainest(s, found[s.index]) for s in slots if type(s) is Input}
                )
            self._numeric_tries -= 1
            if self._numeric_tries > 0 and (
                solved := self._solve(demands, found, self.plan.leading_to(reads))
            ):
                return self._least(demands, solved)
        inputs = reduce(or_, (self.plan.behind[read.index] for read in reads), 0)
        clock = [slot.index for slot in self.plan.inputs if not self.plan.behind[slot.index]]
        is_of_case = self.plan.base.lists and not any(read.home for read in reads)
        for trials in (self.trials, *([self.unlike] if is_of_case else ())):
            if rows := trials.meeting(demands):
                values = trials.row(rows, [*regions_in(inputs), *clock])
                return as_facts(self.plan, values) if all_inputs else self._least(demands, values)
        return None

    def _least(self, demands: list[Demand], values: dict[int, Any]) -> Case:
        """As facts, without those that the demands are sure to be met without."""
        facts, system = as_facts(self.plan, values), self._system
        self._trimming_left -= len(facts) * len(self.plan.slots)
        if self._asks_about_absence or self._trimming_left < 0:
            return facts
        homes = {self.plan.slots[read].home for clause, _ in demands for read in clause.reads()} - {""}
        clock = {TODAY: facts[TODAY]} if TODAY in facts else {}

        def are_enough(some: Case) -> bool:
            memory = system.whole_program.settle(system.reader.fill_in(*system.reader.read(clock | some)))
            if not all(some.get(home) for home in homes):
                return False
            case = OneCase(self.plan, memory.members[min(homes)][0] if homes else memory)
            return all(case.holds(clause)[not must_hold] == must_hold for clause, must_hold in demands)

        others = {name: fact for name, fact in facts.items() if name != TODAY}
        return decisive(others, others, are_enough) | clock if are_enough(others) else facts

    def _solve(self, demands: list[Demand], found: Possible, slots: list[Slot]) -> dict[int, float] | None:
        """Looks for inputs that bring the arithmetic to where the search wants it."""
        trials = Trials.at_random(self.plan, slots, FEWEST_TRIALS * 4, found)
        if rows := trials.meeting(demands):
            return trials.row(rows, trials.columns)
        numbers = (slot for slot in slots if slot.index in found and slot.type.ordered)
        aims = [slot for slot in numbers if type(slot) not in (Input, *SEEN_THROUGH)]
        for aim in aims:
            others = trials.run.every
            for other in aims:
                others &= trials.run.rows[other.index][found[other.index]][0] if other is not aim else others
            target = stretch_of(aim, *next(runs_in(found[aim.index])))
            if solved := self._bisect(demands, slots, trials, aim, target, others):
                return solved
        return None

    def _bisect(
        self, demands: list[Demand], slots: list[Slot], trials: Trials, aim: Slot, target: Span, rows: int
    ) -> dict[int, float] | None:
        """Closes in along the line between the nearest case below the target and the nearest above."""
        for _ in range(LINE_ROUNDS):
            values = np.where(unpack(rows, trials.run.count), trials.run.rows[aim.index].floats(), np.nan)
            below, above = values < target[0], values > target[1]
            if not (below.any() and above.any()):
                return None
            ends = [np.where(below, values, -np.inf).argmax(), np.where(above, values, np.inf).argmin()]
            columns = {}
            for index, column in trials.columns.items():
                slot, (one, other) = self.plan.inputs[index], column[ends]
                line = np.linspace(one, other if slot.type.ordered else one, LINE_POINTS, dtype=column.dtype)
                columns[index] = np.rint(line) if slot.type.whole else line
            trials = Trials(self.plan, slots, columns, LINE_POINTS)
            if met := trials.meeting(demands):
                return self._shortened(demands, slots, trials.row(met, columns))
            rows = trials.run.every
        return None

    def _shortened(
        self, demands: list[Demand], slots: list[Slot], values: dict[int, float]
    ) -> dict[int, float]:
        """The same case with as few decimals as still meet the demands."""
        columns = {
            index: np.array([round(value, places) for places in range(16)] + [value])
            for index, value in values.items()
        }
        for index, column in columns.items():
            slot = self.plan.inputs[index]
            if slot.type.ordered:
                columns[index] = np.clip(column, *stretch_of(slot, 0, slot.size))
        trials = Trials(self.plan, slots, columns, 17)
        return trials.row(trials.meeting(demands), columns)

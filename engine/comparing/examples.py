"""Finds cases on which two bases differ. They are joined into one, and the search of `check` looks there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from neurules.engine.batch.worked import Table, Worked
from neurules.engine.checks.examples import Case, Finder
from neurules.engine.checks.trials import TRIAL_DAY, Trials, as_facts
from neurules.engine.comparing.flips import Comparison, Flip, differ, results
from neurules.engine.comparing.joining import Joined
from neurules.engine.comparing.meanings import is_unedited, rule_meanings, shared_outputs
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.decisive import decisive
from neurules.engine.inferring import infer
from neurules.engine.models.protocol import ModelLoader
from neurules.engine.plan.keyed import rows_of
from neurules.engine.plan.search import Demand
from neurules.engine.plan.slots import Clause, Decision, Pick, Test, regions_in
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.lists import member_key
from neurules.kb.conditions import TODAY
from neurules.kb.errors import DataError, FactError
from neurules.kb.spelling import home_of, numbered
from neurules.kb.types import DATE

MOST_TRIALS = 400  # that are kept of those made up blindly, for an output
AIMED_TRIALS, MOST_AIMED = 512, 12  # made up, and kept, for each aim
MOST_AIMS = 200
MOST_RULES_RUN = 10**7  # in shortening all the examples
MOST_REGIONS, MOST_PAIRED = 300, 12


class Example(NamedTuple):
    """A case with as few facts as show a flip, and the results that it gets."""

    flip: Flip
    facts: Case
    before: Any
    after: Any


class Found(NamedTuple):
    """`unproved` has the outputs on which no difference was found, though there may be one."""

    examples: list[Example]
    unproved: list[str]


class _Search:
    def __init__(self, old: Evaluator, new: Evaluator, load_model: ModelLoader) -> None:
        self._old, self._new = before, after = old.base, new.base
        self._joined = Joined(before, after)
        self._finder = Finder(Evaluator(self._joined.base, load_model))
        self._plan = self._finder.plan
        self._doubtful: set[Subject] = set()  # not proved to have the same value in both
        self._edited: list[Subject] = []
        for subject in after.graph.order:
            is_edited = not is_unedited(before, after, subject)
            may_differ = is_edited or not self._doubtful.isdisjoint(after.graph.edges[subject])
            if may_differ and not self._is_proved_same(subject):
                self._doubtful.add(subject)
                self._edited += [subject] * is_edited
        self.outputs = [subject for subject in shared_outputs(before, after) if subject in self._doubtful]

    def _decisions(self, subject: Subject) -> list[tuple[Decision, list[object]]]:
        """The old and the new, with what each region stands for. Empty unless rules conclude it in both."""
        slots = [self._plan.slot_of.get(one) for one in (self._joined.former(subject), subject)]
        found: list[tuple[Decision, list[object]]] = []
        for slot in slots if slots[0] is not slots[1] else ():
            if type(slot) is Decision:
                found.append((slot, [*slot.values]))
            elif type(slot) is Pick and type(self._plan.slots[slot.reads[0]]) is Decision:
                formulas = (("formula", read) for read in slot.reads[1:])
                found.append((self._plan.decision_of(slot), [*slot.constants, *formulas, "hole", None]))
        return found if len(found) == 2 else []

    def _differing(self, subject: Subject, paired: bool = False) -> list[list[Demand]]:
        """For each old value, or each pair of values, the demands that the new one be another."""
        decisions = self._decisions(subject)
        if not decisions or any(decision.size > MOST_REGIONS for decision, _ in decisions):
            return []
        (old, olds), (new, news) = decisions
        ways = []
        for region in regions_in(old.full):
            others = [1 << at for at in regions_in(new.full) if news[at] != olds[region]]
            for mask in others if paired and new.size <= MOST_PAIRED else [sum(others)]:
                ways.append([(Clause((Test(old.index, 1 << region), Test(new.index, mask)), 0), True)])
        return ways

    def _is_proved_same(self, subject: Subject) -> bool:
        ways = self._differing(subject) if self._joined.is_whole else []
        return bool(ways) and all(map(self._finder.impossible, ways))

    def _aims(self, output: Subject) -> Iterator[list[Demand]]:
        """Each way for the output to differ, and for an edited variable; and each edited rule firing."""
        yield from self._differing(output, paired=True)
        behind = self._new.graph.behind([output])
        for subject in (subject for subject in self._edited if subject in behind):
            yield from self._differing(subject, paired=True) if subject != output else ()
            sides = [rule_meanings(base, subject) for base in (self._old, self._new)]
            kept, names = set(sides[0]) & set(sides[1]), (self._joined.former(subject), subject)
            ways = self._differing(subject)[:MOST_PAIRED] or [[]]
            for side, name, (decision, _) in zip(sides, names, self._decisions(subject), strict=False):
                pairs = zip(side, self._plan.graph.rules.get(name, ()), strict=True)
                edited = {id(rule) for own, (rule, _) in pairs if own not in kept}
                for place in (at for at, row in enumerate(rows_of(decision)) if id(row.rule) in edited):
                    yield from ([(decision.clauses[place], True), *way] for way in ways)

    def _flipped(self, trials: Trials, output: Subject, most: int) -> Iterator[Case]:
        worked = Worked(self._plan, [(trials.run, trials.run)])
        old, new = (self._plan.slot_of[one] for one in (self._joined.former(output), output))
        rows = np.flatnonzero(differ(results(worked, old), results(worked, new)))
        for row in (worked.owners(new.home)[rows] if new.home in trials.run.lists else rows)[:most].tolist():
            yield as_facts(self._plan, trials.row(1 << row, trials.columns))

    def cases(self, output: Subject) -> Iterator[Case]:
        """Each has all its facts."""
        plan, finder = self._plan, self._finder
        yield from self._flipped(finder.trials, output, MOST_TRIALS)
        yield from self._flipped(finder.unlike, output, MOST_TRIALS) if plan.base.lists else ()
        for demands in islice(self._aims(output), MOST_AIMS):
            if (possible := finder.likely(demands)) is not None:
                trials = Trials.at_random(plan, plan.slots, AIMED_TRIALS, possible)
                yield from (found := list(self._flipped(trials, output, MOST_AIMED)))
                if not found and (case := finder.example(demands)) is not None:
                    yield as_facts(plan, trials.row(1, trials.columns)) | case


def differences(old: Evaluator, new: Evaluator, load_model: ModelLoader) -> Found:
    """An example for each way in which the results differ: from what, to what, and through which edit."""
    search = _Search(old, new, load_model)
    cases = [case for output in search.outputs for case in search.cases(output) if _results(old, new, case)]
    tables = (Table([_for(system, case) for case in cases]) for system in (old, new))
    flips = list(Comparison(old, new, *tables).flips()) if cases else []
    tries = MOST_RULES_RUN // max(len(flips) * len(new.base.rules), 1)
    examples = [_example(old, new, f, [cases[row] for row in f.cases[-MOST_AIMED:]], tries) for f in flips]
    return Found(examples, [str(one) for one in search.outputs if all(one != flip.output for flip in flips)])


def _for(system: Evaluator, case: Case) -> Case:
    """The facts that a system has inputs for."""

    def is_taken(name: str) -> bool:
        key = member_key(name, system.base.lists)
        return key[2] in system.schema.lists[key[0]].variables if key else name in system.inputs

    dated = {TODAY: DATE.decode(TRIAL_DAY)} | case
    return {name: fact for name, fact in dated.items() if is_taken(name)}


def _results(old: Evaluator, new: Evaluator, case: Case) -> list[Any]:
    """Empty if either refuses the facts."""
    with suppress(FactError):
        return [infer(system, _for(system, case)) for system in (old, new)]
    return []


def _example(old: Evaluator, new: Evaluator, flip: Flip, cases: list[Case], tries: int) -> Example:
    """After so many `tries` at leaving facts out, it is the shortest case so far."""
    case = min(cases, key=lambda facts: len(repr(facts)))
    name, value, _ = flip.output

    def seen(facts: Case, number: int) -> list[Any]:
        both, own = _results(old, new, facts), numbered(name, number)
        if home_of(name) and any((result.size(home_of(name)) or 0) < number for result in both):
            return []
        return [(r[own] if value is None else value in (r[own] or ()), r.status(own, value)) for r in both]

    numbers = range(1, case.get(home_of(name), 0) + 1) if home_of(name) else [0]
    number = next((n for n in numbers if len(own := seen(case, n)) == 2 and own[0] != own[1]), 0)
    wanted = seen(case, number)
    fewest, tried = case, count()

    def are_enough(some: Case) -> bool:
        nonlocal fewest
        if is_enough := next(tried) < tries and seen(some, number) == wanted:
            fewest = some
        return is_enough

    with suppress(DataError):  # of too many facts to try
        decisive(case, case, are_enough)
    return Example(flip, fewest, wanted[0][0], wanted[1][0])

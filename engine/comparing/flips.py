"""Runs the same cases through two bases, and traces each result that differs to the edit behind it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.blocks import Verdicts
from neurules.engine.batch.worked import Table, Worked
from neurules.engine.comparing.meanings import affected, are_alike, meaning, rule_meanings, shared_outputs
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.wording import rule_name, value_text
from neurules.engine.plan.keyed import rows_of
from neurules.engine.plan.slots import Decision, Pick, Slot
from neurules.engine.verdicts import PROVISIONAL, UNKNOWN, Status
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Atom, Name
from neurules.kb.rewriting import parts_of
from neurules.kb.spelling import home_of
from neurules.kb.statements import Let, Score
from neurules.kb.types import Number

Indices = NDArray[np.intp]
SAME = -1
AMOUNT = "an amount"


class Flip(NamedTuple):
    """Cases whose result goes the same way, through the same edit. A case stands once for each such member.

    Numbers are not told apart: both ends are `AMOUNT`, and `total` is their change.
    """

    output: Subject
    before: str
    after: str
    through: str
    cases: Indices
    total: float | None


class Sum(NamedTuple):
    """Of an output over the cases, or members, in which it has a value."""

    output: str
    before: float
    after: float


def results(worked: Worked, slot: Slot) -> Verdicts:
    """Numbers and dates as floats, and all else as text."""
    values, statuses = worked.verdicts(slot)
    if slot.type.choices:
        texts = [*map(value_text, slot.values), *[Status.UNKNOWN.value] * 2]
        values = np.array(texts, object)[np.where(statuses == UNKNOWN, -1, values.astype(np.intp))]
    return Verdicts(values, statuses)


def differ(old: Verdicts, new: Verdicts) -> NDArray[np.bool_]:
    has_value = old.values == old.values
    return np.logical_or(old.statuses != new.statuses, has_value & (old.values != new.values))  # type: ignore[no-any-return]


class _Side:
    def __init__(self, system: Evaluator, table: Table, subjects: list[Subject]) -> None:
        self.base, self.plan = system.base, system.plan
        goals = [self.plan.slot_of[subject] for subject in subjects]
        self.worked = Worked.of(self.plan, goals, table.read(self.plan))

    def results(self, subject: Subject) -> Verdicts:
        return results(self.worked, self.plan.slot_of[subject])

    def texts(self, subject: Subject, rows: Indices) -> list[str]:
        own, (values, statuses) = self.plan.slot_of[subject].type, self.results(subject)

        def text(value: Any, status: int) -> str:
            if status == UNKNOWN or value is None or value != value:
                return Status.UNKNOWN.value if status == UNKNOWN else value_text(None)
            plain = (
                AMOUNT if isinstance(own, Number) else value_text(own.decode(value) if own.ordered else value)
            )
            return plain + f" ({Status.PROVISIONAL})" * (status == PROVISIONAL)

        return list(map(text, values[rows].tolist(), statuses[rows].tolist()))

    def rules(self, subject: Subject) -> tuple[list[Any], list[object], Indices]:
        """A subject's rules, their meanings, and in each row the place of the deciding one, or past them."""
        slot, pairs = self.plan.slot_of[subject], self.base.graph.rules.get(subject, [])
        if type(slot) not in (Decision, Pick) or not pairs:
            return [], [], np.zeros(len(self.results(subject)[0]), np.intp)
        decision, places = self.plan.decision_of(slot), {id(rule): at for at, (rule, _) in enumerate(pairs)}
        of_clause = [places.get(id(clause.rule), len(pairs)) for clause in rows_of(decision)]
        deciders = np.append(of_clause, len(pairs))[self.worked.deciders(decision)]  # NO_CLAUSE is -1
        deciders = self.worked.spread(deciders, decision, slot.home)
        return [rule for rule, _ in pairs], rule_meanings(self.base, subject), deciders


class Comparison:
    """Both tables hold the same cases, as each system takes them."""

    def __init__(self, old: Evaluator, new: Evaluator, old_table: Table, new_table: Table) -> None:
        before, after = old.base, new.base
        shared = [
            subject
            for subject in after.graph.order
            if subject in old.plan.slot_of and not subject.model
            if subject.name in before.declarations and are_alike(before, after, subject.name)
        ]
        self._outputs = outputs = shared_outputs(before, after)
        behind = affected(before, after) & after.graph.behind(outputs)
        traced = [subject for subject in shared if subject in behind]
        self._old = _Side(old, old_table, traced + outputs)
        self._new = _Side(new, new_table, traced + outputs)
        self._edits: dict[str, int] = {}
        self._causes: dict[Subject, Indices] = {}  # in each row, the number of an edit, or SAME
        for subject in traced:
            self._causes[subject] = self._traced(subject)

    def _traced(self, subject: Subject) -> Indices:
        differs = differ(self._old.results(subject), self._new.results(subject))
        causes, rows = np.full(len(differs), SAME), np.flatnonzero(differs)
        if not len(rows):
            return causes
        olds, old_meanings, old_places = self._old.rules(subject)
        news, new_meanings, new_places = self._new.rules(subject)
        in_old, in_new = ({one: at for at, one in enumerate(own)} for own in (old_meanings, new_meanings))
        pairs = old_places[rows] * (len(news) + 1) + new_places[rows]
        order = np.argsort(pairs, kind="stable")
        for own in np.split(rows[order], np.flatnonzero(np.diff(pairs[order])) + 1):
            one, other = int(old_places[own[0]]), int(new_places[own[0]])
            # The edit is at the earlier of the two rules: one that no longer fires, or one that now does.
            if one == len(olds) or other == len(news):
                stopped = one < len(olds)
            elif old_meanings[one] in in_new:
                stopped = in_new[old_meanings[one]] < other
            else:
                stopped = one < in_old.get(new_meanings[other], other)
            rule = olds[one] if stopped else news[other] if other < len(news) else None
            is_kept = not rule or (old_meanings[one] in in_new if stopped else new_meanings[other] in in_old)
            causes[own] = self._inherited(subject, rule, own) if is_kept else self._number(rule_name(rule))  # type: ignore[arg-type]
        return causes

    def _inherited(self, subject: Subject, rule: Any, rows: Indices) -> Indices:
        """From what the rule reads, or else from whatever the subject reads, or else its own definition."""
        graph, home, causes = self._new.base.graph, home_of(subject.name), np.full(len(rows), SAME)
        before, after = (side.base.declarations[subject.name] for side in (self._old, self._new))
        parts = [*parts_of(rule)] if rule else []
        named = {
            p.name if isinstance(p, Name) else getattr(p, "variable", "")
            for p in parts
            if isinstance(p, Atom | Name)
        }
        reads = [
            read for near in graph.edges[subject] for read in (graph.edges[near] if near.model else [near])
        ]
        is_redeclared = meaning(before) != meaning(after)
        for read in (
            sorted(reads, key=lambda read: read.name not in named) if rule or not is_redeclared else ()
        ):
            if read in self._causes:
                causes = np.where(causes == SAME, self._seen_from(home, read)[rows], causes)
        kind = {Let: "the formula of", Score: "the points of"}.get(type(after), "the declaration of")
        own = f"{kind if is_redeclared or type(after) in (Let, Score) else 'the rules for'} {subject.name}"
        return np.where(causes == SAME, self._number(own), causes)

    def _seen_from(self, home: str, read: Subject) -> Indices:
        causes, worked = self._causes[read], self._new.worked
        if (own := home_of(read.name)) == home:
            return causes
        if own:
            np.maximum.at(of_cases := np.full(worked.count, SAME), worked.owners(own), causes)
            causes = of_cases
        return causes[worked.owners(home)] if home else causes

    def _number(self, edit: str) -> int:
        return self._edits.setdefault(edit, len(self._edits))

    def flips(self) -> Iterator[Flip]:
        """By output, and then the commonest first."""
        edits = list(self._edits)
        for output in (one for one in self._outputs if one in self._causes):
            causes, groups = self._causes[output], defaultdict(list)
            rows, home = np.flatnonzero(causes != SAME), home_of(output.name)
            ways = zip(
                self._old.texts(output, rows),
                self._new.texts(output, rows),
                causes[rows].tolist(),
                strict=True,
            )
            for row, way in zip(rows.tolist(), ways, strict=True):
                groups[way].append(row)
            amounts = self._amounts(output)
            cases = self._new.worked.owners(home) if home else np.arange(len(causes))
            for (before, after, cause), own in sorted(groups.items(), key=lambda group: -len(group[1])):
                total = float(amounts[1][own].sum() - amounts[0][own].sum()) if amounts else None
                yield Flip(output, before, after, edits[cause], cases[own], total)

    def _amounts(self, output: Subject) -> list[NDArray[np.float64]]:
        is_number = isinstance(self._new.plan.slot_of[output].type, Number)
        return [np.nan_to_num(side.results(output)[0]) for side in (self._old, self._new) if is_number]

    def sums(self) -> Iterator[Sum]:
        for output in self._outputs:
            if amounts := self._amounts(output):
                yield Sum(output.name, *(float(one.sum()) for one in amounts))

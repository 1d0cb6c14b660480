"""Proposes single changes to the rules that a variable has."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from neurules.engine.batch.worked import FAILS, HOLDS, UNDECIDED, Truths
from neurules.kb.conditions import Comparison, Condition, Is, Name, Or, atoms
from neurules.kb.statements import Neurule, Rule, Term
from neurules.learners.neurule.thresholds import Floats, as_decimal
from neurules.learners.revision.contest import Contest, Entry, Gains, Proposal
from neurules.learners.revision.cuts import TIE, Threshold, Use, best_place, moved, use_of
from neurules.learners.revision.draft import Written, all_of, conjuncts, with_conclusion
from neurules.learners.revision.prices import KIND
from neurules.learners.revision.trial import activation
from neurules.learners.revision.variants import as_neurule, dropped, other_tests, replaced, with_factor

LEAST_GAIN = 2 * KIND  # no first change of a statement is cheaper


def slips(contest: Contest) -> Iterator[Proposal]:
    uses: dict[Threshold, dict[int, list[Use]]] = defaultdict(lambda: defaultdict(list))
    for place, entry in enumerate(contest.entries):
        if entry.key:
            yield from _OneRule(contest, place, entry).proposals()
            for atom in _atoms(entry.rule):
                if use := use_of(atom, contest.trial):
                    uses[use.threshold][place].append(use)
    for threshold, holders in uses.items():
        if sum(map(len, holders.values())) > 1:
            yield from _shared(contest, threshold, holders)
    yield from _default(contest)


def _atoms(rule: Written) -> list[Condition]:
    conditions = [rule.condition] if isinstance(rule, Rule) else [term.condition for term in rule.terms]
    return list(dict.fromkeys(atom for condition in conditions for atom in atoms(condition)))


def _shared(contest: Contest, threshold: Threshold, holders: dict[int, list[Use]]) -> Iterator[Proposal]:
    """A threshold that several rules have, as the bands of a table do, moves in all. That wins a tie."""

    def gain_if(above: bool) -> Gains:
        truths = {
            place: contest.firing(
                contest.entries[place].rule, {u.atom: HOLDS * (u.above == above) for u in uses}
            )
            for place, uses in holders.items()
        }
        return contest.gain_of(contest.regions(truths)[0])

    values, usual = contest.columns.values(threshold.of)[contest.rows], contest.columns.usual[threshold.of]
    if found := best_place(values, gain_if(True) - gain_if(False), threshold, usual):
        entries = ((contest.entries[place], uses) for place, uses in holders.items())
        yield Proposal({e.key: moved(e.rule, uses, found[0]) for e, uses in entries if e.key}, found[1] + TIE)


def _default(contest: Contest) -> Iterator[Proposal]:
    draft, variable = contest.trial.draft, contest.trial.plan.variable_of(contest.slot)
    if variable.default is not None and not variable.fixed:
        sums = contest.gains[:, contest.reached[-1]].sum(axis=1)
        for region, conclusion in contest.conclusions().items():
            if isinstance(conclusion, Is) and (gain := sums[region] - sums[contest.decision.fallback]) > 0:
                yield Proposal({draft.keys[id(variable)]: replace(variable, default=conclusion.value)}, gain)


class _OneRule:
    """`_stakes` has what each row gains by each truth of the rule."""

    def __init__(self, contest: Contest, place: int, entry: Entry) -> None:
        assert entry.key
        self._contest, self._place, self._entry, self._key, self._rule = (
            contest,
            place,
            entry,
            entry.key,
            entry.rule,
        )
        self._stakes = contest.stakes(place, entry.region, place + 1)
        self._now = self._gains(entry.truths)
        draft = contest.trial.draft
        self._least = -LEAST_GAIN if self._key in draft.changes else LEAST_GAIN
        self._usable = contest.usable
        if self._key in draft.original.rows:
            named = draft.original.rows[self._key][0].columns
            self._usable = self._usable & contest.columns.among(
                [s for s in contest.columns.subjects if s.name in named]
            )

    def _gains(self, truths: Truths) -> Gains:
        return self._stakes[truths, self._contest.every]

    def proposals(self) -> Iterator[Proposal]:
        for new, gain in self._changes():
            if gain > self._least:
                yield Proposal({self._key: new}, float(gain))

    def _changes(self) -> Iterator[tuple[Written | None, Any]]:
        yield from self._conclusions()
        if (self._stakes.max(axis=0) - self._now).sum() <= self._least:
            return
        yield None, -self._now.sum()
        for atom in _atoms(self._rule):
            yield from self._of_atom(atom)
        yield from self._weights() if isinstance(self._rule, Neurule) else self._more_or_fewer()

    def _scored(self, new: Written | None) -> Iterator[tuple[Written, Any]]:
        if new:
            yield new, (self._gains(self._contest.firing(new)) - self._now).sum()

    def _conclusions(self) -> Iterator[tuple[Written, Any]]:
        contest, (name, value, _) = self._contest, self._contest.subject
        sums = contest.gains[:, contest.reached[self._place] & (self._entry.truths == HOLDS)].sum(axis=1)
        for region, conclusion in contest.conclusions().items():
            if (
                region != self._entry.region
                and (gain := sums[region] - sums[self._entry.region]) > self._least
            ):
                yield with_conclusion(self._rule, name, conclusion), gain
        # Another value of an `any of` has its own contest, so the guess is that for dropping this one.
        if value is not None and len(self._rule.conclusions) == 1 and (gain := -self._now.sum()) > 0:
            others = (
                other for other in contest.trial.plan.base.types.of(Name(name)).choices if other != value
            )
            yield from ((with_conclusion(self._rule, name, Is(name, other)), gain + KIND) for other in others)

    def _context(
        self, if_false: Truths, if_open: Truths, if_true: Truths
    ) -> tuple[Gains, Gains, float] | None:
        """For a condition on which the rule's truth turns so: what it gains over failing, and what failing
        gains.

        None if no condition could gain enough.
        """
        failing = self._gains(if_false)
        holding, doubtful = self._gains(if_true) - failing, self._gains(if_open) - failing
        start = float((failing - self._now).sum())
        return (holding, doubtful, start) if start + holding.clip(min=0).sum() > self._least else None

    def _best_new(self, context: tuple[Gains, Gains, float] | None) -> Iterator[tuple[Condition, float]]:
        if context and self._usable.any():
            (holding, doubtful, _), contest = context, self._contest
            sums = np.where(self._usable, contest.columns.sums(contest.rows, holding, doubtful), -np.inf)
            condition = contest.columns.condition(int(sums.argmax()), contest.rows, holding)
            yield condition, _gain_in(context, contest.truth(condition))

    def _of_atom(self, atom: Condition) -> Iterator[tuple[Written, Any]]:
        contest, rule = self._contest, self._rule
        context = self._context(*(contest.firing(rule, {atom: truth}) for truth in (FAILS, UNDECIDED, HOLDS)))
        if context is None:
            return
        yield from self._scored(dropped(rule, atom))
        opposite = HOLDS - contest.truth(atom)  # the only other comparison; the plan has no test for it
        others = [
            (other, _gain_in(context, opposite if isinstance(other, Comparison) else contest.truth(other)))
            for other in other_tests(atom, contest.trial.plan.base)
        ]
        for other, gain in [*others, *self._best_new(context)]:
            if gain > self._least and other not in _atoms(rule):
                yield replaced(rule, atom, other), gain
        if use := use_of(atom, contest.trial):
            values, usual = (
                contest.columns.values(use.threshold.of)[contest.rows],
                contest.columns.usual[use.threshold.of],
            )
            if found := best_place(values, context[0] if use.above else -context[0], use.threshold, usual):
                yield moved(rule, [use], found[0]), found[1]

    def _more_or_fewer(self) -> Iterator[tuple[Written, Any]]:
        """One more condition for each branch of the rule, or one or two fewer that it needs to hold."""
        contest, rule = self._contest, self._rule
        branches = rule.condition.parts if isinstance(rule.condition, Or) else (rule.condition,)

        def narrowed(place: int, extra: Condition) -> Rule:
            parts = [all_of([*conjuncts(b), extra]) if at == place else b for at, b in enumerate(branches)]
            return replace(rule, condition=Or(tuple(parts)) if len(parts) > 1 else parts[0])  # type: ignore[no-any-return]

        for place in range(len(branches)):
            trying = narrowed(place, blank := Is("", ""))
            context = self._context(
                *(contest.firing(trying, {blank: truth}) for truth in (FAILS, UNDECIDED, HOLDS))
            )
            yield from ((narrowed(place, extra), gain) for extra, gain in self._best_new(context))
        if self._key not in contest.trial.draft.original.rows and self._key[1] == 0:
            for spare in range(1, min(len(conjuncts(rule.condition)) - 1, 3)):
                yield from self._scored(as_neurule(rule, spare))

    def _weights(self) -> Iterator[tuple[Written, Any]]:
        """Another bias, another factor of the same sign, or one more term."""
        contest, rule = self._contest, self._rule
        sums, stakes = activation(rule, contest.truth), self._stakes[HOLDS]
        whole = all(one % 1 == 0 for one in (rule.bias, *(term.factor for term in rule.terms)))
        if step := _step(sums, stakes, whole):
            yield from self._scored(replace(rule, bias=rule.bias + step))
        for place, term in enumerate(rule.terms):
            holds = contest.firing(Rule(term.condition, ())) == HOLDS
            if step := _step(sums[holds], stakes[holds], whole):
                factor = term.factor + step if (term.factor + step) * term.factor > 0 else Decimal(0)
                yield from self._scored(with_factor(rule, place, factor))
        sizes = [abs(term.factor) for term in rule.terms]
        for factor in (
            sign * size for size in {statistics.median_low(sizes), max(sizes)} for sign in (1, -1) if size
        ):
            truths = (
                (sums + float(factor) * share > 0).view(np.int8) * np.int8(HOLDS) for share in (0, 0.5, 1)
            )
            for extra, gain in self._best_new(self._context(*truths)):
                if extra not in _atoms(rule):
                    yield replace(rule, terms=(*rule.terms, Term(extra, factor))), gain


def _gain_in(context: tuple[Gains, Gains, float], truths: Truths) -> float:
    holding, doubtful, start = context
    return start + float(holding @ (truths == HOLDS) + doubtful @ (truths == UNDECIDED))


def _step(sums: Floats, stakes: Gains, whole: bool) -> Decimal | None:
    """What to add to a neurule's sums, so that firing gains most."""
    found = best_place(sums, stakes, Threshold("", 0.0, strict=True, whole=whole))
    return found and -as_decimal(found[0])

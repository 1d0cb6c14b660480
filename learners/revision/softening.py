"""Softens rules that are too strict into neurules, and tunes written neurules, all at once.

After KBANN (Towell, Shavlik and Noordewier 1990): the rules are a network, in which each fires with the
probability sigmoid(gain * sum). Its factors are fitted to the labels, and pulled towards what was written.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from neurules.engine.batch.worked import HOLDS, Truths
from neurules.engine.plan.slots import Decision, Test, regions_in
from neurules.kb.conditions import ALWAYS, Condition, In, Is
from neurules.kb.statements import Neurule, Rule, Term
from neurules.learners.neurule.thresholds import Floats, Indices
from neurules.learners.revision.contest import Entry, entries_of, has_contest
from neurules.learners.revision.draft import Key, Written
from neurules.learners.revision.labels import UNLABELLED
from neurules.learners.revision.trial import Trial, firing, judged
from neurules.learners.revision.variants import as_neurule

GAINS = (1, 2, 4)  # in turn; without the last, the crisp rules do much worse than the soft ones
FACTOR_PULL, BIAS_PULL = 3.0, 0.2
SHARPNESS = 8  # of a rule that may not change
NOISE = 0.01
TEST_WEIGHT = 5
MOST_TERMS = 1500
MOST_CELLS = 2**20  # terms times rows
MOST_STEPS = 60


class _Layer:
    """The rules of one variable. Its parameters are each rule's bias, and then the factor of each term.

    They are in units of each rule's mean factor. `state` has a row for each region of each variable.
    """

    def __init__(self, trial: Trial, decision: Decision, rows: Indices, firsts: dict[int, int]) -> None:
        self.entries = entries = list(entries_of(trial, decision, lambda rule: firing(rule, trial.truth)))
        self.neurules = [_as_neurule(entry) for entry in entries]
        self.own = slice(firsts[decision.index], firsts[decision.index] + decision.size)
        terms = [(place, term) for place, rule in enumerate(self.neurules) for term in rule.terms]
        self._owners = np.array([place for place, _ in terms], np.intp)
        self.units = np.array([np.mean([abs(float(t.factor)) for t in r.terms]) or 1 for r in self.neurules])
        written = [float(rule.bias) for rule in self.neurules] + [float(term.factor) for _, term in terms]
        of_rule = np.append(np.arange(len(entries)), self._owners)
        self.written = np.array(written) / self.units[of_rule]
        free = np.array([_is_free(trial, entry) for entry in entries])
        self._sharpness = np.where(free, 1, SHARPNESS)[:, None]
        is_bias = np.arange(len(written)) < len(entries)
        self.pulls = np.where(is_bias, BIAS_PULL, FACTOR_PULL)
        lows = np.where(is_bias | (self.written < 0), -np.inf, 0)
        highs = np.where(is_bias | (self.written > 0), np.inf, 0)
        self.bounds = np.where(free[of_rule], [lows, highs], self.written).T
        self._outcomes = np.eye(decision.size)[[*(entry.region for entry in entries), decision.fallback]]
        self._given, self._links = np.zeros((len(terms), len(rows))), np.zeros((len(terms), self.own.start))
        for at, (place, term) in enumerate(terms):
            if not isinstance(entries[place].rule, Written):
                self._given[at] = entries[place].truths[rows] / HOLDS
            elif (test := _test_of(trial, term.condition)) and test.slot in firsts:
                self._links[at, [firsts[test.slot] + region for region in regions_in(test.mask)]] = 1
            else:
                self._given[at] = (
                    np.broadcast_to(judged(term.condition, trial.truth), len(trial.rows))[rows] / HOLDS
                )

    def forward(self, parameters: Floats, gain: float, state: Floats) -> None:
        count = len(self.entries)
        self._truths = self._given + self._links @ state[: self.own.start]
        self._factors = np.zeros((count, len(self._owners)))
        self._factors[self._owners, np.arange(len(self._owners))] = parameters[count:]
        self._gain = gain * self._sharpness
        self._fires = expit(self._gain * (parameters[:count, None] + self._factors @ self._truths))
        self._reached = np.cumprod([np.ones(state.shape[1]), *(1 - self._fires)], axis=0)
        state[self.own] = self._outcomes.T @ np.vstack([self._reached[:-1] * self._fires, self._reached[-1:]])

    def backward(self, slopes: Floats) -> Floats:
        """Adds to the slopes of the state below, and gives those of the parameters."""
        if_first = self._outcomes @ slopes[self.own]
        rest, by_firing = if_first[-1], np.empty_like(self._fires)
        for place in reversed(range(len(self.entries))):
            by_firing[place] = if_first[place] - rest
            rest = rest + self._fires[place] * by_firing[place]
        by_sum = by_firing * self._reached[:-1] * self._gain * self._fires * (1 - self._fires)
        slopes[: self.own.start] += (self._factors @ self._links).T @ by_sum
        return np.append(by_sum.sum(axis=1), np.einsum("tr,tr->t", by_sum[self._owners], self._truths))

    def rounded(self, parameters: Floats) -> Iterator[tuple[Entry, Neurule]]:
        """To one decimal, or for a written neurule to the last decimal that it has."""
        for place, (entry, rule) in enumerate(zip(self.entries, self.neurules, strict=True)):
            places = [one.as_tuple().exponent for one in (rule.bias, *(term.factor for term in rule.terms))]
            own = np.append(parameters[place], parameters[len(self.entries) :][self._owners == place])
            step = Decimal(10) ** min(*map(int, places), 0 if self.units[place] > 2 else -1)
            bias, *factors = (round(Decimal(number) / step) * step for number in own * self.units[place])
            terms = (Term(t.condition, f) for t, f in zip(rule.terms, factors, strict=True) if f)
            yield entry, replace(rule, bias=bias, terms=tuple(terms))


def _as_neurule(entry: Entry) -> Neurule:
    if isinstance(entry.rule, Neurule):
        return entry.rule
    soft = as_neurule(entry.rule) if isinstance(entry.rule, Rule) else None
    return soft if soft and soft.terms else Neurule(Decimal("-0.5"), (Term(ALWAYS, Decimal(1)),), ())


def _is_free(trial: Trial, entry: Entry) -> bool:
    return entry.key is not None and entry.key not in trial.draft.original.rows


def _test_of(trial: Trial, condition: Condition) -> Test | None:
    logic = trial.plan.logic(condition) if isinstance(condition, Is | In) else None
    return logic if isinstance(logic, Test) else None


class _Network:
    def __init__(self, trial: Trial, decisions: list[Decision], most_rows: int) -> None:
        sizes = np.cumsum([0, *(decision.size for decision in decisions)]).tolist()
        firsts, bench = dict(zip((one.index for one in decisions), sizes, strict=False)), trial.bench
        weights = _thinned(trial, most_rows) + TEST_WEIGHT * ~bench.is_case
        rows = np.flatnonzero(weights)
        self.layers = [_Layer(trial, decision, rows, firsts) for decision in decisions]
        self._labelled = np.zeros((sizes[-1], len(rows)))
        for label in bench.labels:
            if (first := firsts.get(trial.plan.slot_of[label.subject].index)) is not None:
                known = np.flatnonzero(label.codes[rows] != UNLABELLED)
                regions = label.classes[label.codes[rows[known]]].astype(np.intp)
                self._labelled[first + regions, known] += weights[rows[known]]
        self._written = np.concatenate([layer.written for layer in self.layers])
        self._pulls = np.concatenate([layer.pulls for layer in self.layers])
        self._starts = np.cumsum([len(layer.written) for layer in self.layers])[:-1]

    def _loss(self, parameters: Floats, gain: float) -> tuple[float, Floats]:
        state = np.zeros_like(self._labelled)
        for layer, own in zip(self.layers, np.split(parameters, self._starts), strict=True):
            layer.forward(own, gain, state)
        slopes, moves = -self._labelled / (state + NOISE), parameters - self._written
        gradient = np.concatenate([layer.backward(slopes) for layer in reversed(self.layers)][::-1])
        loss = self._pulls @ moves**2 / 2 - (self._labelled * np.log(state + NOISE)).sum()
        return loss, gradient + self._pulls * moves

    def fitted(self) -> Iterator[tuple[Entry, Neurule]]:
        parameters, bounds = self._written, np.vstack([layer.bounds for layer in self.layers])
        options: Any = {"maxiter": MOST_STEPS, "ftol": 1e-6}
        for gain in GAINS:
            parameters = minimize(
                self._loss, parameters, (gain,), "L-BFGS-B", jac=True, bounds=bounds, options=options
            ).x
        for layer, own in zip(self.layers, np.split(parameters, self._starts), strict=True):
            yield from layer.rounded(own)


def _thinned(trial: Trial, most: int) -> Floats:
    """A weight for each row.

    Of many cases, the wrong ones are kept first, and each counts for those left out.
    """
    weights = np.zeros(len(trial.rows))
    for rows in map(np.flatnonzero, (trial.rows & trial.wrong, trial.rows & ~trial.wrong)):
        step = 1 if trial.rows.sum() <= most else -(-len(rows) // (most // 2)) or 1
        weights[rows[::step]] = step
    return weights


def softened(trial: Trial) -> Trial:
    """A rule stays as it was if its neurule would fire in the same cases."""
    subjects = (slot for slot in trial.slots if type(slot) is Decision and slot.subject and slot.clauses)
    decisions = [slot for slot in subjects if slot.subject and has_contest(trial, slot.subject)]
    terms = sum(len(c.weighted.shares if c.weighted else c.tests) for d in decisions for c in d.clauses)
    if not 0 < terms <= MOST_TERMS:
        return trial
    changes: dict[Key, Neurule] = {}
    for entry, new in _Network(trial, decisions, MOST_CELLS // terms).fitted():
        if entry.key and _is_free(trial, entry) and new.terms and new.conclusions:
            changes[entry.key] = new
    soft = trial.bench.tried(trial.draft.having(changes), trial.rows)
    if soft is None:
        return trial

    def truth(atom: Condition) -> Truths:
        return (soft if id(atom) in soft.plan.graph.atoms else trial).truth(atom)

    def differs(key: Key, new: Neurule) -> bool:
        old: Any = trial.draft[key]
        fires = (firing(rule, truth) == HOLDS for rule in (old, new))
        return bool((np.not_equal(*fires) & trial.rows).any())

    needed = {key: new for key, new in changes.items() if differs(key, new)}
    return trial.bench.tried(trial.draft.having(needed), trial.rows) or trial

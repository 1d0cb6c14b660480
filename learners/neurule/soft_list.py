"""An ordered list of soft neurules with a default class, and its likelihood on the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from neurules.kb.statements import Variable
from neurules.learners.features import Matrix
from neurules.learners.neighbours import sigmoid
from neurules.learners.neurule.candidates import Candidates, activations_of
from neurules.learners.neurule.examples import Splits
from neurules.learners.neurule.stepwise import Outcomes
from neurules.learners.neurule.thresholds import Floats, Indices

NOISE = 1e-3
"""Added to every likelihood, so that a wrongly labelled row costs at most seven nats."""
RELEVANT = 0.01
RARE_TO_COMMON = (0.05, 0.2)


@dataclass(frozen=True, eq=False)
class Unit:
    """A neurule in numbers: the class that it concludes, its conditions, and its factors, the bias first.

    Once they are whole, the log odds of its class are `odds[0]` plus `odds[1]` times its points.
    """

    label: int
    splits: Splits
    factors: Floats
    odds: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class DecisionList:
    """The first rule that fires gives the class. A soft one fires with probability sigmoid(activation)."""

    rules: tuple[Unit, ...]
    default: int

    @property
    def size(self) -> int:
        return sum(len(rule.splits) for rule in self.rules)

    @property
    def columns(self) -> list[int]:
        """Those that it reads."""
        return sorted({split.column for rule in self.rules for split in rule.splits})

    @property
    def labels(self) -> Indices:
        """The class of each rule, and last the default."""
        return np.array([*(rule.label for rule in self.rules), self.default])

    def spliced(self, start: int, stop: int, *rules: Unit) -> DecisionList:
        return DecisionList((*self.rules[:start], *rules, *self.rules[stop:]), self.default)

    def places_of(self, label: int) -> list[int]:
        return [place for place, rule in enumerate(self.rules) if rule.label == label]

    def deciders(self, cases: Matrix, variables: Sequence[Variable]) -> Indices:
        """For each row, the place of the first rule that fires, or the number of rules if none does."""
        places = np.full(len(cases), len(self.rules))
        for place, rule in reversed(list(enumerate(self.rules))):
            places[activations_of(rule.splits, rule.factors, cases, variables) > 0] = place
        return places

    def probabilities(self, cases: Matrix, variables: Sequence[Variable], classes: int) -> Floats:
        """(classes, rows), with the rules taken as soft."""
        chances, reach = np.zeros((classes, len(cases))), np.ones(len(cases))
        for rule in self.rules:
            taken = reach * sigmoid(activations_of(rule.splits, rule.factors, cases, variables))
            chances[rule.label] += taken
            reach -= taken
        chances[self.default] += reach
        return chances


class Likelihood:
    """How well soft lists explain the rows of one set of candidates."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates, self.weights = candidates, candidates.weights
        self.is_class = candidates.labels == np.arange(candidates.classes)[:, None]
        self.totals = np.bincount(candidates.labels, self.weights, candidates.classes).astype(np.float64)
        self._firings: WeakKeyDictionary[Unit, Floats] = WeakKeyDictionary()

    def if_rare(self, share: float) -> float:
        """`share` where few rows are outside the commonest class, so that the order of the risks matters;
        else 1.
        """
        return float(np.interp(1 - self.totals.max() / self.totals.sum(), RARE_TO_COMMON, [share, 1]))

    def firing(self, rule: Unit) -> Floats:
        if rule not in self._firings:
            self._firings[rule] = sigmoid(rule.factors @ self.candidates.design(rule.splits, rule.factors))
        return self._firings[rule]

    def losses(self, model: DecisionList) -> Floats:
        """The weighted negative log likelihood of each row."""
        return -self.weights * np.log(self._through(model.rules, self.is_class[model.default]) + NOISE)

    def outcomes(self, model: DecisionList, start: int, stop: int, label: int) -> Outcomes:
        """The outcomes of a rule for `label` that takes the place of `rules[start:stop]`."""
        tail = self._through(model.rules[stop:], self.is_class[model.default])
        fired, passed = self._through(model.rules[:start], np.stack([self.is_class[label], tail])) + NOISE
        rows = np.flatnonzero(np.abs(fired - passed) > RELEVANT * (fired + passed))
        return Outcomes(rows, self.weights[rows], fired[rows], passed[rows], label)

    def _through(self, rules: Sequence[Unit], tail: NDArray[Any]) -> Floats:
        """The chance of each row's own class, given that chance for when none of the rules fires."""
        chances = tail.astype(np.float64)
        for rule in reversed(rules):
            chances += self.firing(rule) * (self.is_class[rule.label] - chances)
        return chances

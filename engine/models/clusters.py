"""The cluster rules of one variable, run as one model.

A reading's *deviation* is its difference from the centre, in spreads. A category deviates by 0 when it is
listed and by 1 / spread when it is not. A case's *distance* from a rule is the root of the sum of the squared
deviations of its known readings, and the rule *reaches* the case when that is at most its `within`.

Of the rules that reach a case, the one of greatest *strength* gives the value:

    strength = weight * exp(-distance^2 / 2) * product of (widest spread / spread) over the known numbers

That is a normal density. The widest spread is the greatest that any of the rules gives the variable, so that
rules which read different variables compare alike in any units.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from neurules.engine.models.protocol import Prediction
from neurules.kb.statements import ClusterRule, Reading, Variable

Floats = NDArray[np.float64]

BLOCK_ROWS = 8192
FARTHEST = 1e100  # a deviation whose square is still finite
ROUNDING = 1 + 1e-9  # a case exactly at the edge of a rule's reach is within it
UNUSUAL = 2.0
MOST_NAMED = 5


def _spread(reading: Reading) -> float:
    return min(max(float(reading.spread), 1 / FARTHEST), FARTHEST)


class NearestCluster:
    """A `Model` whose `inputs` are the variables that the rules read, in order of first mention."""

    def __init__(self, rules: Sequence[ClusterRule], variables: Mapping[str, Variable]) -> None:
        self.rules = tuple(rules)
        readings = [reading for rule in rules for reading in rule.readings]
        self.inputs = tuple(dict.fromkeys(reading.variable for reading in readings))
        self.classes = tuple(dict.fromkeys(rule.conclusion.value for rule in rules))
        listed = {reading.variable for reading in readings if isinstance(reading.centre, tuple)}
        self.categories = tuple(variables[name].choices if name in listed else None for name in self.inputs)

        self._column = {name: column for column, name in enumerate(self.inputs)}
        self._centres = np.zeros((len(self.inputs), len(rules), 1))
        self._per_spread = np.zeros_like(self._centres)  # 0 where a rule does not read the input
        self._category_deviations = {  # (rules, values), and a last column of zeros for unknown
            column: np.zeros((len(rules), len(values) + 1))
            for column, values in enumerate(self.categories)
            if values is not None
        }
        for number, rule in enumerate(rules):
            for reading in rule.readings:
                self._enter(number, reading)
        read = self._per_spread > 0
        widest = np.min(self._per_spread, axis=1, keepdims=True, where=read, initial=np.inf)
        self._narrowness = np.log(np.divide(self._per_spread, widest, where=read, out=np.ones(read.shape)))
        self._log_weights = np.log([[float(rule.weight)] for rule in rules])
        reaches = np.array([[min(float(rule.reach), FARTHEST / 2)] for rule in rules])
        self._squared_reach = (reaches * ROUNDING) ** 2
        concluded = np.array([self.classes.index(rule.conclusion.value) for rule in rules])
        self._rules_of_class = [np.flatnonzero(concluded == code) for code in range(len(self.classes))]

    def _enter(self, number: int, reading: Reading) -> None:
        column = self._column[reading.variable]
        if isinstance(reading.centre, tuple):
            unlisted = [value not in reading.centre for value in self.categories[column] or ()]
            self._category_deviations[column][number, :-1] = np.divide(unlisted, _spread(reading))
        else:
            self._centres[column, number] = np.clip(float(reading.centre), -FARTHEST, FARTHEST)
            self._per_spread[column, number] = 1 / _spread(reading)

    def _deviations(self, column: int, cells: Floats) -> Floats:
        """(rules, rows), with 0 for an unknown cell."""
        unknown = np.isnan(cells)
        if column in self._category_deviations:
            return self._category_deviations[column][:, np.where(unknown, -1, cells).astype(np.intp)]
        deviations: Floats = (cells.clip(-FARTHEST, FARTHEST) - self._centres[column]) * self._per_spread[
            column
        ]
        deviations[:, unknown] = 0
        return deviations.clip(-FARTHEST, FARTHEST, out=deviations)

    def measure(self, cases: Floats) -> tuple[Floats, Floats]:
        """Squared distances and log strengths, each (rules, rows), whatever the reach."""
        squared = np.zeros((len(self.rules), len(cases)))
        strengths = squared + self._log_weights
        for column, cells in enumerate(np.ascontiguousarray(cases.T)):
            squared += self._deviations(column, cells) ** 2
            known = ~np.isnan(cells)
            strengths += self._narrowness[column] if known.all() else self._narrowness[column] * known
        return squared, strengths - squared / 2

    def _compete(self, cases: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """As `measure`, and which rows no rule reaches. Elsewhere a rule out of reach has no strength."""
        squared, strengths = self.measure(cases)
        reached = squared <= self._squared_reach
        unfamiliar = ~reached.any(axis=0)
        return squared, np.where(reached | unfamiliar, strengths, -np.inf), unfamiliar

    def predict(self, cases: Floats) -> Prediction:
        """A value's probability is in proportion to the strength of its strongest rule."""
        probabilities = np.empty((len(cases), len(self.classes)))
        unfamiliar = np.empty(len(cases), dtype=np.bool_)
        for start in range(0, len(cases), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            _, strengths, unfamiliar[block] = self._compete(cases[block])
            best = np.array([strengths[numbers].max(axis=0) for numbers in self._rules_of_class])
            shares = np.exp(best - best.max(axis=0))
            probabilities[block] = (shares / sum(shares)).T
        return Prediction(probabilities, unfamiliar)

    def explain(self, case: Floats, names: tuple[str, ...]) -> list[str]:
        """The rule that wins, or else the one most like the case, and the readings far from it."""
        squared, strengths, unfamiliar = self._compete(case[np.newaxis])
        every = np.hstack([self._deviations(column, case[[column]]) for column in range(len(case))])
        # By logarithms, a rule that one wild reading spoils is more alike than one that several miss.
        number = int(np.log1p(every**2).sum(axis=1).argmin() if unfamiliar[0] else strengths.argmax())
        rule = self.rules[number]
        title = rule.name or f"cluster rule {number + 1}"
        verdict = "out of reach of every rule; the most alike is" if unfamiliar[0] else "nearest to"
        lines = [
            f"{verdict} {title} ({rule.conclusion.variable} is {rule.conclusion.value}), "
            f"at a distance of {np.sqrt(squared[number, 0]):.3g} where its reach is {rule.reach:f}"
        ]
        if rule.because and not unfamiliar[0]:
            lines.append(rule.because)
        columns = [self._column[reading.variable] for reading in rule.readings]
        deviations = every[number, columns]
        sizes = np.abs(deviations)
        least = min(UNUSUAL, sizes.max(initial=0) * 0.75) if unfamiliar[0] else UNUSUAL
        for at in np.argsort(-sizes, kind="stable")[:MOST_NAMED]:
            if sizes[at] >= least:
                column = columns[at]
                oddity = self._oddity(rule.readings[at], case[column], deviations[at])
                lines.append(f"{names[column]} is unusual: {oddity}")
        if unknown := [names[column] for column in columns if np.isnan(case[column])]:
            lines.append(f"left out, being unknown: {', '.join(unknown)}")
        return lines

    def _oddity(self, reading: Reading, cell: float, deviation: float) -> str:
        if isinstance(reading.centre, tuple):
            values = self.categories[self._column[reading.variable]] or ()
            return f"{values[int(cell)]}, where {' or '.join(reading.centre)} is expected"
        side = "above" if deviation > 0 else "below"
        return f"{cell:.10g} is {abs(deviation):.3g} spreads {side} {reading.centre:f} +- {reading.spread:f}"

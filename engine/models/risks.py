"""The `risk` tables of one variable's neurules, run as one model.

Each neurule in turn takes its risk, as a share of the probability that the earlier ones have left. The
default has the rest. With no default, the values that none of them concludes share it.

Where each neurule fires just when its risk passes one half, the value that they give is also the likeliest.
In a borderline case, its probability is raised just enough for that.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.models.protocol import Prediction
from neurules.kb.conditions import Condition
from neurules.kb.spelling import spell_number
from neurules.kb.statements import Neurule, Variable

Floats = NDArray[np.float64]
UNDECIDED = HALF = 0.5
LEAD = 1e-6
NONE = -1
MOST_NAMED = 6


class Group(NamedTuple):
    """The places of a neurule's conditions on one variable, and the least and most that they can sum to."""

    places: list[int]
    low: float
    high: float


def fires_at_half(rule: Neurule) -> bool:
    """Whether it fires just where its risk passes one half."""
    below, above = np.interp([-float(rule.bias), 1 - float(rule.bias)], *_table_of(rule))
    always_fires = rule.bias + sum(term.factor for term in rule.terms if term.factor < 0) > 0
    return bool((below <= HALF or always_fires) and (above > HALF or not rule.can_fire))


def _table_of(rule: Neurule) -> Floats:
    return np.asarray(np.array(rule.risk, float).T / [[1], [100]])


class RiskTables:
    """A `Model` whose inputs are the truths of `conditions`: 1, 0, or NaN for undecided."""

    def __init__(
        self,
        variable: Variable,
        rules: Sequence[Neurule],
        conditions: Sequence[Condition],
        groups: Sequence[Sequence[Group]],
    ) -> None:
        self.classes, self.categories = variable.choices, (None,) * len(conditions)
        self._rules, self._groups = rules, groups
        column_of = {condition: column for column, condition in enumerate(conditions)}
        self._columns = [[column_of[term.condition] for term in rule.terms] for rule in rules]
        self._factors = [[float(term.factor) for term in rule.terms] for rule in rules]
        self._tables = list(map(_table_of, rules))
        self._concluded = [self.classes.index(str(rule.conclusions[0].value)) for rule in rules]
        others = [code for code in range(len(self.classes)) if code not in self._concluded]
        self._rest = others if variable.default is None else [self.classes.index(variable.default)]
        self._fire_at_half = all(map(fires_at_half, rules))

    def _risks(self, cases: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Each rule's points and risk. The sums are in a fixed order, whatever the number of rows."""
        truths = np.ascontiguousarray(np.nan_to_num(cases.T, nan=UNDECIDED))
        for groups, columns, factors, table in zip(
            self._groups, self._columns, self._factors, self._tables, strict=True
        ):
            points = np.zeros(len(cases))
            for places, low, high in groups:
                own = sum(factors[place] * truths[columns[place]] for place in places)
                points += own if len(places) == 1 else np.clip(own, low, high)
            yield points, np.interp(points, *table)

    def predict(self, cases: Floats) -> Prediction:
        chances, left = np.zeros((len(self.classes), len(cases))), np.ones(len(cases))
        values = np.full(len(cases), NONE)
        for rule, code, (points, risk) in zip(self._rules, self._concluded, self._risks(cases), strict=True):
            chances[code] += left * risk
            left *= 1 - risk
            values[(values == NONE) & ((points + float(rule.bias)).round(9) > 0)] = code
        if self._rest:
            chances[self._rest] += left / len(self._rest)
        else:  # every value has a rule, so what is left is shared in proportion
            chances += np.where(left < 1, 0, 1)
        if self._fire_at_half:
            values[values == NONE] = self._rest[0] if len(self._rest) == 1 else NONE
            rows = np.flatnonzero(values != NONE)
            own, chances[values[rows], rows] = chances[values[rows], rows], 0
            chances[values[rows], rows] = np.maximum(own, chances[:, rows].max(axis=0) + LEAD)
        return Prediction((chances / sum(chances)).T, np.zeros(len(cases), np.bool_))

    def explain(self, case: Floats, names: tuple[str, ...]) -> list[str]:
        lines = []
        for rule, columns, (points, risk) in zip(
            self._rules, self._columns, self._risks(case[None]), strict=True
        ):
            terms = sorted(zip(rule.terms, columns, strict=True), key=lambda pair: -abs(pair[0].factor))
            counted = [
                f"{names[column]} ({spell_number(term.factor)}{', undecided' * bool(case[column] != 1)})"
                for term, column in terms
                if case[column] != 0
            ]
            parts = ", ".join(counted[:MOST_NAMED]) + ", ..." * (len(counted) > MOST_NAMED)
            head = f"{rule.name or 'A neurule'} scores {points[0]:g}, for a risk of {100 * risk[0]:.3g}%"
            lines.append(f"{head} of {rule.conclusions[0].value}" + f": {parts}" * bool(parts))
        return lines

"""Labelled records as readable cluster rules, in the data's own units."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context, Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2

from neurules.engine.models.clusters import NearestCluster
from neurules.kb.conditions import Is
from neurules.kb.errors import DataError
from neurules.kb.statements import ClusterRule, Comment, Reading, Role, Statement, Variable
from neurules.kb.types import OneOf
from neurules.learners.clustering.prototypes import Prototypes, Training, fit_prototypes
from neurules.learners.clustering.records import Records
from neurules.learners.clustering.space import Floats, Indices
from neurules.learners.features import Matrix, unused_name
from neurules.learners.neighbours import blocks

FALSE_ALARMS = 0.4  # rows of a table of normal clusters that are expected to fall out of reach
LEAST_TAIL = 1e-5
STRAY_SHARE = 0.005
MOST_DISAGREEMENT = 0.04
FEW_STRAYS, FEW_STRAYS_SHARE = 5, 0.03


class Rulebook:
    """The cluster rules for `labels`, which count from 0. Their values are those numbers, as text."""

    def __init__(self, records: Records, labels: Indices) -> None:
        self.records, self.labels = records, labels
        self.count = int(labels.max()) + 1

    @cached_property
    def rules(self) -> list[ClusterRule]:
        training = Training(self.records.inputs, self.records.readings, self.labels)
        prototypes = fit_prototypes(training)
        order = np.lexsort((-prototypes.log_weights, prototypes.clusters))
        scale = len(self.labels) / np.exp(prototypes.log_weights).sum()  # so that weights read as rows
        drafts = [self._draft(training, prototypes, int(number), scale) for number in order]
        return [
            replace(rule, reach=Context(2 if reach < 10 else 3, ROUND_CEILING).create_decimal(reach))
            for rule, reach in zip(drafts, self._reaches(drafts).tolist(), strict=True)
        ]

    def run(self, readings: Matrix) -> tuple[Indices, NDArray[np.bool_]]:
        """For each row the likeliest cluster, and whether it is out of reach of every rule."""
        model, columns = self._model(self.rules)
        prediction = model.predict(readings[:, columns])
        return prediction.probabilities.argmax(axis=1), prediction.unfamiliar

    @cached_property
    def verdicts(self) -> tuple[Indices, NDArray[np.bool_]]:
        """`run` on the records themselves."""
        return self.run(self.records.readings)

    @property
    def agreement(self) -> float:
        clusters, unfamiliar = self.verdicts
        blank = np.isnan(self.records.readings).all(axis=1)
        return float(((clusters == self.labels) & ~unfamiliar & ~blank).mean())

    def statements(self, names: Sequence[str] | None = None, output: str = "cluster") -> list[Statement]:
        """Declarations and rules. Clusters that are given the same name become one value."""
        names = [str(number) for number in range(self.count)] if names is None else list(names)
        if len(names) != self.count or not all(name.strip() for name in names):
            raise DataError(f"There are {self.count} clusters, and each needs a name; got {names}.")
        output = unused_name(output, [variable.name for variable in self.records.variables])
        read = {reading.variable for rule in self.rules for reading in rule.readings}
        statements: list[Statement] = [
            Comment(
                f"Cluster rules from {len(self.labels):,} rows. "
                f"They agree with the clustering on {self.agreement:.1%} of them.\n"
                "A case that is out of reach of every rule gets no conclusion."
            ),
            *(variable for variable in self.records.inputs if variable.name in read),
            Variable(Role.OUTPUT, output, OneOf(tuple(dict.fromkeys(names)))),
        ]
        sizes: Counter[str] = Counter()
        for name, size in zip(names, np.bincount(self.labels).tolist(), strict=True):
            sizes[name] += size
        for number, rule in enumerate(self.rules, 1):
            name = names[int(rule.conclusion.value)]
            if size := sizes.pop(name, 0):
                statements.append(Comment(f"{size:,} {'row' if size == 1 else 'rows'}"))
            statements.append(replace(rule, name=f"C{number}", conclusion=Is(output, name)))
        return statements

    def _model(self, rules: Sequence[ClusterRule]) -> tuple[NearestCluster, list[int]]:
        inputs = {variable.name: variable for variable in self.records.inputs}
        model = NearestCluster(rules, inputs)
        return model, [list(inputs).index(name) for name in model.inputs]

    def _draft(self, training: Training, prototypes: Prototypes, number: int, scale: float) -> ClusterRule:
        """A rule that has yet to be given its reach."""
        readings = {}
        centres = training.offsets + training.scales * prototypes.centres[number]
        spreads = training.scales * np.exp(prototypes.log_spreads[number])
        for column, centre, spread in zip(training.numbers, centres, spreads, strict=True):
            places = 1 - math.floor(math.log10(spread))  # two figures of the spread
            readings[column] = Reading(
                self.records.inputs[column].name, _rounded(centre, places), _rounded(spread, places)
            )
        for at, column in enumerate(training.categories):
            variable = self.records.inputs[column]
            unlisted = prototypes.unlisted[number, training.owners == at]
            listed = tuple(value for value, out in zip(variable.choices, unlisted, strict=True) if not out)
            if unlisted.any() or not readings:
                spread = (2 * np.exp(prototypes.log_penalties[number, at])) ** -0.5
                readings[column] = Reading(variable.name, listed, _figures(spread, 2))
        return ClusterRule(
            tuple(readings[column] for column in sorted(readings)),
            Decimal(1),
            Is("cluster", str(prototypes.clusters[number])),
            _figures(np.exp(prototypes.log_weights[number]) * scale, 3),
        )

    def _reaches(self, rules: Sequence[ClusterRule]) -> Floats:
        """As far as a normal cluster stretches, and further where more than a few strays lie beyond that."""
        model, columns = self._model(rules)
        rows = len(self.labels)
        winners, squared = np.empty(rows, dtype=np.intp), np.empty(rows)
        for block in blocks(rows):
            distances, strengths = model.measure(self.records.readings[block][:, columns])
            winners[block] = strengths.argmax(axis=0)
            squared[block] = np.take_along_axis(distances, winners[np.newaxis, block], axis=0)[0]
        tail = max(LEAST_TAIL, FALSE_ALARMS / max(rows, 100))
        numbers = max(1, sum(variable.type.ordered for variable in self.records.inputs))
        reach = np.full(len(rules), chi2.isf(tail, numbers))
        strays = int(max(STRAY_SHARE * rows, min(FEW_STRAYS, FEW_STRAYS_SHARE * rows)))
        wrong = (np.array([int(rule.conclusion.value) for rule in rules])[winners] != self.labels).sum()
        strays = min(strays, max(0, int(MOST_DISAGREEMENT * rows) - wrong))
        held = np.argsort(squared)[: rows - strays]
        np.maximum.at(reach, winners[held], squared[held])
        return np.asarray(np.sqrt(reach))


def _rounded(number: float, places: int) -> Decimal:
    return Decimal(f"{round(float(number), places) + 0.0:.{max(places, 0)}f}")


def _figures(number: float, figures: int) -> Decimal:
    return _rounded(number, figures - 1 - math.floor(math.log10(number)))

"""The approximation at a point, as published (section 4.1)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated

import numpy as np

from neurules.learners.adf.discriminant import best_setting, normalised, polynomial, probabilities, term_count
from neurules.learners.adf.least_squares import LeftOut, LocalFit, decaying, distinct_rows, neighbourhood
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.models.population import sampled_population
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.models.training import Training
from neurules.learners.neighbours import NeighbourSearch, blocks

MOST_NEIGHBOURS = 1000
MOST_LEFT_OUT = 300
DECAYS = (0.03, 0.1, 0.3, 0.6, 1.0, 2.0, 3.0, 5.0, 10.0)
POWERS = (1.0, 2.0)
RIDGE_AGAINST_SINGULARITY = 1e-3


@dataclass(frozen=True, eq=False)
class PointModel(PosteriorModel):
    """A polynomial of `degree` around each case, with weights exp(-decay * distance ** power)."""

    method = "adf"
    kind = "point"

    rows: Annotated[Floats, Axes("rows", "columns")]
    counts: Annotated[Floats, Axes("rows", "classes")]
    threshold: Annotated[Floats, Axes("classes")]
    degree: int
    decay: float
    power: float

    @property
    def rows_kept(self) -> int:
        return int(self.counts.sum())

    def posterior(self, columns: Floats) -> Floats:
        return self.estimates(columns, [(self.decay, self.power)]).squeeze(0)

    def estimates(
        self, points: Floats, settings: Sequence[tuple[float, float]], left_out: LeftOut | None = None
    ) -> Floats:
        """(settings, points, classes), where a setting is the paper's W and S."""
        result = np.empty((len(settings), len(points), len(self.classes)))
        cells = min(MOST_NEIGHBOURS, len(self.rows)) * (8 + term_count(points.shape[1], max(self.degree, 1)))
        for block in blocks(len(points), cells):
            own = left_out and (left_out[0][block], left_out[1][block])
            around = neighbourhood(
                self._search, self.counts, self.threshold, points[block], MOST_NEIGHBOURS, own
            )
            terms = polynomial(around.offsets, self.degree)
            for index, (decay, power) in enumerate(settings):
                weights = decaying(decay * around.distances.round(12) ** (power / 2), around.sizes)
                result[index, block] = LocalFit(terms, around, weights).value(RIDGE_AGAINST_SINGULARITY)
        return normalised(probabilities(result, self.threshold))

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.rows)


def fit_point(
    training: Training,
    threshold: Floats,
    degree: int,
    decay: float | None,
    power: float | None,
    criterion: str,
) -> PointModel:
    """W (`decay`) and S (`power`) are chosen by leaving one out, unless they are given."""
    rows, counts, position = distinct_rows(training.rows, training.labels, len(training.classes))
    basis = training.basis(sampled_population(training.rows, training.labels, training.random))
    settings = list(product(DECAYS if decay is None else [decay], POWERS if power is None else [power]))
    model = PointModel(*basis, rows, counts, threshold, degree, *settings[0])
    if len(settings) == 1:
        return model
    trial = training.random.permutation(len(position))[:MOST_LEFT_OUT]
    labels = training.labels[trial]
    estimates = model.estimates(training.rows[trial], settings, (position[trial], labels))
    chosen = settings[best_setting(estimates, training.truth(labels), criterion)]
    return PointModel(*basis, rows, counts, threshold, degree, *chosen)

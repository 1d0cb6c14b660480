"""Probabilities from a series of boundaries, as published (section 4.3). It keeps no training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.adf.discriminant import best_setting, normalised
from neurules.learners.adf.near_zero import Fitting, boundary, evaluate, fitting_sample, with_constant
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.models.population import synthetic_population
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.models.training import Training
from neurules.learners.neighbours import blocks, softmax

LEVELS = np.linspace(0.05, 0.95, 10)
SMOOTHINGS = (2.0, 5.0, 10.0, 20.0, 50.0, 100.0)


@dataclass(frozen=True, eq=False)
class SeriesModel(PosteriorModel):
    """A boundary for each class and each p* in `levels`. `smoothing` is W of 4.4, or 0 to interpolate."""

    method = "adf"
    kind = "series"

    coefficients: Annotated[Floats, Axes("terms", "classes", "levels")]
    levels: Annotated[Floats, Axes("levels")]
    degree: int
    smoothing: float

    def posterior(self, columns: Floats) -> Floats:
        result = np.empty((len(columns), len(self.classes)))
        for block in blocks(len(columns), self.coefficients[0].size):
            values = evaluate(self.population.within_range(columns[block]), self.coefficients, self.degree)
            result[block] = read_off(values, self.levels, self.smoothing)
        return result


def read_off(values: Floats, levels: Floats, smoothing: float) -> Floats:
    """(rows, classes, levels) values of the ADFs, to (rows, classes) probabilities."""
    values = np.sort(values, axis=2)  # true ADFs rise with p*, but fitted boundaries can cross
    if smoothing:
        return normalised(softmax(-smoothing * np.abs(values)) @ levels)
    above = np.clip((values < 0).sum(axis=2), 1, len(levels) - 1)
    lower, upper = (np.take_along_axis(values, at[..., None], axis=2)[..., 0] for at in (above - 1, above))
    between = levels[above - 1] - (levels[above] - levels[above - 1]) * lower / np.maximum(
        upper - lower, 1e-12
    )
    return normalised(np.select([lower >= 0, upper < 0], [levels[0] - lower, levels[-1] - upper], between))


def fit_series(training: Training, fitting: Fitting, *, smooth: bool, criterion: str) -> SeriesModel:
    rows, truth = fitting_sample(training)
    terms = with_constant(rows, fitting.degree)

    def series(in_class: Floats) -> Floats:
        return np.column_stack([boundary(terms, in_class, level, fitting) for level in LEVELS])

    first = series(truth[:, 0])
    # The second of two classes has the same boundaries, seen from the other side.
    others = [-first[:, ::-1]] if truth.shape[1] == 2 else [series(column) for column in truth.T[1:]]
    coefficients = np.stack([first, *others], axis=1)
    smoothing = 0.0
    if smooth:
        values = evaluate(rows, coefficients, fitting.degree)
        estimates = np.array([read_off(values, LEVELS, option) for option in SMOOTHINGS])
        smoothing = SMOOTHINGS[best_setting(estimates, truth, criterion)]
    basis = training.basis(
        synthetic_population(training.rows, training.labels, training.scaling, training.random)
    )
    return SeriesModel(*basis, coefficients, LEVELS, fitting.degree, smoothing)

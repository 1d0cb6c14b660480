"""The approximation in the neighbourhood of zero, as published (section 4.2)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.adf.discriminant import polynomial, targets
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.models.link import fit_link
from neurules.learners.models.population import synthetic_population
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.models.training import Training
from neurules.learners.neighbours import blocks, softmax

ITERATIONS = 10
DECAY = 1.0
POWER = 1.0
RIDGE_AGAINST_SINGULARITY = 1e-3
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Fitting:
    """The polynomial's degree, and W and S of the weights exp(-W i |f|^S) at iteration i."""

    degree: int
    decay: float = DECAY
    power: float = POWER


@dataclass(frozen=True, eq=False)
class NearZeroModel(PosteriorModel):
    """One boundary a class. The method gives no probabilities, so these are rough.

    They are a logistic curve of the ADF that passes through p* on the boundary. With two classes, the
    training costs then choose exactly by the ADF's sign.
    """

    method = "adf"
    kind = "near-zero"

    coefficients: Annotated[Floats, Axes("terms", "classes")]
    threshold: Annotated[Floats, Axes("classes")]
    degree: int
    steepness: float

    def posterior(self, columns: Floats) -> Floats:
        values = evaluate(self.population.within_range(columns), self.coefficients, self.degree)
        return softmax(np.log(self.threshold) - self.steepness * values)


def fit_near_zero(training: Training, threshold: Floats, fitting: Fitting) -> NearZeroModel:
    rows, truth = fitting_sample(training)
    terms = with_constant(rows, fitting.degree)
    coefficients = np.column_stack(
        [boundary(terms, *pair, fitting) for pair in zip(truth.T, threshold, strict=True)]
    )
    steepness = fit_link(-(terms @ coefficients)[..., None], truth, (4.0,), np.log(threshold))[0]
    basis = training.basis(
        synthetic_population(training.rows, training.labels, training.scaling, training.random)
    )
    return NearZeroModel(*basis, coefficients, threshold, fitting.degree, max(float(steepness), 0.1))


def boundary(terms: Floats, in_class: Floats, threshold: float, fitting: Fitting) -> Floats:
    """Equation 4.3: refits with ever more weight near the last zero, and keeps the cheapest fit (4.2)."""
    wanted = targets(in_class, threshold)
    ridge = RIDGE_AGAINST_SINGULARITY * np.diag(np.arange(terms.shape[1]) > 0)
    values = np.zeros(len(terms))
    fits = []
    for iteration in range(ITERATIONS):
        distance = fitting.decay * iteration * np.abs(values) ** fitting.power
        weighted = terms.T * np.exp(distance.min() - distance)
        coefficients = np.linalg.solve(weighted @ terms + ridge, weighted @ wanted)
        values = terms @ coefficients
        fits.append((round(np.abs(wanted) @ ((values < 0) != (wanted < 0)), 9), coefficients))
    return np.asarray(min(fits, key=lambda fit: fit[0])[1], np.float64)


def fitting_sample(training: Training) -> tuple[Floats, Floats]:
    """At most MOST_ROWS rows, and their (rows, classes) truth."""
    sample = np.sort(training.random.permutation(len(training.rows))[:MOST_ROWS])
    return training.rows[sample], training.truth(training.labels[sample])


def with_constant(columns: Floats, degree: int) -> Floats:
    return np.column_stack([np.ones(len(columns)), polynomial(columns, degree)])


def evaluate(columns: Floats, coefficients: Floats, degree: int) -> Floats:
    """Polynomials at each row. `coefficients` is (terms, ...), and the result (rows, ...)."""
    result = np.empty((len(columns), *coefficients.shape[1:]))
    for block in blocks(len(columns), len(coefficients)):
        result[block] = np.tensordot(with_constant(columns[block], degree), coefficients, axes=1)
    return result

"""`ADFClassifier`: the scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurules.kb.errors import DataError
from neurules.learners.adf.blending import fit_blend
from neurules.learners.adf.correlation import choose_by_correlation, class_correlations
from neurules.learners.adf.discriminant import MOST_TERMS, term_count, thresholds
from neurules.learners.adf.near_zero import DECAY, POWER, Fitting, fit_near_zero
from neurules.learners.adf.point import fit_point
from neurules.learners.adf.series import fit_series
from neurules.learners.estimators import check_choice, check_number
from neurules.learners.features import Matrix
from neurules.learners.models.classifier import ModelClassifier
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.models.population import filled_in
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.models.scaling import fit_scaling
from neurules.learners.models.training import Training

METHODS = ("local", "point", "near-zero", "series", "series-smoothing")
CRITERIA = ("brier", "errors")
ROWS_A_QUADRATIC_TERM = 25
MOST_TERMS_UNASKED = 250


class ADFClassifier(ModelClassifier):
    """Class probabilities by the Anderson discriminant function (Zenkov 2022), and choices by cost.

    method: `"local"`, the default, or one of the paper's: `"point"`, `"near-zero"`, `"series"` (by
        interpolation) and `"series-smoothing"`. Only `"point"` keeps the training rows.
    costs: a matrix `[chosen][actual]` in the order of `classes_`, or a dict of `(chosen, actual)` to cost.
        Unlisted errors cost 1. They change `predict`; only `"near-zero"` lets them change the fit.
    degree: of the published methods' polynomial: 0, 1 or 2. By default `"point"` is linear, and the
        others are quadratic where there are rows enough.
    decay, power: W and S in the published methods' weights. `"point"` chooses them by leaving one out.
    criterion: how the published methods choose W: `"brier"`, or `"errors"` as in the paper.
    min_correlation, max_cross_correlation: the paper's choice of features. An input is used if it
        correlates at least so much with a class, and at most so much with each stronger input in use.

    After `fit`, `used_` holds the indices of the columns that the model reads.
    """

    def __init__(
        self,
        method: str = "local",
        *,
        costs: Any = None,
        degree: int | None = None,
        decay: float | None = None,
        power: float | None = None,
        criterion: str = "brier",
        min_correlation: float = 0.0,
        max_cross_correlation: float = 1.0,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.costs = costs
        self.degree = degree
        self.decay = decay
        self.power = power
        self.criterion = criterion
        self.min_correlation = min_correlation
        self.max_cross_correlation = max_cross_correlation
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        return super().fit(X, y)

    def _fit_model(self, training: Training, costs: Floats) -> PosteriorModel:
        if self.method == "local":
            return fit_blend(training, thresholds(costs))
        degree = self._degree(*training.rows.shape)
        decay, power = (None if value is None else float(value) for value in (self.decay, self.power))
        if self.method == "point":
            return fit_point(training, thresholds(costs), degree, decay, power, self.criterion)
        fitting = Fitting(degree, DECAY if decay is None else decay, POWER if power is None else power)
        if self.method == "near-zero":
            return fit_near_zero(training, thresholds(costs), fitting)
        return fit_series(training, fitting, smooth=self.method != "series", criterion=self.criterion)

    def _choose_inputs(self, cases: Matrix, labels: Integers) -> NDArray[np.intp]:
        usable = super()._choose_inputs(cases, labels)
        if self.min_correlation == 0 and self.max_cross_correlation == 1:
            return usable
        scaling = fit_scaling(cases[:, usable], [self.inputs_[index] for index in usable])
        rows = filled_in(scaling.columns(cases[:, usable]))
        chosen = choose_by_correlation(
            rows, labels, scaling.source, self.min_correlation, self.max_cross_correlation
        )
        if not chosen:
            raise DataError(
                f"No column reaches min_correlation={self.min_correlation}. "
                f"The strongest has {class_correlations(rows, labels).max():.3f}."
            )
        return usable[sorted(chosen)]

    def _degree(self, rows: int, columns: int) -> int:
        quadratic = term_count(columns, 2)
        if self.degree is None:
            affordable = quadratic <= min(MOST_TERMS_UNASKED, rows / ROWS_A_QUADRATIC_TERM)
            return 2 if affordable and self.method != "point" else 1
        if self.degree == 2 and quadratic > MOST_TERMS:
            raise DataError(
                f"degree=2 would need {quadratic:,} terms for these columns, and the limit is {MOST_TERMS}. "
                "Use degree=1, or fewer columns."
            )
        return int(self.degree)

    def _check_parameters(self) -> None:
        for name, allowed in (("method", METHODS), ("criterion", CRITERIA), ("degree", (0, 1, 2, None))):
            check_choice(name, getattr(self, name), allowed)
        for name, most in {
            "decay": 1000,
            "power": 8,
            "min_correlation": 1,
            "max_cross_correlation": 1,
        }.items():
            if getattr(self, name) is not None or name not in ("decay", "power"):
                check_number(name, getattr(self, name), 0, most)

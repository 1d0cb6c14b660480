"""`AnnealingSelector`: choosing features by simulated annealing (Zhao and Yue 2016, section 3)."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neurules.kb.errors import DataError
from neurules.learners.estimators import TableEstimator, check_number, generator
from neurules.learners.features import is_frame
from neurules.learners.models.classifier import usable_inputs
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.models.population import stratified_sample
from neurules.learners.models.scaling import fit_scaling

Subset = NDArray[np.intp]

USUAL_COUNT = 20
MOST_VOTERS = 800
SHARPNESS = 6.0
FARTHEST_SCORE = 4.0


class AnnealingSelector(SelectorMixin, TableEstimator):
    """Keeps the columns on which a kernel vote predicts the class best, leaving one row out.

    n_features_to_select: a count, or a share of the columns. By default half of them, and at most 20.
    temperature, cooling: the first T, and sigma in T / (1 + sigma) (equation 6).
    levels, moves: how many temperatures there are, and how many swaps are tried at each.

    After `fit`, `support_` marks the kept columns and `energy_` is their Brier score.
    """

    def __init__(
        self,
        n_features_to_select: int | float | None = None,
        *,
        temperature: float = 0.005,
        cooling: float = 0.1,
        levels: int = 50,
        moves: int = 40,
        random_state: Any = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.temperature = temperature
        self.cooling = cooling
        self.levels = levels
        self.moves = moves
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        cases = self._fit_cases(X)
        labels = self._fit_target(y, len(cases)).codes.astype(np.int64)
        count, temperatures = self._count(), self._temperatures()
        random = generator(self.random_state)
        usable = usable_inputs(cases, self.inputs_, named=hasattr(self, "feature_names_in_"))
        scaling = fit_scaling(cases[:, usable], [self.inputs_[index] for index in usable])
        voters = stratified_sample(labels, MOST_VOTERS, random)
        energy = vote_energy(scaling.columns(cases[voters][:, usable]), scaling.source, labels[voters])
        best, self.energy_ = anneal(energy, len(usable), min(count, len(usable)), temperatures, random)
        # Constant columns and identifiers come last, and only to make up the count.
        ranked = np.r_[usable[best], np.setdiff1d(np.arange(self.n_features_in_), usable)]
        self.support_ = np.isin(np.arange(self.n_features_in_), ranked[:count])
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns. A frame stays a frame, so that names and categories reach the next step."""
        check_is_fitted(self)
        table, kept = self._checked(X, reset=False), np.flatnonzero(self.support_)
        if hasattr(table, "iloc"):
            return table.iloc[:, kept]
        if is_frame(table):
            return table[:, kept.tolist()]
        numeric = isinstance(X, list | tuple) and all(isinstance(cell, Real) for cell in table[:, kept].flat)
        return table[:, kept].astype(np.float64) if numeric else table[:, kept]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def _count(self) -> int:
        wanted, columns = self.n_features_to_select, int(self.n_features_in_)
        if wanted is None:
            return max(1, min(USUAL_COUNT, columns // 2))
        if isinstance(wanted, Integral) and wanted >= 1:
            return min(int(wanted), columns)
        if isinstance(wanted, Real) and 0 < float(wanted) <= 1:
            return max(1, int(wanted * columns))
        raise DataError(
            f"n_features_to_select must be a count from 1, a share up to 1.0 or None, but it is {wanted!r}."
        )

    def _temperatures(self) -> Floats:
        """One for each move."""
        for name in ("temperature", "cooling", "levels", "moves"):
            check_number(name, getattr(self, name), 0, whole=name in ("levels", "moves"))
        return np.repeat(self.temperature * (1.0 + self.cooling) ** -np.arange(self.levels), self.moves)


def anneal(
    energy: Callable[[Subset], float],
    size: int,
    count: int,
    temperatures: Floats,
    random: np.random.Generator,
) -> tuple[Subset, float]:
    """The best `count` of `size` items met, and their energy. Each move swaps one item for one left out."""
    seen: dict[bytes, float] = {}

    def remembered(subset: Subset) -> float:
        key = np.sort(subset).tobytes()
        if key not in seen:
            seen[key] = energy(subset)
        return seen[key]

    order = random.permutation(size)
    best = order[:count].copy()
    current = least = remembered(best)
    for temperature in temperatures if count < size else ():
        swap = [random.integers(count), random.integers(count, size)]
        order[swap] = order[swap[::-1]]
        proposed = remembered(order[:count])
        # Equation 5: a rise is accepted with probability exp(-rise / T).
        if proposed - current <= temperature * random.exponential():
            current = proposed
            if current < least:
                best, least = order[:count].copy(), current
        else:
            order[swap] = order[swap[::-1]]
    return best, least


def vote_energy(columns: Floats, source: Integers, labels: Integers) -> Callable[[Subset], float]:
    """The leave-one-out Brier score of a vote with weights exp(-SHARPNESS * mean squared difference).

    `source` gives each column's input. An unknown cell stands at its column's mean.
    """
    by_column = np.clip(np.nan_to_num(columns.T), -FARTHEST_SCORE, FARTHEST_SCORE).astype(np.float32)
    truth = (labels[:, None] == np.unique(labels)).astype(np.float32)
    prior_vote = truth.mean(axis=0) * np.float32(1e-20)
    weights, ones = np.empty((len(labels), len(labels)), np.float32), np.ones(len(labels), np.float32)

    def energy(subset: Subset) -> float:
        is_chosen = np.zeros(source[-1] + 1, dtype=bool)
        is_chosen[subset] = True
        chosen = by_column[is_chosen[source]] * np.float32(np.sqrt(2 * SHARPNESS / len(subset)))
        halves = -np.einsum("cr,cr->r", chosen, chosen) / 2
        # One product gives every exponent, which is quicker than updating a matrix of distances.
        np.matmul(np.vstack([chosen, halves, ones]).T, np.vstack([chosen, ones, halves]), out=weights)
        np.exp(np.maximum(weights, -60, out=weights), out=weights)  # smaller floats are slow
        np.fill_diagonal(weights, 0)
        votes = weights @ truth + prior_vote
        return float(np.square(votes / votes.sum(axis=1, keepdims=True) - truth).sum() / (2 * len(labels)))

    return energy

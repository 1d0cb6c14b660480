"""What every stored model does around its own formula: scaling, marginalising, doubt and explanation."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neurules.engine.models.protocol import Prediction
from neurules.kb.errors import listing
from neurules.learners.models.layout import Floats
from neurules.learners.models.population import DONORS, Population
from neurules.learners.models.scaling import DATE, Scaling
from neurules.learners.neighbours import blocks

MOST_REASONS = 3
SMALLEST_WEIGHT = 0.02
"""In log odds: an input that moves the answer less than this is not worth a sentence."""


@dataclass(frozen=True, eq=False)
class PosteriorModel:
    """Implements `engine.models.Model`. A subclass gives `posterior` for complete, scaled rows."""

    method: ClassVar[str]
    kind: ClassVar[str]

    classes: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]
    scaling: Scaling
    population: Population

    def posterior(self, columns: Floats) -> Floats:
        """(rows, columns) with no unknowns, to (rows, classes)."""
        raise NotImplementedError

    @property
    def rows_kept(self) -> int:
        """How many training rows the model's archive holds."""
        return 0

    @property
    def unlearned(self) -> tuple[str, ...]:
        """The classes with too few rows to be learned without giving those rows away."""
        return ()

    def predict(self, cases: Floats) -> Prediction:
        columns = self.scaling.columns(cases)
        return Prediction(self.probabilities(columns), self.population.unfamiliar(columns))

    def probabilities(self, columns: Floats) -> Floats:
        """The posterior, averaged over the likely values of whatever is unknown."""
        incomplete = np.isnan(columns).any(axis=1)
        if not incomplete.any():
            return self.posterior(columns)
        result = np.empty((len(columns), len(self.classes)))
        result[~incomplete] = self.posterior(columns[~incomplete])
        rows = np.flatnonzero(incomplete)
        for block in blocks(len(rows), len(self.population.members)):
            filled, shares = self.population.completions(columns[rows[block]], self.scaling)
            result[rows[block]] = self._averaged(filled, shares)
        return result

    def explain(self, case: Floats, names: tuple[str, ...]) -> list[str]:
        columns = self.scaling.columns(case[None])
        if self.population.unfamiliar(columns)[0]:
            return self._why_unfamiliar(case, columns, names)
        unknown = [name for name, value in zip(names, case, strict=True) if np.isnan(value)]
        averaged = [f"averaged over the likely values of {listing(unknown)}"] if unknown else []
        return self.reasons(case, columns, names) + averaged

    def reasons(self, case: Floats, columns: Floats, names: tuple[str, ...]) -> list[str]:
        """The inputs that weigh most: those whose exchange for typical values moves the answer furthest."""
        filled, shares = self.population.completions(columns, self.scaling)
        here = self._averaged(filled, shares)[0]
        likeliest = int(here.argmax())
        known = np.flatnonzero(~np.isnan(case))
        if not len(known):
            return []
        exchanged = (self.scaling.source == known[:, None])[:, None]
        # Both are ordered by class, so one is shuffled to keep the exchanged value independent of the rest.
        typical = self.population.typical(self.scaling)[np.arange(DONORS) * 7 % DONORS]
        shares = shares if np.isnan(case).any() else np.full_like(shares, 1 / DONORS)
        without = self._averaged(np.where(exchanged, typical, filled), shares)[:, likeliest]
        weights = _log_odds(here[likeliest]) - _log_odds(without)
        return [
            f"{self.fact(known[at], case, names)} weighs {'for' if weights[at] > 0 else 'against'} "
            f"{self.classes[likeliest]} ({here[likeliest]:.3f}; {without[at]:.3f} with typical values of it)"
            for at in np.argsort(-np.abs(weights), kind="stable")[:MOST_REASONS]
            if abs(weights[at]) >= SMALLEST_WEIGHT
        ]

    def fact(self, index: int, case: Floats, names: tuple[str, ...]) -> str:
        values = self.categories[index]
        if values is not None:
            return f"{names[index]} is {values[int(case[index])]}"
        return f"{names[index]} = {self.quantity(int(np.argmax(self.scaling.source == index)), case[index])}"

    def quantity(self, column: int, value: float) -> str:
        if self.scaling.level[column] == DATE:
            return datetime.date.fromordinal(round(value)).isoformat()
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"

    def unscaled(self, column: int, score: float) -> str:
        """A scaled quantity in its own units."""
        value = score * self.scaling.scale[column] + self.scaling.centre[column]
        return self.quantity(column, 0 if abs(value) < 1e-9 * self.scaling.scale[column] else value)

    def try_out(self) -> None:
        """Raises ValueError unless the arrays work together, so that no fault waits for a user's case."""
        texts = [*self.classes, *(text for values in self.categories for text in values or ())]
        if not all(isinstance(text, str) for text in texts) or (self.scaling.scale <= 0).any():
            raise ValueError("its classes, categories or scales are malformed")
        with np.errstate(all="ignore"):
            found = self.predict(np.full((1, len(self.categories)), np.nan)).probabilities
        if not np.isclose(found.sum(), 1):
            raise ValueError("its arrays give no probabilities")

    def _averaged(self, filled: Floats, shares: Floats) -> Floats:
        each = self.posterior(filled.reshape(-1, filled.shape[2])).reshape(len(filled), DONORS, -1)
        return np.asarray((each * shares[:, :, None]).sum(axis=1))

    def _why_unfamiliar(self, case: Floats, columns: Floats, names: tuple[str, ...]) -> list[str]:
        population, source = self.population, self.scaling.source
        outside = np.flatnonzero(population.out_of_range(columns)[0])
        if not len(outside) and population.shifted(columns)[0]:
            outside = np.flatnonzero(population.overshoots(columns)[0] * self.scaling.is_quantity)
        if len(outside):
            return [
                f"{self.fact(source[column], case, names)} is outside the training data, which run from "
                f"{population.qualifier}{self.unscaled(column, population.low[column])} to "
                f"{self.unscaled(column, population.high[column])}"
                for column in sorted(outside.tolist(), key=lambda column: -abs(columns[0, column]))[
                    :MOST_REASONS
                ]
            ]
        nearest = population.distances(columns)[0].argmin()
        gaps = np.bincount(source, np.nan_to_num(columns[0] - population.members[nearest]) ** 2)
        widest = [index for index in np.argsort(-gaps, kind="stable")[:MOST_REASONS] if gaps[index] > 0]
        distance, limit = np.sqrt(gaps.sum()), population.limits()[nearest]
        if distance <= limit:
            distance, limit = population.oddness(columns)[0], population.most_odd
        return [
            f"the case lies {distance:.1f} standard deviations from the training data, "
            f"and the limit is {limit:.1f}",
            "it differs most in " + ", ".join(self.fact(int(index), case, names) for index in widest),
        ]


def brier_score(probabilities: Floats, truth: Floats) -> Floats:
    """Half the squared error summed over classes, averaged over rows. Leading axes are kept."""
    return np.asarray(((probabilities - truth) ** 2).sum(axis=-1).mean(axis=-1) / 2)


def _log_odds(probability: Floats) -> Floats:
    return np.asarray(np.log((probability + 1e-4) / (1 - probability + 1e-4)))

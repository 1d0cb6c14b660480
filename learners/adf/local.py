"""The default: local planes and a smooth surface, blended and calibrated on leave-one-out estimates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from neurules.learners.adf.correlation import class_correlations
from neurules.learners.adf.discriminant import probabilities, targets
from neurules.learners.adf.least_squares import LeftOut, distinct_rows
from neurules.learners.adf.planes import SETTINGS, Metric, Planes, learn_axes, rank_curves
from neurules.learners.adf.surface import Surface, surfaces
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.models.link import fit_link, link_terms
from neurules.learners.models.population import sampled_population
from neurules.learners.models.posterior import PosteriorModel, brier_score
from neurules.learners.models.training import Training
from neurules.learners.neighbours import NeighbourSearch, softmax

MOST_LOCAL_COLUMNS = 96
MOST_SURFACE_ROWS = 20_000
FEWEST_LEFT_OUT, MOST_LEFT_OUT = 600, 3000
SETTINGS_KEPT = 2
HANDICAP = 0.6
RELEVANCE_POWER = 0.35
BLENDS = np.array([0.0, 0.15, 0.3, 0.5, 0.7, 0.9])


@dataclass(frozen=True, eq=False)
class LocalModel(PosteriorModel):
    """`rows` are the distinct training rows as the metric places them. `blend` is the planes' share."""

    method = "adf"
    kind = "local"

    metric: Metric
    rows: Annotated[Floats, Axes("rows", "axes")]
    counts: Annotated[Floats, Axes("rows", "classes")]
    threshold: Annotated[Floats, Axes("classes")]
    settings: Annotated[Floats, Axes("settings", "decay and ridge")]
    surface: Surface
    blend: float
    link: Annotated[Floats, Axes("link")]

    @property
    def rows_kept(self) -> int:
        return int(self.counts.sum())

    def posterior(self, columns: Floats) -> Floats:
        local = self._planes.values(self.metric.place(columns), self.settings).mean(axis=0)
        discriminant = self.blend * local + (1 - self.blend) * self.surface.values(columns)
        return softmax(link_terms(probabilities(discriminant, self.threshold)) @ self.link)

    @cached_property
    def _planes(self) -> Planes:
        return Planes(NeighbourSearch(self.rows), self.counts, self.threshold)


def fit_local(training: Training, threshold: Floats) -> LocalModel:
    rows, counts, position = distinct_rows(training.rows, training.labels, len(training.classes))
    sample = training.random.permutation(len(position))[:MOST_SURFACE_ROWS]
    trial = sample[: np.clip(len(position) // 20, FEWEST_LEFT_OUT, MOST_LEFT_OUT)]
    left_out = position[trial], training.labels[trial]
    truth = training.truth(training.labels[trial])

    def calibrated(discriminant: Floats) -> tuple[Floats, float]:
        terms = link_terms(probabilities(discriminant, threshold))
        link = fit_link(terms, truth)
        return link, round(float(brier_score(softmax(terms @ link), truth)), 9)

    metric = _learn_metric(training, rows, counts, threshold, left_out)
    placed = metric.place(rows)
    by_setting = Planes(NeighbourSearch(placed), counts, threshold).values(
        placed[left_out[0]], SETTINGS, left_out
    )
    kept = np.argsort([calibrated(values)[1] for values in by_setting], kind="stable")[:SETTINGS_KEPT]
    local = by_setting[kept].mean(axis=0)

    wanted = targets(training.truth(training.labels[sample]), threshold)
    candidates = list(surfaces(training.rows[sample], wanted, _relevance(metric, rows.shape[1]), len(trial)))
    scores = np.array([calibrated(values)[1] for _, values in candidates])
    scores[1:] *= 1 + HANDICAP / np.sqrt(len(trial))  # the first is the usual one, and must be clearly beaten
    surface, smooth = candidates[scores.argmin()]

    # Scores this close are partly luck, so the blend is their weighted mean rather than the single best.
    scores = np.array([calibrated(share * local + (1 - share) * smooth)[1] for share in BLENDS])
    blend = float(softmax(-np.sqrt(len(trial)) * scores / (scores.min() + 1e-6)) @ BLENDS)
    link, _ = calibrated(blend * local + (1 - blend) * smooth)
    basis = training.basis(sampled_population(training.rows, training.labels, training.random))
    return LocalModel(*basis, metric, placed, counts, threshold, SETTINGS[kept], surface, blend, link)


def _learn_metric(
    training: Training, rows: Floats, counts: Floats, threshold: Floats, left_out: LeftOut
) -> Metric:
    strength = class_correlations(training.rows, training.labels)
    chosen = np.sort(np.argsort(-strength, kind="stable")[:MOST_LOCAL_COLUMNS]).astype(np.int64)
    curves = rank_curves(training.rows[:, chosen], training.scaling.is_quantity[chosen])
    plain = Metric(chosen, *curves, np.eye(len(chosen)))
    return replace(plain, axes=learn_axes(plain.bend(rows), counts, threshold, left_out))


def _relevance(metric: Metric, columns: int) -> Floats:
    """A milder form of the metric for the surface, so that the two halves err differently."""
    stretch = np.square(metric.axes).sum(axis=1) ** RELEVANCE_POWER
    relevance = np.full(columns, stretch.min())
    relevance[metric.chosen] = stretch
    return relevance

"""The default: local planes and smooth log odds, blended and calibrated on leave-one-out estimates.

It keeps no training row. Every point that it stores is the mean of a group of rows, or is drawn at random.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.adf.centres import CentredPlanes
from neurules.learners.adf.discriminant import probabilities
from neurules.learners.adf.log_odds import LogOdds
from neurules.learners.adf.planes import Metric
from neurules.learners.models.groups import Groups
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.models.link import link_terms
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.neighbours import softmax


@dataclass(frozen=True, eq=False)
class BlendModel(PosteriorModel):
    """`blend` is the planes' share. `fixed` is the probability of a class too scarce to learn, else 0."""

    method = "adf"
    kind = "centres"

    population: Groups
    metric: Metric
    local: CentredPlanes
    threshold: Annotated[Floats, Axes("classes")]
    smooth: LogOdds
    blend: float
    link: Annotated[Floats, Axes("link")]
    fixed: Annotated[Floats, Axes("classes")]

    @property
    def unlearned(self) -> tuple[str, ...]:
        return tuple(name for name, share in zip(self.classes, self.fixed, strict=True) if share)

    def posterior(self, columns: Floats) -> Floats:
        local = probabilities(self.local.values(self.metric.place(columns)), self.threshold)
        estimates = self.blend * local + (1 - self.blend) * self.smooth.probabilities(columns)
        learned = softmax(link_terms(estimates) @ self.link - 1e3 * (self.fixed > 0))
        return np.asarray(self.fixed + max(0.0, 1 - self.fixed.sum()) * learned)

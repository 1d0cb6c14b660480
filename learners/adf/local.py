"""A kind of model that holds its training rows. Released files have it, so it is read, but not learned."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from neurules.learners.adf.discriminant import probabilities
from neurules.learners.adf.planes import Metric, Planes
from neurules.learners.adf.surface import Surface
from neurules.learners.models.layout import Axes, Floats
from neurules.learners.models.link import link_terms
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.neighbours import NeighbourSearch, softmax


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

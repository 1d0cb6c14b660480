"""The general regression network that the paper names: a kernel vote among prototypes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from neurules.learners.models.layout import Axes, Floats, Integers
from neurules.learners.models.link import LOG_OFFSET
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.neighbours import blocks, softmax, squared_distances

NEAREST_SHOWN = 3


@dataclass(frozen=True, eq=False)
class PrototypeModel(PosteriorModel):
    """Each prototype, placed along `axes`, votes for its label with exp(-squared distance).

    `row_numbers` count the training rows from 0.
    """

    method = "chaotic"
    kind = "prototypes"

    axes: Annotated[Floats, Axes("columns", "axes")]
    prototypes: Annotated[Floats, Axes("prototypes", "axes")]
    labels: Annotated[Integers, Axes("prototypes", indexes="classes")]
    row_numbers: Annotated[Integers, Axes("prototypes")]
    link: Annotated[Floats, Axes("link")]

    @property
    def rows_kept(self) -> int:
        return len(self.row_numbers)

    def posterior(self, columns: Floats) -> Floats:
        return softmax(self.vote_terms(columns) @ self.link)

    def vote_terms(self, columns: Floats) -> Floats:
        """(rows, classes, 2): each class's vote, and the logarithm of its share of the votes."""
        terms = np.empty((len(columns), len(self.classes), 2))
        in_class = np.asarray(self.labels[:, None] == np.arange(len(self.classes)), np.float64)
        for block in blocks(len(columns), len(self.prototypes)):
            distances = squared_distances(columns[block] @ self.axes, self.prototypes)
            nearest = distances.min(axis=1, keepdims=True)
            votes = np.exp(np.maximum(nearest - distances, -100)) @ in_class
            terms[block, :, 0] = votes * np.exp(-nearest)
            terms[block, :, 1] = np.log(votes / votes.sum(axis=1, keepdims=True) + LOG_OFFSET)
        return terms

    def reasons(self, case: Floats, columns: Floats, names: tuple[str, ...]) -> list[str]:
        """The nearest prototypes, then the inputs that weigh most."""
        filled, shares = self.population.completions(columns, self.scaling)
        votes = shares[0] @ softmax(-squared_distances(filled[0] @ self.axes, self.prototypes))
        nearest = [
            f"near the prototype from training row {self.row_numbers[at] + 1}, "
            f"which is {self.classes[self.labels[at]]} ({votes[at]:.0%} of the vote)"
            for at in np.argsort(-votes, kind="stable")[:NEAREST_SHOWN]
        ]
        return nearest + super().reasons(case, columns, names)

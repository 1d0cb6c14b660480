"""Training data in the form that every stored model is fitted on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurules.kb.statements import Variable
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.models.population import Population, filled_in
from neurules.learners.models.scaling import Scaling, fit_scaling

Categories = tuple[tuple[str, ...] | None, ...]


@dataclass(frozen=True, eq=False)
class Training:
    """`rows` is (rows, columns), scaled and with unknowns filled in. `labels` index `classes`."""

    rows: Floats
    labels: Integers
    classes: tuple[str, ...]
    categories: Categories
    scaling: Scaling
    random: np.random.Generator

    def truth(self, labels: Integers) -> Floats:
        """(labels, classes): 1 in each label's own class."""
        return np.asarray(labels[:, None] == np.arange(len(self.classes)), dtype=np.float64)

    def basis(self, population: Population) -> tuple[tuple[str, ...], Categories, Scaling, Population]:
        """The fields that every `PosteriorModel` starts with."""
        return self.classes, self.categories, self.scaling, population


def prepare(
    cases: Floats,
    variables: Sequence[Variable],
    labels: Integers,
    classes: tuple[str, ...],
    random: np.random.Generator,
) -> Training:
    scaling = fit_scaling(cases, variables)
    categories = tuple(None if variable.type.ordered else variable.choices for variable in variables)
    return Training(filled_in(scaling.columns(cases)), labels, classes, categories, scaling, random)

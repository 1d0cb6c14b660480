"""From a model's inputs to the standardised columns that distances and fits are taken on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from neurules.kb.statements import Variable
from neurules.kb.types import Date
from neurules.learners.models.layout import Axes, Floats, Integers

NUMBER, DATE = -1, -2
MOST_LEVELS = 64
FARTHEST = 1e6


@dataclass(frozen=True, eq=False)
class Scaling:
    """A number or date is one column of z-scores. A category is a column for each value, or one for two.

    `level` is the category's index that a column stands for, or else NUMBER or DATE.
    """

    source: Annotated[Integers, Axes("columns", indexes="inputs")]
    level: Annotated[Integers, Axes("columns")]
    centre: Annotated[Floats, Axes("columns")]
    scale: Annotated[Floats, Axes("columns")]

    @property
    def is_quantity(self) -> NDArray[np.bool_]:
        return self.level < 0

    def columns(self, cases: Floats) -> Floats:
        """(rows, inputs) to (rows, columns). NaN stays NaN."""
        with np.errstate(over="ignore"):
            scores = _spread_out(cases, self.source, self.level) / self.scale - self.centre / self.scale
        return np.clip(scores, -FARTHEST, FARTHEST)


def fit_scaling(cases: Floats, variables: Sequence[Variable]) -> Scaling:
    levels = [_levels(cases[:, index], variable) for index, variable in enumerate(variables)]
    widths = np.array([len(level) for level in levels])
    source, level = np.repeat(np.arange(len(levels), dtype=np.int64), widths), np.concatenate(levels)
    values = _spread_out(cases, source, level)
    values[:, np.isnan(values).all(axis=0)] = 0
    size = np.maximum(np.nanmax(np.abs(values), axis=0), np.finfo(float).tiny)  # so that no square overflows
    values /= size
    centre, deviation = np.nanmean(values, axis=0) * size, np.nanstd(values, axis=0) * size
    # Two values of a category lie 2 apart, as do those of an evenly split number once it is standardised.
    category_scale = np.where(widths[source] == 1, 0.5, np.sqrt(0.5))
    scale = np.where(level >= 0, category_scale, np.where(deviation > 0, deviation, 1.0))
    return Scaling(source, level, centre, scale)


def varies(cases: Floats) -> NDArray[np.bool_]:
    """For each input, whether its known values differ."""
    return np.asarray(np.fmin.reduce(cases, axis=0) < np.fmax.reduce(cases, axis=0))


def _levels(values: Floats, variable: Variable) -> Integers:
    """The values that get a column. Past the commonest MOST_LEVELS, the rest count as one other value."""
    if variable.type.ordered:
        return np.array([DATE if isinstance(variable.type, Date) else NUMBER], dtype=np.int64)
    if len(variable.choices) <= 2:
        return np.zeros(1, dtype=np.int64)
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=len(variable.choices))
    return np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS]).astype(np.int64)


def _spread_out(cases: Floats, source: Integers, level: Integers) -> Floats:
    values = cases.take(source, axis=1)
    return np.where((level < 0) | np.isnan(values), values, values == level)

"""An estimator's `costs` parameter, as a matrix and as a statement."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from neurules.engine.facts.values import text_of
from neurules.kb.errors import DataError, did_you_mean, listing
from neurules.kb.statements import Cost, CostTable
from neurules.learners.models.layout import Floats


def cost_matrix(costs: Any, classes: tuple[str, ...]) -> Floats:
    """(chosen, actual), from None, such a matrix, or a dict of `(chosen, actual)` to cost."""
    matrix = 1 - np.eye(len(classes))
    try:
        if isinstance(costs, Mapping):
            for pair, amount in costs.items():
                matrix[_position(pair, classes)] = amount
        elif costs is not None:
            matrix = np.array(costs, dtype=np.float64)
    except DataError:
        raise
    except (TypeError, ValueError):
        raise DataError(f"costs must hold numbers, but it is {costs!r}.") from None
    if matrix.shape != (len(classes), len(classes)):
        raise DataError(
            f"costs must have a row and a column for each of the {len(classes)} classes "
            f"({listing(classes)}), but its shape is {matrix.shape}."
        )
    if not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise DataError(f"costs must be finite and not negative, but it is {costs!r}.")
    return matrix


def cost_tables(matrix: Floats, variable: str, classes: tuple[str, ...]) -> list[CostTable]:
    """The statement for a matrix; none if every error costs 1."""
    entries = tuple(
        Cost(classes[chosen], classes[actual], Decimal(text_of(float(matrix[chosen, actual]))))
        for chosen, actual in np.argwhere(matrix != 1 - np.eye(len(classes)))
    )
    return [CostTable(variable, entries)] if entries else []


def _position(pair: Any, classes: tuple[str, ...]) -> tuple[int, int]:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise DataError(f"A key of costs must be a pair (chosen, actual), but one is {pair!r}.")
    chosen, actual = map(text_of, pair)
    for text in (chosen, actual):
        if text not in classes:
            raise DataError(
                f"costs names '{text}', but the classes are {listing(classes)}.{did_you_mean(text, classes)}"
            )
    return classes.index(chosen), classes.index(actual)

"""What the engine needs of a fitted model. The implementations come from above."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from neurules.kb.spelling import composed
from neurules.kb.statements import ModelRule


@dataclass(frozen=True)
class Prediction:
    """`probabilities` is (rows, classes). `unfamiliar` is (rows,): true far outside the training data."""

    probabilities: NDArray[np.float64]
    unfamiliar: NDArray[np.bool_]


class Model(Protocol):
    """An immutable, picklable model. A row's prediction never depends on the other rows.

    `cases` is (rows, inputs), in the order of the statement's inputs. NaN is unknown, and the model
    marginalises it. A category is its index in `categories`, and a date its ordinal.
    """

    @property
    def classes(self) -> tuple[str, ...]:
        """The value that each column of probabilities stands for."""

    @property
    def categories(self) -> tuple[tuple[str, ...] | None, ...]:
        """For each input, the values that the model knows; None for a number."""

    def predict(self, cases: NDArray[np.float64]) -> Prediction: ...

    def explain(self, case: NDArray[np.float64], names: tuple[str, ...]) -> list[str]:
        """Short sentences on what weighs most in one case, or on why it is unfamiliar."""


def classes_of(model: Model) -> list[str]:
    """As rules spell them."""
    return list(map(composed, model.classes))


ModelLoader = Callable[[ModelRule], Model]
"""Opens the model that a statement names, or raises a `NeurulesError` that says why not."""

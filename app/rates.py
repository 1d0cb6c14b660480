"""How well rare classes are found, of which accuracy says nothing."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

RARE = 0.4  # of an even share
MOST_CLASSES = 10


def rare_classes(counts: NDArray[Any]) -> list[int]:
    is_rare = (counts > 0) & (counts < RARE * counts.sum() / max(np.count_nonzero(counts), 1))
    return [int(code) for code in np.flatnonzero(is_rare)[:MOST_CLASSES]]


def rates_text(has: NDArray[np.bool_], given: NDArray[np.bool_], chances: NDArray[Any] | None) -> str:
    """For one class: the rows that have it, those that were given it, and its probability in each, or NaN."""
    caught, count = int((has & given).sum()), int(has.sum())
    text = f"recall {caught / count:.1%} ({caught:,} of {count:,}), "
    text += f"precision {caught / given.sum():.1%}" if given.any() else "never concluded"
    if chances is not None and 0 < has[known := ~np.isnan(chances)].sum() < known.sum():
        area, precision = _ranking(has[known], chances[known])
        text += f", AUC {area:.3f}, average precision {precision:.3f} (by chance {has[known].mean():.3f})"
    return text


def _ranking(has: NDArray[np.bool_], chances: NDArray[Any]) -> tuple[float, float]:
    """As scikit-learn defines them. It takes `run` longer to import that than to run most tables."""
    _, places = np.unique(-chances, return_inverse=True)
    hits, others = np.bincount(places, has), np.bincount(places, ~has)
    area = others @ (hits.cumsum() - hits / 2) / (hits.sum() * others.sum())
    return float(area), float(hits @ (hits.cumsum() / (hits + others).cumsum()) / hits.sum())

"""The paper's choice of features by correlation (section 5.2)."""

from __future__ import annotations

import numpy as np

from neurules.learners.models.layout import Floats, Integers


def class_correlations(rows: Floats, labels: Integers) -> Floats:
    """For each column, its greatest absolute correlation with any class's ADF target."""
    truth = np.asarray(labels[:, None] == np.unique(labels), dtype=np.float64)
    return np.asarray(np.abs(_unit(rows).T @ _unit(truth)).max(axis=1))


def choose_by_correlation(
    rows: Floats, labels: Integers, source: Integers, least: float, most_cross: float
) -> list[int]:
    """Inputs, strongest first, that reach `least` and stay within `most_cross` of those already chosen.

    `source` gives each column's input. A category counts as its strongest value.
    """
    strength, unit = class_correlations(rows, labels), _unit(rows)
    chosen: dict[int, int] = {}
    seen: set[int] = set()
    for column in np.argsort(-strength, kind="stable").tolist():
        if strength[column] < least:
            break
        if source[column] not in seen:
            seen.add(int(source[column]))
            cross = np.abs(unit[:, column] @ unit[:, list(chosen.values())]).round(12)
            if (cross <= most_cross).all():
                chosen[int(source[column])] = column
    return list(chosen)


def _unit(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9))

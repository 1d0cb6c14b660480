"""The colours of the cells that a base was learned from, so that cells in another stain can be told.

Any learner writes them as comments in the rule file, and `neurules cells` reads them. They are no rules,
since the base would then need colours as inputs, whichever measurements it had selected.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.kb.errors import DataError
from neurules.kb.statements import Comment
from neurules.learners.features import describe, is_frame
from neurules.learners.models.groups import partition
from neurules.learners.models.layout import Floats

LEAST_DEVIATIONS = {
    "nucleus-red-share": 0.015,
    "nucleus-blue-share": 0.015,
    "nucleus-green-absorbance": 0.075,
    "glass-lightness": 2.0,
    "glass-redness": 1.5,
    "glass-yellowness": 1.5,
}
"""The colours that say much of the stain and little of the class, each with its least deviation."""
COLOURS = tuple(LEAST_DEVIATIONS)
FEATURES = (
    *COLOURS[:3],
    *(f"cytoplasm-{name}" for name in ("lightness", "redness", "yellowness")),
    *(f"cytoplasm-{channel}-absorbance" for channel in ("red", "green", "blue")),
)
MOST_GROUPS, FEWEST_CELLS = 6, 15
PAST_EXTREMES, MOST_FROM_MEAN = 1.0, 4.5
"""How far a range reaches, in standard deviations. The second keeps one stray cell from widening it."""

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_RANGES = re.compile(", ".join(rf"{name} {_NUMBER}\.\.{_NUMBER}" for name in COLOURS))


def stain_comments(table: Any) -> list[Comment]:
    """What to write in a base learned from `table`. Nothing, unless that holds the features of cells."""
    if not is_frame(table) or not set(FEATURES) <= set(table.columns):
        return []
    variables, cases = describe(table[list(FEATURES)])
    cases = cases[~np.isnan(cases).any(axis=1)]
    if not len(cases) or any(variable.choices for variable in variables):
        return []
    try:
        colours = _colours(cases)
    except ImportError:
        warnings.warn(
            "The stain of these cells is not recorded, as that needs the cells extra.", stacklevel=2
        )
        return []
    least = np.array(list(LEAST_DEVIATIONS.values()))
    lines = ["`neurules cells` calls a cell unknown unless its colours fit one of these lines."]
    for group in partition(colours / np.maximum(colours.std(axis=0), 1e-9), MOST_GROUPS, fewest=FEWEST_CELLS):
        own = colours[group]
        mean, deviation = own.mean(axis=0), np.maximum(own.std(axis=0), least)
        lows = np.maximum(own.min(axis=0) - PAST_EXTREMES * deviation, mean - MOST_FROM_MEAN * deviation)
        highs = np.minimum(own.max(axis=0) + PAST_EXTREMES * deviation, mean + MOST_FROM_MEAN * deviation)
        ranges = zip(COLOURS, lows, highs, strict=True)
        lines.append("stain: " + ", ".join(f"{name} {low:.2f}..{high:.2f}" for name, low, high in ranges))
    return [Comment("\n".join(lines))]


def read_stains(text: str, file: str) -> Floats:
    """(lines, colours, 2): the ranges that a rule file's text records."""
    stains = []
    for number, line in enumerate(text.splitlines(), 1):
        if start := re.match(rf"\s*# stain: (?={COLOURS[0]})", line):
            if not (found := _RANGES.fullmatch(line[start.end() :].rstrip())):
                wanted = ", ".join(f"{name} LOW..HIGH" for name in COLOURS)
                raise DataError(f"{file}:{number}: a stain must be written as: {wanted}")
            stains.append(list(map(float, found.groups())))
    return np.reshape(stains, (-1, len(COLOURS), 2))


def in_other_stain(cells: Sequence[Mapping[str, Any]], stains: Floats) -> NDArray[np.bool_]:
    """For the features of each cell, whether its colours fit none of the `stains`."""
    colours = _colours(np.array([[cell[name] for name in FEATURES] for cell in cells]))[:, None]
    fits = np.asarray(((stains[..., 0] <= colours) & (colours <= stains[..., 1])).all(axis=2))
    return np.asarray(~fits.any(axis=1))


def _colours(features: Floats) -> Floats:
    """From FEATURES to COLOURS. The glass has the colour of the cytoplasm before that absorbs anything."""
    from neurules.learners.cells.images import glass_behind

    nucleus, lab, absorbed = np.hsplit(features, 3)
    return np.hstack([nucleus, glass_behind(lab, absorbed)])

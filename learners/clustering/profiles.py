"""What sets each cluster apart, in words and as a flat picture."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurules.kb.statements import Variable
from neurules.learners.clustering.records import Records
from neurules.learners.clustering.space import (
    SAMPLE_ROWS,
    Floats,
    Indices,
    Space,
    sample_rows,
    without_glitches,
)
from neurules.learners.features import unused_name

NOTABLE = 0.5  # standard deviations of the whole column
MOST_IN_NAME, MOST_CONSIDERED = 2, 6
EMPTY = -1
SYMBOLS = string.digits[1:] + string.ascii_lowercase


def symbol_of(cluster: int) -> str:
    """The one character that stands for a cluster in a picture."""
    return SYMBOLS[cluster] if cluster < len(SYMBOLS) else "+"


@dataclass(frozen=True)
class Trait:
    """`word` is `high`, `low`, `middling` or a category. `detail` has the figures."""

    variable: str
    word: str
    detail: str
    is_category: bool
    strength: float

    def __str__(self) -> str:
        return f"{self.variable} {self.word}" if self.is_category else f"{self.word} {self.variable}"


@dataclass(frozen=True)
class Profile:
    """A cluster's traits, the most telling first."""

    size: int
    traits: tuple[Trait, ...]

    def sketch(self) -> str:
        return ", ".join(str(trait) for trait in self.traits[:2] if trait.strength >= NOTABLE) or "average"


def profiles_of(records: Records, labels: Indices) -> list[Profile]:
    sizes = np.bincount(labels)
    traits: list[list[Trait]] = [[] for _ in sizes]
    for variable, cells in zip(records.inputs, records.readings.T, strict=True):
        known = ~np.isnan(cells)
        describe = _number_traits if variable.type.ordered else _category_traits
        for cluster, trait in describe(variable, cells[known], labels[known]).items():
            traits[cluster].append(trait)
    return [
        Profile(int(size), tuple(sorted(own, key=lambda trait: -trait.strength)))
        for size, own in zip(sizes, traits, strict=True)
    ]


def _number_traits(variable: Variable, cells: Floats, labels: Indices) -> dict[int, Trait]:
    traits = {}
    middle, scale = np.mean(calm := without_glitches(cells)), np.std(calm) or 1
    for cluster in np.unique(labels).tolist():
        low, median, high = np.quantile(cells[labels == cluster], [0.1, 0.5, 0.9])
        shift = float((calm[labels == cluster].mean() - middle) / scale)
        word = "middling" if abs(shift) < NOTABLE else "high" if shift > 0 else "low"
        places = max(0, 1 - int(np.floor(np.log10((high - low) or scale))))
        figures = (f"{round(figure, places) + 0.0:.{places}f}" for figure in (median, low, high))
        traits[cluster] = Trait(variable.name, word, "{} ({} to {})".format(*figures), False, abs(shift))
    return traits


def _category_traits(variable: Variable, cells: Floats, labels: Indices) -> dict[int, Trait]:
    traits = {}
    codes = cells.astype(np.intp)
    overall = np.bincount(codes) / len(codes)
    for cluster in np.unique(labels).tolist():
        own = codes[labels == cluster]
        code = int(np.bincount(own).argmax())
        share = float((own == code).mean())
        lift = (share - overall[code]) / (np.sqrt(overall[code] * (1 - overall[code])) or 1)
        traits[cluster] = Trait(
            variable.name, variable.choices[code], f"{share:.0%} of rows", True, float(lift)
        )
    return traits


def suggested_names(profiles: Sequence[Profile]) -> list[str]:
    """A different name for each cluster, from its strongest traits that tell it from the others."""
    names: list[str] = []
    for profile in profiles:
        rivals = [set(map(str, other.traits)) for other in profiles if other is not profile]
        telling = []
        for trait in map(str, profile.traits[:MOST_CONSIDERED]):
            if any(trait not in rival for rival in rivals):
                telling.append(trait)
                rivals = [rival for rival in rivals if trait in rival]
        words = re.sub(r"[\s\"(),:;]+", "-", " ".join(telling[:MOST_IN_NAME])).strip("-")
        names.append(unused_name(words or "average", names))
    return names


class Picture:
    """A sample of the records on a plane: their two signals, or else their first two principal components."""

    def __init__(self, records: Records) -> None:
        random = np.random.default_rng(0)
        points = Space.of(records.inputs, records.readings, random).points
        self._sample = sample_rows(len(points), SAMPLE_ROWS, random)
        if points.shape[1] == len(records.inputs) <= 2:
            across, up = [*(variable.name for variable in records.inputs), "row order"][:2]
            self.caption = f"{across} across, {up} up"
            places = np.column_stack([points, np.arange(len(points))])[:, :2]
        else:
            sample = points[self._sample] - points[self._sample].mean(axis=0)
            variances, axes = np.linalg.eigh(sample.T @ sample)
            share = variances[-2:].sum() / variances.sum() if variances.any() else 1
            self.caption = f"the first two principal components ({share:.0%} of the variance)"
            places = points @ axes[:, [-1, -2]]
        self._places: Floats = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)

    def cells(self, rows: Indices | Sequence[int], width: int, height: int) -> tuple[Indices, Indices]:
        """The line, from the top, and the column at which each row is drawn."""
        across, up = self._places[np.asarray(rows, dtype=np.intp)].T
        return ((1 - up) * (height - 1)).round().astype(np.intp), (across * (width - 1)).round().astype(
            np.intp
        )

    def grid(self, labels: Indices, width: int, height: int) -> Indices:
        """(height, width): the commonest cluster in each cell, or EMPTY."""
        counts = np.zeros((height, width, labels.max() + 1))
        np.add.at(counts, (*self.cells(self._sample, width, height), labels[self._sample]), 1)
        return np.where(counts.any(axis=2), counts.argmax(axis=2), EMPTY)

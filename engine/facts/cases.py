"""The checked facts of many cases, a column for each input slot."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByCode, ByFact, Rows
from neurules.engine.facts.joining import Indices, Listed, by_case
from neurules.engine.plan.slots import Input
from neurules.kb.types import TEXT

Codes = NDArray[np.integer[Any]]


@dataclass
class Cases:
    """A number's column holds floats. A category's holds codes, with the state that each stands for."""

    count: int
    numbers: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    categories: dict[int, tuple[Codes, NDArray[np.intp]]] = field(default_factory=dict)
    texts: dict[int, NDArray[np.object_]] = field(default_factory=dict)  # by code, where it is not listed
    lists: dict[str, MemberRows] = field(default_factory=dict)

    def rows(self, slot: Input, part: slice | Indices) -> Rows:
        """Among indices, -1 is a row of which nothing is given."""
        count = len(range(self.count)[part] if isinstance(part, slice) else part)
        blank = None if isinstance(part, slice) or not (part < 0).any() else part < 0
        if slot.type.ordered:
            is_given = slot.index in self.numbers and self.count
            facts = self.numbers[slot.index][part] if is_given else np.full(count, np.nan)
            return ByFact(slot, facts if blank is None else np.where(blank, np.nan, facts))
        if slot.index not in self.categories or not self.count:
            rows = ByCode(slot, np.zeros(count, np.uint8), np.array([slot.size]))
            rows.texts = np.full(count, None) if slot.type == TEXT else None
            return rows
        (codes, states), texts = self.categories[slot.index], self.texts.get(slot.index)
        codes = codes[part]
        if blank is not None:
            codes, states = np.where(blank, np.intp(len(states)), codes), np.append(states, slot.size)
            texts = None if texts is None else np.append(texts, np.full(1, None))
        rows = ByCode(slot, codes, states)
        rows.texts = None if texts is None else texts[codes]
        return rows

    def count_unlisted(self, slot: Input) -> Counter[str]:
        own, counts = self.lists[slot.home].given if slot.home else self, Counter[str]()
        if slot.index in own.texts:
            tally = np.bincount(own.categories[slot.index][0]).tolist()
            for text, count in zip(own.texts[slot.index], tally, strict=False):
                counts += {text: count} if text is not None else {}
        return counts


class MemberRows:
    """The members of a list, case by case. Those of case `n` have the places from `starts[n]` on.

    An unknown list has one place, for its stand-in. `order` has the row of `given` in each place, and is None
    if the rows are their places.
    """

    def __init__(self, given: Cases, listed: Listed) -> None:
        self.given, self.listed = given, listed
        self.is_unknown = np.isnan(listed.sizes)
        self.sizes = np.where(self.is_unknown, 1, listed.sizes).astype(np.intp)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.order: Indices | None = None
        if (listed.owners[1:] < listed.owners[:-1]).any() or self.starts[-1] > given.count:
            rows = by_case(listed.owners)
            taken = np.bincount(listed.owners, minlength=len(self.sizes))
            blanks = np.repeat(np.cumsum(taken), self.sizes - taken)
            self.order = np.insert(rows, blanks, -1) if len(blanks) else rows

    def part(self, cases: slice) -> slice | Indices:
        """The rows of the members of some cases."""
        places = slice(int(self.starts[cases.start]), int(self.starts[cases.stop]))
        return places if self.order is None else self.order[places]

    def places(self) -> Indices:
        """Of each row."""
        if self.order is None:
            return np.arange(self.given.count)
        places = np.zeros(self.given.count + 1, np.intp)
        places[self.order] = np.arange(len(self.order))
        return places[:-1]

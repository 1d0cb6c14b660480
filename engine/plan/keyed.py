"""The clauses of a long table that is keyed by the exact values of one input.

A mask has a bit for each region, so a mask for each row would take memory by the square of their number.
Here a row keeps the regions of its key, and an index leads from each region to its rows.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.plan.slots import Clause, Decision, Test, mask_of
from neurules.kb.conditions import And, Atom, Comparison, Condition, In, Is, Name
from neurules.kb.statements import AnyRule, Rule

FEWEST_KEYS = 256
MOST_LOOSE = 64
ROWS_IN_A_SAMPLE = 20

Tests = tuple[Test, ...]
Judge = Callable[[Tests], tuple[int, int]]
"""Whether some tests are sure to hold, and whether they may."""


class Keyed(Sequence[Clause]):
    """It gives whole clauses to whoever asks, but makes each only then.

    `rows` has the clauses without their test of the `key` slot, and `keys` the regions that it allows. The
    few clauses that have no such test are `loose`, and their keys are None.
    """

    def __init__(self, key: int, rows: Sequence[Clause], keys: Sequence[tuple[int, ...] | None]) -> None:
        self.key, self.rows, self.keys = key, rows, keys
        self.loose = [place for place, regions in enumerate(keys) if regions is None]
        self._places: dict[int, list[int]] = defaultdict(list)
        for place, regions in enumerate(keys):
            for region in regions or ():
                self._places[region].append(place)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: Any) -> Any:
        row, regions = self.rows[place], self.keys[place]
        return row if regions is None else row._replace(tests=(Test(self.key, mask_of(regions)), *row.tests))

    def places(self, region: int) -> list[int]:
        """Of the clauses that may hold when the key has this region."""
        own = self._places.get(region, [])
        return sorted(own + self.loose) if self.loose else own

    def sample(self, possible: int) -> list[int]:
        """The places that matter where the key is known. Otherwise a few that stand for them all."""
        if possible.bit_count() == 1:
            return self.places(possible.bit_length() - 1)
        live = [place for place, regions in enumerate(self.keys) if regions]
        unlike = {self.rows[place].tests: place for place in reversed(live)}
        return sorted({*live[:ROWS_IN_A_SAMPLE], *live[-1:], *unlike.values(), *self.loose})

    def outcome(self, region: int | None, judge: Judge) -> tuple[int, bool]:
        """The mask of what may be concluded, and whether every clause may fail. None is an unknown key."""
        mask = 0
        rows = () if region is None else map(self.rows.__getitem__, self.places(region))
        for tests, regions, is_all in (
            self._summary if region is None else ((r.tests, 1 << r.region, True) for r in rows)
        ):
            sure, perhaps = judge(tests)
            mask |= regions if perhaps else 0
            if sure and is_all:
                return mask, False
        return mask, True

    @cached_property
    def at_once(self) -> dict[int, int]:
        """What each region of the key concludes, where nothing else bears on it."""
        firsts = ((region, self.rows[self.places(region)[0]]) for region in self._places)
        return {region: row.region for region, row in firsts if not row.tests}

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """`at_once` as two rows."""
        return np.array([*self.at_once.items()], np.intp).reshape(-1, 2).T

    @cached_property
    def other_tests(self) -> list[Tests]:
        return list(dict.fromkeys(row.tests for row in self.rows))

    def _runs(self) -> Iterator[tuple[bool, Iterable[int]]]:
        """The places between loose clauses, and those of loose ones."""
        return groupby(range(len(self)), lambda place: self.keys[place] is None)

    @cached_property
    def _summary(self) -> list[tuple[Tests, int, bool]]:
        summary = []
        for is_loose, places in self._runs():
            concluded: dict[Any, list[int]] = defaultdict(list)
            for place in places:
                if self.keys[place] != ():
                    concluded[self.rows[place].tests, place * is_loose].append(self.rows[place].region)
            summary += [(tests, mask_of(regions), is_loose) for (tests, _), regions in concluded.items()]
        return summary

    def merged(self, label: Callable[[int], int]) -> list[Clause]:
        """Few clauses that mean the same, if only the label of each region matters."""
        clauses = []
        for is_loose, places in self._runs():
            alike: dict[tuple[int, Tests, int], list[int]] = defaultdict(list)
            earlier: Counter[int] = Counter()  # the order counts only among the rows of one key
            for place in places:
                row = self.rows[place]
                clauses += [row._replace(region=label(row.region))] * is_loose
                for region in self.keys[place] or ():
                    alike[earlier[region], row.tests, label(row.region)].append(region)
                    earlier[region] += 1
            for (_, tests, region), keys in sorted(alike.items()):
                clauses.append(Clause((Test(self.key, mask_of(keys)), *tests), region))
        return clauses


def rows_of(decision: Decision) -> Sequence[Clause]:
    """Its clauses, for whoever has no need of the tests of a key."""
    return decision.clauses.rows if type(decision.clauses) is Keyed else decision.clauses


def key_of(rules: Sequence[AnyRule], may_be_key: Container[str]) -> str | None:
    """The input that nearly all the rules test for exact values, if it has many."""
    if len(rules) < FEWEST_KEYS or not all(isinstance(rule, Rule) for rule in rules):
        return None
    tested = [(name, values) for rule in rules for name, values in map(_exact_values, _parts(rule)) if values]
    distinct = Counter(name for name, _ in {(name, value) for name, values in tested for value in values})
    uses = Counter(name for name, _ in tested)
    usual = (name for name, count in distinct.most_common() if count >= FEWEST_KEYS and name in may_be_key)
    return next((name for name in usual if len(rules) - uses[name] <= MOST_LOOSE), None)


def split(rule: AnyRule, key: str) -> tuple[Atom, And] | None:
    """A rule's test of the key for exact values, and the rest of its condition."""
    parts = list(_parts(rule))
    place = next((place for place, part in enumerate(parts) if _exact_values(part)[0] == key), None)
    return None if place is None else (parts.pop(place), And(tuple(parts)))  # type: ignore[return-value]


def _parts(rule: AnyRule) -> Sequence[Condition]:
    assert isinstance(rule, Rule)
    return rule.condition.parts if isinstance(rule.condition, And) else (rule.condition,)


def _exact_values(condition: Condition) -> tuple[str, Sequence[object]]:
    match condition:
        case Is(name, value, False) | Comparison(Name(name), "=", Decimal() | str() as value):
            return name, (value,)
        case In(name, values):
            return name, values
    return "", ()

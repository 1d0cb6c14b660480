"""Finds the rows of a table that may match together. It can name too many, but misses none.

What a row can match is bounded by stretches along axes. An axis is a variable or formula that is compared.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import combinations
from typing import Any

from networkx.utils import UnionFind

from neurules.importing.values import NUMBER, SEVERAL
from neurules.kb.conditions import (
    STARTS_WITH,
    And,
    Comparison,
    Condition,
    Constant,
    In,
    Is,
    IsUnknown,
    Name,
    Not,
    Or,
)

Cut = tuple[Any, ...]
"""A place between values. Null comes first, and each constant has a cut before it and one after it."""
Stretches = list[tuple[Cut, Cut]]
Reach = dict[Hashable, Stretches]
FIRST, AFTER_NULL, LAST = (0,), (1,), (3,)


def overlapping(rows: Sequence[Condition], kinds: Mapping[str, str]) -> Iterator[tuple[int, int]]:
    """`kinds` has the kind of each column's variable. Only rows that no axis sets apart are compared."""
    reaches = [_reach(row, True, kinds) for row in rows]
    groups = [list(range(len(rows)))] if rows else []
    while groups:
        group = groups.pop()
        splits = (_split(group, axis, reaches) for axis in reaches[group[0]])
        if parts := next((parts for parts in splits if len(parts) > 1), None):
            groups += (part for part in parts if len(part) > 1)
            continue
        for one, other in combinations(group, 2):
            own, others = reaches[one], reaches[other]
            if all(_shared(own[axis], others[axis]) for axis in own if axis in others):
                yield one, other


def _split(group: list[int], axis: Hashable, reaches: Sequence[Reach]) -> list[list[int]]:
    stretches = ((*ends, row) for row in group for ends in reaches[row].get(axis, [(FIRST, LAST)]))
    linked, last, reached = UnionFind(group), 0, FIRST
    for start, end, row in sorted(stretches):
        if start < reached:
            linked.union(last, row)
        last, reached = row, max(reached, end)
    return list(map(sorted, linked.to_sets()))


def _shared(one: Stretches, other: Stretches) -> Stretches:
    return [(max(a, c), min(b, d)) for a, b in one for c, d in other if a < d and c < b]


def _reach(condition: Condition, holds: bool, kinds: Mapping[str, str]) -> Reach:
    if isinstance(condition, Not):
        return _reach(condition.operand, not holds, kinds)
    if not isinstance(condition, And | Or):
        axis, stretches = _along(condition, kinds)
        if holds == getattr(condition, "negated", False):
            cuts = [FIRST, *(cut for ends in stretches for cut in ends), LAST]
            stretches = [(a, b) for a, b in zip(cuts[::2], cuts[1::2], strict=True) if a < b]
        return {axis: stretches}
    parts = [_reach(part, holds, kinds) for part in condition.parts]
    if isinstance(condition, Or) == holds:
        axes = (axis for part in parts[:1] for axis in part if all(axis in other for other in parts))
        return {axis: [ends for part in parts for ends in part[axis]] for axis in axes}
    reach: Reach = defaultdict(lambda: [(FIRST, LAST)])
    for part in parts:
        reach |= {axis: _shared(reach[axis], stretches) for axis, stretches in part.items()}
    return dict(reach)


def _along(atom: Is | In | IsUnknown | Comparison, kinds: Mapping[str, str]) -> tuple[Hashable, Stretches]:
    """Its axis, and in order the stretches where it holds if it is not negated."""
    if isinstance(atom, IsUnknown):
        return Name(atom.variable), [(FIRST, AFTER_NULL)]
    if isinstance(atom, Comparison):
        is_fixed = isinstance(atom.right, Constant)
        before, after = _around(atom.right if is_fixed else 0)
        ends = {"<": (AFTER_NULL, before), "<=": (AFTER_NULL, after), "=": (before, after)}
        ends |= {">=": (before, LAST), ">": (after, LAST)}
        if is_fixed and atom.operator == STARTS_WITH:
            return atom.left, [(before, _around(f"{atom.right}{chr(sys.maxunicode)}")[1])]
        if atom.operator in ends:
            return atom.left if is_fixed else (atom.left, atom.right), [ends[atom.operator]]
        return atom, [_around(0)]
    values = atom.values if isinstance(atom, In) else (atom.value,)
    if (kind := kinds.get(atom.variable, SEVERAL)) == SEVERAL:  # its values need not exclude each other
        return (atom.variable, values), [_around(0)]
    return Name(atom.variable), sorted({_around(Decimal(one) if kind == NUMBER else one) for one in values})


def _around(constant: Any) -> tuple[Cut, Cut]:
    """A date goes by its spelling, which has the same order."""
    key = constant if isinstance(constant, Decimal | int) else str(constant)
    return (2, key, 0), (2, key, 1)

"""Finds facts that are enough for a result, none of which can be left out. Every claim is tried."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from neurules.kb.errors import DataError

MOST_FACTS_TRIED = 2_000_000  # over all trials

Facts = dict[str, Any]
_Fact = tuple[str, str | None, Any]
"""A name, a value if it is that of an `any of`, and what is given."""


def decisive(facts: Mapping[str, Any], likely: Container[str], are_enough: Callable[[Facts], bool]) -> Facts:
    """The facts that are not `likely` to matter are tried first, all at once."""
    spent = 0

    def suffice(some: Sequence[_Fact]) -> bool:
        nonlocal spent
        if (spent := spent + len(some)) > MOST_FACTS_TRIED:
            raise DataError("So many facts decide this that they cannot all be tried. Ask for its summary.")
        return are_enough(_joined(some))

    kept = [
        (name, value, fact)
        for name, given in facts.items()
        for value, fact in (given.items() if type(given) is dict else [(None, given)])
    ]
    kept = fewer if suffice(fewer := [fact for fact in kept if fact[0] in likely]) else kept
    size = len(kept)
    while size:
        before = len(kept)
        for stop in range(before, 0, -size):
            kept = fewer if suffice(fewer := kept[: max(stop - size, 0)] + kept[stop:]) else kept
        for name in dict.fromkeys(name for name, value, _ in kept if value is not None) if size == 1 else ():
            kept = fewer if suffice(fewer := [fact for fact in kept if fact[0] != name]) else kept
        # An estimate can need a fact that it did not need beside another, so go on until nothing goes.
        size = size // 2 or int(len(kept) < before)
    return _joined(kept)


def _joined(some: Sequence[_Fact]) -> Facts:
    facts: Facts = {}
    for name, value, fact in some:
        facts[name] = fact if value is None else facts.get(name, {}) | {value: fact}
    return facts

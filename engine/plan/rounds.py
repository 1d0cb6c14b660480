"""Orders the slots of a plan with lists, so that each member is gone through as few times as can be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from neurules.engine.plan.slots import Aggregate, Slot


def rounds(slots: Sequence[Slot], lists: Iterable[str]) -> Iterator[tuple[str, list[Slot]]]:
    """In each round come the case's slots, then those of each list. A total opens a new round."""
    levels: dict[int, int] = {}
    grouped: dict[tuple[int, str], list[Slot]] = defaultdict(list)
    for slot in slots:
        levels[slot.index] = max((levels.get(read, 0) for read in slot.reads), default=0)
        levels[slot.index] += type(slot) is Aggregate
        grouped[levels[slot.index], slot.home].append(slot)
    for level in range(max(levels.values(), default=0) + 1):
        yield from ((home, grouped[level, home]) for home in ("", *lists))

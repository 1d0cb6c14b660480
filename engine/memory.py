"""The working memory of one case."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache
from operator import ge, itemgetter
from typing import Any, Generic, TypeVar

from neurules.engine.models.protocol import Prediction
from neurules.engine.plan.exact import LARGEST, Span
from neurules.engine.plan.slots import Input, Pick, Slot

V = TypeVar("V")
MEMO_SIZE = 64


class WorkingMemory:
    """`states` has an entry a slot. `spans` and `predictions` have those of the slots that get one.

    `wanted` has the forecasts that are worth making, and `last_match` saves a matcher some work. `unlisted`
    has the unlisted values of open inputs, and `judged` the truth of each clause where doubt was traced.

    `members` has a memory for each member of each list, which holds the slots of the case too. Members of
    which nothing is given share one.
    """

    # Most cases need none of these, and a memory is made for every case.
    in_doubt = True  # false only while every slot that has been worked out has one region
    unlisted: Mapping[str, str] = {}
    judged: Mapping[int, Sequence[tuple[int, int, int]]] = {}
    predictions: Mapping[int, Prediction] = {}  # replaced, never changed
    wanted: Container[int] = ()
    members: Mapping[str, Sequence[WorkingMemory]] = {}
    last_match: tuple[object, tuple[int, ...], int, int] | None = None

    def __init__(self, states: list[int], spans: dict[int, Span | None]) -> None:
        self.states = states
        self.spans = spans

    def copy(self) -> WorkingMemory:
        twin = WorkingMemory(self.states.copy(), self.spans.copy())
        twin.predictions, twin.wanted, twin.last_match = self.predictions, self.wanted, self.last_match
        twin.unlisted = self.unlisted
        if self.members:
            twin.members = self.changed_members(WorkingMemory.copy)
        return twin

    def changed_members(
        self, change: Callable[[WorkingMemory], WorkingMemory]
    ) -> dict[str, list[WorkingMemory]]:
        return {home: list(map(cache(change), members)) for home, members in self.members.items()}

    def paired_members(
        self, other: WorkingMemory, home: str
    ) -> Iterable[tuple[WorkingMemory, WorkingMemory]]:
        """Each distinct memory of a member, with the same member's in another pass."""
        return dict(zip(self.members[home], other.members[home], strict=True)).items()

    def follow(self, case: WorkingMemory, own: Sequence[int]) -> None:
        """As a member's memory, takes over what is known of the case, and keeps its `own` slots."""
        states, earlier = case.states.copy(), self.states
        for slot in own:
            states[slot] = earlier[slot]
        self.states, self.wanted = states, case.wanted
        self.spans.update(case.spans)

    def has_settled(self, slots: Iterable[Slot]) -> bool:
        """Whether they all have one value, for every member."""
        if not self.members:
            return all(map(self.is_settled, slots))
        return all(one.is_settled(slot) for slot in slots for one in self.members.get(slot.home, [self]))

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "last_match": None}

    def mask(self, slot: Slot) -> int:
        return slot.mask(self.states[slot.index])

    def is_settled(self, slot: Slot) -> bool:
        """Whether the slot has one value. A number may vary within a region, or be too large to show."""
        if self.states[slot.index] >= slot.size:
            return type(slot) is Pick and self.has_no_conclusion(slot)
        if slot.cuts is None or type(slot) is Input or self.has_no_conclusion(slot):
            return True
        span = self.spans.get(slot.index)
        return span is not None and span[0] is span[1] and (type(span[0]) is str or abs(span[0]) <= LARGEST)

    def has_no_conclusion(self, slot: Slot) -> bool:
        if type(slot) is Pick and self.states[slot.reads[0]] == slot.hole:
            return True
        return slot.may_not_conclude and self.states[slot.index] == slot.size - 1


class Memo(dict[int, V], Generic[V]):
    """A small cache of a pure function. Threads may race in it, and at worst work something out twice."""

    __slots__ = ("_work_out",)

    def __init__(self, work_out: Callable[[int], V]) -> None:
        self._work_out = work_out

    def __missing__(self, key: int) -> V:
        if len(self) >= MEMO_SIZE:
            self.clear()
        value = self[key] = self._work_out(key)
        return value


class Lazy(dict[int, V], Generic[V]):
    """Works out an entry when it is first looked up, and keeps it."""

    def __init__(self, work_out: Callable[[int], V]) -> None:
        self._work_out = work_out

    def __missing__(self, key: int) -> V:
        return self.setdefault(key, self._work_out(key))


def getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, giving a tuple for one key or none too."""
    if len(keys) > 1:
        return itemgetter(*keys)
    return (lambda items: (items[keys[0]],)) if keys else (lambda items: ())


def doubt_test(slots: Sequence[Slot]) -> Callable[[list[int]], bool]:
    """Tells from the states whether one of these slots has more than one region."""
    divided = [slot for slot in slots if slot.size > 1 or type(slot) is Input]
    read, sizes = getter([slot.index for slot in divided]), [slot.size for slot in divided]
    return lambda states: any(map(ge, read(states), sizes))

"""From a caller's facts to working memory."""

from __future__ import annotations

import datetime
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, filterfalse
from operator import getitem
from typing import Any

from neurules.engine.memory import WorkingMemory, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.quantities import as_number, range_of
from neurules.engine.plan.slots import FALSE, TRUE, Forecast, Gated, Input, Operation, Pick
from neurules.engine.values import read_several, read_value, yes_or_no
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError, did_you_mean, listing
from neurules.kb.spelling import LARGEST_WHOLE, composed
from neurules.kb.statements import Kind, Variable


class Schema:
    """Knows which keys a case may have, and reads them.

    `variables` has the inputs by name, and `askable` the slots of each `any of` input by value. A value
    that only one of those has may also be a key of its own; `members` maps it to its slot.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.variables: dict[str, Variable] = {}
        self.slots: dict[str, Input] = {}
        self.askable: dict[str, dict[str, Input]] = {}
        for slot in sorted(plan.inputs, key=lambda slot: plan.positions[slot.variable.name]):
            name, value, _ = slot.subject or Subject("")
            self.variables[name] = slot.variable
            if value is None:
                self.slots[name] = slot
            else:
                self.askable.setdefault(name, {})[value] = slot
        uses = Counter(value for slots in self.askable.values() for value in slots)
        self.members = {
            value: slot
            for slots in self.askable.values()
            for value, slot in slots.items()
            if uses[value] == 1 and value not in plan.declarations
        }
        self.read_slots = [s for s in plan.needed if type(s) is Input and s.variable is not TODAY_INPUT]
        self._read_names = {slot.variable.name for slot in self.read_slots}
        self.codebooks = {name: _codebook(slot) for name, slot in self.slots.items() if slot.cuts is None}
        self._blank = [s.unknown if type(s) is Input else s.state(s.full) for s in plan.slots]

        # The usual case is quick: a look-up for each category, and a bisection for each number.
        named = [slot for slot in plan.inputs if slot.variable.kind in (Kind.ONE_OF, Kind.YES_NO)]
        self._counted = [slot for slot in plan.inputs if slot.variable.kind is Kind.NUMBER]
        self._names = [slot.variable.name for slot in named], [slot.variable.name for slot in self._counted]
        self._get_named, self._get_counted = map(getter, self._names)
        self._quick = frozenset(chain(*self._names))
        self._books = [self.codebooks[slot.variable.name] for slot in named]
        self._rest = self._blank[len(named) :]
        readers = (Gated, Operation, Pick, Forecast)
        calculated = {read for s in plan.slots if type(s) in readers for read in s.reads}
        self._numbers = [
            (
                s.index,
                int if s.variable.whole else float,
                max(range_of(s.variable)[0], -LARGEST_WHOLE),
                min(range_of(s.variable)[1], LARGEST_WHOLE),
                s.cuts,
                s.index in calculated,
            )
            for s in self._counted
        ]

    def read(self, facts: Mapping[str, Any]) -> tuple[WorkingMemory, tuple[Any, ...]]:
        """Working memory, and the numbers as given, for `fill_in`."""
        if type(facts) is not dict:
            facts = as_dict(facts)
        try:
            categories, numbers = self._get_named(facts), self._get_counted(facts)
            only_those = len(facts) == len(self._quick)
        except KeyError:
            categories, numbers = (tuple(map(facts.get, names)) for names in self._names)
            only_those = facts.keys() <= self._quick
        others = [] if only_those else list(filterfalse(self._quick.__contains__, facts))
        if others:
            if any(key != spelled_key(key) for key in others):
                return self.read(as_dict(facts))
            self.check_keys(facts, others)
        try:
            states = [*map(getitem, self._books, categories), *self._rest]
        except (KeyError, TypeError):
            states = self._blank.copy()
            others += self._names[0]
        memory = WorkingMemory(states, {})
        for (slot, usual, low, high, cuts, calculated), number in zip(self._numbers, numbers):  # noqa: B905
            if (type(number) is usual or type(number) is int) and low <= number <= high:
                states[slot] = bisect_right(cuts, number)  # type: ignore[arg-type]
                if calculated:
                    memory.spans[slot] = (float(number),) * 2
            elif number is not None:
                self._store(memory, self._plan.inputs[slot], number)
        for key in others:
            self._store_key(memory, key, facts.get(key))
        if self._plan.has_today and not memory.is_settled(self.slots[TODAY]):
            self._store(memory, self.slots[TODAY], datetime.date.today())
        return memory, numbers

    def fill_in(self, memory: WorkingMemory, numbers: tuple[Any, ...]) -> WorkingMemory:
        """A memory with the inputs of another, and with the value of every number among them."""
        count = len(self._plan.inputs)
        spans = {slot: span for slot, span in memory.spans.items() if slot < count}
        filled = WorkingMemory(memory.states[:count] + self._blank[count:], spans)
        filled.unlisted = memory.unlisted
        for slot, number in zip(self._counted, numbers, strict=True):
            self._store(filled, slot, number)
        return filled

    def check_keys(self, present: Collection[Any], keys: Iterable[Any], noun: str = "key") -> None:
        """Refuses keys for what rules conclude, and strange keys that may be an input mistyped."""
        strange = []
        for key in keys:
            if key in self.variables:
                twice = [
                    value for value in self.askable.get(key, ()) if value in self.members and value in present
                ]
                if twice:
                    raise FactError(f"'{key}' is given twice: under its own name, and as '{twice[0]}'.")
            elif key in self._plan.declarations:
                raise FactError(
                    f"'{key}' is worked out by rules, so it cannot be given. Leave that {noun} out."
                )
            elif key not in self.members:
                strange.append(key)
        if (
            strange
            and not all(map(present.__contains__, self._read_names))
            and (absent := self.absent(present))
        ):
            for key in strange[:100]:
                if hint := did_you_mean(key, absent):
                    raise FactError(f"'{key}' is not an input.{hint}")
            raise FactError(
                f"'{strange[0]}' is not an input.{did_you_mean(strange[0], self.variables)} Other {noun}s "
                f"are ignored only when every input that the rules read is there; absent: {listing(absent)}."
            )

    def absent(self, present: Collection[Any]) -> list[str]:
        """The inputs that the rules read and that no key gives."""
        absent: dict[str, None] = {}
        for slot in self.read_slots:
            name, value, _ = slot.subject or Subject("")
            if name not in present and not (value in self.members and value in present):
                by_value = any(
                    other in present for other in self.askable.get(name, ()) if other in self.members
                )
                absent[value if value in self.members and by_value else name] = None
        return list(absent)

    def _store_key(self, memory: WorkingMemory, key: str, given: Any) -> None:
        if key in self.slots:
            self._store(memory, self.slots[key], given)
        elif key in self.askable:
            for value, holds in read_several(self.variables[key], given, self.askable[key]).items():
                memory.states[self.askable[key][value].index] = TRUE if holds else FALSE
        elif key in self.members:
            truth = read_value(yes_or_no(self.members[key].variable, key), given)
            if truth is not None:
                memory.states[self.members[key].index] = TRUE if truth else FALSE

    def _store(self, memory: WorkingMemory, slot: Input, given: Any) -> None:
        if slot.cuts is None:
            memory.states[slot.index], unlisted = self.state_of(slot, given)
            if unlisted is not None:
                memory.unlisted = {**memory.unlisted, slot.variable.name: unlisted}
        elif (value := read_value(slot.variable, given)) is not None:
            number = as_number(value)
            memory.spans[slot.index] = number, number
            memory.states[slot.index] = bisect_right(slot.cuts, number)

    def state_of(self, slot: Input, given: Any) -> tuple[int, str | None]:
        """The state that a fact gives a category, and its text if it is not a listed value."""
        book = self.codebooks[slot.variable.name]
        value = given if type(given) is str and given in book else read_value(slot.variable, given)
        return (book[value], None) if value in book else (slot.size - 1, str(value))


def _codebook(slot: Input) -> dict[Any, int]:
    book: dict[Any, int] = {value: region for region, value in enumerate(slot.variable.choices)}
    truths = {True: TRUE, False: FALSE} if slot.variable.kind is Kind.YES_NO else {}
    return book | truths | {None: slot.unknown}


def as_dict(facts: Any) -> dict[str, Any]:
    if not hasattr(facts, "keys"):
        raise FactError(f"The facts of a case are a dict of name to value, not a {type(facts).__name__}.")
    return by_spelled_key(dict(facts))


def spelled_key(key: Any) -> Any:
    return composed(key) if isinstance(key, str) else key


def by_spelled_key(named: dict[Any, Any]) -> dict[Any, Any]:
    spelled = {spelled_key(key): value for key, value in named.items()}
    if len(spelled) < len(named):
        twice = next(key for key, count in Counter(map(spelled_key, named)).items() if count > 1)
        raise FactError(f"'{twice}' is given twice, with its accents typed in two ways.")
    return spelled

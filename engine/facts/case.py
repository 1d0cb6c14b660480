"""From one case's facts to working memory."""

from __future__ import annotations

import datetime
from bisect import bisect_right
from collections.abc import Mapping
from itertools import chain, filterfalse
from operator import getitem
from typing import Any

from neurules.engine.facts.schema import Schema, as_dict, spelled_key
from neurules.engine.facts.values import check_day, read_fact, read_several, read_value
from neurules.engine.memory import WorkingMemory, doubt_test, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import exact
from neurules.engine.plan.slots import FALSE, TRUE, Forecast, Gated, Input, Operation, Pick
from neurules.kb.conditions import TODAY
from neurules.kb.spelling import LARGEST_WHOLE
from neurules.kb.types import Number, Ordered


class CaseReader:
    """The usual case is quick: a look-up for each category, and a bisection for each number."""

    def __init__(self, plan: Plan, schema: Schema) -> None:
        self._plan = plan
        self._schema = schema
        self.codebooks = {name: _codebook(slot) for name, slot in schema.slots.items() if slot.type.choices}
        self._blank = [s.unknown if type(s) is Input else s.state(s.full) for s in plan.slots]
        named = [slot for slot in plan.inputs if slot.variable.name in self.codebooks]
        numbers = [(slot, slot.type) for slot in plan.inputs if isinstance(slot.type, Number)]
        self._counted = [slot for slot, _ in numbers]
        self._names = [slot.variable.name for slot in named], [slot.variable.name for slot in self._counted]
        self._get_named, self._get_counted = map(getter, self._names)
        self._quick = frozenset(chain(*self._names))
        self._books = [self.codebooks[slot.variable.name] for slot in named]
        self._listed = [
            {key: state for key, state in book.items() if key is not None} for book in self._books
        ]
        rest = [slot for slot in plan.inputs if slot.variable.name not in self._quick]
        self._had_gaps = False  # in the last case. It only picks the faster way to the same states
        self._rest_in_doubt = doubt_test(rest) if rest else None
        self._rest = self._blank[len(named) :]
        calculated = {
            read for s in plan.slots if type(s) in (Gated, Operation, Pick, Forecast) for read in s.reads
        }
        self._ranges = {
            slot.index: slot.span for slot in plan.inputs if slot.index in calculated and slot.span
        }
        self._numbers = [
            (s.index, int if number.whole else float, *safe_bounds(number), s.cuts, s.index in calculated)
            for s, number in numbers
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
            self._schema.check_keys(facts, others)
        try:
            books = self._books if (in_doubt := self._had_gaps and None in categories) else self._listed
            states, self._had_gaps = [*map(getitem, books, categories), *self._rest], in_doubt
        except (KeyError, TypeError, ValueError):
            states, in_doubt, self._had_gaps = self._slowly(categories, others), True, True
        memory = WorkingMemory(states, {**self._ranges})
        for (slot, usual, low, high, cuts, calculated), number in zip(self._numbers, numbers):  # noqa: B905
            if (type(number) is usual or type(number) is int) and low <= number <= high:
                states[slot] = bisect_right(cuts, number)  # type: ignore[arg-type]
                if calculated:
                    memory.spans[slot] = (exact(number),) * 2
            else:
                in_doubt = True
                if number is not None:
                    self._store(memory, self._plan.inputs[slot], number)
        for key in others:
            self._store_key(memory, key, facts.get(key))
        if self._plan.has_today:
            self._set_today(memory, self._schema.slots[TODAY])
        memory.in_doubt = in_doubt or (self._rest_in_doubt is not None and self._rest_in_doubt(states))
        return memory, numbers

    def _set_today(self, memory: WorkingMemory, clock: Input) -> None:
        if not memory.is_settled(clock):
            self._store(memory, clock, datetime.date.today())
        for slot in filter(memory.is_settled, self._schema.ending_today):
            day, today = (int((memory.spans[one.index] or (0,))[0]) for one in (slot, clock))
            check_day(slot.variable, day, today)

    def _slowly(self, categories: tuple[Any, ...], others: list[str]) -> list[int]:
        """The states where some category is unknown. If one is not spelled as listed, all join `others`."""
        try:
            return [*map(getitem, self._books, categories), *self._rest]
        except (KeyError, TypeError):
            others += self._names[0]
            return self._blank.copy()

    def fill_in(self, memory: WorkingMemory, numbers: tuple[Any, ...]) -> WorkingMemory:
        """A memory with the inputs of another, and with the value of every number among them."""
        count = len(self._plan.inputs)
        spans = {slot: span for slot, span in memory.spans.items() if slot < count}
        filled = WorkingMemory(memory.states[:count] + self._blank[count:], spans)
        filled.unlisted = memory.unlisted
        for slot, number in zip(self._counted, numbers, strict=True):
            self._store(filled, slot, number)
        return filled

    def _store_key(self, memory: WorkingMemory, key: str, given: Any) -> None:
        schema = self._schema
        if key in schema.slots:
            self._store(memory, schema.slots[key], given)
        elif key in schema.askable:
            for value, holds in read_several(schema.variables[key], given, schema.askable[key]).items():
                memory.states[schema.askable[key][value].index] = TRUE if holds else FALSE
        elif key in schema.members and (truth := read_value(schema.keys[key], given)) is not None:
            memory.states[schema.members[key].index] = TRUE if truth else FALSE

    def _store(self, memory: WorkingMemory, slot: Input, given: Any) -> None:
        if slot.cuts is None:
            memory.states[slot.index], unlisted = self.state_of(slot, given)
            if unlisted is not None:
                memory.unlisted = {**memory.unlisted, slot.variable.name: unlisted}
        elif (fact := read_fact(slot.variable, given)) is not None:
            memory.spans[slot.index] = (exact(fact) if slot.type.ordered else fact,) * 2
            memory.states[slot.index] = bisect_right(slot.cuts, fact)

    def state_of(self, slot: Input, given: Any) -> tuple[int, str | None]:
        """The state that a fact gives a category or a text, and its text if it is not a listed value."""
        if slot.cuts is not None:
            is_plain = type(given) is str and given.isascii() and given.strip()
            text = given if is_plain else read_value(slot.variable, given)
            return slot.unknown if text is None else bisect_right(slot.cuts, text), text
        book = self.codebooks[slot.variable.name]
        value = given if type(given) is str and given in book else read_value(slot.variable, given)
        return (book[value], None) if value in book else (slot.size - 1, str(value))


def _codebook(slot: Input) -> dict[Any, int]:
    book: dict[Any, int] = {value: region for region, value in enumerate(slot.type.choices)}
    return book | {slot.type.decode(region): region for region in book.values()} | {None: slot.unknown}


def safe_bounds(number: Ordered) -> tuple[float, float]:
    """Within these, a number needs no closer look."""
    low, high = number.bounds()
    return max(low, -LARGEST_WHOLE), min(high, LARGEST_WHOLE)

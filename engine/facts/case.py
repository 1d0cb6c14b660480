"""From one case's facts to working memory."""

from __future__ import annotations

import datetime
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, filterfalse
from operator import getitem
from typing import Any

from neurules.engine.facts.members import nested, of_member
from neurules.engine.facts.schema import Schema, as_dict, spelled_key
from neurules.engine.facts.values import check_day, read_fact, read_several, read_value
from neurules.engine.memory import WorkingMemory, doubt_test, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import exact
from neurules.engine.plan.slots import FALSE, TRUE, Aggregate, Forecast, Gated, Input, Operation, Pick
from neurules.kb.analysis.lists import member_key
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError
from neurules.kb.spelling import LARGEST_WHOLE, short
from neurules.kb.types import MOST_MEMBERS, Members, Number, Ordered


class Reader:
    """Stores facts one at a time: those of a case, or of a member of one list."""

    def __init__(self, plan: Plan, schema: Schema) -> None:
        self._plan = plan
        self._schema = schema
        self.codebooks = {name: _codebook(slot) for name, slot in schema.slots.items() if slot.type.choices}
        self._blank = [s.unknown if type(s) is Input else s.state(s.full) for s in plan.slots]
        calculating = (Gated, Operation, Pick, Forecast, Aggregate)
        self._calculated = {read for slot in plan.slots if type(slot) in calculating for read in slot.reads}
        self._ranges = {s.index: s.span for s in schema.inputs if s.index in self._calculated and s.span}

    def blank(self) -> WorkingMemory:
        return WorkingMemory(self._blank.copy(), {**self._ranges})

    def one_by_one(self, facts: Mapping[str, Any], today: float | None) -> WorkingMemory:
        """Its `FactError` lists every bad fact."""
        memory, schema, faults = self.blank(), self._schema, dict[str, str]()
        for key, given in as_dict(facts).items():
            try:
                if key not in schema.slots:
                    schema.check_keys(facts, [key])
                self._store_key(memory, key, given)
                if (
                    today
                    and (slot := schema.slots.get(key))
                    and slot.type.ends_today
                    and memory.is_settled(slot)
                ):
                    check_day(slot.variable, _day(memory, slot), today)
            except FactError as error:
                faults[str(key)] = str(error).replace(f"'{schema.home}.{key}", f"'{key}", bool(schema.home))
        if faults:
            raise FactError.of(faults)
        return memory

    def _only_inputs(self, memory: WorkingMemory) -> WorkingMemory:
        count = len(self._plan.inputs)
        spans = {slot: span for slot, span in memory.spans.items() if slot < count}
        inputs = WorkingMemory(memory.states[:count] + self._blank[count:], spans)
        inputs.unlisted = memory.unlisted
        return inputs

    def _store_key(self, memory: WorkingMemory, key: str, given: Any) -> None:
        schema = self._schema
        if key in schema.slots:
            self._store(memory, schema.slots[key], given)
        elif key in schema.askable:
            for value, holds in read_several(schema.variables[key], given, schema.askable[key]).items():
                memory.states[schema.askable[key][value].index] = TRUE if holds else FALSE
        elif key in schema.by_value and (truth := read_value(schema.keys[key], given)) is not None:
            memory.states[schema.by_value[key].index] = TRUE if truth else FALSE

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
        book = self.codebooks[short(slot.variable.name)]
        value = given if type(given) is str and given in book else read_value(slot.variable, given)
        return (book[value], None) if value in book else (slot.size - 1, str(value))


class CaseReader(Reader):
    """The usual case is quick: a look-up for each category, and a bisection for each number."""

    def __init__(self, plan: Plan, schema: Schema) -> None:
        super().__init__(plan, schema)
        self.lists = {home: Reader(plan, own) for home, own in schema.lists.items()}
        named = [slot for slot in schema.inputs if slot.variable.name in self.codebooks]
        numbers = [(slot, slot.type) for slot in schema.inputs if isinstance(slot.type, Number)]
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
        self._numbers = [
            (
                s.index,
                int if number.whole else float,
                *safe_bounds(number),
                s.cuts,
                s.index in self._calculated,
            )
            for s, number in numbers
        ]

    def read(self, facts: Mapping[str, Any]) -> tuple[WorkingMemory, tuple[Any, ...]]:
        """Working memory, and the numbers as given, for `fill_in`."""
        if type(facts) is not dict:
            facts = as_dict(facts)
        try:
            return self._with_members(facts) if self.lists else self._read(facts)
        except FactError as error:
            faults = self._faults(facts)
            raise (FactError.of(faults) if faults else error) from None

    def _with_members(self, facts: dict[str, Any]) -> tuple[WorkingMemory, tuple[Any, ...]]:
        own, lists = nested(self._schema, as_dict(facts))
        memory, numbers = self._read(own)
        today = _day(memory, self._schema.slots[TODAY]) if self._plan.has_today else None
        memory.members = members = {}
        for home, reader in self.lists.items():
            given, blank = lists[home], reader.blank()
            members[home] = (
                [blank] if given is None else [reader.one_by_one(m, today) if m else blank for m in given]
            )
        return memory, numbers

    def _faults(self, facts: dict[str, Any]) -> dict[str, str]:
        """Of every bad fact, by its name."""
        schema, faults, today = self._schema, dict[str, str](), None
        with suppress(FactError):
            if self._plan.has_today:
                today = read_fact(TODAY_INPUT, facts.get(TODAY)) or datetime.date.today().toordinal()
        flat = {
            key: found[0]
            for key in facts
            if key not in schema.keys and (found := member_key(key, self.lists))
        }
        try:
            self.one_by_one(
                {k: None if k in self.lists else v for k, v in facts.items() if k not in flat}, today
            )
        except FactError as error:
            faults |= error.faults
        for home, reader in self.lists.items():
            try:
                members = nested(schema, {k: v for k, v in facts.items() if flat.get(k, k) == home})[1][home]
            except FactError as error:
                members, faults = None, faults | error.faults
            for number, member in enumerate(members or (), 1):
                try:
                    reader.one_by_one(member, today)
                except FactError as error:
                    faults |= of_member(error, home, number).faults
        return faults

    def _read(self, facts: dict[str, Any]) -> tuple[WorkingMemory, tuple[Any, ...]]:
        try:
            categories, numbers = self._get_named(facts), self._get_counted(facts)
            only_those = len(facts) == len(self._quick)
        except KeyError:
            categories, numbers = (tuple(map(facts.get, names)) for names in self._names)
            only_those = facts.keys() <= self._quick
        others = [] if only_those else list(filterfalse(self._quick.__contains__, facts))
        if others:
            if any(key != spelled_key(key) for key in others):
                return self._read(as_dict(facts))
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
            check_day(slot.variable, _day(memory, slot), _day(memory, clock))

    def _slowly(self, categories: tuple[Any, ...], others: list[str]) -> list[int]:
        """The states where some category is unknown. If one is not spelled as listed, all join `others`."""
        try:
            return [*map(getitem, self._books, categories), *self._rest]
        except (KeyError, TypeError):
            others += self._names[0]
            return self._blank.copy()

    def fill_in(self, memory: WorkingMemory, numbers: tuple[Any, ...]) -> WorkingMemory:
        """A memory with the inputs of another, and with the value of every number among them."""
        filled = self._only_inputs(memory)
        filled.members = memory.changed_members(self._only_inputs)
        for slot, number in zip(self._counted, numbers, strict=True):
            self._store(filled, slot, number)
        return filled


def _day(memory: WorkingMemory, slot: Input) -> int:
    return int((memory.spans[slot.index] or (0,))[0])


def _codebook(slot: Input) -> dict[Any, int]:
    book: dict[Any, int] = {value: region for region, value in enumerate(slot.type.choices)}
    return book | {slot.type.decode(region): region for region in book.values()} | {None: slot.unknown}


def safe_bounds(number: Ordered) -> tuple[float, float]:
    """Within these, a number needs no closer look."""
    low, high = number.bounds()
    return max(low, -LARGEST_WHOLE), min(high, MOST_MEMBERS if isinstance(number, Members) else LARGEST_WHOLE)

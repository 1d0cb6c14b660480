"""Writes the part of a generated function that reads facts. Slot 7's is `s7`, its region, or else `x7`."""

from __future__ import annotations

import datetime
from functools import partial

from neurules.engine.facts.case import Reader, safe_bounds
from neurules.engine.facts.schema import Schema
from neurules.engine.facts.values import check_day, read_fact, read_several
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import FALSE, TRUE, Input
from neurules.engine.single.coding import CodeKit
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import TODAY
from neurules.kb.types import DATE, Members, Ordered

MOST_MEMBERS = 1_000  # past this, columns are the faster


def fact_of(slot: Input) -> str:
    return f"{'s' if slot.cuts is None else 'x'}{slot.index}"


class FactWriter:
    """Reads the dict called `facts`, or for a list, the one called `member`."""

    def __init__(self, kit: CodeKit, plan: Plan, schema: Schema, reader: Reader) -> None:
        self._write, self._name = kit.write, kit.name
        self._plan, self._schema, self._reader = plan, schema, reader
        self._dict = "member" if schema.home else "facts"
        self._needed = {slot.index for slot in plan.needed} - {slot.given for slot in plan.gated_inputs}

    def write(self) -> None:
        plan, schema, write, name, facts = self._plan, self._schema, self._write, self._name, self._dict
        known, are_ignored = name(frozenset(schema.variables)), name(schema.are_ignored)
        write(f"if not ({known}.issuperset({facts}) or {are_ignored}({facts})): return")
        if plan.has_today and not schema.home:
            write(
                f"if facts.get({name(TODAY)}) is None: facts[{name(TODAY)}] = {name(datetime.date.today)}()"
            )
        for key, slot in schema.slots.items():
            (self._list if isinstance(slot.type, Members) else self._fact)(key, slot)
        for key in schema.askable:
            self._several(key)
        for slot in schema.ending_today:
            day, today = fact_of(slot), f"x{plan.slot_of[Subject(TODAY)].index}"
            write(f"if {day} is not None: {name(partial(check_day, slot.variable))}({day}, {today})")

    def _list(self, key: str, slot: Input) -> None:
        """Its members are copied into `given7`."""
        assert isinstance(slot.type, Members)
        (low, high), given = slot.type.bounds(), f"given{slot.index}"
        self._write(
            f"{given} = facts[{self._name(key)}]",
            f"if type({given}) is not list and type({given}) is not tuple: return",
            f"if not {int(low)} <= len({given}) <= {int(min(high, MOST_MEMBERS))}: return",
            f"{given} = facts[{self._name(key)}] = [*map(dict.copy, {given})]",
        )

    def _several(self, key: str) -> None:
        write, name, slots = self._write, self._name, self._schema.askable[key]
        entry = f"{self._dict}[{name(key)}]"
        write(f"told = {self._dict}.get({name(key)})")
        usual, listed = name((list, set, tuple, frozenset)), name(frozenset(slots))
        write(
            f"if type(told) in {usual} and {listed}.issuperset(told):",
            f"    told = {entry} = frozenset(told)",
        )
        write(*(f"    s{s.index} = {TRUE} if {name(v)} in told else {FALSE}" for v, s in slots.items()))
        read = name(partial(read_several, self._schema.variables[key], askable=slots))
        write("else:", f"    told = {entry} = {read}(told)")
        for value, slot in slots.items():
            truth = f"told[{name(value)}]" if slot.index in self._needed else f"told.get({name(value)})"
            write(f"    s{slot.index} = {name({True: TRUE, False: FALSE, None: None})}[{truth}]")

    def _fact(self, key: str, slot: Input) -> None:
        write, name, own = self._write, self._name, slot.type
        fact, is_needed = fact_of(slot), slot.index in self._needed
        given = self._dict + ("[{}]" if is_needed else ".get({})").format(name(key))
        if slot.cuts is None:
            book = self._reader.codebooks[key] | {None: None}
            write(
                f"{fact} = {name({k: s for k, s in book.items() if s is not None or not is_needed})}[{given}]"
            )
            return
        write(f"{fact} = {given}")
        usual, convert = f"type({fact}) is str and {fact}.isascii() and {fact}.strip()", ""
        if isinstance(own, Ordered):
            low, high = map(name, safe_bounds(own))
            kinds = "type({0}) is int" if own.whole else "(type({0}) is float or type({0}) is int)"
            if own.name == DATE.name:
                kinds, convert = f"type({{0}}) is {name(datetime.date)}", ".toordinal()"
            usual = f"{kinds.format(fact)} and {low} <= {fact}{convert} <= {high}"
        slowly = f"{name(partial(read_fact, slot.variable))}({fact})"
        write(f"if {usual}: {f'{fact} = {fact}{convert}' if convert else 'pass'}")
        write(f"elif {fact} is None or ({fact} := {slowly}) is None: {'return' if is_needed else 'pass'}")

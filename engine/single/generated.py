"""Writes a plan as one Python function, for cases that have every fact that is needed.

The source is made of the plan's own numbers alone. Names and texts reach it as objects, never as code.
Whatever is out of the ordinary makes the function give None, and the two passes then take the case.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, assert_never

from gmpy2 import mpq

from neurules.engine.facts.case import CaseReader
from neurules.engine.facts.schema import Schema
from neurules.engine.facts.values import text_of
from neurules.engine.plan.arithmetic import AT_A_POINT, ON_TEXTS
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import DIGITS, LARGEST, MOST_GROWTH, exact
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.rounds import rounds
from neurules.engine.plan.slots import (
    AT,
    FALSE,
    TRUE,
    Absence,
    Aggregate,
    Chance,
    Clause,
    Decision,
    Forecast,
    Gated,
    Input,
    LeastCost,
    Operation,
    Pick,
    Points,
    Slot,
    Test,
    WeightedSum,
    runs_in,
)
from neurules.engine.single.coding import Code, CodeKit
from neurules.engine.single.reading import FactWriter, fact_of
from neurules.engine.verdicts import stored
from neurules.kb.conditions import SUM
from neurules.kb.errors import FactError
from neurules.kb.spelling import short
from neurules.kb.types import TEXT, Number

AMOUNT_SCALE, RATE_SCALE = 1_000, 100_000  # a fact with more decimals is a fraction, which is slower
MOST_RUNS = 3  # of regions, for a test to be written as comparisons
MOST_SLOTS = 5_000
FEW_FACTS = 8
_FAR = 2**62  # a long fraction is compared with this much sooner than with `LARGEST`
DEEPEST = 16  # of the steps in one expression
FREE_TESTS, TESTS_AN_OPERATION = 600, 150  # past these, the matcher is the faster

Complete = Callable[[dict[str, Any]], dict[str, Any] | None]
"""Gives the value of each output. It may replace a fact with its plain form, and adds today's date."""


def is_worth_generating(plan: Plan) -> bool:
    slots = plan.needed
    clauses = (c for s in slots if type(s) is Decision and type(s.clauses) is not Keyed for c in s.clauses)
    tests = sum(
        3 * len(clause.weighted.shares) if clause.weighted else len(clause.tests) for clause in clauses
    )
    steps = sum(type(slot) in (Operation, Pick, Points, Gated, Aggregate) for slot in slots)
    is_small = (
        len(slots) + len(plan.inputs) <= MOST_SLOTS and tests <= FREE_TESTS + TESTS_AN_OPERATION * steps
    )
    return is_small and bool(plan.goals) and not any(type(slot) is Forecast for slot in slots)


def generate(plan: Plan, schema: Schema, reader: CaseReader) -> Complete:
    return _Writer(plan, schema, reader).function()


def _value(slot: Slot, scale: int, scaled: Any) -> Any:
    number = mpq(scaled, scale)
    if not -_FAR < number < _FAR and abs(number) > LARGEST:
        raise OverflowError
    return slot.type.decode(stored(slot, number))


def _steps_with_one_use(plan: Plan) -> set[int]:
    """These are written where they are used, so that a formula which is not chosen takes no time."""
    uses = Counter(read for slot in plan.needed for read in slot.reads)
    depths: dict[int, int] = {}
    for slot in reversed(plan.needed):
        depth = depths.get(slot.index, 0) + 1
        for read in (plan.slots[read] for read in slot.reads if type(slot) in (Operation, Pick)):
            if (
                type(read) is Operation
                and uses[read.index] == 1
                and not (read.subject or read.edges)
                and depth < DEEPEST
            ):
                depths[read.index] = depth
    return set(depths)


class _Writer:
    """Slot 7 has its region in `s7`, or its value in `v7`, or as a fact in `x7`. `n7` is "does not apply"."""

    def __init__(self, plan: Plan, schema: Schema, reader: CaseReader) -> None:
        self._plan, self._schema, self._reader = plan, schema, reader
        self._kit = CodeKit(any(slot.is_rounded and getattr(slot, "constant", None) for slot in plan.slots))
        self._write, self._name = self._kit.write, self._kit.name
        self._values: dict[int, Any] = {}  # a `Code`, or an exact constant
        self._put_off = _steps_with_one_use(plan)
        self._facts_of: dict[str, str] = {}  # for each list, the names of a member's facts
        reads = (
            s.reads if type(s) in (Operation, Pick, Gated) else (s.term,) if type(s) is Aggregate else ()
            for s in plan.needed
        )
        self._numbers = {read for read in chain.from_iterable(reads) if plan.slots[read].cuts is not None}

    def function(self) -> Complete:
        plan, write = self._plan, self._write
        FactWriter(self._kit, plan, self._schema, self._reader).write()
        for home in plan.base.lists:
            self._read_members(home)
        for slots in (slots for home, slots in rounds(plan.needed, ()) if not home):
            for home in plan.base.lists:
                self._totals(home, [s for s in slots if type(s) is Aggregate and s.source.over == home])
            self._work_out_all(slots)
        outputs = [f"{self._name(name)}: {self._output(name)}" for name in plan.base.outputs]
        for home in (home for home in plan.base.lists if plan.base.outputs_of(home)):
            write(f"{(found := f'outputs{plan.size_of(home).index}')} = []")
            with self._for_each(home, [goal for goal in plan.goals if goal.home == home]):
                own = [f"{self._name(short(n))}: {self._output(n)}" for n in plan.base.outputs_of(home)]
                write(f"{found}.append({{{', '.join(own)}}})")
            outputs.append(f"{self._name(home)}: tuple({found})")
        write(f"return {{{', '.join(outputs)}}}")
        generated: Complete = self._kit.function("facts", (ArithmeticError, TypeError, KeyError, FactError))
        return generated

    def _work_out_all(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            if type(slot) is Input and slot.index in self._numbers and not slot.home:
                self._scale(slot)
            elif slot.index not in self._put_off:
                self._work_out(slot)

    # Lists

    def _read_members(self, home: str) -> None:
        """Leaves a tuple for each member in `members7`."""
        size, schema = self._plan.size_of(home).index, self._schema.lists[home]
        with self._kit.aside() as body:
            FactWriter(self._kit, self._plan, schema, self._reader.lists[home]).write()
            scaled = [slot for slot in schema.inputs if slot.index in self._numbers]
            for slot in scaled:
                self._scale(slot)
            names = [*map(fact_of, schema.read_slots), *(f"v{slot.index}" for slot in scaled)]
            self._facts_of[home] = f"({''.join(f'{name}, ' for name in names)})"
            self._write(f"members{size}.append({self._facts_of[home]})")
        self._write(f"members{size} = []", f"for member in given{size}:", *body)

    @contextmanager
    def _for_each(self, home: str, wanted: Iterable[Slot]) -> Iterator[None]:
        """A loop that works out some slots of each member. What earlier loops worked out is not kept."""
        slots, own = self._plan.slots, {slot.index for slot in wanted if slot.home}
        for slot in reversed(slots):
            if slot.index in own:
                own.update(read for read in slot.reads if slots[read].home)
        with self._kit.aside() as body:
            self._work_out_all(slots[index] for index in sorted(own))
            yield
        self._write(f"for {self._facts_of[home]} in members{self._plan.size_of(home).index}:", *body)

    def _totals(self, home: str, totals: Sequence[Aggregate]) -> None:
        if not totals:
            return
        self._write(*(f"v{total.index} = {0 if total.operator == SUM else []}" for total in totals))
        with self._for_each(home, (self._plan.slots[read] for total in totals for read in total.reads)):
            for total in totals:
                value, term = f"v{total.index}", self._kit.term(self._value_of(total.term))
                self._values[total.index] = Code(self._kit, value, term.scale)
                if total.operator == SUM:
                    with self._kit.or_none(value):
                        self._write(f"{value} += {term.text}")
                else:
                    self._write(
                        f"if {self._test(total.where) if total.where else True}: {value}.append({term.text})"
                    )
        for total in (total for total in totals if total.operator != SUM):
            with self._kit.or_none(value := f"v{total.index}"):
                self._write(f"{value} = {total.operator}({value}, default=None)")

    # Numbers

    def _scale(self, slot: Input) -> None:
        fact, value, scale = f"x{slot.index}", f"v{slot.index}", 1
        line = f"{value} = int({fact})" if slot.type.ordered else f"{value} = {fact}"
        if isinstance(slot.type, Number) and not slot.type.whole:
            scale = RATE_SCALE if max(map(abs, slot.type.bounds())) <= 1 else AMOUNT_SCALE
            scaled = f"({value} := {self._name(math.floor)}({fact} * {scale}.0 + 0.5))"
            is_exact = f"-1e9 < {fact} < 1e9 and {scaled} / {scale} == {fact}"
            line = f"if not ({is_exact}): {value} = {self._name(exact)}({fact}) * {scale}"
        with self._kit.or_none(value):
            self._write(line)
        self._values[slot.index] = Code(self._kit, value, scale)

    def _value_of(self, index: int) -> Any:
        slot = self._plan.slots[index]
        return (
            self._operation(slot)
            if index in self._put_off and type(slot) is Operation
            else self._values[index]
        )

    # Conditions

    def _test(self, test: Test) -> str:
        slot, mask = self._plan.slots[test.slot], test.mask
        if slot.cuts is None:
            state, others = f"s{slot.index}", slot.full & ~mask
            if mask.bit_count() == 1 or others.bit_count() == 1:
                single = mask if mask.bit_count() == 1 else others
                return f"{state} {'==' if single == mask else '!='} {single.bit_length() - 1}"
            return f"{self._name(mask)} >> {state} & 1"
        regions = len(slot.edges) + 1
        runs = list(runs_in(mask & (1 << regions) - 1))
        if len(runs) > MOST_RUNS:
            place = f"x{slot.index}" if type(slot) is Input else f"({self._exact(slot.index)}, {AT})"
            edges = self._name(slot.cuts if type(slot) is Input else slot.edges)
            holds = f"{self._name(mask)} >> {self._name(bisect_right)}({edges}, {place}) & 1"
        else:
            ends = ([(first - 1, ""), (past - 1, "not ")] for first, past in runs)
            tests = (
                [sign + self._beyond(slot, at) for at, sign in end if 0 <= at < regions - 1] for end in ends
            )
            holds = " or ".join(" and ".join(both) or "True" for both in tests) or "False"
        return (
            f"({mask >> regions & 1} if n{slot.index} else {holds})"
            if slot.may_not_conclude
            else f"({holds})"
        )

    def _beyond(self, slot: Slot, edge: int) -> str:
        if type(slot) is Input or slot.type == TEXT:
            value = f"x{slot.index}" if type(slot) is Input else self._exact(slot.index)
            return f"{value} >= {self._name((slot.cuts or [])[edge])}"
        place, side = slot.edges[edge]
        one, other, _ = self._kit.aligned(self._values[slot.index], place)
        return f"{one} {'>=' if side == AT else '>'} {other}"

    def _exact(self, index: int) -> str:
        value = self._value_of(index)
        if self._plan.slots[index].type == TEXT:
            return value.text if isinstance(value, Code) else self._name(value)
        return self._kit.fraction(value)

    def _sum(self, weighted: WeightedSum) -> str:
        tests = (
            (Test(share.slot, mask), factor) for share in weighted.shares for mask, factor in share.terms
        )
        terms = [str(weighted.bias), *(f"({factor} if {self._test(test)} else 0)" for test, factor in tests)]
        return f"({' + '.join(terms)})" if len(terms) < 50 else f"sum(({', '.join(terms)}))"

    def _holds(self, clause: Clause) -> str:
        if clause.weighted:
            return f"{self._sum(clause.weighted)} > 0"
        return " and ".join(map(self._test, clause.tests)) or "True"

    def _first_of(self, target: str, ways: Iterable[tuple[str, object]], otherwise: object) -> None:
        """Flat, as Python nests each `elif` in the one before."""
        lines = [f"    if {test}: {target} = {value}; break" for test, value in ways]
        self._write("while True:", *lines, f"    {target} = {otherwise}; break")

    # Slots

    def _work_out(self, slot: Slot) -> None:
        match slot:
            case Input() | Aggregate():
                pass
            case Decision(clauses=Keyed() as keyed):
                self._look_up(slot, keyed)
            case Decision():
                self._first_of(
                    f"s{slot.index}", [(self._holds(c), c.region) for c in slot.clauses], slot.fallback
                )
            case Operation():
                self._settle(slot)
            case Points():
                self._write(f"v{slot.index} = {self._sum(slot.weighted)}")
                self._values[slot.index] = Code(self._kit, f"v{slot.index}", slot.weighted.scale)
            case Pick():
                self._pick(slot)
            case Gated():
                self._gated(slot)
            case Absence():
                self._write(f"s{slot.index} = {FALSE}" if slot.reads else "return")
            case Forecast() | Chance() | LeastCost():
                raise TypeError("Models are not generated.")
            case _:
                assert_never(slot)

    def _look_up(self, slot: Decision, keyed: Keyed) -> None:
        key, name, state = self._plan.slots[keyed.key], self._name, f"s{slot.index}"
        region = (
            f"s{key.index}" if key.cuts is None else f"{name(bisect_right)}({name(key.cuts)}, x{key.index})"
        )
        at_once = name([*map(keyed.at_once.get, range(key.size))])
        self._write(f"{state} = {at_once}[key := {region}]", f"if {state} is None:")
        if len(keyed.other_tests) > FREE_TESTS:
            self._write("    return")
            return
        truths = ", ".join(self._holds(Clause(tests, 0)) for tests in keyed.other_tests)
        codes = {tests: code for code, tests in enumerate(keyed.other_tests)}
        rows = [(codes[row.tests], row.region) for row in keyed.rows]

        def first(key: int, truths: Sequence[object]) -> int:
            return next((rows[at][1] for at in keyed.places(key) if truths[rows[at][0]]), slot.fallback)

        self._write(f"    {state} = {name(first)}(key, ({truths},))")

    def _settle(self, slot: Operation) -> None:
        if slot.constant:
            self._values[slot.index] = slot.constant[0]
            return
        with self._kit.or_none(value := f"v{slot.index}"):
            term = self._operation(slot)
            self._write(f"{value} = {term.text}")
        self._values[slot.index] = Code(self._kit, value, term.scale)

    def _operation(self, slot: Operation) -> Any:
        kit, name = self._kit, self._name
        if slot.constant:
            return slot.constant[0]
        if slot.operator == "text":
            read = self._plan.slots[slot.reads[0]]
            return Code(kit, f"{name([*map(text_of, read.values[:-1]), None])}[s{read.index}]")
        if slot.operator in ON_TEXTS:
            one, other = map(self._exact, slot.reads)
            return Code(kit, f"{name(ON_TEXTS[slot.operator])}({one} + {name('')}, {other} + {name('')})")
        operands = list(map(self._value_of, slot.reads))
        if slot.operator == "same":
            return operands[0]
        if not any(isinstance(operand, Code) for operand in operands):  # constants that fail
            return Code(kit, name(None))
        if slot.operator not in ("+", "-", "*", "/"):  # the others use an operand more than once
            operands = [Code(kit, kit.kept(o.text), o.scale) if isinstance(o, Code) else o for o in operands]
        term = kit.term(AT_A_POINT[slot.operator](kit, *operands))
        # A power limits itself, and a few more facts add little to a number that has been limited.
        *others, longest = sorted(self._plan.slots[read].growth for read in slot.reads)
        is_bounded = slot.operator == "^" or (longest >= MOST_GROWTH and sum(others) <= FEW_FACTS)
        return kit.limited(term) if slot.growth >= MOST_GROWTH and not is_bounded else term

    def _scaled(self, slot: Slot, values: Sequence[Any]) -> tuple[list[Any], int]:
        """Constants as objects and terms as source, all on one scale."""
        if slot.type == TEXT:
            return [value.text if isinstance(value, Code) else value for value in values], 1
        scale = math.lcm(*{v.scale if isinstance(v, Code) else int(v.denominator) for v in values})
        return [value.at(scale) if isinstance(value, Code) else int(value * scale) for value in values], scale

    def _pick(self, slot: Pick) -> None:
        which, count = f"s{slot.reads[0]}", len(slot.constants)
        formulas, blocks, value = [], [], f"v{slot.index}"
        for read in slot.reads[1:]:
            with self._kit.aside() as block:
                formulas.append(self._value_of(read))
            blocks.append(block)
        options, scale = self._scaled(slot, [*slot.constants, *formulas])
        with self._kit.or_none(value):
            self._write(f"{value} = {self._name([*options[:count], *[None] * (len(formulas) + 2)])}[{which}]")
            for region, (formula, block) in enumerate(zip(formulas, blocks, strict=True), count):
                option = options[region] if isinstance(formula, Code) else self._name(options[region])
                self._write(f"if {which} == {region}:", *block, f"    {value} = {option}")
        self._write(*[f"n{slot.index} = {which} == {slot.hole + 1}"] * slot.may_not_conclude)
        self._values[slot.index] = Code(self._kit, value, scale)

    def _gated(self, slot: Gated) -> None:
        own, given, default = slot.index, slot.given, slot.default and slot.default[0]
        if slot.cuts is None:
            self._write(f"s{own} = s{given} if {self._test(slot.gate)} else {slot.fallback}")
            self._write(f"if s{own} is None: return")
            return
        (fact, *rest), scale = self._scaled(slot, [self._value_of(given), *[default] * bool(slot.default)])
        self._write(f"n{own} = not ({self._test(slot.gate)})", f"if not n{own} and x{given} is None: return")
        self._write(f"v{own} = {self._name(rest[0] if rest else None)} if n{own} else {fact}")
        self._values[own] = Code(self._kit, f"v{own}", scale)

    # Outputs

    def _output(self, name: str) -> str:
        slots = [self._plan.slot_of[subject] for subject in self._plan.graph.subjects(name)]
        slot, members = slots[0], [slot.subject.value for slot in slots if slot.subject]
        if members[0] is not None:
            self._write(*[f"if s{slot.index} == {slot.size - 1}: return"] * slot.may_not_conclude)
            self._write(f"held{slot.index} = []")
            self._write(
                *(
                    f"if s{s.index} == {TRUE}: held{slot.index}.append({self._name(v)})"
                    for s, v in zip(slots, members, strict=True)
                )
            )
            return f"frozenset(held{slot.index})"
        if slot.cuts is None:
            return f"{self._name(slot.values)}[s{slot.index}]"
        if slot.type == TEXT:
            value = f"{self._exact(slot.index)} + {self._name('')}"
        else:
            term = self._kit.term(self._value_of(slot.index))
            text, scale = term.text, term.scale
            value = f"{self._name(partial(_value, slot, scale))}({text})"
            places = next((places for places in range(DIGITS) if not 10**places % scale), None)
            if isinstance(slot.type, Number) and places is not None:  # short enough to be shown as it is
                most = 10 ** (DIGITS - places) * scale
                plain = f"({text} / {scale} if {text} % {scale} else {text} // {scale})"
                value = f"{plain} if type({text}) is int and -{most} < {text} < {most} else {value}"
        if type(slot) is Pick:
            return f"(None if s{slot.reads[0]} >= {slot.hole} else {value})"
        return f"({value})"

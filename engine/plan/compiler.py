"""Compiles a knowledge base to a plan, in the order that its dependency graph gives."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache, cached_property
from itertools import chain, groupby
from typing import Any, TypeVar

from neurules.engine.models.protocol import ModelLoader
from neurules.engine.plan.arithmetic import hull
from neurules.engine.plan.forecasts import as_model, choice_slot, forecast_slot, risk_slot
from neurules.engine.plan.keyed import Keyed, key_of, rows_of, split
from neurules.engine.plan.logic import Junction, Logic, join, scaled, share_of, ways_to_fire
from neurules.engine.plan.quantities import Quantities, declared_span, exact_constant
from neurules.engine.plan.search import covered_decisions
from neurules.engine.plan.slots import (
    AT,
    FALSE,
    TRUE,
    Absence,
    Aggregate,
    Clause,
    Decision,
    Forecast,
    Gated,
    Input,
    Operation,
    Pick,
    Points,
    Share,
    Slot,
    Test,
    WeightedSum,
    makes_estimates,
    regions_in,
)
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import (
    ALWAYS,
    EVERY,
    EXTREMES,
    SUM,
    TODAY,
    And,
    Atom,
    Choice,
    Comparison,
    Condition,
    Constant,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Not,
    Or,
    Total,
    atoms,
)
from neurules.kb.errors import NOWHERE, Problem, RuleFileError
from neurules.kb.functions import FUNCTIONS
from neurules.kb.spelling import home_of
from neurules.kb.statements import AnyRule, Declaration, Let, Neurule, Role, Rule, Score, Term, Variable
from neurules.kb.types import YES_NO

MOST_CONDITIONS = 100_000
OF_SOME = "of some"  # marks a min or max that is sure to have members

S = TypeVar("S", bound=Slot)


def _branches(logic: Logic) -> Sequence[Logic]:
    return logic.parts if type(logic) is Junction and not logic.every else (logic,)


def _options(values: Iterable[Expression]) -> dict[Expression, int]:
    """The region of each: first the constants, in rising order, and then the formulas."""
    distinct = dict.fromkeys(values)
    constants: list[Any] = [value for value in distinct if isinstance(value, Constant)]
    formulas = (value for value in distinct if not isinstance(value, Constant))
    return {value: region for region, value in enumerate([*sorted(constants), *formulas])}


class Plan:
    """The slots of a base. Inputs come first, and of those the case's own with one named value.

    `needed` has the slots that the outputs lead back to. For learners, subjects can be `given` though rules
    conclude them, and the `goals` can be conditions, or the firing of rules, in place of the outputs.
    """

    def __init__(
        self,
        base: KnowledgeBase,
        load_model: ModelLoader | None = None,
        *,
        given: Container[Subject] = (),
        goals: Sequence[Condition | Rule | Neurule] | None = None,
    ) -> None:
        self.base = base
        self.graph = graph = base.graph
        self.declarations: dict[str, Declaration] = dict(base.declarations)
        in_ranges = any(variable.type.ends_today for variable in base.all(Variable))
        self.has_today = TODAY not in base.declarations and (in_ranges or Subject(TODAY) in graph.edges)
        if self.has_today:
            self.declarations[TODAY] = TODAY_INPUT
        self.positions = {name: position for position, name in enumerate(self.declarations)}
        self.slots: list[Slot] = []
        self.slot_of: dict[Subject, Slot] = {}
        self.choices: dict[str, Slot] = {}  # for each variable with a model, the slot of its choice
        self._regions = {
            name: {value: region for region, value in enumerate(declared.choices)}
            for name, declared in self.declarations.items()
            if isinstance(declared, Variable)
        }
        tested = [goal for goal in goals or () if not isinstance(goal, Rule | Neurule)]
        more = [atom for goal in tested for atom in atoms(goal)]
        self._quantities = Quantities(base, more, self.slot_of, self._add, self._choose)
        self._logic: tuple[dict[int, Logic], dict[int, Logic]] = ({}, {})  # plain, negated; by the atom's id
        self._shares: dict[tuple[object, ...], Share] = {}
        self._absences: dict[str, Slot] = {}
        self.gates: dict[str, Test] = {}  # for each variable with `only if`, the test of whether it applies
        self._load_model = load_model
        self._masks: Counter[int] = Counter()
        self._is_built = False

        self._add_inputs(given)
        for subject in graph.order:
            declared, slot = self.declarations[subject.name], self.slot_of.get(subject)
            if isinstance(declared, Variable) and declared.only_if and declared.name not in self.gates:
                self.gates[declared.name] = self._test(self.logic(declared.only_if))
            if slot is None:
                self._name(subject, self._compile(subject))
            elif isinstance(slot, Input) and subject.name in self.gates and subject not in given:
                self._name(subject, self._gated(slot))
        of_members = [(home, *names) for home in base.lists if (names := base.outputs_of(home))]
        outputs = chain(base.outputs, *of_members)
        self.goals = [self.slot_of[subject] for name in outputs for subject in graph.subjects(name)]
        if goals is not None:
            self._rules = [goal if isinstance(goal, Rule | Neurule) else Rule(goal, ()) for goal in goals]
            self.goals = [self._decision(self._clauses([(rule, TRUE)]), 2, FALSE) for rule in self._rules]
        self.needed, self._is_built = self.leading_to(self.goals), True

    def leading_to(self, goals: Iterable[Slot]) -> list[Slot]:
        """Chains backward from the goals. Returns the slots that it meets, in the order to work them out."""
        wanted = {goal.index for goal in goals}
        for slot in reversed(self.slots):
            if slot.index in wanted:
                wanted.update(slot.reads)
        return [self.slots[index] for index in sorted(wanted)]

    @cached_property
    def own_slots(self) -> dict[str, list[int]]:
        """Those that each member of a list has for itself."""
        return {home: [slot.index for slot in self.slots if slot.home == home] for home in self.base.lists}

    @cached_property
    def readers(self) -> list[list[Slot]]:
        readers: list[list[Slot]] = [[] for _ in self.slots]
        for slot in self.slots:
            for read in dict.fromkeys(slot.reads):
                readers[read].append(slot)
        return readers

    def leaf_of(self, leaf: Expression) -> Slot | None:
        """The slot of a name, choice or total that stands in a formula."""
        return self.slot_of[Subject(leaf.name)] if isinstance(leaf, Name) else self._quantities.made_for(leaf)

    def measured(self, formula: Expression) -> Slot:
        """The slot of a name, or of a formula that a condition of the base compares with a constant."""
        return self._quantities.slot(formula)

    def aggregate_of(self, total: Total) -> Aggregate:
        alike = (total, replace(total, function=total.function + OF_SOME))
        return next(slot for slot in self.slots if type(slot) is Aggregate and slot.source in alike)

    def size_of(self, home: str) -> Input:
        """The number of members of a list."""
        return self.inputs[self.slot_of[Subject(home)].index]

    @cached_property
    def covered(self) -> frozenset[int]:
        """The decisions without a default whose rules are proved to cover every case."""
        return covered_decisions(self.slots)

    def outcome(self, decision: Decision, mask: int, may_all_fail: bool) -> int:
        """With the fallback, unless the rules cover every case."""
        return mask | (may_all_fail and not self.is_covered(decision)) << decision.fallback

    def is_covered(self, decision: Decision) -> bool:
        return decision.open_ended and decision.index in self.covered

    @cached_property
    def has_formulas(self) -> bool:
        return any(type(slot) is Operation for slot in self.needed)

    @cached_property
    def gated_inputs(self) -> list[Gated]:
        return [slot for slot in self.slots if type(slot) is Gated]

    @cached_property
    def may_be_absent(self) -> frozenset[int]:
        """The inputs behind the `is unknown` conditions."""
        return frozenset(s.index for s in self.leading_to(self._absences.values()) if type(s) is Input)

    @cached_property
    def wary(self) -> list[Slot]:
        """The slots whose estimates turn on the causes of doubt. See `neurules.engine.doubts`."""
        fallible: set[int] = set()
        wary: list[Slot] = []
        for slot in self.slots:
            behind = not fallible.isdisjoint(slot.reads)
            if behind or self.may_fail(slot):
                fallible.add(slot.index)
            if isinstance(slot, Decision) and any(clause.absences for clause in rows_of(slot)[1:]):
                wary.append(slot)
            elif isinstance(slot, Decision | Forecast) and behind and makes_estimates(slot):
                wary += [slot] * (not slot.strict)
        return wary

    def may_fail(self, slot: Slot) -> bool:
        """Whether a fault can arise in a slot."""
        if type(slot) is not Operation:
            return type(slot) in (Pick, Forecast, Aggregate)
        lacking = any(self.slots[read].may_not_conclude for read in slot.reads)
        function = FUNCTIONS.get(slot.operator)
        return lacking or (bool(function.fails) if function else slot.operator in ("whole", "join"))

    @cached_property
    def traced(self) -> frozenset[int]:
        """The wary slots, and all behind them."""
        return frozenset(slot.index for slot in self.leading_to(self.wary))

    @cached_property
    def behind(self) -> list[int]:
        """For each slot, a bit for each input that it reads, however indirectly. The clock is no input."""
        behind = [0 if slot.variable is TODAY_INPUT else 1 << slot.index for slot in self.inputs]
        for slot in self.slots[len(behind) :]:
            inputs = 0
            for read in slot.reads:
                inputs |= behind[read]
            behind.append(inputs)
        return behind

    def variable_of(self, slot: Slot) -> Variable:
        declared = self.declarations[slot.subject.name] if slot.subject else None
        assert isinstance(declared, Variable)
        return declared

    def model_of(self, name: str) -> Forecast | None:
        """The forecast that gives a variable probabilities. Cluster rules give none."""
        forecast = self.slot_of.get(Subject(name, model=True))
        return forecast if isinstance(forecast, Forecast) and not forecast.clusters else None

    def decision_of(self, slot: Slot) -> Decision:
        """The decision among the rules that conclude a slot."""
        decision = self.slots[slot.reads[0]] if type(slot) is Pick else slot
        assert isinstance(decision, Decision)
        return decision

    def inputs_behind(self, slot: Slot) -> list[Input]:
        return [self.inputs[index] for index in regions_in(self.behind[slot.index])]

    def _add(self, slot: S) -> S:
        slot.index = len(self.slots)
        if self.base.lists and type(slot) is not Aggregate:
            slot.home = max((self.slots[read].home for read in slot.reads), default="")
        self.slots.append(slot)
        return slot

    def _name(self, subject: Subject, slot: Slot) -> None:
        slot.subject, slot.home = subject, home_of(self.declarations[subject.name].name)
        self.slot_of[subject] = slot

    def _add_inputs(self, also: Container[Subject]) -> None:
        given = [
            (subject, declared)
            for name, declared in self.declarations.items()
            if isinstance(declared, Variable)
            for subject in self.graph.subjects(name)
            if subject in also or (declared.role is Role.INPUT and subject not in self.graph.rules)
        ]
        self.inputs: list[Input] = []
        given.sort(key=lambda item: (home_of(item[1].name), item[1].type.several or not item[1].choices))
        for subject, variable in given:
            if not variable.choices:
                slot = Input(variable=variable, **self._quantities.regions(Name(variable.name)))
                span = declared_span(variable.type)
                slot.full = slot.mask_of_span(span)
                slot.span = span if variable.type.ordered and span[0] != span[1] else None
            else:
                own = YES_NO if variable.type.several else variable.type
                size = len(own.offered)
                slot = Input(variable=variable, type=own, size=size, full=(1 << size) - 1)
            self.inputs.append(self._add(slot))
            self._name(subject, slot)
        plain = (slot for slot in self.inputs if not (slot.variable.only_if or slot.variable.type.several))
        self._keys = {slot.variable.name: slot for slot in plain}
        self.input_sizes = [slot.size for slot in self.inputs]

    def _gated(self, given: Input) -> Slot:
        variable, default = given.variable, None
        if variable.default is None:
            fallback = given.size
        elif variable.choices:
            fallback = self._regions[variable.name][variable.default]
        else:
            default = (exact_constant(given.type.literal(variable.default)),) * 2
            fallback = bisect_right(given.edges, (default[0], AT))
        gate = self.gates[variable.name]
        conditional = Gated(
            type=given.type,
            gate=gate,
            given=given.index,
            fallback=fallback,
            default=default,
            reads=(gate.slot, given.index),
            anything=hull([given.span, default]),
            edges=given.edges,
            cuts=given.cuts,
            size=max(given.size, fallback + 1),
            full=given.full | 1 << fallback,
            may_not_conclude=variable.default is None,
        )
        return self._add(conditional)

    def _unless_it_applies(self, variable: Variable, region: int) -> list[Clause]:
        gate = self.gates.get(variable.name)
        return [] if gate is None else [Clause((self._test(self._negation(gate)),), region)]

    def _compile(self, subject: Subject) -> Slot:
        declared = self.declarations[subject.name]
        if isinstance(declared, Let):
            if isinstance(total := declared.expression, Total) and total.function in EXTREMES:
                return self._extreme(total, Name(declared.name))
            return self._quantities.named(Name(declared.name), declared.expression)
        if isinstance(declared, Score):
            weighted = self.weighted(Decimal(0), declared.terms)
            reads = tuple(share.slot for share in weighted.shares)
            return self._add(
                Points(weighted=weighted, reads=reads, **self._quantities.regions(Name(declared.name)))
            )
        if subject.model and subject.name in self.graph.risks:
            return self._add(risk_slot(declared, self.graph.risks[subject.name], self._truth_of, self.slots))
        if subject.model:
            rules = [rule for rule, _ in self.graph.rules[Subject(subject.name)]]
            return self._add(
                forecast_slot(declared, rules, self.declarations, self.slot_of, self._load_model)
            )
        if not declared.choices:
            return self._quantity(declared)
        if declared.type.several:
            ways = [(rule, TRUE) for rule, _ in self.graph.rules.get(subject, ())]
            gate = self._unless_it_applies(declared, 2)
            return self._decision(
                self._clauses(ways, gate), 2 + len(gate), FALSE, declared.strict, may_not_conclude=bool(gate)
            )
        return self._category(declared)

    def _category(self, variable: Variable) -> Slot:
        regions = self._regions[variable.name]
        fallback = len(regions) if variable.default is None else regions[variable.default]
        clauses: Sequence[Clause] = self._unless_it_applies(variable, fallback)
        rules = self.graph.rules.get(Subject(variable.name), ())
        if any(table.variable == variable.name for table in self.base.cost_tables):
            rules = [(as_model(rule, self.graph.risks), conclusion) for rule, conclusion in rules]
        for is_model, run in groupby(rules, lambda way: not isinstance(way[0], Rule | Neurule)):
            ways = [(rule, regions.get(conclusion.value, 0)) for rule, conclusion in run]  # type: ignore[arg-type]
            if not is_model:
                clauses = self._clauses(ways, clauses, may_be_keyed=len(ways) == len(rules))
            elif variable.name not in self.choices:
                choice = self.choices[variable.name] = self._choice(variable)
                concluded = regions_in(choice.full & ~(1 << len(regions)))
                clauses = [
                    *clauses,
                    *(Clause((Test(choice.index, 1 << r),), r, ways[0][0]) for r in concluded),
                ]
        gap = variable.default is None
        more: dict[str, Any] = {"type": variable.type, "may_not_conclude": gap, "open_ended": gap}
        return self._decision(clauses, len(regions) + gap, fallback, variable.strict, **more)

    def _truth_of(self, condition: Condition) -> tuple[Test, int]:
        """Its test, and a slot that is settled when that is decided."""
        test = self._test(self.logic(condition))
        return test, self._decision([Clause((test,), TRUE)], 2, FALSE).index

    def _choice(self, variable: Variable) -> Slot:
        tables = [table for table in self.base.cost_tables if table.variable == variable.name]
        clauses = [
            Clause(tests, region)
            for region, table in enumerate(tables)
            for tests in self._alternatives(self.logic(table.condition or ALWAYS))
        ]
        which = self._decision(clauses, len(tables) + 1, len(tables))
        forecast = self.slot_of[Subject(variable.name, model=True)]
        assert isinstance(forecast, Forecast)
        return self._add(choice_slot(variable, forecast, which, tables))

    def _quantity(self, variable: Variable) -> Slot:
        """A number, date or text that rules conclude."""
        literal, gap = variable.type.literal, variable.default is None
        rules = self.graph.rules.get(Subject(variable.name), ())
        values = [literal(c.value) if isinstance(c, Is) else c.value for _, c in rules]
        default = [] if variable.default is None else [literal(variable.default)]
        regions = _options([*values, *default])
        fallback = regions[default[0]] if default else len(regions)
        ways = [(rule, regions[value]) for (rule, _), value in zip(rules, values, strict=True)]
        clauses = self._clauses(ways, self._unless_it_applies(variable, fallback + gap))
        which = self._decision(clauses, len(regions) + 2, fallback, variable.strict, open_ended=gap)
        return self._quantities.pick(Name(variable.name), which, regions)

    def _total(self, total: Total) -> Slot:
        function, where = total.function, total.where
        term = Decimal(1) if total.formula is None else total.formula
        if function in EXTREMES:
            return self._extreme(total, total)
        if function.endswith(OF_SOME):
            test = self._test(self.logic(where)) if where else None
            return self._quantities.aggregate(total, function.removesuffix(OF_SOME), term, test)
        if where and where != ALWAYS:
            term = Choice((Not(where) if function == EVERY else where,), (term, Decimal(0)))
        return self._quantities.aggregate(total, SUM, term, None)

    def _extreme(self, total: Total, name: Expression) -> Slot:
        """With no members it has no value, which is a hole."""
        which = self._decision([Clause((self._quantities.has_members(total),), 0)], 3, 1)
        return self._quantities.pick(name, which, [replace(total, function=total.function + OF_SOME)])

    def _choose(self, choice: Choice | Total) -> Slot:
        if isinstance(choice, Total):
            return self._total(choice)
        regions = _options(choice.options)
        clauses = [
            Clause(tests, regions[option])
            for condition, option in zip(choice.conditions, choice.options, strict=False)
            for tests in self._alternatives(self.logic(condition))
        ]
        which = self._decision(clauses, len(regions) + 2, regions[choice.options[-1]])
        return self._quantities.pick(choice, which, regions)

    def _keyed(self, key: Input, ways: Sequence[tuple[AnyRule, int]], first: Sequence[Clause]) -> Keyed:
        rows, possible = [*first], set(regions_in(key.full))
        keys: list[tuple[int, ...] | None] = [None] * len(rows)
        named, others = self._regions[key.variable.name], cache(self._others)
        for rule, region in ways:
            if found := split(rule, key.variable.name):
                atom, (tests, absences) = found[0], others(found[1])
                values = atom.values if isinstance(atom, In) else [getattr(atom, "value", "")]
                regions = possible & {
                    *(map(named.get, values) if named else self._quantities.regions_of(atom))
                }
                if len(regions) < len(possible) and all(test.slot != key.index for test in tests):
                    rows.append(Clause(tests, region, rule, None, None, absences))
                    keys.append(tuple(regions))
                    continue
            rows += self._clauses([(rule, region)], may_be_keyed=False)
            keys += [None] * (len(rows) - len(keys))
        return Keyed(key.index, rows, keys)

    def _others(self, condition: And) -> tuple[tuple[Test, ...], tuple[int, ...]]:
        logic = join(True, [self.logic(part) for part in condition.parts])
        is_or = type(logic) is Junction and not logic.every
        return (self._test(logic),) if is_or else self._tests(logic), self._absent(logic)

    def _clauses(
        self, ways: Sequence[tuple[AnyRule, int]], first: Sequence[Clause] = (), may_be_keyed: bool = True
    ) -> Sequence[Clause]:
        if may_be_keyed and (key := key_of([rule for rule, _ in ways], self._keys)):
            return self._keyed(self._keys[key], ways, first)
        clauses = [*first]
        for rule, region in ways:
            if isinstance(rule, Rule):
                for branch in _branches(self.logic(rule.condition)):
                    clauses.append(
                        Clause(self._tests(branch), region, rule, None, None, self._absent(branch))
                    )
            elif isinstance(rule, Neurule):
                weighted = self.weighted(rule.bias, rule.terms)
                helping = (self.logic(t.condition) for t in rule.terms if self._absences and t.factor > 0)
                absences = tuple(chain.from_iterable(map(self._absent, helping)))
                clauses.append(Clause((), region, rule, weighted, ways_to_fire(weighted), absences))
        return clauses

    def _absent(self, logic: Logic) -> tuple[int, ...]:
        """The slots of the `x is unknown` conditions within."""
        if not self._absences:
            return ()
        if isinstance(logic, Junction):
            return tuple(chain.from_iterable(map(self._absent, logic.parts)))
        return (logic.slot,) * (type(self.slots[logic.slot]) is Absence and logic.mask == 1 << TRUE)

    def _decision(
        self, clauses: Sequence[Clause], size: int, fallback: int, strict: bool = False, **more: Any
    ) -> Decision:
        rows, key = (clauses.rows, [clauses.key]) if type(clauses) is Keyed else (clauses, [])
        reads = tuple(dict.fromkeys(chain(key, *map(Clause.reads, rows))))
        more |= {"size": size, "full": (1 << size) - 1, "weighted": any(row.weighted for row in rows)}
        return self._add(Decision(clauses=clauses, fallback=fallback, reads=reads, strict=strict, **more))

    def weighted(self, bias: Decimal, terms: Sequence[Term]) -> WeightedSum:
        (whole_bias, *factors), scale = scaled([bias, *[term.factor for term in terms]])
        groups: dict[int, tuple[tuple[int, int], ...]] = {}
        for term, factor in zip(terms, factors, strict=True):
            slot, mask = self._test(self.logic(term.condition))
            groups[slot] = (*groups.get(slot, ()), (mask, factor))
        for group in groups.items():
            if group not in self._shares:
                self._shares[group] = share_of(group[0], self.slots[group[0]].full, group[1])
        return WeightedSum(whole_bias, tuple(map(self._shares.__getitem__, groups.items())), scale)

    def _alternatives(self, logic: Logic) -> list[tuple[Test, ...]]:
        """The branches of the outermost `or`. A deeper `or` gets a slot, so nothing is multiplied out."""
        return list(map(self._tests, _branches(logic)))

    def _tests(self, branch: Logic) -> tuple[Test, ...]:
        return tuple(map(self._test, branch.parts)) if type(branch) is Junction else (self._test(branch),)

    def _test(self, logic: Logic) -> Test:
        if type(logic) is Test:
            return logic
        clauses = [Clause(tests, TRUE) for tests in self._alternatives(logic)]
        return Test(self._decision(clauses, 2, FALSE).index, 1 << TRUE)

    def logic(self, condition: Condition, negated: bool = False) -> Logic:
        """A condition of the base as tests. Once the plan is built, this changes nothing in it."""
        known = self._logic[negated]
        if logic := known.get(id(condition)):
            return logic
        if type(condition) is And or type(condition) is Or:
            parts = [known.get(id(part)) or self.logic(part, negated) for part in condition.parts]
            return join((type(condition) is And) != negated, parts)
        if type(condition) is Not:
            return self.logic(condition.operand, not negated)
        logic = self._atom(condition)  # type: ignore[arg-type]
        if type(logic) is Test and self.slots[logic.slot].size > MOST_CONDITIONS and not self._is_built:
            self._limit_conditions(self.slots[logic.slot])
        return known.setdefault(id(condition), self._negation(logic) if negated else logic)

    def _limit_conditions(self, slot: Slot) -> None:
        """The masks of a slot take memory by the square of their number, unless they are `Keyed`."""
        self._masks[slot.index] += 1
        if self._masks[slot.index] > MOST_CONDITIONS:
            message = (
                f"'{slot.subject or 'A formula'}' is tested in too many different ways. Only a table that is "
                f"keyed by the exact values of an input may have over {MOST_CONDITIONS:,}."
            )
            place = self.declarations[slot.subject.name].place if slot.subject else NOWHERE
            raise RuleFileError([Problem("limit", message, place)])

    def _negation(self, logic: Logic) -> Logic:
        if isinstance(logic, Test):
            return Test(logic.slot, self.slots[logic.slot].full & ~logic.mask)
        return join(not logic.every, map(self._negation, logic.parts))

    def _atom(self, atom: Atom) -> Logic:
        if self._quantities.is_measured(atom):
            test = self._quantities.test(atom)
            sides = (atom.left, atom.right) if isinstance(atom, Comparison) else ()
            # A comparison is false of what does not apply, and of a named value that nothing concludes.
            read = [(side.name, self.slot_of[Subject(side.name)]) for side in sides if type(side) is Name]
            lacking = [s for name, s in read if s.may_not_conclude and (name in self.gates or s.cuts is None)]
            applying = [Test(slot.index, slot.full & ~(1 << slot.size - 1)) for slot in lacking]
            return join(True, [test, *applying]) if applying else test
        logic: Logic
        match atom:
            case In(name, values):
                return join(False, [self._has(name, value) for value in values])
            case Is(name, value, negated):
                logic = self._has(name, value)
            case IsUnknown(name, negated):
                if name not in self._absences:
                    reads = tuple(self.slot_of[subject].index for subject in self.graph.read_by(atom))
                    self._absences[name] = self._add(Absence(reads=reads))
                logic = Test(self._absences[name].index, 1 << TRUE)
            case Comparison(Name(left), operator, Name(right)):
                shared = [value for value in self._regions[left] if value in self._regions[right]]
                ways = [join(True, [self._has(left, v), self._has(right, v)]) for v in shared]
                logic = join(False, [*ways, *self._same_though_unlisted(left, right, shared)])
                negated = operator == "!="
        return self._negation(logic) if negated else logic

    def _same_though_unlisted(self, left: str, right: str, shared: list[str]) -> list[Logic]:
        if not any(self.variable_of(self.slot_of[Subject(name)]).open for name in (left, right)):
            return []
        tests = []
        for name in (left, right):
            slot, listed = self.slot_of[Subject(name)], sum(self._has(name, v).mask for v in shared)
            tests.append(Test(slot.index, slot.full & ~listed & ~(slot.may_not_conclude << slot.size - 1)))
        return [join(True, [*tests, self._quantities.same_text(left, right)])]

    def _has(self, name: str, value: str) -> Test:
        if slot := self.slot_of.get(Subject(name)):
            return Test(slot.index, 1 << self._regions[name][value])
        return Test(self.slot_of[Subject(name, value)].index, 1 << TRUE)

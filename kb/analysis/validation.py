"""Finds every fault that stops parsed statements from making a base."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import pairwise

from neurules.kb.analysis.graph import DependencyGraph, Subject
from neurules.kb.analysis.links import contradictions
from neurules.kb.analysis.lists import opens_list, with_homes
from neurules.kb.analysis.stated_tests import check_test
from neurules.kb.analysis.typecheck import TypeCheck, copying
from neurules.kb.conditions import TODAY, Comparison, Is, Name
from neurules.kb.errors import Place, Problem, did_you_mean
from neurules.kb.functions import BUILT_IN
from neurules.kb.spelling import home_of, is_number, spell_value
from neurules.kb.statements import (
    CaseTest,
    ClusterRule,
    Conclusion,
    CostTable,
    DecisionTable,
    Declaration,
    Definition,
    Link,
    ModelRule,
    Neurule,
    Role,
    Rule,
    Score,
    Statement,
    Variable,
)
from neurules.kb.syntax.commas import numbers_with_commas
from neurules.kb.syntax.mentions import locate
from neurules.kb.types import DATE, MOST_MEMBERS, NUMBER, TEXT, YES_NO, Members, Number, Ordered

MOST_LOCATED = 200  # finding the word takes a second parse of the statement
LONGEST_LOOP_SHOWN = 20


class Validation:
    def __init__(
        self, statements: Sequence[Statement], graph: DependencyGraph, excused: Collection[str]
    ) -> None:
        self.statements = statements
        self.graph = graph
        self.types = TypeCheck(graph, excused, self._add)
        self.report = self.types.report
        self.found: dict[Problem, None] = {}
        self.statement = Statement()
        self.row: Place | None = None
        self._concluded: set[int] = set()
        self._defined = {s.name: s for s in reversed(statements) if type(s) is Definition}
        self.types.functions += self._defined

    def _add(self, kind: str, message: str, name: str | None, value: str | None) -> None:
        place = self.row or self.statement.place
        if name is not None and len(self.found) < MOST_LOCATED:
            place = locate(self.statement, name, value, self.row)
        self.found[Problem(kind, message, place)] = None

    def problems(self) -> list[Problem]:
        for let in self.types.lets():
            self.statement = let
            self.types.let(let)
        for home, statement in with_homes(self.statements):
            self.statement, self.types.home = statement, home
            self._check(statement)
        for loop in self.graph.cycles():
            self._cycle(loop)
        links = [statement for statement in self.statements if type(statement) is Link]
        commas = numbers_with_commas(self.statements, self.graph.declarations)
        return [*commas, *self.found, *contradictions(links)]

    def _check(self, statement: Statement) -> None:
        if isinstance(statement, Rule):
            self.types.condition(statement.condition)
        elif isinstance(statement, Neurule | Score):
            for term in statement.terms:
                self.types.condition(term.condition)
        if isinstance(statement, Rule | Neurule):
            self._conclusions(statement.conclusions)
            if type(statement) is Neurule and statement.risk:
                self._risk(statement)
        elif isinstance(statement, Declaration):
            self._declaration(statement)
        elif isinstance(statement, DecisionTable):
            self._table(statement)
        elif isinstance(statement, Definition):
            self._definition(statement)
        elif isinstance(statement, ModelRule):
            self._model(statement.variable, statement.inputs)
        elif isinstance(statement, ClusterRule):
            self._cluster(statement)
        elif isinstance(statement, CostTable):
            self._costs(statement)
        elif isinstance(statement, CaseTest):
            check_test(statement, self.types)

    def _cycle(self, loop: list[Subject]) -> None:
        read = loop[1 % len(loop)]
        if loop[0].name in self.graph.declarations:
            source = self.graph.source_of(loop[0], read)
            names = [f"'{subject}'" for subject in [*loop, loop[0]]]
            if len(names) > LONGEST_LOOP_SHOWN:
                names[LONGEST_LOOP_SHOWN - 2 : -2] = [f"{len(names) - LONGEST_LOOP_SHOWN} more in turn"]
            message = f"The rules go round in a cycle: {names[0]} needs {', which needs '.join(names[1:])}."
            if homes := [home_of(one.name) for one in loop if home_of(one.name)]:
                message += f" A total over '{homes[0]}' needs that of every member first." * self._totals(
                    loop
                )
            self.found[Problem("cycle", message, source.place)] = None

    def _totals(self, loop: list[Subject]) -> bool:
        """Whether a loop passes through a total, which reads its list."""
        reads = (read.name for subject in loop for read in self.graph.edges[subject])
        return any(opens_list(self.graph.declarations.get(name)) for name in reads)

    def _declaration(self, declared: Declaration) -> None:
        name = declared.name
        first = self.graph.declarations[name]
        if first is not declared and opens_list(first) and opens_list(declared):
            if declared != Variable(Role.INPUT, name, Members()):
                message = f"'{name}' has its range and its question at {first.place}."
                self.report(f"{message} To add to it, write just 'each {name}'.", name, kind="duplicate")
        elif first is not declared:
            self.report(f"'{name}' is already declared, at {first.place}.", name, kind="duplicate")
        elif isinstance(declared, Variable):
            self._variable(declared)

    def _definition(self, definition: Definition) -> None:
        """Its types are checked where it is called."""
        name, first = definition.name, self._defined[definition.name]
        if name in BUILT_IN:
            self.report(f"{name}() is built in. Give this function another name.", kind="duplicate")
        elif first is not definition:
            self.report(f"{name}() is already defined, at {first.place}.", kind="duplicate")
        for parameter in (one for one, count in Counter(definition.parameters).items() if count > 1):
            self.report(f"'{parameter}' is listed twice.", kind="duplicate")
        for read in self.graph.read_by(Comparison(definition.body, "=", "")):
            if read.name not in definition.parameters and not home_of(read.name):
                self.types.name(read.name)

    def _variable(self, variable: Variable) -> None:
        name, declared, asked = variable.name, variable.type, variable.role is Role.INPUT
        number = declared if isinstance(declared, Ordered) else NUMBER
        faults = {
            "An input has no default, unless it has an 'only if': what is not given is unknown.": (
                asked and variable.default is not None and not variable.only_if
            ),
            "The default of a whole number must be whole.": (
                number.whole and is_number(variable.default or "") and float(variable.default or 0) % 1
            ),
            "'any of' takes no default: a value is false unless a rule concludes it.": (
                declared.several and variable.default is not None
            ),
            "'first' and 'cost' are for inputs.": not asked and (variable.first or variable.cost is not None),
            f"The range of a list is in whole numbers, and starts from 0 to {MOST_MEMBERS:,}.": (
                opens_list(variable)
                and (any(end % 1 for end in number.bounds()) or not 0 <= number.bounds()[0] <= MOST_MEMBERS)
            ),
            "A cost must be above 0.": variable.cost is not None and variable.cost <= 0,
            "A range and 'whole' are for inputs.": not asked and number not in (NUMBER, DATE),
            f"Advice goes with a named value, and a {declared.name} has none.": (
                variable.advice and not declared.choices
            ),
            f"A {declared.name} has no named values to label. For the variable, write 'label \"...\"'.": (
                variable.labels and not declared.choices
            ),
            "In a range, 'today' is the date of the case. Give the variable 'today' another name.": (
                declared.ends_today and TODAY in self.graph.declarations
            ),
        }
        for message in filter(faults.get, faults):
            self.report(message, name)
        if variable.only_if:
            self.types.condition(variable.only_if)
        low, high = number.bounds()
        if (math.ceil(low) if number.whole else low) > high:
            self.report(
                f"No {number.name} fits '{' '.join(number.words())}'. Write the lower end first.", name
            )
        advised, labelled = ([value for value, _ in texts] for texts in (variable.advice, variable.labels))
        for values, what in ((declared.choices, "listed"), (advised, "given advice"), (labelled, "labelled")):
            for value in (value for value, count in Counter(values).items() if count > 1):
                self.report(f"'{value}' is {what} twice.", name, value, "duplicate")
        for named in [variable.default, *(advised + labelled) * bool(declared.choices)]:
            if named is not None:
                self.types.value(name, named)

    def _conclusions(self, conclusions: tuple[Conclusion, ...]) -> None:
        for conclusion in conclusions:
            if id(conclusion) not in self._concluded:
                before = self.types.faults
                self._conclusion(conclusion)
                if self.types.faults == before and not self.row:  # a row's objects do not last
                    self._concluded.add(id(conclusion))
        if len(conclusions) > 1:
            for subject, count in Counter(map(self.graph.subject, conclusions)).items():
                if count > 1:
                    self.report(f"This rule concludes '{subject}' twice. Keep one.", subject.name)

    def _conclusion(self, conclusion: Conclusion) -> None:
        name = conclusion.variable
        variable = self._concludable(name)
        if variable is None:
            return
        if isinstance(conclusion, Is):
            self.types.value(name, conclusion.value, concluded=True)
        elif variable.choices:
            value = conclusion.value
            written = value.name if isinstance(value, Name) else str(value)
            if written in variable.choices or written not in self.types.declarations:
                hint = f" Write '{name} is {spell_value(written) if written in variable.choices else '...'}'."
            else:
                hint = copying(name, written)
            self.report(f"'=' is for numbers, dates and texts, and '{name}' has named values.{hint}", name)
        elif (found := self.types.formula(conclusion.value)) and found.name != variable.type.name:
            hint = did_you_mean(conclusion.value, self.types.declarations) * isinstance(conclusion.value, str)
            self.report(f"'{name}' is a {variable.type.name}, and this is a {found.name}.{hint}", name)

    def _concludable(self, name: str) -> Variable | None:
        declared = self.types.declarations.get(name)
        if declared is None or home_of(declared.name) not in ("", self.types.home):
            self.types.name(name)
        elif home_of(declared.name) != (home := self.types.home):
            message = f"'{name}' belongs to the whole case, so a rule for each member cannot conclude it."
            self.report(f"{message} After 'end', write 'if some({home}: ...) then ...'.", name, kind="list")
        elif not isinstance(declared, Variable):
            self.report(f"'{name}' is worked out by its own statement, so no rule can conclude it.", name)
        elif declared.role is Role.INPUT and not declared.type.several:
            self.report(f"'{name}' is an input, so no rule can conclude it. Declare it as 'derived'.", name)
        else:
            return declared
        return None

    def _table(self, table: DecisionTable) -> None:
        if None in [self.types.name(name) for name in table.columns + table.results]:
            return
        for row in table.rows:
            self.row = row.place
            for cell in row.cells:
                self.types.condition(cell)
            self._conclusions(row.conclusions)
        self.row = None

    def _model(self, name: str, inputs: Sequence[str]) -> None:
        variable = self._concludable(name)
        if variable and (variable.type.several or not variable.choices):
            self.report(
                f"A model or cluster rule gives a 'one of' or 'yes/no' variable, unlike '{name}'.", name
            )
        elif variable:
            rules = self.graph.rules[Subject(name)]
            first = next(rule for rule, _ in rules if isinstance(rule, ModelRule | ClusterRule))
            if first is not self.statement and ModelRule in (type(first), type(self.statement)):
                self.report(f"'{name}' already has a model or cluster rules, at {first.place}.", name)
        for read, count in Counter(inputs).items():
            if (found := self.types.name(read)) and found.several:
                self.report(f"A model or cluster rule cannot read '{read}', which has several values.", read)
            elif found and (found == TEXT or isinstance(found, Members)):
                self.report(f"A model or cluster rule cannot read '{read}', which is a {found.name}.", read)
            if count > 1:
                self.report(f"'{read}' is listed twice.", read, kind="duplicate")

    def _risk(self, rule: Neurule) -> None:
        name, (points, chances) = rule.conclusions[0].variable, zip(*rule.risk, strict=True)
        own = getattr(self.graph.declarations.get(name), "type", YES_NO)
        rivals = (other for other, _ in self.graph.rules.get(Subject(name), ()))
        faults = {
            "A 'risk' goes with one conclusion, about a 'one of' or 'yes/no' variable.": (
                len(rule.conclusions) > 1 or own.several or not own.choices
            ),
            f"'{name}' has a model or cluster rules, so its neurules can have no 'risk'.": any(
                isinstance(other, ModelRule | ClusterRule) for other in rivals
            ),
            "The points of a 'risk' must rise from left to right.": any(a >= b for a, b in pairwise(points)),
            "A risk is from 0% to 100%.": not 0 <= min(chances) <= max(chances) <= 100,
        }
        for message in filter(faults.get, faults):
            self.report(message)

    def _cluster(self, rule: ClusterRule) -> None:
        self._model(rule.conclusion.variable, [reading.variable for reading in rule.readings])
        self.types.value(rule.conclusion.variable, rule.conclusion.value)
        if min(rule.reach, rule.weight, *(reading.spread for reading in rule.readings)) <= 0:
            self.report("A cluster rule's spreads, reach and weight must be above 0.")
        for reading in rule.readings:
            name, found = reading.variable, self.types.name(reading.variable)
            if isinstance(reading.centre, Decimal):
                if found and not isinstance(found, Number):
                    self.report(f"'{name}' is not a number. Write '{name} is ...'.", name)
            elif found and not found.choices:
                self.report(f"'{name}' has no named values. Write a number's centre as '{name} = ...'.", name)
            else:
                for value in reading.centre:
                    self.types.value(name, value)

    def _costs(self, table: CostTable) -> None:
        name = table.variable
        if table.condition:
            self.types.condition(table.condition)
        if self._concludable(name) is None:
            return
        if not self.graph.has_probabilities(name):
            self.report(f"Costs choose by probabilities, and no model or 'risk' gives '{name}' any.", name)
        for value in {value for cost in table.costs for value in (cost.chosen, cost.actual)}:
            if value is not None:
                self.types.value(name, value)

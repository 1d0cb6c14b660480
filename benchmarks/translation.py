"""A base as one CLIPS function, and as one ZEN expression. Both take complete cases."""

from __future__ import annotations

import datetime
import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import clips
import zen

from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import And, Call, Choice, Comparison, In, Is, IsUnknown, Name, Not, Or, fold
from neurules.kb.statements import Let, Neurule, Role, Score

Decide = Callable[[dict[str, Any]], tuple[Any, ...]]

# For each construct, its form in CLIPS and in ZEN.
FORMS = {
    "if": ("(if {} then {} else {})", "({} ? {} : {})"),
    "not": ("(not {})", "not({})"),
    "is": ("(eq {} {})", "({} == {})"),
    "=": ("(= {} {})", "({} == {})"),
    "!=": ("(<> {} {})", "({} != {})"),
    "^": ("(** {} {})", "({} ^ {})"),
    "months": ("(div (- {1} {0}) 31)", "floor(({1} - {0}) / 31)"),  # see `plain`
    "years": ("(div (- {1} {0}) 372)", "floor(({1} - {0}) / 372)"),
    "abs": ("(abs {})", "abs({})"),
    "round": ("(round {})", "round({})"),
    "floor": ("(integer {})", "floor({})"),  # of what is not negative
    "true": ("TRUE", "true"),
    "false": ("FALSE", "false"),
    "none": ("nil", "null"),
}
CLIPS, ZEN = 0, 1


def plain(fact: Any) -> Any:
    """A date is counted in months of 31 days, which spares the peers a calendar."""
    return 372 * fact.year + 31 * fact.month + fact.day if isinstance(fact, datetime.date) else fact


class Translation:
    """Raises a `NotImplementedError` for what the peers have no plain form of."""

    def __init__(self, base: KnowledgeBase, language: int) -> None:
        self.base, self.language = base, language
        graph = base.graph
        self.goals = [subject for name in base.outputs for subject in graph.subjects(name)]
        needed = graph.behind(self.goals)
        self.order = [subject for subject in graph.order if subject in needed]
        self.inputs = [subject for subject in self.order if self._is_given(subject)]
        self.names = {subject: f"v{place}" for place, subject in enumerate(self.order)}

    def _is_given(self, subject: Subject) -> bool:
        declared = self.base.declarations.get(subject.name)
        if subject.model:
            raise NotImplementedError
        return declared is None or (declared.role is Role.INPUT and subject not in self.base.graph.rules)

    def form(self, name: str, *parts: str) -> str:
        if name in FORMS and len(parts) <= FORMS[name][0].count("{"):
            return FORMS[name][self.language].format(*parts)
        if name in ("round", "floor"):
            if self.language == ZEN and name == "round":
                return f"round({', '.join(parts)})"
            scale = str(10 ** int(parts[1]))
            return self.form("/", self.form(name, self.form("*", parts[0], scale)), scale)
        if name[0].isalpha() and name not in ("min", "max", "and", "or"):
            raise NotImplementedError
        if len(parts) == 1:
            return parts[0]
        if self.language == CLIPS:
            return f"({name} {' '.join(parts)})"
        return f"{name}([{', '.join(parts)}])" if name in ("min", "max") else f"({f' {name} '.join(parts)})"

    def variable(self, subject: Subject) -> str:
        return "?" * (self.language == CLIPS) + self.names[subject]

    def formula(self, expression: Any) -> str:
        def leaf(part: Any) -> str:
            if isinstance(part, Choice):
                ways = zip(
                    map(self.condition, part.conditions), map(self.formula, part.options), strict=False
                )
                return self.first_of(list(ways), self.formula(part.options[-1]))
            if isinstance(part, Name):
                return self.variable(Subject(part.name))
            return format(part, "f") if isinstance(part, Decimal) else json.dumps(plain(part))

        return fold(expression, leaf, lambda name, parts: self.form(name, *parts))

    def constant(self, name: str, text: str) -> str:
        return self.formula(self.base.types.of(Name(name)).literal(text))

    def condition(self, condition: Any) -> str:
        match condition:
            case And(parts) | Or(parts):
                word = "and" if isinstance(condition, And) else "or"
                return self.form(word, *map(self.condition, parts)) if parts else self.form("true")
            case Not(operand):
                return self.form("not", self.condition(operand))
            case In(name, values):
                return self.condition(Or(tuple(Is(name, value) for value in values)))
            case IsUnknown(_, negated):
                return self.form("true" if negated else "false")
            case Is(name, value, negated):
                subject, own = self.base.graph.subject(condition), self.base.types.of(Name(name))
                test = self.variable(subject)
                test = (
                    test
                    if own.several
                    else self.form("=" if own.ordered else "is", test, self.constant(name, value))
                )
                return self.form("not", test) if negated else test
            case Comparison(left, operator, right) if self.base.types.of(left).ordered:
                return self.formula(Call(operator, (left, right)))
        raise NotImplementedError

    def total(self, start: Decimal, terms: Any) -> str:
        parts = (
            self.form("if", self.condition(term.condition), self.formula(term.factor), "0") for term in terms
        )
        return self.form("+", self.formula(start), *parts)

    def first_of(self, ways: list[tuple[str, str]], otherwise: str) -> str:
        for test, value in reversed(ways):
            otherwise = self.form("if", test, value, otherwise)
        return otherwise

    def steps(self) -> Iterator[tuple[str, str]]:
        for subject in self.order:
            declared, name = self.base.declarations.get(subject.name), self.names[subject]
            if isinstance(declared, Let):
                yield name, self.formula(declared.expression)
            elif isinstance(declared, Score):
                yield name, self.total(Decimal(0), declared.terms)
            elif declared and (declared.only_if or subject not in self.inputs):
                default = "0" if declared.type.ordered else self.form("false" if subject.value else "none")
                default = (
                    default if declared.default is None else self.constant(subject.name, declared.default)
                )
                given = self.variable(subject)
                value = given if subject in self.inputs else self.first_of(list(self._ways(subject)), default)
                yield (
                    name,
                    self.form("if", self.condition(declared.only_if), value, default)
                    if declared.only_if
                    else value,
                )

    def _ways(self, subject: Subject) -> Iterator[tuple[str, str]]:
        for rule, conclusion in self.base.graph.rules.get(subject, ()):
            weighted = isinstance(rule, Neurule)
            test = (
                self.form(">", self.total(rule.bias, rule.terms), "0")
                if weighted
                else self.condition(rule.condition)
            )
            value = (
                self.constant(subject.name, conclusion.value)
                if isinstance(conclusion, Is)
                else self.formula(conclusion.value)
            )
            yield test, self.form("true") if subject.value else value

    def arguments(self, case: dict[str, Any]) -> dict[str, Any]:
        """A case as the peers take it. This is not timed."""
        facts = (case[s.name] if s.value is None else s.value in case[s.name] for s in self.inputs)
        return dict(zip((self.names[subject] for subject in self.inputs), map(plain, facts), strict=True))


def clips_function(base: KnowledgeBase) -> Decide:
    text, environment = Translation(base, CLIPS), clips.Environment()
    binds = " ".join(f"(bind ?{name} {value})" for name, value in text.steps())
    parameters, results = (" ".join(map(text.variable, subjects)) for subjects in (text.inputs, text.goals))
    environment.build(f"(deffunction decide ({parameters}) {binds} (create$ {results}))")
    decide = environment.find_function("decide")
    return lambda case: environment and decide(*case.values())


def zen_expression(base: KnowledgeBase) -> Decide:
    """Compiled on its own. As the node of a graph it takes several times as long."""
    text = Translation(base, ZEN)
    steps = [f"{name} = {value}" for name, value in text.steps()]
    return zen.compile_expression(
        "; ".join([*steps, f"[{', '.join(map(text.variable, text.goals))}]"])
    ).evaluate

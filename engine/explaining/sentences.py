"""Conditions as plain sentences about one case, with each figure beside its limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from neurules.engine.explaining.reasoning import Reasoning
from neurules.engine.explaining.wording import stretch
from neurules.engine.plan.arithmetic import calculate
from neurules.engine.plan.exact import Span
from neurules.engine.plan.logic import truth
from neurules.engine.plan.quantities import exact_constant
from neurules.engine.plan.slots import Operation
from neurules.engine.verdicts import plain_value, span_shown
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import (
    COUNT,
    EVERY,
    MIRRORED,
    OPPOSITE,
    SOME,
    SUM,
    TEXT_TESTS,
    And,
    Arithmetic,
    Atom,
    Call,
    Choice,
    Comparison,
    Condition,
    Constant,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Negative,
    Not,
    Or,
    Probability,
    Total,
    fold,
)
from neurules.kb.spelling import quoted
from neurules.kb.statements import Role
from neurules.kb.syntax.printer import print_condition, print_expression
from neurules.kb.types import TEXT, YES_NO, Date

_OF_NUMBERS = {">": "over", ">=": "at least", "<": "under", "<=": "at most", "=": "equal to", "!=": "not"}
_OF_DATES = {">": "after", ">=": "on or after", "<": "before", "<=": "on or before", "=": "on", "!=": "not"}
_OF_TEXTS = {"starts-with": ("start", " with"), "ends-with": ("end", " with"), "contains": ("contain", "")}
_TOTALS = {SUM: "total", "min": "lowest", "max": "highest"}

Source = Name | Total | Probability
Topic = Source | Subject


class Sentence(NamedTuple):
    """`sources` has what it speaks of, which may want explaining in turn."""

    subject: str
    predicate: str
    sources: tuple[Topic, ...] = ()

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate}"


class Speaker:
    """Speaks of the case or of one member, as the sound pass saw it, or else the estimating pass."""

    def __init__(self, case: Reasoning, is_sound: bool) -> None:
        self.case, self.is_sound = case, is_sound
        self.plan, self.labels = case.plan, case.labels
        self.memory = case.sound if is_sound else case.estimated
        self.masks = case.sound_masks if is_sound else case.estimated_masks

    def name(self, name: str) -> str:
        return self.labels.name(name, self.case.number)

    def holds(self, condition: Condition) -> bool | None:
        return truth(self.plan.logic(condition), self.masks)

    def deciding(self, condition: Condition, holds: bool) -> Iterator[tuple[Atom, bool]]:
        """The simple conditions that make it true, or false, each with its own truth."""
        if isinstance(condition, Not):
            yield from self.deciding(condition.operand, not holds)
        elif isinstance(condition, And | Or):
            parts = [part for part in condition.parts if self.holds(part) is holds]
            for part in parts if isinstance(condition, And) == holds else parts[:1]:
                yield from self.deciding(part, holds)
        else:
            yield condition, holds

    def sentence(self, atom: Atom, holds: bool) -> Sentence:
        if isinstance(atom, Comparison):
            return self._comparison(atom, holds)
        name, source = self.name(own := atom.variable), (Name(atom.variable),)
        holds = holds != getattr(atom, "negated", False)
        if isinstance(atom, IsUnknown):
            return Sentence(name, "is not known" if holds else "is known")
        declared, values = (
            self.plan.base.types.of(Name(own)),
            atom.values if isinstance(atom, In) else (atom.value,),
        )
        if declared.several:
            present = [value for value in values if self.holds_value(own, value)]
            named = [
                self.labels.in_a_sentence(own, value) for value in (present if holds and present else values)
            ]
            words = (
                f"includes {(' and ' if present else ' or ').join(named)}"
                if holds
                else f"does not include {' or '.join(named)}"
            )
            return Sentence(name, words, tuple(Subject(own, value) for value in present))
        if lacking := self._lacking(Name(own)):
            return lacking
        value, listed = self.value(Name(own)), " or ".join(self._literal(own, one) for one in values)
        if not self.memory.is_settled(self.plan.slot_of[Subject(own)]):
            return Sentence(name, f"is {'not ' * (not holds)}{listed}", source)
        return Sentence(name, f"is {value}" + f", not {listed}" * (not holds and declared != YES_NO), source)

    def holds_value(self, name: str, value: str) -> bool:
        return plain_value(self.plan.slot_of[Subject(name, value)], self.memory) is True

    def _literal(self, name: str, text: str) -> str:
        declared = self.plan.base.types.of(Name(name))
        return (
            self.labels.in_a_sentence(name, text)
            if declared.choices
            else self.value(declared.literal(text), Name(name))
        )

    def _lacking(self, side: Expression) -> Sentence | None:
        if isinstance(side, Name) and self.memory.has_no_conclusion(
            slot := self.plan.slot_of[Subject(side.name)]
        ):
            applies = self.plan.gates.get(side.name) is None or self.case.applies(slot) is not False
            return Sentence(self.name(side.name), "has no value" if applies else "does not apply", (side,))
        return None

    def _comparison(self, atom: Comparison, holds: bool) -> Sentence:
        left, operator, right = atom.left, atom.operator, atom.right
        if isinstance(left, Total) and left.function in (SOME, EVERY):
            return self._quantified(left, holds)
        if lacking := self._lacking(left) or self._lacking(right):
            return lacking
        if operator in MIRRORED and not any(self.sources(left)):
            left, operator, right = right, MIRRORED[operator], left
        sources, value, limit = (
            (*self.sources(left), *self.sources(right)),
            self.value(left, right),
            self.value(right, left),
        )
        if value == limit:  # as they are rounded
            value, limit = self.value(left, right, exactly=True), self.value(right, left, exactly=True)
        subject = self.called(left) + f", {value}," * bool(value and any(self.sources(left)))
        other = self.called(right) + f", {limit}" * bool(limit)
        is_point = (span := self.span(right)) and span[0] is span[1]
        is_plain = is_point and limit and not any(self.sources(right))
        if operator in TEXT_TESTS:
            verb, link = _OF_TEXTS[operator]
            return Sentence(
                subject,
                f"{verb + 's' if holds else 'does not ' + verb}{link} {limit if is_plain else other}",
                sources,
            )
        operator = operator if holds else OPPOSITE[operator]
        relation = (_OF_DATES if isinstance(self.plan.base.types.of(left), Date) else _OF_NUMBERS)[operator]
        if is_plain and operator == "=":
            return Sentence(self.called(left), f"is {limit}", sources)
        is_given = isinstance(right, Name) and self.plan.declarations[right.name].role is Role.INPUT
        is_limit = relation in ("over", "at most") and not (is_plain or is_given)
        if is_limit and limit:
            side, amount = "over" if operator == ">" else "within", " of" if is_point else ", which is"
            return Sentence(subject, f"is {side} the limit{amount} {limit}", sources)
        return Sentence(subject, f"is {relation} {limit if is_plain else other}", sources)

    def _quantified(self, total: Total, holds: bool) -> Sentence:
        assert total.where
        kind, condition = self.plan.declarations[total.over].label or total.over, self.in_general(total.where)
        if total.function == SOME:
            return Sentence(
                "there is", f"{'a' if holds else 'no'} {kind} for whom {condition}", (total,) * holds
            )
        return Sentence(
            f"for every {kind}," if holds else f"not for every {kind} is it so that",
            condition,
            (total,) * (not holds),
        )

    def in_general(self, condition: Condition) -> str:
        """A condition on any member, with no figures."""
        name = self.labels.name
        match condition:
            case And(parts) | Or(parts):
                texts = (
                    f"({self.in_general(p)})" if isinstance(p, And | Or) else self.in_general(p)
                    for p in parts
                )
                return (" and " if isinstance(condition, And) else " or ").join(texts)
            case Not(operand):
                return f"not ({self.in_general(operand)})"
            case Is(own, value, negated):
                return f"{name(own)} is {'not ' * negated}{self.labels.in_a_sentence(own, value)}"
            case Comparison(Name(own) as left, operator, right) if (
                isinstance(right, Constant) and operator in MIRRORED
            ):
                words = _OF_DATES if isinstance(self.plan.base.types.of(left), Date) else _OF_NUMBERS
                return f"{name(own)} is {words[operator]} {self.value(right, left)}"
        return print_condition(condition)

    def called(self, formula: Expression) -> str:
        match formula:
            case Name(name):
                return self.name(name)
            case Probability(name, value):
                return f"the probability that {self.name(name)} is {self.labels.in_a_sentence(name, value)}"
            case Total(function, over, None, where) if function == COUNT:
                kind = self.plan.declarations[over].label or over
                return f"the {kind} count" + (f" where {self.in_general(where)}" if where else "")
            case Total(function, _, Name(name), _):
                return f"the {_TOTALS[function]} of {self.labels.name(name)}"
        return print_expression(formula)

    def sources(self, formula: Expression) -> Iterator[Source]:
        """What a formula reads, in the branches that its choices may take."""
        match formula:
            case Name() | Total() | Probability():
                yield formula
            case Choice(conditions, options):
                for condition, option in zip([*conditions, None], options, strict=True):
                    holds = condition is None or self.holds(condition)
                    for atom, _ in self.deciding(condition, holds) if condition and holds is not None else ():
                        sides = (
                            (atom.left, atom.right)
                            if isinstance(atom, Comparison)
                            else (Name(atom.variable),)
                        )
                        yield from (source for side in sides for source in self.sources(side))
                    yield from self.sources(option) if holds is not False else ()
                    if holds:
                        break
            case Call(_, _, operand) | Negative(operand) if operand is not None:
                yield from self.sources(operand)
            case Call(_, operands) | Arithmetic(operands):
                yield from (source for operand in operands for source in self.sources(operand))

    def span(self, formula: Expression) -> Span | None:
        def leaf(part: Any) -> Span | None:
            if isinstance(part, Constant):
                return (exact_constant(part),) * 2
            return self.memory.spans.get(slot.index) if (slot := self.plan.leaf_of(part)) else None

        def apply(name: str, spans: list[Span | None]) -> Span | None:
            is_text = any(span and isinstance(span[0], str) for span in spans)
            if (
                name.startswith("add-")
                and (count := spans[1])
                and count[0] is count[1]
                and count[0].denominator > 1
            ):
                return None
            return calculate("join" if is_text else name, spans)

        return fold(formula, leaf, apply)

    def value(self, formula: Expression, like: Expression | None = None, *, exactly: bool = False) -> str:
        """In its own unit, or else that of what it is `like`. Empty if it can be anything."""
        if isinstance(formula, Name) and (declared := self.plan.base.types.of(formula)).choices:
            value = (
                None
                if declared.several
                else plain_value(self.plan.slot_of[Subject(formula.name)], self.memory)
            )
            return "" if value is None else self.labels.in_a_sentence(formula.name, value)
        return self.in_words(self.span(formula), formula, like, exactly)

    def in_words(
        self, span: Span | None, formula: Expression, like: Expression | None = None, exactly: bool = False
    ) -> str:
        declared = self.plan.base.types.of(formula)
        if span and declared == TEXT:
            return quoted(span[0]) if span[0] is span[1] else ""
        is_copy = isinstance(formula, Name) and self.plan.slot_of[Subject(formula.name)].is_copy
        ends = span_shown(Operation(type=declared, operator="same", is_copy=is_copy), span)
        units = (self._unit(one) for one in (formula, like) if one is not None)
        return stretch(*ends, unit=next(filter(None, units), ""), exactly=exactly) if ends else ""

    def _unit(self, formula: Expression) -> str:
        if isinstance(formula, Total) and formula.formula is not None:
            return self._unit(formula.formula)
        return self.plan.declarations[formula.name].unit if isinstance(formula, Name) else ""

"""The small changes of a statement that can be listed without looking at the cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeVar

from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import OPPOSITE, And, Comparison, Condition, In, Is, Name, Not, Or
from neurules.kb.rewriting import rewritten
from neurules.kb.statements import Neurule, Rule, Score, Term
from neurules.learners.revision.draft import all_of, conjuncts

T = TypeVar("T")
MOST_VALUES = 32


def replaced(node: T, old: Condition, new: Condition) -> T:
    """With another condition in the place of one. No rule tests what it concludes."""
    return rewritten(node, lambda part: new if type(part) is type(old) and part == old else None)


def other_tests(atom: Condition, base: KnowledgeBase) -> Iterator[Condition]:
    """Of the same variable: the opposite, another value, and one value more or fewer."""
    if isinstance(atom, Comparison) and atom.operator in OPPOSITE and base.types.of(atom.left).ordered:
        yield replace(atom, operator=OPPOSITE[atom.operator])
    if not isinstance(atom, Is | In) or not (choices := base.types.of(Name(atom.variable)).choices):
        return
    choices = choices if len(choices) <= MOST_VALUES else ()
    if isinstance(atom, Is):
        yield from (replace(atom, value=value) for value in choices if value != atom.value)
        if len(choices) == 2 and not base.types.of(Name(atom.variable)).several:
            return
        yield replace(atom, negated=not atom.negated)
        if atom.negated:
            return
    values = tuple(dict.fromkeys(atom.values)) if isinstance(atom, In) else (atom.value,)
    others = [value for value in choices if value not in values]
    yield from (In(atom.variable, (*values, value)) for value in others)
    for value in values if len(values) > 1 else ():
        rest = tuple(other for other in values if other != value)
        yield In(atom.variable, rest) if len(rest) > 1 else Is(atom.variable, rest[0])


def _without(condition: Condition, atom: Condition) -> Condition | None:
    match condition:
        case And(parts) | Or(parts):
            rest = tuple(kept for part in parts if (kept := _without(part, atom)))
            return type(condition)(rest) if len(rest) > 1 else next(iter(rest), None)
        case Not(operand):
            return (kept := _without(operand, atom)) and Not(kept)
    return None if condition == atom else condition


def dropped(statement: Any, atom: Condition) -> Any:
    """None if no condition would be left."""
    if isinstance(statement, Rule):
        return (kept := _without(statement.condition, atom)) and replace(statement, condition=kept)
    terms = tuple(Term(kept, t.factor) for t in statement.terms if (kept := _without(t.condition, atom)))
    return replace(statement, terms=terms) if terms else None


def _opposite(atom: Condition) -> Condition:
    if isinstance(atom, Comparison):
        return replace(atom, operator=OPPOSITE[atom.operator])
    return replace(atom, negated=not atom.negated) if isinstance(atom, Is) else Not(atom)


def unless(rule: Rule, parts: Sequence[Condition]) -> Rule:
    """It no longer fires where all of `parts` hold."""
    extra = Or(tuple(map(_opposite, parts))) if len(parts) > 1 else _opposite(parts[0])
    return replace(rule, condition=all_of([*conjuncts(rule.condition), extra]))


def as_neurule(rule: Rule, spare: int = 0) -> Neurule:
    """It fires when at most `spare` of the conditions that the rule needs fail."""
    is_or = isinstance(rule.condition, Or)
    parts = rule.condition.parts if isinstance(rule.condition, Or) else conjuncts(rule.condition)
    bias = Decimal("0.5") - (1 if is_or else len(parts)) + spare
    terms = tuple(Term(part, Decimal(1)) for part in parts)
    return Neurule(bias, terms, rule.conclusions, rule.name, rule.because, place=rule.place)


def with_factor(statement: Neurule | Score, place: int, factor: Decimal) -> Any:
    """A term whose factor is 0 goes. None if it was the last."""
    terms = [*statement.terms]
    terms[place : place + 1] = [replace(terms[place], factor=factor)] * bool(factor)
    return replace(statement, terms=tuple(terms)) if terms else None

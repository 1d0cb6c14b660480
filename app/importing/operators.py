"""FEEL's arithmetic and comparisons."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from decimal import Decimal

from neurules.importing.values import (
    DATE,
    DAYS,
    FALSE,
    MONTHS,
    NEITHER,
    NEVER,
    NUMBER,
    SEVERAL,
    TEXT,
    TRUE,
    Term,
    Truth,
    Value,
    all_of,
    any_of,
    cannot_say,
    constant_of,
    expect,
    formula_of,
    holding,
    kind_of,
    negation,
    shared_kind,
    spelling_of,
    unless,
)
from neurules.kb.conditions import (
    ALWAYS,
    OPPOSITE,
    Arithmetic,
    Call,
    Comparison,
    Expression,
    In,
    Is,
    IsUnknown,
    Negative,
)

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def joined(left: Expression, sign: str, right: Expression) -> Arithmetic:
    if isinstance(left, Arithmetic) and (left.operators[0] in "+-") == (sign in "+-"):
        return Arithmetic((*left.operands, right), (*left.operators, sign))
    return Arithmetic((left, right), (sign,))


def negative(value: Value) -> Value:
    if value is None:
        return None
    if kind_of(value) not in (DAYS, MONTHS):
        expect(value, NUMBER)
    formula = formula_of(value)
    if isinstance(formula, Decimal):
        return Term(formula and formula.copy_negate(), kind_of(value))
    return Term(formula.operand if isinstance(formula, Negative) else Negative(formula), kind_of(value))


def arithmetic(left: Value, sign: str, right: Value) -> Value:
    if left is None or right is None:
        return None
    if sign == "+" and kind_of(left) in (DAYS, MONTHS) and kind_of(right) not in (DAYS, MONTHS):
        left, right = right, left
    if sign in "+-" and kind_of(right) in (DAYS, MONTHS) and kind_of(left) != kind_of(right):
        expect(left, DATE)
        count = formula_of(right if sign == "+" else negative(right))
        return Term(
            Call("add-days" if kind_of(right) == DAYS else "add-months", (formula_of(left), count)), DATE
        )
    if sign not in "+-":
        expect(left, NUMBER)
    kind = shared_kind([left, right])
    if kind == DATE and sign == "-":
        return Term(Call("days", (formula_of(right), formula_of(left))), DAYS)
    if kind not in (NUMBER, DAYS, MONTHS) and (kind, sign) != (TEXT, "+"):
        raise cannot_say(f"'{sign}' on {kind}")
    if sign == "**":
        return Term(Call("^", (formula_of(left), formula_of(right))), NUMBER)
    return Term(joined(formula_of(left), sign, formula_of(right)), kind)


def ordering(left: Value, sign: str, right: Value) -> Truth:
    if left is None or right is None:
        return NEITHER
    if (kind := shared_kind([left, right])) not in (NUMBER, DATE, DAYS, MONTHS):
        raise cannot_say(f"'{sign}' on {kind}")
    assert isinstance(left, Term) and isinstance(right, Term)
    if (one := constant_of(left)) is not None and (other := constant_of(right)) is not None:
        return TRUE if _ORDERS[sign](one, other) else FALSE
    true, false = (Comparison(left.expression, way, right.expression) for way in (sign, OPPOSITE[sign]))
    return Truth(true, false, not (left.may_be_null or right.may_be_null))


def is_null(value: Value) -> Truth:
    if isinstance(value, Term) and value.source:
        return holding(IsUnknown(value.name))
    if isinstance(value, Truth):
        return FALSE if value.total else holding(unless(any_of([value.true, value.false])))
    if isinstance(value, Term) and value.choices and value.kind != SEVERAL:
        return negation(holding(In(value.name, value.choices)))
    if value is not None and constant_of(value) is None:
        raise cannot_say(f"testing whether {kind_of(value)} that is worked out is null")
    return TRUE if value is None else FALSE


def among(variable: Term, constants: Sequence[Value]) -> Truth:
    """Whether a variable has one of these values."""
    shared_kind([variable, *constants])
    values = dict.fromkeys(map(str, map(spelling_of, constants)))
    if variable.source and variable.kind == TEXT:
        variable.source.values |= values
    possible = tuple(value for value in values if value in variable.choices or not variable.choices)
    if len(possible) > 1:
        return holding(In(variable.name, possible))
    return holding(Is(variable.name, possible[0]) if possible else NEVER)


def equality(left: Value, right: Value) -> Truth:
    """Not for two booleans of which neither is a constant."""
    if left is None or right is None:
        return is_null(right if left is None else left)
    shared_kind([left, right])
    if spelling_of(left) is not None:
        left, right = right, left
    if isinstance(left, Truth):
        return holding(left.true if right == TRUE else left.false) if not left.total else _same(left, right)
    if constant_of(left) is not None:
        return TRUE if constant_of(left) == constant_of(right) else FALSE
    if isinstance(left, Term) and left.name and spelling_of(right) is not None:
        return among(left, [right])
    if isinstance(left, Term) and left.name and isinstance(right, Term):
        if left.choices and right.choices:
            shared = [Term(one, TEXT) for one in left.choices if one in right.choices]
            values = [*shared, None] if left.may_be_null and right.may_be_null else shared
            return holding(
                any_of(all_of(equality(side, one).true for side in (left, right)) for one in values)
            )
        if left.guard != ALWAYS and right.guard != ALWAYS:  # null is equal to null
            both_null = all_of([unless(left.guard), unless(right.guard)])
            return holding(any_of([Comparison(left.expression, "=", right.expression), both_null]))
        # The language takes a variable with named values on the left only against another variable.
        left, right = (right, left) if left.kind == TEXT and not right.name else (left, right)
    return holding(Comparison(formula_of(left), "=", formula_of(right)))


def _same(truth: Truth, constant: Value) -> Truth:
    return truth if constant == TRUE else negation(truth)


def has_member(several: Term, member: Value) -> Truth:
    """For an `any of`."""
    if (value := spelling_of(member)) is None:
        found = (
            all_of([Is(several.name, one), equality(member, Term(one, TEXT)).true]) for one in several.choices
        )
        return holding(any_of(found))
    return holding(Is(several.name, value) if value in several.choices else NEVER)


def number(amount: int | str) -> Term:
    return Term(Decimal(amount), NUMBER)

"""FEEL's filters, loops and totals, over a list of structures that is an input or one that is written out."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

from neurules.importing.concluding import Arm, Frame, Target, Writer
from neurules.importing.feel import Node
from neurules.importing.operators import joined
from neurules.importing.values import (
    BOOLEAN,
    DATE,
    NUMBER,
    Members,
    Term,
    Truth,
    Value,
    all_of,
    cannot_say,
    conjunction,
    disjunction,
    expect,
    formula_of,
    holding,
    kind_of,
    negation,
    truth_of,
)
from neurules.kb.conditions import ALWAYS, COUNT, SOME, SUM, Comparison, Total, quantified

if TYPE_CHECKING:
    from neurules.importing.expressions import Scope, Translator

TOTALS = ("count", "sum", "mean", "min", "max", "any", "all")


def _for_a_member(translator: Translator, node: Node, scope: Scope) -> Value:
    before, translator.is_in_a_list = translator.is_in_a_list, True
    value = translator.value(node, scope)
    translator.is_in_a_list = before
    return value


def filtered(translator: Translator, items: Value, test: Node, scope: Scope) -> Value:
    if not isinstance(items, Members):
        raise cannot_say(f"a filter or an index on {kind_of(items)} that is not an input of structures")
    fields = items.item if isinstance(items.item, dict) else {}
    wanted = _for_a_member(translator, test, {**scope, "item": items.item, **fields})
    if kind_of(wanted) != BOOLEAN:
        raise cannot_say("picking a member of a list by its place")
    return replace(items, where=all_of([items.where, truth_of(wanted).true]))


def looped(translator: Translator, node: Node, scope: Scope) -> Value:
    """`for`, `some` or `every`."""
    word, *iterations, body = node.children
    if len(iterations) > 1 or len(iterations[0].children) > 2:
        raise cannot_say(f"'{word}' over a range, or over several lists")
    name, items = str(iterations[0].children[0]), translator.value(iterations[0].children[1], scope)
    if isinstance(items, Members):
        found = replace(items, item=_for_a_member(translator, body, {**scope, name: items.item}))
        return found if word == "for" else _quantified(found, is_some=word == "some")
    if not isinstance(items, list):
        raise cannot_say(f"'{word}' over something other than an input of structures, or a list written out")
    values = [translator.value(body, {**scope, name: translator.writer.simple(item, name)}) for item in items]
    return (
        values if word == "for" else (disjunction if word == "some" else conjunction)(map(truth_of, values))
    )


def _quantified(items: Members, is_some: bool) -> Truth:
    truth = truth_of(items.item) if is_some else negation(truth_of(items.item))
    found = quantified(SOME, items.name, all_of([items.where, truth.true]))
    if not truth.total:
        raise cannot_say("'some' or 'every' of what may be null")
    return holding(found) if is_some else negation(holding(found))


def total_of(function: str, items: Members, writer: Writer, target: Target | None) -> Value:
    if function in ("any", "all"):
        return _quantified(items, is_some=function == "any")
    where = None if items.where == ALWAYS else items.where
    count = Total(COUNT, items.name, None, where)
    if function == COUNT:
        return Term(count, NUMBER)
    if function in ("min", "max") and kind_of(items.item) == DATE:
        return Term(Total(function, items.name, formula_of(items.item), where), DATE)
    expect(items.item, NUMBER)
    total = Total(SUM if function == "mean" else function, items.name, formula_of(items.item), where)
    if function == SUM:  # in FEEL, the sum of nothing is null
        arm = Arm((Comparison(count, ">", Decimal(0)),), (Term(total, NUMBER),))
        return writer.conclude([target or writer.step(f"sum over {items.name}")], [arm], Frame())[0]
    return Term(joined(total, "/", count) if function == "mean" else total, NUMBER)

"""The inputs of a model: those that it declares, and those that it only names."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from neurules.importing.concluding import TYPES
from neurules.importing.feel import Node, Parser
from neurules.importing.values import (
    DATE,
    DECLARABLE,
    NUMBER,
    SEVERAL,
    TEXT,
    Input,
    Members,
    RefusedError,
    Shape,
    Term,
    Value,
)
from neurules.kb import types
from neurules.kb.conditions import Name
from neurules.kb.spelling import read_date, read_number
from neurules.kb.statements import End, Role, Statement, Variable

MOST_OFFERED = 50  # values of a text; with more it is typed in


@dataclass(frozen=True)
class Allowed:
    """Allowed values: the constants, if it lists only those, and the ends of a range that holds them all."""

    listed: tuple[Any, ...] = ()
    low: Any = None
    high: Any = None

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one for one in self.listed if isinstance(one, str)))


def _constant(node: Node) -> Any:
    match node.data, node.children:
        case "string", [text]:
            return str(text)
        case "number", [figure]:
            return read_number(str(figure))
        case "negative", [operand] if isinstance(amount := _constant(operand), Decimal):
            return -amount
        case "call", [function, text] if function.children == ["date"]:
            return read_date(str(_constant(text)))
        case (("true" | "false") as word, _):
            return word == "true"
    raise ValueError


def allowed_by(text: str, parser: Parser) -> Allowed:
    """What is neither a constant nor a range of constants sets no limit."""
    listed: list[Any] = []
    spans: list[Any] = []
    try:
        for test in parser.tests(text).children if text.strip("- ") else ():
            if test.data == "bound" and test.children[0][0] in "<>":
                end = _constant(test.children[1])
                spans.append((end, None) if ">" in test.children[0] else (None, end))
            elif test.data.endswith("interval"):
                spans.append((_constant(test.children[0]), _constant(test.children[1])))
            elif test.data != "null":
                listed.append(_constant(test))
        lows, highs = ([*listed, *(span[end] for span in spans)] for end in (0, 1))
        low, high = (
            way(ends) if ends and None not in ends else None for way, ends in ((min, lows), (max, highs))
        )
    except (ValueError, TypeError, RefusedError, RecursionError):
        return Allowed()
    return Allowed(() if spans else tuple(listed), low, high)


class Inputs:
    """It outlasts a round of translation, so that the next round starts with the types that were found."""

    def __init__(self, parser: Parser, names: set[str]) -> None:
        self._names = names  # of the case's own variables
        self._lists: dict[str, Variable] = {}
        self.found: dict[str, Input] = {}
        self._parser = parser

    def term(self, name: str) -> Term:
        return Term(Name(name), source=self.found.setdefault(name, Input(name)))

    def declare(
        self, name: str, shape: Shape, description: str = "", question: str = "", home: str = ""
    ) -> Value:
        if shape.fields and not shape.is_list:
            return {
                part: self.declare(f"{name}.{part}", one, home=home) for part, one in shape.fields.items()
            }
        if shape.fields and not home:
            self._lists[name] = Variable(
                Role.INPUT, name, types.Members(), help=" ".join(description.split())
            )
            # In a total, a member's field would hide a variable of the same name.
            names = {part: f"{name}.{part}" if part in self._names else part for part in shape.fields}
            return Members(
                name, {p: self.declare(names[p], one, home=name) for p, one in shape.fields.items()}
            )
        source = self.found.setdefault(f"{home}[{name}]" if home else name, Input(name, home=home))
        allowed = allowed_by(shape.allowed, self._parser)
        source.kind = source.kind or shape.kind or TEXT * bool(allowed.texts)
        source.is_declared, source.whole = True, source.whole or shape.whole
        source.help, source.ask = (
            " ".join((description or shape.description).split()),
            " ".join(question.split()),
        )
        if shape.is_list:
            source.kind = SEVERAL if allowed.texts else "a list with neither fields nor allowed texts"
        if allowed.texts:
            source.values, source.is_closed = dict.fromkeys(allowed.texts) | source.values, True
        elif isinstance(
            allowed.low or allowed.high or Decimal(0), datetime.date if shape.kind == DATE else Decimal
        ):
            source.low, source.high = allowed.low, allowed.high
        return Term(Name(name), source=source, choices=allowed.texts if shape.is_list else ())

    def declarations(self, read: set[str]) -> Iterator[Statement]:
        """Of those that are read, or that the model gives a type."""
        yield from self._declarations(read, "")
        for name, opening in self._lists.items():
            yield from (opening, *self._declarations(read, name), End())

    def _declarations(self, read: set[str], home: str) -> Iterator[Variable]:
        for one in (one for one in self.found.values() if one.home == home):
            if one.kind in (*DECLARABLE, SEVERAL, "") and (
                one.name in read or (one.is_declared and one.kind)
            ):
                yield Variable(Role.INPUT, one.name, _type(one), ask=one.ask, help=one.help, label=one.label)


def _type(source: Input) -> types.Type:
    values = tuple(source.values)
    if source.kind == NUMBER:
        return types.Number(source.low, source.high, source.whole)
    if source.kind == DATE:
        return types.Date(source.low, source.high)
    if source.kind == SEVERAL:
        return types.AnyOf(values)
    if source.kind == TEXT and values and "" not in values:
        if source.is_closed:
            return types.OneOf(values)
        if not source.is_in_formula and len(values) <= MOST_OFFERED:
            return types.OneOf(values, open=True)
    return TYPES[source.kind or TEXT]

"""Turns what the grammar matched into rule objects. There is a method for each rule of the grammar."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, Protocol

from neurules.kb.conditions import (
    ALWAYS,
    COUNT,
    EXTREMES,
    SUM,
    And,
    Arithmetic,
    Call,
    Choice,
    Comparison,
    Condition,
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
    quantified,
)
from neurules.kb.errors import Place, Source
from neurules.kb.functions import FUNCTIONS
from neurules.kb.statements import (
    Assignment,
    CaseTest,
    ClusterRule,
    Cost,
    CostTable,
    DecisionTable,
    Definition,
    End,
    Expectation,
    Include,
    Let,
    Link,
    ModelRule,
    Neurule,
    Reading,
    Role,
    Row,
    Rule,
    Score,
    Section,
    Statement,
    Term,
    Title,
    Variable,
)
from neurules.kb.syntax.diagnosis import describe_total
from neurules.kb.syntax.scanner import ParseError, Token
from neurules.kb.types import TEXT, YES_NO, AnyOf, Date, Members, Number, OneOf, Type

HIGHEST_TOWER = 3  # of powers, as in a ^ b ^ c

Children = list[Any]
Cell = Callable[[str], Condition]


class Progress(Protocol):
    """The parse under way, which knows where the matched text lies."""

    source: Source
    is_open: bool  # as in `Statement`
    quoted_names: list[str]

    def place(self, start: int | None = None) -> Place:
        """From `start`, or the start of the statement, to the last token taken."""

    def finish(self, statement: Statement) -> None: ...


# One parser serves every thread, so the state of a parse cannot live in the builder.
progress: ContextVar[Progress] = ContextVar("progress")


def _finish(kind: Callable[..., Statement], /, *fields: object, **named: object) -> None:
    parse = progress.get()
    if parse.is_open:
        named |= {"is_open": True, "quoted_names": tuple(dict.fromkeys(parse.quoted_names))}
        parse.is_open, parse.quoted_names = False, []
    parse.finish(kind(*fields, **named, place=parse.place()))


def _value(token: Token | None, otherwise: object = "") -> Any:
    return token.value if token else otherwise


def _fact(variable: str, verb: Token | None, value: Token) -> Is | IsUnknown:
    negated = _value(verb) == "isnot"
    return IsUnknown(variable, negated) if value.type == "UNKNOWN" else Is(variable, value.value, negated)


def _outcome(matched: object) -> object:
    return matched.value if isinstance(matched, Token) else matched


def _modifiers(modifiers: Children) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for word, *arguments in modifiers:
        key = "only_if" if word.type == "ONLY" else word.value
        values = tuple(map(_outcome, arguments))
        if len(values) == 2:
            key = "labels" if key == "label" else key
            fields[key] = (*fields.get(key, ()), values)
        elif key in fields:
            raise ParseError(f"'{key.replace('_', ' ')}' is given twice. Keep one.", word.start, word.end)
        else:
            fields[key] = values[0] if values else True
    return fields


def _all_of(parts: Children) -> Condition:
    return And(tuple(parts)) if len(parts) > 1 else parts[0]


class Builder:
    def start(self, children: Children) -> None:
        pass

    def text(self, children: Children) -> object:
        return children[0].value

    def because(self, children: Children) -> object:
        return children[1].value

    def values(self, children: Children) -> tuple[str, ...]:
        return tuple(token.value for token in children)

    def choices(self, children: Children) -> tuple[str, ...]:
        """A value that is listed with its accents composed, and again with them decomposed, counts once."""
        text = progress.get().place(0).source.text
        written: dict[str, str] = {}
        for token in children:
            written.setdefault(token.value, text[token.start : token.end].strip('"'))
        return tuple(t.value for t in children if written[t.value] == text[t.start : t.end].strip('"'))

    def conclusions(self, children: Children) -> tuple[object, ...]:
        return tuple(children)

    cells = readings = given = modifier = result = conclusions

    def title(self, children: Children) -> None:
        _finish(Title, children[0].value)

    def section(self, children: Children) -> None:
        _finish(Section, children[0].value)

    def include(self, children: Children) -> None:
        _finish(Include, children[0].value)

    # Declarations

    def declaration(self, children: Children) -> None:
        role, name, declared, *modifiers = children
        fields = _modifiers(modifiers)
        if fields.pop("open", False):
            if type(declared) is not OneOf or role.type != "INPUT":
                raise ParseError("'open' is for an input that is 'one of' some values.", name.start, name.end)
            declared = OneOf(declared.values, open=True)
        _finish(Variable, Role(role.value), name.value, declared, **fields)

    def each(self, children: Children) -> None:
        name, ends, *modifiers = children
        for word in (
            word for word, *_ in modifiers if word.type not in ("ASK", "HELP", "CAPTION", "FIRST", "COST")
        ):
            message = (
                f"A list takes a range, 'ask', 'help', 'label', 'first' and 'cost', and no '{word.value}'."
            )
            raise ParseError(message, word.start, word.end)
        progress.get().is_open = True
        _finish(Variable, Role.INPUT, name.value, Members(*_value(ends, ())), **_modifiers(modifiers))

    def end(self, children: Children) -> None:
        progress.get().is_open = True
        _finish(End)

    def one_of(self, children: Children) -> Type:
        return OneOf(children[0])

    def any_of(self, children: Children) -> Type:
        return AnyOf(children[0])

    def yes_no(self, children: Children) -> Type:
        return YES_NO

    def date(self, children: Children) -> Type:
        return Date(*_value(children[0], (None, None)))

    def text_type(self, children: Children) -> Type:
        return TEXT

    def number(self, children: Children) -> Type:
        low, high = _value(children[1], (None, None))
        return Number(low, high, whole=bool(children[0]))

    def let(self, children: Children) -> None:
        output, name, expression, *notes = children
        _finish(Let, name.value, expression, Role.OUTPUT if output else Role.DERIVED, **_modifiers(notes))

    def definition(self, children: Children) -> None:
        name, parameters, body = children
        _finish(Definition, name.value, parameters, body)

    def score(self, children: Children) -> None:
        output, name, terms, *notes = children
        _finish(Score, name.value, terms, Role.OUTPUT if output else Role.DERIVED, **_modifiers(notes))

    # Rules

    def rule(self, children: Children) -> None:
        label, word, condition, conclusions, because, fixed = children
        overlaps = _value(word) == "else", _value(word) == "except"
        _finish(
            Rule, condition, _outcome(conclusions), _value(label), because or "", *overlaps, fixed=bool(fixed)
        )

    def neurule(self, children: Children) -> None:
        label, bias, terms, conclusions, risk, because, fixed = children
        fields = bias.value, terms, _outcome(conclusions), _value(label), because or "", risk or ()
        _finish(Neurule, *fields, fixed=bool(fixed))

    def risk(self, children: Children) -> tuple[tuple[Decimal, Decimal], ...]:
        numbers = [token.value for token in children if token.type == "NUMBER"]
        return tuple(zip(numbers[::2], numbers[1::2], strict=True))

    def terms(self, children: Children) -> tuple[Term, ...]:
        return tuple(
            [term for child in children for term in (child.value if type(child) is Token else [child])]
        )

    def term(self, children: Children) -> Term:
        return Term(children[0], children[1].value)

    def is_(self, children: Children) -> Is:
        return Is(children[0].value, children[1].value)

    def assignment(self, children: Children) -> Assignment:
        return Assignment(children[0].value, children[1])

    # Decision tables

    def table(self, children: Children) -> None:
        name, columns, results, *drafts = children
        rows = []
        for cells, values, because, otherwise, fixed, place in drafts:
            for written, heads, what in ((cells, columns, "before"), (values, results, "after")):
                if len(written) != len(heads):
                    wanted = f"one for each of {', '.join(heads)}"
                    message = f"This row has {len(written)} {what} 'then', but needs {len(heads)}: {wanted}."
                    raise ParseError(f"{message} Write * for a column that does not matter.", *place[1:])
            conditions = tuple(cell(column) for cell, column in zip(cells, columns, strict=True))
            paired = zip(results, values, strict=True)
            conclusions = tuple(Is(n, v) if type(v) is str else Assignment(n, *v) for n, v in paired)
            rows.append(Row(conditions, conclusions, because, otherwise, fixed=fixed, place=place))
        _finish(DecisionTable, name.value, columns, results, tuple(rows))

    def row(self, children: Children) -> tuple[object, ...]:
        when, cells, *values, because, fixed = children
        return (
            cells,
            values,
            because or "",
            when.type == "ELSE_WHEN",
            bool(fixed),
            progress.get().place(when.start),
        )

    def any_cell(self, children: Children) -> Cell:
        return lambda column: ALWAYS

    def value_cell(self, children: Children) -> Cell:
        return lambda column: _fact(column, *children)

    def in_cell(self, children: Children) -> Cell:
        return lambda column: In(column, children[0])

    def bound_cell(self, children: Children) -> Cell:
        return lambda column: Comparison(Name(column), children[0].value, children[1])

    def band_cell(self, children: Children) -> Cell:
        opening, low, high, closing = children
        above, below = {"[": ">=", "(": ">"}[opening.value], {"]": "<=", ")": "<"}[closing.value]
        return lambda column: And(
            (Comparison(Name(column), above, low), Comparison(Name(column), below, high))
        )

    # Models and clusters

    def model(self, children: Children) -> None:
        label, method, inputs, *words, because = children
        _finish(ModelRule, method.value, inputs, *self.values(words), _value(label), because or "")

    def costs(self, children: Children) -> None:
        name, condition, *costs = children
        _finish(CostTable, name.value, tuple(costs), condition)

    def cost(self, children: Children) -> Cost:
        chosen, actual, amount = (None if token.type == "STAR" else token.value for token in children)
        return Cost(chosen, actual, Decimal(amount or 0))

    def cluster(self, children: Children) -> None:
        label, readings, reach, weight, *conclusion, because = children
        fields = readings, reach.value, self.is_(conclusion), _value(weight, Decimal(1))
        _finish(ClusterRule, *fields, _value(label), because or "")

    def reading(self, children: Children) -> Reading:
        name, centre, spread = children
        if isinstance(centre, Token):
            centre = centre.value if centre.type == "NUMBER" else (centre.value,)
        return Reading(name.value, centre, spread.value)

    def link(self, children: Children) -> None:
        word, first, second, column = children
        _finish(Link, word.type == "MUST_LINK", first.value, second.value, _value(column))

    # Tests

    def test(self, children: Children) -> None:
        name, given, *expected = children
        _finish(CaseTest, name.value, given or (), tuple(expected))

    def expectation(self, children: Children) -> Expectation:
        return Expectation(children[0], _value(children[1]))

    # Conditions

    def conditions(self, children: Children) -> Condition:
        items: Children = []
        for child in children:
            if type(child) is not Token:
                items.append(child)
            elif child.type == "CHAIN":
                items += child.value
            else:
                items.append(child.value)
        joiners = items[1::2]
        if "or" not in joiners:
            return _all_of(items[::2])
        if "," in joiners:
            word = next(child for child in children if type(child) is Token and child.type == "OR")
            message = "A comma means 'and', so mixing it with 'or' needs parentheses: write 'a, (b or c)'"
            raise ParseError(f"{message} or '(a, b) or c'.", word.start, word.end)
        branches = [[items[0]]]
        for joiner, item in zip(joiners, items[2::2], strict=True):
            if joiner == "or":
                branches.append([])
            branches[-1].append(item)
        return Or(tuple(map(_all_of, branches)))

    def fact(self, children: Children) -> Condition:
        return _fact(children[0].value, *children[1:])

    def in_(self, children: Children) -> In:
        return In(children[0].value, children[1])

    def comparison(self, children: Children) -> Comparison:
        return Comparison(children[0], children[1].value, children[2])

    def text_test(self, children: Children) -> Comparison:
        return Comparison(children[1], children[0].value, children[2])

    def quantified(self, children: Children) -> Comparison:
        progress.get().is_open = True
        return quantified(children[0].value, children[1].value, children[2])

    def not_(self, children: Children) -> Not:
        return Not(children[0])

    # Arithmetic

    def sum(self, children: Children) -> Arithmetic:
        return Arithmetic(tuple(children[::2]), self.values(children[1::2]))

    product = sum

    def name(self, children: Children) -> Name:
        parse, (token,) = progress.get(), children
        quoted = parse.source.text[token.start] == '"'
        parse.is_open |= quoted
        parse.quoted_names += [token.value] * quoted
        return Name(token.value, quoted)

    def power(self, children: Children) -> Call:
        tower = children[1]
        for _ in range(HIGHEST_TOWER):
            while isinstance(tower, Negative):
                tower = tower.operand
            if not (isinstance(tower, Call) and tower.function == "^"):
                return Call("^", tuple(children))
            tower = tower.arguments[1]
        raise ParseError(
            "These are too many powers of powers. Name a part with 'let'.", *progress.get().place()[1:]
        )

    def choice(self, children: Children) -> Choice:
        return Choice(tuple(children[:-1:2]), (*children[1::2], children[-1]))

    def negative(self, children: Children) -> Expression:
        return children[0].copy_negate() if isinstance(children[0], Decimal) else Negative(children[0])

    def call(self, children: Children) -> Call:
        progress.get().is_open |= children[0].value not in FUNCTIONS
        return Call(children[0].value, tuple(children[1:]))

    def total(self, children: Children) -> Total:
        word, over, formula, where = children
        if word.value not in ((COUNT,) if formula is None else (SUM, *EXTREMES)):
            raise ParseError(describe_total(word.value, over.value), word.start, word.end)
        progress.get().is_open = True
        return Total(word.value, over.value, formula, where)

    def count(self, children: Children) -> Total:
        return self.total([*children[:2], None, children[2]])

    def probability(self, children: Children) -> Probability:
        return Probability(children[0].value, children[1].value)

"""The built-in functions of FEEL that formulas can say, and the properties of dates and durations."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial, reduce

from neurules.importing.operators import arithmetic, equality, joined, number
from neurules.importing.values import (
    DATE,
    DAYS,
    MONTHS,
    NUMBER,
    TEXT,
    RefusedError,
    Term,
    Value,
    cannot_say,
    conjunction,
    constant_of,
    disjunction,
    expect,
    formula_of,
    holding,
    kind_of,
    negation,
    shared_kind,
    truth_of,
)
from neurules.kb.conditions import TODAY, Call, Choice, Comparison, Expression, Name
from neurules.kb.functions import MOST_PLACES
from neurules.kb.spelling import read_date

_months = re.compile(r"(-?)P(?=\d)(?:(\d{1,9})Y)?(?:(\d{1,9})M)?").fullmatch
_days = re.compile(r"(-?)P(\d{1,9})D").fullmatch
DATE_PROPERTIES = ("year", "month", "day", "weekday")
ZERO, HALF = Decimal(0), Decimal("0.5")


def _plain(function: str, takes: str, gives: str, *arguments: Value) -> Value:
    for argument in arguments:
        expect(argument, takes)
    return Term(Call(function, tuple(map(formula_of, arguments))), gives)


def _text_test(function: str, text: Value, part: Value) -> Value:
    expect(text, TEXT)
    expect(part, TEXT)
    return holding(Comparison(formula_of(text), function, formula_of(part)))


def _rounded(way: str, value: Value, scale: Value = None) -> Value:
    """`round` takes halves away from zero, so FEEL's other ways are choices between `floor` and `ceil`."""
    expect(value, NUMBER)
    places = ZERO if scale is None else constant_of(scale)
    if not isinstance(places, Decimal) or places not in range(-MOST_PLACES, MOST_PLACES + 1):
        raise cannot_say(f"rounding to places that are not a whole figure up to {MOST_PLACES}")
    amount = formula_of(value)
    kept = (amount, places) if places else (amount,)
    floor, ceil, nearest = (Call(function, kept) for function in ("floor", "ceil", "round"))
    scaled = joined(amount, "*", Decimal(f"{Decimal(10) ** places:f}")) if places else amount
    is_negative = Comparison(amount, "<", ZERO)

    def leaves(divisor: int) -> Comparison:
        return Comparison(Call("mod", (scaled, Decimal(divisor))), "=", HALF)

    inward = Choice((is_negative,), (ceil, floor))
    ways: dict[str, Expression] = {
        "floor": floor,
        "ceiling": ceil,
        "round half up": nearest,
        "round up": Choice((is_negative,), (floor, ceil)),
        "round down": inward,
        "round half down": Choice((leaves(1),), (inward, nearest)),
        "decimal": Choice((leaves(2), leaves(1)), (floor, ceil, nearest)),
    }
    return Term(ways[way], NUMBER)


def _parity(remainder: int, value: Value) -> Value:
    return equality(_plain("mod", NUMBER, NUMBER, value, number(2)), number(remainder))


def _date(*parts: Value) -> Value:
    if len(parts) == 1 and kind_of(parts[0]) == DATE:
        return parts[0]
    if len(parts) == 1 and not kind_of(parts[0]):
        expect(parts[0], DATE)  # it is given as a date, or as the text of one
        return parts[0]
    match [constant_of(part) for part in parts]:
        case [str(text)]:
            written = text
        case [Decimal() as year, Decimal() as month, Decimal() as day]:
            written = f"{year:04}-{month:02}-{day:02}"
        case _:
            raise cannot_say("date() of something other than constants")
    try:
        return Term(read_date(written), DATE)
    except ValueError as error:
        raise RefusedError(str(error)) from None


def _duration(text: Value) -> Value:
    written = str(constant_of(text))
    if months := _months(written):
        return Term(Decimal(f"{months[1]}{int(months[2] or 0) * 12 + int(months[3] or 0)}"), MONTHS)
    if days := _days(written):
        return Term(Decimal(days[1] + days[2]), DAYS)
    raise cannot_say("a duration that is not a constant in whole days, months or years")


def moment(text: str) -> Value:
    """What follows an `@`."""
    if ":" in text:
        raise cannot_say("a time of day")
    return (_duration if "P" in text else _date)(Term(text, TEXT))


def _string(value: Value) -> Value:
    if shared_kind([value]) != TEXT:
        raise cannot_say(f"string() of {kind_of(value)}")
    return value


def _extreme(function: str, *items: Value) -> Value:
    if (kind := shared_kind(items)) not in (NUMBER, DATE, DAYS, MONTHS):
        raise cannot_say(f"{function}() of {kind}")
    return _plain(function, kind, kind, *items) if len(items) > 1 else items[0]


def _folded(sign: str, *items: Value) -> Value:
    expect(items[0], NUMBER)
    return reduce(lambda total, item: arithmetic(total, sign, item), items)


_ROUNDINGS = ("floor", "ceiling", "decimal", "round up", "round down", "round half up", "round half down")
# Each has the ways to name its parameters.
_FIXED: dict[str, tuple[Callable[..., Value], Sequence[str]]] = {
    "abs": (partial(_plain, "abs", NUMBER, NUMBER), ["n"]),
    "sqrt": (partial(_plain, "sqrt", NUMBER, NUMBER), ["number"]),
    "exp": (partial(_plain, "exp", NUMBER, NUMBER), ["number"]),
    "log": (partial(_plain, "ln", NUMBER, NUMBER), ["number"]),
    "modulo": (partial(_plain, "mod", NUMBER, NUMBER), ["dividend divisor"]),
    "odd": (partial(_parity, 1), ["number"]),
    "even": (partial(_parity, 0), ["number"]),
    **{way: (partial(_rounded, way), ["n scale", *["n"] * (way in _ROUNDINGS[:2])]) for way in _ROUNDINGS},
    "not": (lambda value: negation(truth_of(value)), ["negand"]),
    "contains": (partial(_text_test, "contains"), ["string match"]),
    "starts with": (partial(_text_test, "starts-with"), ["string match"]),
    "ends with": (partial(_text_test, "ends-with"), ["string match"]),
    "string": (_string, ["from"]),
    "date": (_date, ["from", "year month day"]),
    "duration": (_duration, ["from"]),
    "today": (lambda: Term(Name(TODAY), DATE), [""]),
    "years and months duration": (partial(_plain, "months", DATE, MONTHS), ["from to"]),
}
_OF_LISTS: dict[str, Callable[..., Value]] = {
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "sum": partial(_folded, "+"),
    "product": partial(_folded, "*"),
    "mean": lambda *items: arithmetic(_folded("+", *items), "/", number(len(items))),
}
_OF_TRUTHS = {"all": conjunction, "any": disjunction}
REPEATS_ITS_ARGUMENT = frozenset(("decimal", "round up", "round down", "round half down"))


def built_in(name: str, given: list[Value], named: dict[str, Value]) -> Value:
    if name in _FIXED:
        function, signatures = _FIXED[name]
        for parameters in map(str.split, signatures):
            if set(named) == set(parameters) if named else len(given) == len(parameters):
                arguments = given or [named[parameter] for parameter in parameters]
                return None if None in arguments else function(*arguments)
        raise RefusedError(f"{name}() takes ({', '.join(signatures[0].split())})")
    if name not in (*_OF_LISTS, *_OF_TRUTHS, "count"):
        raise cannot_say(f"the function {name}()")
    items = [named["list"]] if set(named) == {"list"} else given
    if len(items) == 1 and isinstance(items[0], list):
        items = items[0]
    elif len(items) < 2 or name == "count":
        raise cannot_say(f"{name}() of a list that is not written out")
    if name in _OF_LISTS:
        return None if None in items or not items else _OF_LISTS[name](*items)
    return number(len(items)) if name == "count" else _OF_TRUTHS[name](map(truth_of, items))


def property_of(value: Term, name: str) -> Value:
    formula = value.expression
    if value.kind == DATE and name in DATE_PROPERTIES:
        return Term(Call(name, (formula,)), NUMBER)
    if (value.kind, name) == (DAYS, "days"):
        return Term(formula, NUMBER)
    if value.kind == MONTHS and name in ("years", "months"):
        if isinstance(formula, Call) and formula.function == "months":
            years: Value = Term(Call("years", formula.arguments), NUMBER)
        else:
            years = _rounded("round down", Term(joined(formula, "/", Decimal(12)), NUMBER))
        return (
            years
            if name == "years"
            else arithmetic(Term(formula, NUMBER), "-", arithmetic(number(12), "*", years))
        )
    raise cannot_say(f"'.{name}' of {value.kind}")

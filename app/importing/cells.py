"""Reads what people write in a cell of a decision table. What a cell means can depend on its column."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from neurules.kb.errors import FactError
from neurules.kb.figures import Figure, figure_in, is_known_unit, money_in
from neurules.kb.spelling import is_too_long
from neurules.tables.dates import looks_like_a_date

ANYTHING = frozenset(("", "-", "*", "\N{EN DASH}", "\N{EM DASH}"))
WORDS_FOR_ANYTHING = frozenset(("any", "anything", "all", "else", "otherwise", "any value"))

_SIGNS = {"\N{LESS-THAN OR EQUAL TO}": "<=", "\N{GREATER-THAN OR EQUAL TO}": ">=", "=<": "<=", "=>": ">="}
_BEFORE = {
    **{sign: sign for sign in ("<=", ">=")},
    **_SIGNS,
    **{sign: sign for sign in "<>="},
    **dict.fromkeys(("under ", "below ", "less than ", "fewer than ", "before "), "<"),
    **dict.fromkeys(("over ", "above ", "more than ", "greater than ", "after "), ">"),
    **dict.fromkeys(("up to ", "at most ", "until "), "<="),
    **dict.fromkeys(("at least ", "from "), ">="),
}
_opening = re.compile(f"(?i)({'|'.join(_BEFORE)}) *(.+)").fullmatch
_or_more = re.compile(r"(?i)(.+?) *(?:\+|(?:and|or|&) (?:over|above|more|up|older|later)|\.\.)").fullmatch
_or_less = re.compile(r"(?i)(.+?) *(?:and|or|&) (?:under|below|less|fewer|younger|earlier)").fullmatch
_bracketed = re.compile(r"([\[(\]]) *(.+?) *(?:\.\.|;|, ) *(.+?) *([\])\[])").fullmatch
_tight = re.compile(r"(\[|\((?=.*\]))(-?[\d.]+),(-?[\d.]+)([\])])").fullmatch
_between = re.compile(r"(?i)between (.+) and (.+)|from (.+ to .+)").fullmatch
_DASH = re.compile(r"(?i) *(?:[-\N{EN DASH}\N{EM DASH}]|\.\.\.?| to ) *")
_AND = re.compile(r"(?i) and | *&&? *| +(?=[<>])")
_OPENS, _CLOSES = '"\N{LEFT DOUBLE QUOTATION MARK}', '"\N{RIGHT DOUBLE QUOTATION MARK}'
_QUOTED = rf"[{_OPENS}][^{_CLOSES}]*[{_CLOSES}]"
_is_quoted = re.compile(_QUOTED).fullmatch
_ITEM = re.compile(rf"\s*({_QUOTED}(?=\s*(?:[,;\n]|$))|(?:\([^()]*\)|[^,;\n])+)")
_ORDERED_ITEM = re.compile(
    r"(?i)(?:[\[(][^\[\]()]*[\])\[]|(?<=\d),(?=\d)|, (?=\d{4}\b)(?<=[a-z] \d\d, )|[^,;\n])+"
)
_OR = re.compile(r"(?i) or (?=[^a-z]|under .|over .|below .|above .)")
_negated = re.compile(r"(?is)(?:<>|!=|\N{NOT EQUAL TO}) *(.+)|not *\((.+)\)").fullmatch
_is_code = re.compile(r"0\d.*|\d+[eE]\d+|\+\d{7,}|.*[-,]").fullmatch
LONGEST_TEST = 120  # characters of one comparison or band


class Bound(NamedTuple):
    """`sign` is `=` for a single value. `end` is as it was written."""

    sign: str
    end: str


def figure_of(text: str) -> Figure | None:
    """None also for what is more likely a code: `007`, `1E5`, `12B`, or too many digits."""
    figure = None if _is_code(text) else figure_in(text)
    if not figure or (figure.unit and not is_known_unit(figure.unit) and not money_in(figure.unit)):
        return None
    amount = figure.comma if figure.point is None else figure.point
    return None if amount is None or is_too_long(amount) or figure.unit == "seconds" else figure


def is_end(text: str) -> bool:
    return bool(figure_of(text)) or looks_like_a_date(text)


def negated(text: str) -> tuple[bool, str]:
    match = _negated(text)
    return (True, (match[1] or match[2]).strip()) if match else (False, text)


def items_in(text: str) -> list[tuple[str, bool]]:
    """The values of a list, and whether each stands in quotes."""
    items = (item.strip() for item in _ITEM.findall(text))
    return [(item[1:-1], True) if _is_quoted(item) else (item, False) for item in items if item]


def unquoted(text: str) -> str:
    return text[1:-1] if _is_quoted(text) else text


def alternatives_in(text: str) -> list[tuple[Bound, ...]] | None:
    """The values, comparisons and bands that a cell lists. None unless it holds only those."""
    if bounds := _bounds(text):
        return [bounds]
    items = [part.strip() for item in _ORDERED_ITEM.findall(text) for part in _OR.split(item)]
    # Where `1,2,3` is no number, its commas part a list.
    parts = (part for item in items if item for part in ([item] if _bounds(item) else item.split(",")))
    found = [_bounds(part.strip()) for part in parts]
    return found if found and all(found) else None


def _bounds(text: str) -> tuple[Bound, ...]:
    readings = _readings(text) if len(text) <= LONGEST_TEST else ()
    return next((bounds for bounds in readings if all(is_end(end) for _, end in bounds)), ())


def _readings(text: str) -> Iterator[tuple[Bound, ...]]:
    if match := _bracketed(text) or _tight(text):
        yield (
            Bound(">=" if match[1] == "[" else ">", match[2]),
            Bound("<=" if match[4] == "]" else "<", match[3]),
        )
    if not text.startswith("("):  # an accountant's loss, or a list in brackets
        yield (Bound("=", text),)
    if match := _between(text):
        text = match[3] or f"{match[1]} to {match[2]}"
    if bound := _one_sided(text):
        yield (bound,)
    for match in _DASH.finditer(text, 1):
        low, high = text[: match.start()], text[match.end() :]
        yield _one_sided(low, ">") or Bound(">=", low), _one_sided(high, "<") or Bound("<=", high)
    for match in _AND.finditer(text, 1):
        one, other = text[: match.start()], text[match.end() :]
        for low, high in ((one, other), (other, one)):
            if (above := _one_sided(low, ">")) and (below := _one_sided(high, "<")):
                yield above, below


def _one_sided(text: str, side: str = "") -> Bound | None:
    bound = None
    if match := _opening(text):
        bound = Bound(_BEFORE[match[1].lower()], match[2])
    elif match := _or_more(text):
        bound = Bound(">=", match[1])
    elif match := _or_less(text):
        bound = Bound("<=", match[1])
    return bound if bound and bound.sign.startswith(side) else None


def refuse(text: str, reason: str) -> FactError:
    return FactError(f"'{text[:LONGEST_TEST]}' {reason}")

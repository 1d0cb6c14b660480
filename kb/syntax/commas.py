"""Finds numbers that were typed with a comma, such as `12,570`, where commas also part a list's items."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from neurules.kb.errors import Place, Problem, Source
from neurules.kb.functions import FUNCTIONS
from neurules.kb.statements import Declaration, Statement, Variable
from neurules.kb.syntax.mentions import owners
from neurules.kb.syntax.parser import tokens_of
from neurules.kb.syntax.scanner import CLOSING, OPENING, Token

_TIGHT_COMMA = re.compile(r"[0-9],[0-9]").search
_FIGURE = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?").fullmatch
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}((,[0-9]{3})*|(,[0-9]{2})+),[0-9]{3}(\.[0-9]+)?").fullmatch
_DECIMAL = re.compile(r"[+-]?(0|[1-9][0-9]*),[0-9]+").fullmatch
_BOTH = re.compile(r"[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+,[0-9]+").fullmatch
_PADDED = re.compile(r"(^|,)[+-]?[1-9][0-9]*,0[0-9]{2}\b").search  # only thousands are written 000
_ONE_ARGUMENT = {
    name for name, function in FUNCTIONS.items() if function.parameters(1) and function.parameters(2)
}


@dataclass
class _List:
    """`head` is the function, or the variable whose values are listed. Other brackets have none."""

    head: str | None
    is_call: bool = False
    commas: list[int] = field(default_factory=list)


def numbers_with_commas(
    statements: Iterable[Statement], declarations: Mapping[str, Declaration]
) -> list[Problem]:
    """Those where a list would load, and yet makes sense with the figures read as one number."""
    suspect: dict[Source, bool] = {}
    problems = []
    for statement in statements:
        source, start, end = statement.place
        if source not in suspect:
            suspect[source] = bool(_TIGHT_COMMA(source.text))
        if suspect[source] and _TIGHT_COMMA(source.text, start, end):
            tokens = tokens_of(statement.place)
            for found in _lists(tokens):
                for place in _misread(source, tokens, found, declarations.get(found.head or "")):
                    problems.append(Problem("syntax", _advice(source.text[place.start : place.end]), place))
    return problems


def _advice(written: str) -> str:
    plain = written.replace(",", "") if _THOUSANDS(written) else written.replace(".", "").replace(",", ".")
    return (
        f"A comma parts the items of a list, so '{written}' is not one number. If one number is meant, write "
        f"{plain if _FIGURE(plain) else 'it with no comma'}. If not, put a space after the comma."
    )


def _lists(tokens: Sequence[Token]) -> Iterator[_List]:
    """The calls, the `in` lists and the values of a declaration, each with the places of its commas."""
    stack = [_List(None)]
    for at, token in enumerate(tokens):
        if token.type == "OF":
            stack.append(_List(tokens[1].value))
        elif token.type == "FUNCTION":
            stack.append(_List(token.value, is_call=True))
        elif token.type in OPENING:
            listing = at > 1 and tokens[at - 1].type == "IN"
            stack.append(_List(_owner(tokens, at) if listing else None))
        elif token.type == "COMMA":
            stack[-1].commas.append(at)
        elif token.type in CLOSING or (token.type == "ONLY" and len(stack) > 1):
            yield stack.pop()
    yield from stack


def _owner(tokens: Sequence[Token], at: int) -> str:
    return next((owner for place, owner in enumerate(owners(tokens)) if place == at), None) or ""


def _misread(
    source: Source, tokens: Sequence[Token], found: _List, declared: Declaration | None
) -> Iterator[Place]:
    runs: list[list[int]] = []
    for at in found.commas if found.head is not None else ():
        before, comma, after = tokens[at - 1 : at + 2]
        figures = all(_FIGURE(source.text[side.start : side.end]) for side in (before, after))
        if figures and (before.end, comma.end) == (comma.start, after.start):
            if runs and runs[-1][-1] == at - 2:
                runs[-1].append(at)
            else:
                runs.append([at])
    spaced = any(source.text[tokens[at].end].isspace() for at in found.commas)
    for run in runs:
        place = Place(source, tokens[run[0] - 1].start, tokens[run[-1] + 1].end)
        text, alone = source.text[place.start : place.end], len(run) == len(found.commas)
        thousands, decimal = bool(_THOUSANDS(text)), bool(_DECIMAL(text) or (spaced and _BOTH(text)))
        if found.is_call:
            one_number = (thousands or decimal) and (not alone or found.head in _ONE_ARGUMENT)
        elif isinstance(declared, Variable) and not declared.type.ordered:
            one_number = (thousands or decimal) and (spaced or text in declared.choices)
        else:
            one_number = thousands or (
                decimal and (spaced or not getattr(getattr(declared, "type", None), "whole", False))
            )
        if one_number or _PADDED(text):
            yield place

"""Where a statement names each variable and value. Errors point there, and editors rename there."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurules.kb.errors import NOWHERE, Place
from neurules.kb.spelling import home_of, short
from neurules.kb.statements import CaseTest, DecisionTable, Link, Statement
from neurules.kb.syntax.parser import tokens_of
from neurules.kb.syntax.scanner import CLOSING, OPENING, Token

CALL = "()"
_address = re.compile(r"([^.]+)\.[0-9]+\.(.+)").fullmatch


class Mention(NamedTuple):
    """A variable's name, or one of its values. A function's name is followed by `CALL`.

    `over` is the list of the total that it stands in, if it does.
    """

    variable: str
    value: str | None
    place: Place
    over: str = ""


def mentions(statement: Statement) -> Iterator[Mention]:
    if statement.place is NOWHERE or isinstance(statement, Link):
        return
    tokens = tokens_of(statement.place)
    for token, owner, over in zip(tokens, owners(tokens), totalled(tokens), strict=True):
        place = Place(statement.place.source, token.start, token.end)
        about = {"NAME": token.value, "VALUE": owner}.get(token.type)
        if about in getattr(statement, "parameters", ()):
            continue
        if token.type == "NAME" and isinstance(statement, CaseTest) and (parts := _address(token.value)):
            is_quoted = place.source.text[token.start] == '"'
            start, end = token.start + is_quoted, token.end - is_quoted
            yield Mention(parts[1], None, place._replace(start=start, end=start + len(parts[1])))
            yield Mention(token.value, None, place._replace(start=end - len(parts[2]), end=end))
        elif token.type == "NAME" and not (isinstance(statement, DecisionTable) and token is tokens[1]):
            yield Mention(token.value, None, place, over)
        elif token.type == "FUNCTION":
            yield Mention(token.value + CALL, None, place._replace(end=token.end - 1))
        elif token.type == "VALUE" and owner is not None:
            yield Mention(owner, token.value, place, over)


def totalled(tokens: Sequence[Token]) -> Iterator[str]:
    """For each token of a statement, the list of the total that a name just after it would stand in."""
    lists = [""]
    for at, token in enumerate(tokens):
        if token.type in OPENING:
            lists.append(lists[-1])
        elif token.type in CLOSING and len(lists) > 1:
            lists.pop()
        elif token.type in ("COLON", "WHERE") and at > 1 and tokens[at - 2].type in OPENING:
            lists[-1] = tokens[at - 1].value
        yield lists[-1]


def owners(tokens: Sequence[Token]) -> Iterator[str | None]:
    """For each token of a statement, the variable that a value just after it would belong to."""
    names = [token.value for token in tokens if token.type == "NAME"]
    types = [token.type for token in tokens]
    is_table = types[:1] == ["TABLE"] and "GIVES" in types
    columns = names[1 : types[: types.index("GIVES")].count("NAME")] if is_table else []
    owner, heads, column, depth, in_choice = None, None, 0, 0, False
    for token in tokens:
        if is_table and not depth and token.type in ("WHEN", "ELSE_WHEN", "THEN"):
            heads, column = (names[1 + len(columns) :] if token.type == "THEN" else columns), 0
        elif token.type == "NAME":
            owner = token.value
        elif token.type in ("CHOOSING", "DEFAULT", "ADVICE", "CAPTION"):
            owner = names[0]
        depth += (token.type in OPENING) - (token.type in CLOSING)
        column += token.type == "COMMA" and not depth
        in_choice = depth > 0 and (in_choice or token.type in ("IF", "COLON", "WHERE"))
        yield heads[column] if heads and column < len(heads) and not in_choice else owner


def locate(
    statement: Statement, variable: str, value: str | None = None, within: Place | None = None
) -> Place:
    """The first mention of a variable or value in a statement, or in the part of it `within`."""
    start, end = (within or statement.place)[1:]
    for mention in mentions(statement):
        name = short(variable)
        is_same = mention.variable == name or (home_of(variable) and mention.variable.endswith(f".{name}"))
        if is_same and mention.value == value and start <= mention.place.start < end:
            return mention.place
    return within or statement.place

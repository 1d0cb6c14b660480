"""Parses FEEL. Only the names that a model declares can tell `Pre-bureau risk` from a subtraction."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from neurules.importing.values import RefusedError, cannot_say
from neurules.kb.spelling import composed

LONGEST_EXPRESSION = 1_000_000  # characters


_STOPS = "and|or|in|then|else|between|instance|return|satisfies"
_WORD = r"(?:[^\W\d]|\?)[\w?'\u2019\u0300-\u036f]*"
_LATER_WORD = r"\w[\w?'\u2019\u0300-\u036f]*"
_BUILT_IN = ("date and time", "years and months duration", "days and time duration", "get or else")
_words = re.compile(rf"{_WORD}(?:\s+(?!(?:{_STOPS})\b){_LATER_WORD})*").match
_gap = re.compile(r"(?:\s|\u200b|//[^\n]*|/\*(?s:.*?)\*/)*").match
_token = re.compile(
    r"""(?P<STRING>"(?:[^"\\]|\\.)*"|'[^'\\]*')|(?P<NUMBER>(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?)"""
    rf"|(?P<COMPARE>[<>!]=|[<>=])|(?P<NAME>`[^`]+`)|(?P<word>{_WORD})|\*\*|\.\.|.",
    re.DOTALL,
).match
_ends_an_interval = re.compile(r"\s*(?:$|[,)}]|(?:and|or|then|else)\b)").match
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(0[0-9a-fA-F]{5}|10[0-9a-fA-F]{4})|(["'\\nrt]))""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_ENDS_A_VALUE = ("NAME", "NUMBER", "STRING", "RPAR", "RSQB", "RBRACE", "TRUE", "FALSE", "NULL", "LSQB")


class Node(Tree[Any]):
    children: list[Any]


def plain(name: str) -> str:
    return composed(" ".join(name.split()))


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and the terminal of each keyword and sign."""
    text = resources.files("neurules.importing").joinpath("feel.lark").read_text("utf-8")
    parser = Lark(text, parser="lalr", lexer="basic", tree_class=Node)
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def _unescaped(written: str) -> str:
    text = _ESCAPE.sub(lambda m: _CONTROLS.get(m[3], m[3]) or chr(int(m[1] or m[2], 16)), written[1:-1])
    return composed(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


class Parser:
    def __init__(self, names: Iterable[str]) -> None:
        loose = (name for name in {*names, *_BUILT_IN} if not name.isidentifier() and not name[0].isdigit())
        spelled = (r"\s+".join(map(re.escape, name.split())) for name in sorted(loose, key=len, reverse=True))
        self._known = re.compile(rf"(?:{'|'.join(spelled)})(?!\w)").match

        self._trees: dict[str, Node] = {}

    def tests(self, text: str) -> Node:
        """What a table's cell holds: tests between commas."""
        if text not in self._trees:
            if len(text) > LONGEST_EXPRESSION:
                raise RefusedError(f"it is longer than {LONGEST_EXPRESSION:,} characters, the limit")
            parser, token = _grammar()[0].parse_interactive(), None
            try:
                for token in self._tokens(composed(text)):
                    parser.feed_token(token)
                token = None
                self._trees[text] = parser.feed_eof()  # type: ignore[no-untyped-call]
            except UnexpectedInput:
                fault = "it ends too soon" if token is None else f"'{token}' is out of place"
                raise RefusedError(f"this is not FEEL: {fault}") from None
        return self._trees[text]

    def expression(self, text: str) -> Node:
        first, *others = self.tests(text).children
        if others:
            raise RefusedError("this is not FEEL: one value is needed, and a comma is out of place")
        assert isinstance(first, Node)
        return first

    def _tokens(self, text: str) -> Iterator[Token]:
        terminals, at, last = _grammar()[1], 0, ""
        while (gap := _gap(text, at)) and (match := _token(text, at := gap.end())):
            kind, value = match.lastgroup, match[0]
            known = None if kind in ("STRING", "NUMBER") else self._known(text, at)
            is_keyword = value in terminals or (value == "instance" and last in _ENDS_A_VALUE)
            run = _words(text, at) if kind == "word" and (not is_keyword or last == "DOT") else None
            if names := [one for one in (known, run) if one]:
                match = max(names, key=re.Match.end)
                token = Token("NAME", plain(match[0]))
            elif value == "instance":
                raise cannot_say("'instance of'")
            elif kind in ("STRING", "NAME"):
                token = Token(kind, _unescaped(value))
            elif kind in ("NUMBER", "COMPARE"):
                token = Token(kind, value)
            elif value == "]" and last not in _ENDS_A_VALUE:  # as in ]1..5[
                token = Token("LPAR", value)
            elif value == "[" and _ends_an_interval(text, match.end()):
                token = Token("RPAR", value)
            else:
                token = Token(terminals.get(value, "STRAY"), value)
            at, last = match.end(), token.type
            yield token

"""Cuts a rule file into the tokens that the parser is ready for."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from neurules.kb import spelling
from neurules.kb.conditions import EVERY, SOME, TEXT_TESTS, TODAY, Atom, Comparison, Is, Name
from neurules.kb.spelling import (
    ADDRESS,
    DATE,
    NAME,
    NUMBER,
    STRING,
    VALUE,
    composed,
    read_date,
    read_number,
    unquoted,
)
from neurules.kb.statements import Term

END = "$END"
STRAY = "STRAY"
OPENING = frozenset({"LPAR", "LSQB", "FUNCTION", "TEXT_TEST", "_PROBABILITY", "QUANTIFIER"})
CLOSING = frozenset({"RPAR", "RSQB"})

_skip_blanks = re.compile(r"(?:\s++|#[^\n]*+)*+").match
_name = re.compile(f"yes/no\\b|{ADDRESS}").match
_value = re.compile(VALUE).match
_string = re.compile(STRING).match
_colon = re.compile(r"\s*:").match
_over_a_list = re.compile(rf"\((?:\s++|#[^\n]*+)*+(?:{NAME}|{STRING})(?:\s++|#[^\n]*+)*+:").match
_text_follows = re.compile(rf"(?:\s++|#[^\n]*+)*+{STRING}(?!\s*:)").match
_when = re.compile(r"\s+when\b").match
_constant = re.compile(rf"(?:({DATE})|{NUMBER})(?!\w)").match
_range = re.compile(rf"({NUMBER})?[ \t]*\.\.[ \t]*({NUMBER}(?!\w|\s*:))?").match
_dates = re.compile(rf"({DATE}|{TODAY})?[ \t]*\.\.[ \t]*((?:{DATE}|{TODAY})(?![\w-]|\s*:))?").match
_after_a_name = re.compile(r"\s*(?:[+*/^<>=!≤≥≠,)]|-\s|(?:is|isnot|in)\s)").match
_factor = re.compile(rf"\(\s*({NUMBER})\s*\)").match
_sign = re.compile(r"<=|>=|!=|==|=>|=<|<>|&&|\|\||->|\+-|\.\.|.", re.DOTALL).match
_SIMPLE = (
    rf"(?!not\b)({NAME})(?:\s++(is|isnot)\s++(?!unknown\b)({VALUE})"
    rf"|\s*+(<=|>=|<|>)\s*+({NUMBER})(?!\w|\s*[-+*/^#]))"
)
_simple = re.compile(rf"({_SIMPLE})(?:\s*+(?P<joiner>,|and(?=\s))\s*+)?").match
_term = re.compile(rf"(?P<term>{_SIMPLE}\s*+\((?P<factor>{NUMBER})\))(?P<joiner>\s*+,\s*+)?").match
_outcome = re.compile(rf"then\s++((?!not\b){NAME}\s++is\s++(?!unknown\b){VALUE})(?!\s*(?:[,#]|and\b))").match
_SIGN_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "±": "+-"}
_COMPARATORS = {"<", "<=", ">", ">=", "!="}
_WORDS = {"NAME", "VALUE", "LABEL", "FUNCTION"}  # not STRING, which may be a path


@dataclass(slots=True)
class Token:
    """`type` is a terminal of the grammar. `value` is decoded: text without quotes, a number, a date."""

    type: str
    value: Any
    start: int
    end: int


class ParseError(Exception):
    """Something is miswritten at this stretch of the text."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.start, self.end = start, end


class Scanner:
    """`literals` maps each keyword and sign to its terminal. Without `short_cuts`, a token is one word."""

    def __init__(self, text: str, literals: Mapping[str, str], *, short_cuts: bool) -> None:
        self.text = text
        self.literals = literals
        self.short_cuts = short_cuts
        self.atoms: dict[str, Atom] = {}
        self.terms: dict[str, Term] = {}

    def token(self, offset: int, expected: Container[str]) -> Token:
        """The next token from `offset`, read as one of the `expected` terminals if it can be."""
        text = self.text
        start = _skip_blanks(text, offset).end()  # type: ignore[union-attr]
        if start == len(text):
            return Token(END, "", start, start)
        try:
            if self.short_cuts and (token := self._short_cut(start, expected)):
                return token
            if text[start] == '"':
                token = self._quoted(start, expected)
            elif "DATES" not in expected or not (token := self._date_range(start)):
                token = self._word(start, expected) or self._figure(start, expected)
                token = token or self._other(start, expected)
            if token.type in _WORDS:
                token.value = composed(token.value)
            return token
        except ValueError as error:
            word = _value(text, start) or _factor(text, start) or _range(text, start)
            raise ParseError(f"{error}.", start, word.end() if word else start + 1) from None

    def _short_cut(self, start: int, expected: Container[str]) -> Token | None:
        if "OUTCOME" in expected and (match := _outcome(self.text, start)):
            return Token(
                "OUTCOME", (self.atoms.get(match[1]) or self._atom_at(match.start(1)),), start, match.end()
            )
        if "FACT" not in expected:
            return None
        if "TERMS" in expected and (match := _term(self.text, start)):
            terms = [self._term(match)]
            while match["joiner"] and (following := _term(self.text, match.end())):
                terms.append(self._term(match := following))
            return Token("TERMS", terms, start, match.end(1))
        if not (match := _simple(self.text, start)):
            return None
        if "CHAIN" not in expected:
            return Token("FACT", self._atom(match), start, match.end(1)) if match[3] == "is" else None
        chain: list[Atom | str] = [self._atom(match)]
        while match["joiner"] and (following := _simple(self.text, match.end())):
            chain += match["joiner"], self._atom(following)
            match = following
        return Token("CHAIN", chain, start, match.end(1))

    def _term(self, match: re.Match[str]) -> Term:
        term = self.terms.get(match[1])
        if term is None:
            term = self.terms[match[1]] = Term(self._atom_at(match.start()), read_number(match["factor"]))
        return term

    def _atom_at(self, start: int) -> Atom:
        return self._atom(_simple(self.text, start))  # type: ignore[arg-type]

    def _atom(self, match: re.Match[str]) -> Atom:
        atom = self.atoms.get(match[1])
        if atom is None:
            text, name, verb, value, comparator, number, _ = match.groups()
            if verb:
                atom = Is(composed(name), composed(value), verb == "isnot")
            else:
                atom = Comparison(Name(composed(name)), comparator, read_number(number))
            self.atoms[text] = atom
        return atom

    def _quoted(self, start: int, expected: Container[str]) -> Token:
        match = _string(self.text, start)
        if not match:
            raise ParseError(
                'This quotation is never closed. End it with " on the same line.', start, start + 1
            )
        if "LABEL" in expected and (colon := _colon(self.text, match.end())):
            return Token("LABEL", unquoted(match[0]), start, colon.end())
        kind = "NAME" if "NAME" in expected else "VALUE" if "VALUE" in expected else "STRING"
        if kind == "VALUE" and "STRING" in expected and not _text_follows(self.text, match.end()):
            kind = "STRING"  # `label "Text"`, and not `label "a value" "Text"`
        return Token(kind, unquoted(match[0]), start, match.end())

    def _date_range(self, start: int) -> Token | None:
        if not (match := _dates(self.text, start)):
            return None
        ends = tuple(end if end in (None, TODAY) else read_date(end) for end in match.groups())
        return Token("DATES", ends, start, start + len(match[0].rstrip()))

    def _word(self, start: int, expected: Container[str]) -> Token | None:
        text = self.text
        if "LABEL" in expected and (label := _value(text, start)) and (colon := _colon(text, label.end())):
            return Token("LABEL", label[0], start, colon.end())
        match = _name(text, start)
        if not match:
            return None
        word, end = match[0], match.end()
        keyword = self.literals.get(word, STRAY)
        if word == "else" and "ELSE_WHEN" in expected and (when := _when(text, end)):
            return Token("ELSE_WHEN", word, start, when.end())
        if keyword in expected:
            is_name = _colon(text, end) or (word == "if" and _after_a_name(text, end))
            if not (is_name and "NAME" in expected):
                return Token(keyword, word, start, end)
        if "FUNCTION" in expected and text.startswith("(", end):
            kind = "_PROBABILITY" if word == "probability" else "TEXT_TEST" if word in TEXT_TESTS else ""
            kind = "QUANTIFIER" if word in (SOME, EVERY) and _over_a_list(text, end) else kind
            return Token(kind if kind in expected else "FUNCTION", word, start, end + 1)
        return Token("NAME", word, start, end) if "NAME" in expected else None

    def _figure(self, start: int, expected: Container[str]) -> Token | None:
        text = self.text
        if "FACTOR" in expected and (match := _factor(text, start)):
            return Token("FACTOR", read_number(match[1]), start, match.end())
        if "RANGE" in expected and (match := _range(text, start)):
            ends = tuple(end and read_number(end) for end in match.groups())
            return Token("RANGE", ends, start, start + len(match[0].rstrip()))
        if "NUMBER" in expected and (match := _constant(text, start)):
            if match[1]:
                return Token("DATE", read_date(match[0]), start, match.end())
            is_base = text.startswith("^", _skip_blanks(text, match.end()).end())  # type: ignore[union-attr]
            if is_base and text[start] == "-":  # -2 ^ 2 is -4
                return Token("MINUS", "-", start, start + 1)
            return Token("NUMBER", read_number(match[0]), start, match.end())
        return None

    def _other(self, start: int, expected: Container[str]) -> Token:
        match = _value(self.text, start)
        if match and "VALUE" in expected and match[0] != "unknown":
            return Token("VALUE", match[0], start, match.end())
        if match and self.text[start] not in "+-":
            starts_with_digit = "NAME" in expected and not spelling.is_number(match[0])
            return Token("NAME" if starts_with_digit else STRAY, match[0], start, match.end())
        sign = _sign(self.text, start)[0]  # type: ignore[index]
        if sign == "+-" and self.literals[sign] not in expected:
            sign = "+"
        usual = _SIGN_SPELLINGS.get(sign, sign)
        kind = "COMPARATOR" if usual in _COMPARATORS else self.literals.get(usual, STRAY)
        return Token(kind, usual, start, start + len(sign))

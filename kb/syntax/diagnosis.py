"""Says in an author's words what is miswritten, and what to write instead."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

from neurules.kb.conditions import COUNT, EVERY, EXTREMES, SOME, SUM, TEXT_TESTS
from neurules.kb.errors import did_you_mean
from neurules.kb.spelling import is_name, is_number, is_value
from neurules.kb.syntax.scanner import END, OPENING, ParseError, Token

_INSTEAD = {
    "==": "'is' for a value, or '=' for a number",
    "<>": "'isnot' for a value, or '!=' for a number",
    "=>": "'>=' to compare, or 'then' before a conclusion",
    "=<": "'<='",
    "->": "'then'",
    "&&": "'and'",
    "&": "'and'",
    "||": "'or'",
    "|": "'or'",
    "!": "'not'",
    "\N{MINUS SIGN}": "a plain '-'",
    "\N{EN DASH}": "a plain '-'",
    "\N{EM DASH}": "a plain '-'",
    "\N{MULTIPLICATION SIGN}": "'*'",
    "\N{DIVISION SIGN}": "'/'",
    "%": "the plain number",
    "'": 'straight double quotes (")',
}
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"
_DESCRIPTIONS = {
    "NAME": "a name",
    "VALUE": "a value",
    "STRING": "a text in double quotes",
    "NUMBER": "a number",
    "COMPARATOR": "a comparison such as '<'",
}
_TYPES = "'yes/no', 'one of a, b', 'any of a, b', 'number', 'whole number', 'date' or 'text'"
_STATEMENTS = "'input', 'derived', 'output', 'let', 'function', 'score', 'table', 'each', 'test' or 'if'"
_MOST_OFFERED = 6
_opens_condition = re.compile(r"\s+(is|isnot|in)\b|\s*[<>=]").match


def describe_error(
    text: str, tokens: list[Token], expected: Collection[str], literals: Mapping[str, str]
) -> ParseError:
    """`tokens` are those of the open statement. The last is the one that did not fit."""
    *taken, found = tokens
    word = text[found.start : found.end]
    keywords = [literal for literal, terminal in literals.items() if terminal in expected]
    advice = _wrong_character(word, expected)
    if not advice and word.lower() in keywords and word != word.lower():
        advice = f"Keywords are in lower case: write '{word.lower()}'."
    if not advice and taken:
        advice = _broken_statement(text, taken, found, expected)
    if not advice:
        advice = _in_general(word, taken, expected, keywords)
    at = taken[-1] if found.type == END and taken else found
    return ParseError(advice, at.start, at.end)


def describe_total(function: str, over: str) -> str:
    """How a total with this function is written."""
    if function == COUNT:
        return f"Write 'count({over})', or 'count({over} where C)' for the members that meet a condition."
    if function in (SOME, EVERY):
        return f"'{function}({over}: C)' is a condition. For a number write 'count({over} where C)'."
    if function in (SUM, *EXTREMES):
        return f"Write '{function}({over}: F)' with a formula, and any condition after it: 'F where C'."
    hint = f" For an average write 'sum({over}: F) / count({over})'." * (
        function in ("average", "mean", "avg")
    )
    return f"{function}() takes no list. Those that do are count, sum, min, max, some and every.{hint}"


def _wrong_character(word: str, expected: Collection[str]) -> str:
    if word and word in _CURLY_QUOTES:
        return (
            f'{word} is a curly quote, as word processors type it. Write a straight double quote (") instead.'
        )
    if word in _INSTEAD:
        return f"Write {_INSTEAD[word]} instead of {word}."
    if word in (";", ".") and "INPUT" in expected:
        return f"Nothing ends a statement: take out the '{word}'."
    return ""


def _broken_statement(text: str, taken: list[Token], found: Token, expected: Collection[str]) -> str:
    last, word = taken[-1], text[found.start : found.end]
    before = taken[-2].type if len(taken) > 1 else ""
    types = [token.type for token in taken]
    in_condition = "THEN" not in types and "ONLY" not in types and ("IF" in types or "SCORE" in types)
    weighted = in_condition and ("SCORE" in types or "FACTOR" in types[:2])
    operand = last.type in ("NAME", "VALUE", "NUMBER", "DATE", "UNKNOWN", "RPAR")
    unclosed = sum(map(types.count, OPENING - {"LSQB"})) > types.count("RPAR")
    same_line = found.type != END and "\n" not in text[last.end : found.start]
    choosing = ("LPAR", "IF") in pairwise(types)

    opened = zip(taken, taken[1:], taken[2:], strict=False)
    totals = [
        (f.value, over.value) for f, over, sign in opened if (f.type, sign.type) == ("FUNCTION", "COLON")
    ]
    if (
        totals
        and unclosed
        and "WHERE" not in types
        and (word in ("is", "isnot", "in", "if") or word[:1] in tuple("<>=!"))
    ):
        return describe_total(*totals[-1])
    if word in (SOME + "(", EVERY + "(") or (word == "where" and "QUANTIFIER" in types):
        return "Write 'some(L: C)' or 'every(L: C)' as a condition, with the name of a list and a condition."
    if types[0] == "EACH" and same_line and word in (":", ".", "-"):
        return (
            "Write 'each person 1..20', with no colon. The range may be left out, and so may its upper end."
        )
    if last.type == "STAR" and found.type == "STAR":
        return "Write '^' for a power, instead of **."
    if last.type == "NAME" and last.value == "if" and before != "LPAR":
        return "A choice inside a formula stands in brackets: write '(if C then A else B)'."
    if choosing and unclosed and "ELSE" in expected and word == ")":
        return "A choice needs its 'else' part: write '(if C then A else B)'."
    if last.type == "DEFINE":
        return "Write 'function name(a, b) = ...', with the bracket touching the name."
    if word in TEXT_TESTS or ("TEXT_TEST" in types and word == ")" and "COMMA" in expected):
        return "A test of text is written like a function of two texts, as in 'contains(name, \"x\")'."
    if "TABLE" in types and before == "THEN" and last.type == "VALUE" and word[:1] in tuple("+-*/^("):
        return f"A formula as a result starts with '=': write 'then = {text[last.start : last.end]} ...'."
    if last.type in ("_DATE_TYPE", "DATES") and same_line and not is_name(word):
        return "Each end of a date's range is a date or 'today', as in 'date 1900-01-01..today'."
    if last.value == "not" and before == "IS":
        return "Write 'isnot' as one word."
    if before in ("IS", "ISNOT") and last.value == "in":
        return "Leave out 'is': write 'x in (a, b)'."
    if before in ("IS", "ISNOT") and last.value in ("then", "and", "or"):
        return f"A value is missing before '{last.value}'. Write one after 'is'."
    if last.type in ("IS", "ISNOT") and found.type in ("COMPARATOR", "EQUAL"):
        return f"Leave out 'is' before '{word}'."
    if last.type == "ONLY":
        return "Write 'only if', and then when the variable applies."
    if last.type == "COLON" and "ONE" in expected:
        return f"A type comes after the colon: write {_TYPES}."
    if last.type == "NAME" and "COLON" in expected and len(taken) == 2:
        return "Write a colon after the name. A name with spaces or signs goes in double quotes."
    if last.type == "NAME" and found.type == "LPAR":
        return f"A function's bracket touches its name: write '{last.value}(' with no space."
    if last.type == "NAME" and "THEN" in types and "IS" in expected:
        return f"A conclusion needs a value: write '{last.value} is ...'."
    if "TABLE" in types and word == "..":
        return "Say which ends a band includes: write [36, 38) for 36 up to, but without, 38."
    if last.type == "NAME" and "ISNOT" in expected and before not in ("COMPARATOR", "EQUAL"):
        if "TEST" in types:
            return f"A test states its facts with 'is': write '{last.value} is ...'."
        if word in ("then", "and", "or", ",", ")") or found.type == "FACTOR":
            return (
                f"'{last.value}' alone is no condition. Write '{last.value} is yes', or 'x is {last.value}'."
            )
    if last.type in ("AND", "OR") and found.type == "COMPARATOR":
        return f"Repeat the variable after '{last.value}', as in 'x > 1 {last.value} x < 5'."
    if found.type == "COMPARATOR" and "COMPARATOR" in types[-4:]:
        return "Comparisons do not chain: write '1 < x and x < 5'."
    if before == "COMMA" and last.type == "NUMBER" and types[-3] == "NUMBER" and not unclosed:
        return "Write a decimal with a point, as in 38.5, and no separators between thousands."
    if unclosed and operand and word != "(":
        return "A bracket is still open here. Write ')' to close it."
    if weighted and operand and (word in ("then", ",") or not same_line or is_number(word)):
        return "The factor is missing. Write one in brackets after each condition, as in 'x is a (1.5)'."
    if found.type == "FACTOR" and in_condition and not weighted and same_line:
        return "A rule with factors is a neurule, and opens with its bias: write, say, '(-1.5) if ...'."
    if in_condition and "THEN" in expected and "SCORE" not in types:
        if is_name(word) and _opens_condition(text, found.end):
            return f"Something is missing before '{word}'. Write 'then' before a conclusion, or 'and'."
        if not same_line:
            return "This rule has no conclusion. Write 'then' and what it concludes."
    if last.type == "ELSE" or ("THEN" in types and word == "otherwise"):
        return "A rule has no 'else' part. Give the variable a 'default', or write another rule."
    if last.type == "NUMBER" and same_line and is_name(word) and "NUMBER" not in expected:
        return (
            f"'{word}' cannot follow a number. Leave units out, and write a keyword such as 'then' or 'and'."
        )
    if last.type == "VALUE" and same_line and not did_you_mean(word, ("then", "default", "because", "ask")):
        quote = "Write a value with spaces or signs in double quotes, and a comma between values."
        return f"'{word}' cannot follow '{last.value}'. {quote}"
    if "STRING" in expected and is_value(word):
        return f"Write the text after '{text[last.start : last.end]}' in double quotes."
    if found.type == "UNKNOWN" or (word == "unknown" and "VALUE" in expected):
        return "'unknown' is kept for missing facts. As a value, write it in quotes: \"unknown\"."
    return ""


def _in_general(word: str, taken: list[Token], expected: Collection[str], keywords: list[str]) -> str:
    found = f"'{word}'" if word else "the end of the file"
    hint = did_you_mean(word, [keyword for keyword in keywords if keyword[0].isalpha() and keyword != word])
    if "INPUT" in expected or not taken:
        starts = f"A statement starts with a word such as {_STATEMENTS}, and a comment with #."
        return f"{found} does not fit here.{hint or ' ' + starts}"
    offered = [text for terminal, text in _DESCRIPTIONS.items() if terminal in expected]
    offered += [f"'{keyword}'" for keyword in sorted(keywords, key=lambda k: (not k.isalpha(), k))]
    *most, final = offered[:_MOST_OFFERED] or ["something else"]
    return f"Write {', '.join(most) + ' or ' if most else ''}{final} here, not {found}.{hint}"

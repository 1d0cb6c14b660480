"""Text to statements. After an error it goes on at the next one, so that all are reported together."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

import platformdirs
from lark import Lark, UnexpectedToken

from neurules.kb.errors import Place, Problem, RuleFileError, Source
from neurules.kb.statements import Statement
from neurules.kb.syntax.builder import Builder, progress
from neurules.kb.syntax.diagnosis import describe_error
from neurules.kb.syntax.scanner import CLOSING, END, OPENING, ParseError, Scanner, Token

DEEPEST_NESTING = 40
MOST_SYNTAX_ERRORS = 50
DECLARING = ("INPUT", "DERIVED", "OUTPUT", "LET", "SCORE", "EACH")  # the words before a new name
_PREFIXES = {"NOT", "MINUS"}
_NESTING = OPENING | CLOSING | _PREFIXES

_STATEMENT_START = re.compile(
    r"^[ \t]*(?:(?:title|section|include|input|derived|output|let|function|score|table|model|costs|near|test"
    r"|each|if|(?:else|except)[ \t]+if|must-link|cannot-link)[ \t]|end[ \t]*(?:#|$)"
    r'|(?:[\w.-]+|"[^"\n]*")[ \t]*:|\([-+.\d\s]+\)\s*if\b)',
    re.MULTILINE,
)


def _table_cache() -> str | bool:
    """Where lark may keep its tables, which take longer to build than a small file takes to load.

    They are a pickle, so they stay out of lark's own choice, the shared temporary folder.
    """
    try:
        folder = platformdirs.user_cache_path("neurules", appauthor=False)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return False
    private = os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)
    return private and str(folder / "grammar.tables")


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and the terminal of each keyword and sign."""
    text = resources.files("neurules.kb.syntax").joinpath("grammar.lark").read_text("utf-8")
    parser = Lark(text, parser="lalr", lexer="basic", transformer=Builder(), cache=_table_cache())
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


@dataclass
class _Parse:
    """One run of the parser, from `start` to the end of the text or the first syntax error."""

    scanner: Scanner
    source: Source
    start: int
    statements: list[Statement] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)  # those of the open statement, then the next one
    expected: Any = ()
    is_open: bool = False
    quoted_names: list[str] = field(default_factory=list)

    def place(self, start: int | None = None) -> Place:
        return Place(self.source, self.tokens[0].start if start is None else start, self.tokens[-2].end)

    def finish(self, statement: Statement) -> None:
        self.statements.append(statement)
        del self.tokens[:-1]

    def run(self, stop: int) -> list[Token]:
        """Parses up to the offset `stop`, and returns the tokens of the last statement."""
        parser = _grammar()[0].parse_interactive("")
        scan, tokens, offset = self.scanner.token, self.tokens, self.start
        depths = [0]
        outer = progress.set(self)
        try:
            while True:
                self.expected = parser.choices()  # type: ignore[no-untyped-call]
                token = scan(offset, self.expected) if offset < stop else Token(END, "", stop, stop)
                tokens.append(token)
                if token.type == END:
                    last = tokens[:-1]
                    parser.feed_token(token)  # type: ignore[arg-type]
                    return last
                if token.type in _NESTING:
                    _limit_nesting(depths, tokens)
                parser.feed_token(token)  # type: ignore[arg-type]
                offset = token.end
        except UnexpectedToken:
            raise describe_error(self.source.text, tokens, self.expected, self.scanner.literals) from None
        finally:
            progress.reset(outer)


def _limit_nesting(depths: list[int], tokens: list[Token]) -> None:
    """`depths` has the depth inside each open bracket. Signs and `not`s in a row nest like brackets."""
    token = tokens[-1]
    if token.type in CLOSING:
        del depths[max(len(depths) - 1, 1) :]
        return
    depth = depths[-1] + 1
    for earlier in reversed(tokens[-DEEPEST_NESTING - 2 : -1]):
        if earlier.type not in _PREFIXES:
            break
        depth += 1
    if depth > DEEPEST_NESTING:
        message = (
            f"This is nested more than {DEEPEST_NESTING} deep. Name a part of it with a variable or 'let'."
        )
        raise ParseError(message, token.start, token.end)
    if token.type in OPENING:
        depths.append(depth)


def _word_by_word(source: Source, start: int) -> _Parse:
    return _Parse(Scanner(source.text, _grammar()[1], short_cuts=False), source, start)


@dataclass
class Parsed:
    """The statements that parse, the syntax errors, and the names that broken statements meant to declare."""

    statements: list[Statement] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    broken_names: set[str] = field(default_factory=set)


def parse_leniently(source: Source) -> Parsed:
    parsed = Parsed()
    scanner = Scanner(source.text, _grammar()[1], short_cuts=True)
    offset = 0
    while offset < len(source.text) and len(parsed.problems) < MOST_SYNTAX_ERRORS:
        attempt = _Parse(scanner, source, offset, parsed.statements)
        try:
            attempt.run(len(source.text))
            break
        except ParseError:
            offset = _recover(source, attempt.tokens[0].start if attempt.tokens else offset, parsed)
    return parsed


def _recover(source: Source, start: int, parsed: Parsed) -> int:
    """Reads a broken statement again word by word, to name the error. Returns where to go on."""
    attempt = _word_by_word(source, start)
    try:
        attempt.run(len(source.text))
    except ParseError as error:
        parsed.problems.append(Problem("syntax", str(error), Place(source, error.start, error.end)))
        taken = [token for token in attempt.tokens if token.end <= error.start]
        if taken and taken[0].type in DECLARING:
            parsed.broken_names.update([token.value for token in taken if token.type == "NAME"][:1])
        elif len(taken) > 1 and taken[0].type == "DEFINE":
            parsed.broken_names.add(taken[1].value)
        line_start = source.text.rfind("\n", 0, error.start) + 1
        opening = attempt.tokens[0].start if attempt.tokens else error.start
        fresh_line = not source.text[line_start : error.start].strip() and error.start > opening
        following = _STATEMENT_START.search(source.text, line_start if fresh_line else error.start + 1)
        if following:
            return following.start()
    return len(source.text)


def parse(source: Source) -> list[Statement]:
    """The statements of one file, with includes left as they are."""
    parsed = parse_leniently(source)
    if parsed.problems:
        raise RuleFileError(parsed.problems)
    return parsed.statements


def tokens_of(place: Place) -> list[Token]:
    """The words and signs of the statement at a place."""
    return _word_by_word(place.source, place.start).run(place.end)


def expected_at(source: Source, stop: int) -> tuple[list[Token], list[str]]:
    """The tokens of the statement that is being typed at `stop`, and what may come next.

    What may come is given as keywords and signs, and as `NAME` and `VALUE`.
    """
    typed = Source(source.name, source.text[:stop])
    words = {terminal: word for word, terminal in _grammar()[1].items()} | {"NAME": "NAME", "VALUE": "VALUE"}
    starts = [0, *(match.start() for match in _STATEMENT_START.finditer(typed.text))]
    for start in starts[:-4:-1]:  # a line inside a statement can look like the start of one
        attempt = _word_by_word(typed, start)
        try:
            tokens = attempt.run(stop)
        except ParseError:
            if not attempt.tokens or attempt.tokens[-1].type != END:
                continue
            tokens = attempt.tokens[:-1]
        return tokens, [words[terminal] for terminal in attempt.expected if terminal in words]
    return [], []

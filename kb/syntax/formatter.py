"""Lays out a rule file as the printer would, keeping every comment with the words that it was beside."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict

from neurules.kb.analysis.lists import with_homes
from neurules.kb.errors import Place, RuleFileError, Source
from neurules.kb.spelling import STRING
from neurules.kb.statements import End, Statement, Variable
from neurules.kb.syntax.commas import numbers_with_commas
from neurules.kb.syntax.parser import parse, tokens_of
from neurules.kb.syntax.printer import indented, print_statement

_COMMENT = re.compile(rf"{STRING}|(#[^\n]*)")
_WORDS = {"NAME", "VALUE", "STRING", "NUMBER", "DATE", "FACTOR", "LABEL", "RANGE", "DATES"}
_GAP = "  "


def format_source(source: Source) -> str:
    """Blank lines stay where the author put them, one at most. Raises a `RuleFileError` on a syntax error."""
    lines: list[str] = []
    offset = 0
    statements = parse(source)
    declarations = {statement.name: statement for statement in statements if isinstance(statement, Variable)}
    if commas := numbers_with_commas(statements, declarations):  # a space after the comma would hide them
        raise RuleFileError(commas)
    starts = [statement.place.start for statement in statements] + [len(source.text)]
    for (home, statement), following in zip(with_homes(statements), starts[1:], strict=True):
        _, start, end = statement.place
        _between(source.text[offset:start], lines, not offset, bool(home) or type(statement) is End)
        rest_of_line = source.text[end:following].partition("\n")[0]
        offset = end + len(rest_of_line)
        lines += indented(with_comments(statement, offset), bool(home))
    _between(source.text[offset:] + "\n", lines, not offset, in_a_list=False)
    return "\n".join(lines).strip("\n") + "\n" * any(lines)


def _between(text: str, lines: list[str], at_top: bool, in_a_list: bool) -> None:
    for line in text.split("\n")[not at_top : -1]:
        if line.strip() or (lines and lines[-1]):
            lines += indented([line.strip()], in_a_list)


def _words(place: Place) -> list[tuple[tuple[object, int], int]]:
    """Each word of a statement, told from its like by a count, with its offset. Printing keeps these."""
    seen: Counter[object] = Counter()
    words = []
    for token in tokens_of(place):
        if token.type in _WORDS:
            seen[token.value] += 1
            words.append(((token.value, seen[token.value]), token.start))
    return words


def with_comments(statement: Statement, stop: int) -> list[str]:
    """Its printed lines, with the comments that stand between the start of its place and `stop`."""
    text, start = statement.place.source.text, statement.place.start
    printed = Source("", print_statement(statement))
    lines = printed.text.split("\n")
    comments = [match for match in _COMMENT.finditer(text, start, stop) if match[1]]
    if not comments:
        return lines
    if not (words := _words(statement.place)):
        return [lines[0] + _GAP + comments[0][1].rstrip()]
    offsets = [offset for _, offset in words]
    line_of = {word: printed.position(at)[0] - 1 for word, at in _words(Place(printed, 0, len(printed.text)))}
    above: dict[int, list[str]] = defaultdict(list)
    beside: dict[int, str] = {}
    for comment in comments:
        alone = not text[text.rfind("\n", 0, comment.start()) + 1 : comment.start()].strip()
        word = bisect_right(offsets, comment.start()) - (not alone)
        line = line_of.get(words[min(max(word, 0), len(words) - 1)][0], len(lines) - 1)
        if line in beside:  # lines were joined, and only one comment can end a line
            above[line].append(beside.pop(line))
        if alone:
            above[line].append(comment[1].rstrip())
        else:
            beside[line] = comment[1].rstrip()
    laid_out = []
    for number, code in enumerate(lines):
        laid_out += [code[: len(code) - len(code.lstrip())] + comment for comment in above[number]]
        laid_out.append(code + _GAP + beside[number] if number in beside else code)
    return laid_out

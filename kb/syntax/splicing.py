"""Replacing statements in a rule file's text, so that everything else stays as it was written."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from neurules.kb.analysis.stated_tests import unused_test_name
from neurules.kb.errors import NOWHERE, Place, Source
from neurules.kb.loading import base_of, included_by, read_source
from neurules.kb.statements import CaseTest, Comment, DecisionTable, Include, ModelRule, Statement, Title
from neurules.kb.syntax.formatter import with_comments
from neurules.kb.syntax.parser import parse, tokens_of
from neurules.kb.syntax.printer import print_statement
from neurules.kb.syntax.scanner import Token

Replacement = tuple[Statement, Sequence[Statement]]
Patch = tuple[Place, str]


def spliced(source: Source, replacements: Sequence[Replacement], destination: Path | None = None) -> str:
    """The text with each old statement replaced by its new ones, which may be none.

    Comments from inside an old statement are kept. A new one that has the old one's place keeps its layout
    too, if only words differ. Included files with replacements are written out in the place of their
    `include`. If `destination` is in another folder, paths are made to lead from there.
    """
    return _Splicing(replacements, destination or Path(source.name)).text_of(source, is_top=True)


class _Splicing:
    def __init__(self, replacements: Sequence[Replacement], destination: Path) -> None:
        self._folder, self._seen = destination.parent.resolve(), set[Path]()
        self._patches: dict[Path, list[Patch]] = defaultdict(list)
        for old, new in replacements:
            self._patches[Path(old.place.source.name).resolve()] += _patches(old, new)

    def text_of(self, source: Source, is_top: bool = False) -> str:
        path, text = Path(source.name), source.text
        patches = [*self._patches.get(path.resolve(), ())]
        if len(self._patches) > (path.resolve() in self._patches) or path.parent.resolve() != self._folder:
            for statement in parse(source):
                patches += self._of_path(statement, path.parent)
        if not is_top:
            patches += [(title.place, "") for title in parse(source) if isinstance(title, Title)]
        for (_, start, end), new in sorted(patches, key=lambda patch: -patch[0].start):
            text = _put(text[:start], new, text[end:])
        return text

    def _of_path(self, statement: Statement, folder: Path) -> list[Patch]:
        if isinstance(statement, ModelRule):
            return _patches(statement, [replace(statement, file=self._moved(folder, statement.file))])
        if not isinstance(statement, Include):
            return []
        path = folder / statement.path
        if self._patches.keys().isdisjoint(other.resolve() for other in included_by(path)):
            return _patches(statement, [replace(statement, path=self._moved(folder, statement.path))])
        if path.resolve() in self._seen:
            return [(statement.place, "")]
        self._seen.add(path.resolve())
        note = print_statement(Comment(f"From {statement.path}, with changes:"))
        return [(statement.place, f"{note}\n{self.text_of(read_source(path)).strip()}")]

    def _moved(self, folder: Path, path: str) -> str:
        if Path(path).is_absolute() or folder.resolve() == self._folder:
            return path
        return Path(os.path.relpath(folder.resolve() / path, self._folder)).as_posix()


def _put(before: str, new: str, after: str) -> str:
    """Lines that are left empty go, and a comment does not swallow the rest of its line."""
    ends_line = not after.partition("\n")[0].strip()
    if "#" in new.rpartition("\n")[2] and after.partition("\n")[0].strip()[:1] not in ("", "#"):
        return f"{before}{new}\n{after}"
    if not new and not before.rpartition("\n")[2].strip() and ends_line:
        before, after = before.rstrip(" \t"), after.partition("\n")[2]
        after = after.removeprefix("\n") if before.endswith("\n\n") else after
        before = before.rstrip("\n") + "\n" if not after else before
    return before + new + after


def _patches(old: Statement, news: Sequence[Statement]) -> list[Patch]:
    source, start, end = old.place
    line = source.text[start - old.place.column + 1 : start]
    indent, rest = line[: len(line) - len(line.lstrip())], source.text[end:].partition("\n")[0]
    heirs = [new for new in news if new.place == old.place][:1]
    lines = [] if heirs or removal_of(old) in news else _comments_inside(old)
    for new in news:
        if new is not next(iter(heirs), None):
            lines.append(print_statement(new).replace("\n", f"\n{indent}"))
            continue
        lines.append(_edited(old, new, indent))
        if new is not news[-1] and rest.lstrip().startswith("#"):
            lines[-1], end = lines[-1] + rest, end + len(rest)
    return [(Place(source, start, end), f"\n{indent}".join(lines))]


def _edited(old: Statement, new: Statement, indent: str) -> str:
    source, start, end = old.place
    text = source.text[start:end]
    if new == old:
        return text
    if isinstance(old, DecisionTable) and isinstance(new, DecisionTable):
        return _edited_table(old, new)
    printed = print_statement(new)
    patched = _word_for_word(old.place, tokens_of(old.place), printed, _tokens_in(printed))
    return patched or f"\n{indent}".join(with_comments(new, end))


def _tokens_in(text: str) -> list[Token]:
    return tokens_of(Place(Source("", text), 0, len(text)))


def _word_for_word(place: Place, olds: list[Token], printed: str, news: list[Token]) -> str:
    """Empty unless both have the same kinds of word in the same order."""
    if [token.type for token in olds] != [token.type for token in news]:
        return ""
    text = place.source.text[place.start : place.end]
    for old, new in zip(olds[::-1], news[::-1], strict=True):
        if old.value != new.value:
            text = (
                text[: old.start - place.start] + printed[new.start : new.end] + text[old.end - place.start :]
            )
    return text


def _edited_table(old: DecisionTable, new: DecisionTable) -> str:
    """Row by row. New rows go at the end."""
    (source, start, end), tokens = old.place, tokens_of(old.place)
    printed = Source("", print_statement(new))
    news = dict(zip((row.place for row in new.rows), new.rows, strict=True))
    table, words = parse(printed)[0], _tokens_in(printed.text)
    assert isinstance(table, DecisionTable)
    places = {id(row): other.place for row, other in zip(new.rows, table.rows, strict=True)}

    def within(place: Place, every: list[Token]) -> list[Token]:
        first, past = (bisect_left(every, at, key=lambda token: token.start) for at in place[1:])
        return every[first:past]

    indent = " " * (old.rows[-1].place.column - 1)
    added = (places[id(row)] for row in new.rows if row.place == NOWHERE)
    text = source.text[start:end] + "".join(f"\n{indent}{printed.text[at.start : at.end]}" for at in added)
    for row in reversed(old.rows):
        if (heir := news.get(row.place)) == row:
            continue
        own, comments = within(row.place, tokens), _comments_between(source, within(row.place, tokens))
        if heir:
            at = places[id(heir)]
            patched = _word_for_word(row.place, own, printed.text, within(at, words))
            lines = [patched] if patched else [*comments, printed.text[at.start : at.end]]
        else:
            lines = [print_statement(removal_of(row)).replace("\n", f"\n{indent}")]
        text = _put(text[: row.place.start - start], f"\n{indent}".join(lines), text[row.place.end - start :])
    return text


def removal_of(statement: Statement) -> Comment:
    """A statement as it was written, turned into a comment."""
    source, start, end = statement.place
    return Comment("Removed: " + source.text[start:end])


def with_test(source: Source, test: CaseTest) -> str:
    """At the end, under a name that no test there has.

    Raises a `RuleFileError` unless the file then loads.
    """
    test = replace(test, name=unused_test_name(test.name, base_of(source).all(CaseTest)))
    text = f"{source.text.rstrip()}\n\n{print_statement(test)}\n"
    base_of(Source(source.name, text))
    return text


def with_line_ends_of(path: Path, text: str) -> str:
    return text.replace("\n", "\r\n") if path.is_file() and b"\r\n" in path.read_bytes() else text


def _comments_inside(statement: Statement) -> list[str]:
    return _comments_between(statement.place.source, tokens_of(statement.place))


def _comments_between(source: Source, tokens: list[Token]) -> list[str]:
    gaps = (source.text[first.end : second.start] for first, second in pairwise(tokens))
    return [comment for gap in gaps for comment in re.findall("#.*", gap)]

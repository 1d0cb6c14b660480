"""Replacing statements in a rule file's text, so that everything else stays as it was written."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from neurules.kb.errors import Source
from neurules.kb.statements import Include, ModelRule, Statement
from neurules.kb.syntax.parser import parse, tokens_of
from neurules.kb.syntax.printer import print_statement

Replacement = tuple[Statement, Sequence[Statement]]


def spliced(source: Source, replacements: Sequence[Replacement], destination: Path | None) -> str:
    """The text with each old statement replaced by its new ones, which may be none.

    Comments from inside an old statement are kept. If `destination` is in another folder, the paths of
    includes and models are made to lead from there.
    """
    edits = [*replacements, *(_moved_paths(source, destination) if destination else ())]
    text = source.text
    for old, new in sorted(edits, key=lambda edit: -edit[0].place.start):
        before, after = text[: old.place.start], text[old.place.end :]
        lines = [*_comments_inside(old), *map(print_statement, new)]
        ends_line = not after.partition("\n")[0].strip()
        if lines and not new and not ends_line:
            lines.append("")  # or the comment would swallow the rest of the line
        elif not lines and not before.rpartition("\n")[2].strip() and ends_line:
            before, after = before.rstrip(" \t"), after.partition("\n")[2]
            after = after.removeprefix("\n") if before.endswith("\n\n") else after
            before = before.rstrip("\n") + "\n" if not after else before
        text = before + "\n".join(lines) + after
    return text


def with_line_ends_of(path: Path, text: str) -> str:
    return text.replace("\n", "\r\n") if path.is_file() and b"\r\n" in path.read_bytes() else text


def _comments_inside(statement: Statement) -> list[str]:
    text = statement.place.source.text
    gaps = (text[first.end : second.start] for first, second in pairwise(tokens_of(statement.place)))
    return [comment for gap in gaps for comment in re.findall("#.*", gap)]


def _moved_paths(source: Source, destination: Path) -> list[Replacement]:
    old, new = Path(source.name).parent.resolve(), destination.parent.resolve()

    def moved(path: str) -> str:
        return path if Path(path).is_absolute() else Path(os.path.relpath(old / path, new)).as_posix()

    edits: list[Replacement] = []
    for statement in parse(source) if old != new else ():
        if isinstance(statement, Include):
            edits.append((statement, [replace(statement, path=moved(statement.path))]))
        elif isinstance(statement, ModelRule):
            edits.append((statement, [replace(statement, file=moved(statement.file))]))
    return edits

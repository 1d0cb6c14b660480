"""The file in which `cluster --ask` keeps answers: link statements, in the order in which they were given."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from neurules.kb.errors import Problem, RuleFileError, Source
from neurules.kb.files import write_text
from neurules.kb.loading import read_source
from neurules.kb.statements import Link
from neurules.kb.syntax.parser import parse
from neurules.kb.syntax.printer import print_statement

HEADER = "# Answers for `neurules cluster --ask`. Delete a line to take an answer back.\n"
# Of one length, so that a "don't know" can be parsed as a link where it stands.
DONT_KNOW, CANNOT_LINK = "# not known ", "cannot-link "


@dataclass(frozen=True)
class Entry:
    """`same` is None for "don't know". The link's place is its stretch of the file."""

    link: Link
    same: bool | None


class AnswerFile:
    """Every change is on disk when its method returns. Comments and others' links are left as they are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read(read_source(path).text if path.exists() else HEADER)

    def _read(self, text: str) -> None:
        source = Source(str(self.path), re.sub(f'(?m)^{DONT_KNOW}(?=")', CANNOT_LINK, text))
        entries = []
        for statement in parse(source):
            if not isinstance(statement, Link):
                message = "A file of answers holds only must-link and cannot-link statements."
                raise RuleFileError([Problem("syntax", message, statement.place)])
            unknown = text.startswith(DONT_KNOW, statement.place.start)
            entries.append(Entry(statement, None if unknown else statement.must))
        self._text, self.entries = text, entries

    def add(self, link: Link, same: bool | None) -> None:
        line = print_statement(replace(link, must=bool(same)))
        if same is None:
            line = DONT_KNOW + line.removeprefix(CANNOT_LINK)
        self._write(f"{self._text.rstrip()}\n{line}\n")

    def remove(self, number: int) -> None:
        _, start, end = self.entries[number].link.place
        self._write(self._text[:start] + self._text[end:].removeprefix("\n"))

    def _write(self, text: str) -> None:
        write_text(self.path, text, private=not self.path.exists())  # it names cases
        self._read(text)

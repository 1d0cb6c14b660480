"""The errors that a user can cause, and the places in a file that they point at."""

from __future__ import annotations

import difflib
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

MOST_LISTED = 12
MOST_FAULTS = 50  # in the text of an error
WIDEST_EXCERPT = 100
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_CONTROL = re.compile(rf"{CONTROL}|[\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Source:
    """The text of one rule file, with `\\n` line ends, and the name to show for it."""

    name: str
    text: str = field(repr=False)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both counted from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1


class Place(NamedTuple):
    """A stretch of a rule file."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    def excerpt(self) -> str:
        """The first line of the stretch, underlined."""
        text = self.source.text
        line_end = text.find("\n", self.start)
        first = max(self.start - self.column + 1, self.start - WIDEST_EXCERPT)
        last = min(len(text) if line_end < 0 else line_end, self.start + WIDEST_EXCERPT)
        marks = "^" * max(1, min(self.end, last) - self.start)
        line = printable(text[first:last]).replace("\t", " ")
        return f"    {line}\n    {' ' * (self.start - first)}{marks}"

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


NOWHERE = Place(Source("<rules>", ""), 0, 0)


@dataclass(frozen=True)
class Problem:
    """One fault in a rule file. `case` holds facts that show it, where a case can."""

    kind: str
    message: str
    place: Place
    case: dict[str, object] | None = None

    def __str__(self) -> str:
        head = f"{self.place}: {printable(self.message)}"
        return f"{head}\n{self.place.excerpt()}" if self.place.source.text else head


class NeurulesError(Exception):
    """The root of every error that a user can cause."""


class RuleFileError(NeurulesError):
    """A rule file does not load. `problems` lists every fault found, in file order."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(tuple(problems))
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class FactError(NeurulesError, ValueError):
    """Facts do not fit the declarations. `faults` has the message for each bad one, by its name."""

    def __init__(self, message: str, name: object = None) -> None:
        super().__init__(message)
        self.faults: dict[str, str] = {} if name is None else {str(name): message}

    @classmethod
    def of(cls, faults: dict[str, str]) -> FactError:
        rest = len(faults) - MOST_FAULTS
        error = cls("\n".join([*faults.values()][:MOST_FAULTS]) + f"\nAnd {rest:,} more." * (rest > 0))
        error.faults = faults
        return error


class UnknownNameError(NeurulesError, KeyError):
    """A caller asked about a variable or value that the base does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


class DataError(NeurulesError, ValueError):
    """A table, image or setting cannot be used."""


class FileError(NeurulesError):
    """A file cannot be read or written."""


def printable(text: str) -> str:
    """Text with the characters that would steer a terminal replaced."""
    return _CONTROL.sub("\ufffd", text)


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word; empty if none is near."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(str(word).casefold()[:200], by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def listing(words: Iterable[Any], in_words: Callable[[Any], str] = str) -> str:
    """Words joined by commas, cut short when there are many."""
    texts = list(words)
    rest = len(texts) - MOST_LISTED
    return ", ".join(map(in_words, texts[:MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

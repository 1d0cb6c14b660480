"""From a file or a text to a knowledge base, following includes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import FileError, Problem, RuleFileError, Source, did_you_mean
from neurules.kb.files import StrPath
from neurules.kb.garbage import collector_paused
from neurules.kb.statements import Include, Title
from neurules.kb.syntax.parser import Parsed, parse_leniently

SUFFIX = ".rules"
UNNAMED = "<rules>"
LARGEST_FILE = 64 * 2**20
DEEPEST_INCLUDE = 32
NEAREST_FOLDERS = 3  # a file's own, and those above it

_includes = re.compile(r'include\s*"').search

Reader = Callable[[Path], Source]


def read_base(path: StrPath) -> KnowledgeBase:
    return base_of(read_source(path))


def parse_base(text: str, name: str = UNNAMED) -> KnowledgeBase:
    """`name` shows in messages. Includes and model files are looked for beside it."""
    return base_of(source_of(text, name))


def base_of(source: Source) -> KnowledgeBase:
    return checked(gather(source))


@collector_paused()
def checked(parsed: Parsed) -> KnowledgeBase:
    return KnowledgeBase.of(parsed.statements, parsed.problems, parsed.broken_names)


def source_of(text: str, name: str) -> Source:
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read_source(path: StrPath) -> Source:
    file = Path(path)
    try:
        with file.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise FileError(f"{file} is larger than {LARGEST_FILE >> 20} MB, the limit for a rule file.")
        return source_of(content.decode(), str(file))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FileError(f"{file}:{line}: this is not UTF-8 text. Save the rule file as UTF-8.") from None
    except FileNotFoundError:
        hint = did_you_mean(file, map(str, file.parent.glob(f"*{SUFFIX}")))
        raise FileError(f"{file}: there is no such file.{hint}") from None
    except (OSError, ValueError) as error:
        raise FileError(f"{file}: cannot be read: {getattr(error, 'strerror', error)}.") from None


@collector_paused()
def gather(source: Source, read: Reader = read_source) -> Parsed:
    """The statements of a file, with each included file's in the place of its first `include`."""
    gathering = _Gathering(read, {Path(source.name).resolve()})
    gathering.add(source, {Path(source.name).resolve(): source.name})
    return gathering.parsed


def gather_in_context(source: Source, read: Reader = read_source) -> Parsed:
    """For an editor: a file that does not load alone is gathered with a file nearby that includes it."""
    own, alone = Path(source.name).resolve(), gather(source, read)
    others = []
    for path in (
        path for folder in own.parents[:NEAREST_FOLDERS] for path in sorted(folder.glob(f"*{SUFFIX}"))
    ):
        with suppress(FileError):
            if path.resolve() != own and path.is_file() and _includes((other := read(path)).text):
                others.append(other)
    try:
        if any(own.name in other.text for other in others):
            checked(alone)
    except RuleFileError:
        wholes = (gather(other, lambda p: source if p.resolve() == own else read(p)) for other in others)
        with_it = (w for w in wholes if any(s.place.source is source for s in w.statements))
        return max(with_it, key=lambda whole: len(whole.statements), default=alone)
    return alone


def included_by(path: Path) -> Iterator[Path]:
    """A rule file and those that it includes, each once."""
    paths = {path.resolve(): path}

    def noting(other: Path) -> Source:
        source = read_source(other)
        paths.setdefault(other.resolve(), other)
        return source

    with suppress(FileError):  # whoever reads the file says so
        gather(read_source(path), noting)
    return iter(paths.values())


@dataclass
class _Gathering:
    read: Reader
    seen: set[Path]
    parsed: Parsed = field(default_factory=Parsed)

    def add(self, source: Source, chain: dict[Path, str]) -> None:
        """`chain` has the files that include this one, and itself."""
        own = parse_leniently(source)
        self.parsed.problems += own.problems
        self.parsed.broken_names |= own.broken_names
        for statement in own.statements:
            if type(statement) is Include:
                try:
                    self._include(Path(source.name).parent / statement.path, chain)
                except FileError as error:
                    self.parsed.problems.append(
                        Problem("include", f"Cannot include: {error}", statement.place)
                    )
            elif type(statement) is not Title or len(chain) == 1:
                self.parsed.statements.append(statement)

    def _include(self, path: Path, chain: dict[Path, str]) -> None:
        # Messages quote lines, so a rule file must not be able to pull in just any file.
        if "\0" in str(path) or (real := Path(os.path.realpath(path))).suffix != SUFFIX:
            raise FileError(f"{path} is not a {SUFFIX} file.")
        if real in chain:
            raise FileError(
                f"the includes go round in a loop: {' includes '.join([*chain.values(), str(path)])}."
            )
        if len(chain) > DEEPEST_INCLUDE:
            raise FileError(f"includes are nested more than {DEEPEST_INCLUDE} deep.")
        if real not in self.seen:
            source = self.read(path)
            self.seen.add(real)
            self.add(source, {**chain, real: source.name})

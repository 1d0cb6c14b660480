"""From a file or a text to a knowledge base, following includes."""

from __future__ import annotations

from pathlib import Path

from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import FileError, Problem, Source, did_you_mean
from neurules.kb.files import StrPath
from neurules.kb.parser import Parsed, parse_leniently
from neurules.kb.statements import Include, Title

SUFFIX = ".rules"
UNNAMED = "<rules>"
LARGEST_FILE = 64 * 2**20
DEEPEST_INCLUDE = 32


def read_base(path: StrPath) -> KnowledgeBase:
    return base_of(read_source(path))


def parse_base(text: str, name: str = UNNAMED) -> KnowledgeBase:
    """`name` shows in messages. Includes and model files are looked for beside it."""
    return base_of(source_of(text, name))


def base_of(source: Source) -> KnowledgeBase:
    parsed = gather(source)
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


def gather(source: Source) -> Parsed:
    """The statements of a file, with each included file's in the place of its first `include`."""
    gathered = Parsed()
    own = Path(source.name).resolve()
    _gather(source, {own: source.name}, {own}, gathered)
    return gathered


def _gather(source: Source, chain: dict[Path, str], seen: set[Path], gathered: Parsed) -> None:
    parsed = parse_leniently(source)
    gathered.problems += parsed.problems
    gathered.broken_names |= parsed.broken_names
    for statement in parsed.statements:
        if type(statement) is Include:
            try:
                _include(Path(source.name).parent / statement.path, chain, seen, gathered)
            except FileError as error:
                gathered.problems.append(Problem("include", f"Cannot include: {error}", statement.place))
        elif type(statement) is not Title or len(chain) == 1:
            gathered.statements.append(statement)


def _include(path: Path, chain: dict[Path, str], seen: set[Path], gathered: Parsed) -> None:
    # Messages quote lines, so a rule file must not be able to pull in just any file.
    if path.suffix != SUFFIX:
        raise FileError(f"{path} is not a {SUFFIX} file.")
    source = read_source(path)
    real = path.resolve()
    if real in chain:
        raise FileError(
            f"the includes go round in a loop: {' includes '.join([*chain.values(), str(path)])}."
        )
    if len(chain) > DEEPEST_INCLUDE:
        raise FileError(f"includes are nested more than {DEEPEST_INCLUDE} deep.")
    if real not in seen:
        seen.add(real)
        _gather(source, {**chain, real: source.name}, seen, gathered)

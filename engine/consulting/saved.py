"""The file that a consultation's answers are kept in. Every later release must read version 1."""

from __future__ import annotations

import datetime
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from neurules.engine.explaining.wording import for_json
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import FileError
from neurules.kb.files import is_special, write_text
from neurules.kb.spelling import read_date

FORMAT = "neurules consultation"
VERSION = 1
LARGEST_FILE = 8 * 2**20


class SavedAnswer(NamedTuple):
    """The type and unit are kept so that 70 kg is never read back as 70 lb."""

    input: str
    type: str
    unit: str
    value: Any


@dataclass(frozen=True)
class Saved:
    checksum: str
    today: datetime.date
    finished: bool
    answers: tuple[SavedAnswer, ...]


def checksum_of(base: KnowledgeBase) -> str:
    """Of the text of a rule file and of those that it includes."""
    digest = hashlib.sha256()
    for source in dict.fromkeys(statement.place.source for statement in base.statements):
        digest.update(source.text.encode(errors="replace"))
    return digest.hexdigest()


class Store:
    """The file of one consultation. With `until_finished`, it is there only while questions are left.

    If another consultation has written to the file since, the answers go on in a new one beside it.
    """

    def __init__(self, path: Path, *, until_finished: bool = False) -> None:
        self.path = path
        self.until_finished = until_finished
        self.is_written = False
        self._seen = self._content()

    def read(self) -> Saved:
        self._seen = _read(self.path)
        saved, self.is_written = _parsed(self.path, self._seen), True
        return saved

    def write(self, saved: Saved) -> None:
        with _one_at_a_time(self.path):
            if self._content() not in (self._seen, None):
                self.path = self.path.with_stem(f"{self.path.stem}-{secrets.token_hex(3)}")
            if self.until_finished and (saved.finished or not saved.answers):
                with suppress(OSError):
                    self.path.unlink(missing_ok=True)
                    self._seen, self.is_written = None, False
            elif saved.answers or self.is_written or self._seen:
                text = _text(self.path, saved)
                write_text(self.path, text, private=True)
                self._seen, self.is_written = text.encode(), True

    def _content(self) -> bytes | None:
        with suppress(FileError, OSError):
            return None if is_special(self.path) else _read(self.path)
        return None


@contextmanager
def _one_at_a_time(path: Path) -> Iterator[None]:
    """Locks the file's folder, where the system can."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            folder = os.open(path.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def _text(path: Path, saved: Saved) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "checksum": saved.checksum,
        "today": saved.today.isoformat(),
        "finished": saved.finished,
        "answers": [answer._asdict() | {"value": for_json(answer.value)} for answer in saved.answers],
    }
    text = json.dumps(document) + "\n"
    if len(text) > LARGEST_FILE:
        raise FileError(f"{path}: the answers take more than {LARGEST_FILE >> 20} MB, the limit.")
    return text


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror or error}.") from None
    if len(content) > LARGEST_FILE:
        raise FileError(f"{path} is larger than {LARGEST_FILE >> 20} MB, the limit for a saved consultation.")
    return content


def _parsed(path: Path, content: bytes) -> Saved:
    try:
        return _saved(json.loads(content))
    except json.JSONDecodeError as error:
        cause = f"its JSON breaks off or goes wrong at line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text"
    except RecursionError:
        cause = "it is nested too deep"
    except ValueError as error:
        cause = str(error)
    raise FileError(f"{path} cannot be resumed: {cause}.")


def _saved(document: Any) -> Saved:
    if type(document) is not dict or document.get("format") != FORMAT:
        raise ValueError("it is not a saved consultation")
    version = _field(document, "version", int)
    if version != VERSION:
        raise ValueError(f"it has format version {version}, and this release reads version {VERSION}")
    answers = tuple(map(_answer, _field(document, "answers", list)))
    if len({answer.input for answer in answers}) < len(answers):
        raise ValueError("it answers one input twice")
    today = read_date(_field(document, "today", str))
    return Saved(_field(document, "checksum", str), today, _field(document, "finished", bool), answers)


def _answer(entry: Any) -> SavedAnswer:
    name, kind, unit = (_field(entry, key, str) for key in ("input", "type", "unit"))
    value = entry.get("value", [])
    parts = value.values() if type(value) is dict else [value]
    if any(isinstance(part, list | dict) or part != part for part in parts):
        raise ValueError(f"the answer for '{name}' is missing or damaged")
    return SavedAnswer(name, kind, unit, value)


def _field(holder: Any, key: str, kind: type) -> Any:
    if type(holder) is not dict or type(holder.get(key)) is not kind:
        raise ValueError(f"its field '{key}' is missing or damaged")
    return holder[key]

"""The file that a consultation's answers are kept in. Every later release must read version 1."""

from __future__ import annotations

import datetime
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from neurules.engine.explaining.wording import for_json
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import FileError
from neurules.kb.files import write_text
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


def write_saved(path: Path, saved: Saved) -> None:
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
    write_text(path, text, private=True)


def read_saved(path: Path) -> Saved:
    try:
        with path.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror or error}.") from None
    if len(content) > LARGEST_FILE:
        raise FileError(f"{path} is larger than {LARGEST_FILE >> 20} MB, the limit for a saved consultation.")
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

"""The format of saved answers. Every later release must read versions 1 and 2.

Version 2 adds lists: their size, and their members' answers under names like `person.2.age`.
"""

from __future__ import annotations

import datetime
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from neurules.kb.spelling import read_date

FORMAT = "neurules consultation"
VERSION = 2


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

    def to_json(self) -> str:
        document = {"format": FORMAT, "version": VERSION, **vars(self), "today": self.today.isoformat()}
        return json.dumps(document | {"answers": [answer._asdict() for answer in self.answers]}) + "\n"

    @staticmethod
    def from_json(content: bytes | str) -> Saved:
        """Raises a `ValueError` whose text is the cause."""
        try:
            return _saved(json.loads(content))
        except json.JSONDecodeError as error:
            cause = f"its JSON breaks off or goes wrong at line {error.lineno}, column {error.colno}"
        except UnicodeDecodeError:
            cause = "it is not UTF-8 text"
        except RecursionError:
            cause = "it is nested too deep"
        raise ValueError(cause)


def _saved(document: Any) -> Saved:
    if type(document) is not dict or document.get("format") != FORMAT:
        raise ValueError("it is not a saved consultation")
    version = _field(document, "version", int)
    if not 1 <= version <= VERSION:
        raise ValueError(f"it has format version {version}, and this release reads versions 1 to {VERSION}")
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

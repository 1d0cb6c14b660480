"""JSON Lines, and a JSON array of objects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

import polars as pl

from neurules.kb.errors import FileError
from neurules.tables.grid import Grid, column_of

BLOCK_CHARACTERS = 2**22
_opens_document = re.compile(r"\s*(\[|\{ *\n)").match  # which may take many lines


def read_records(text: TextIO, name: str) -> Grid:
    """Any record may bring a new key, so the file is read twice."""
    keys = list(dict.fromkeys(chain.from_iterable(chain.from_iterable(_blocks(text, name)))))
    frames = (
        pl.DataFrame(column_of(str(at), [record.get(key) for record in block]) for at, key in enumerate(keys))
        for block in _blocks(text, name)
    )
    return Grid(keys, frames, 1)


def _blocks(text: TextIO, name: str) -> Iterator[list[dict[str, Any]]]:
    text.seek(0)
    first = 1
    while chunk := (text.read(BLOCK_CHARACTERS) + text.readline()).removeprefix("\ufeff"):
        if _opens_document(chunk):
            records = _parsed(chunk + text.read(), name, first)
            records = records if type(records) is list else [records]
        else:
            records = _lines(chunk.split("\n"), name, first)
        if set(map(type, records)) - {dict}:
            raise FileError(f'{name}: each case must be an object, as in {{"age": 40, "member": true}}.')
        first += chunk.count("\n")
        yield from [records] * bool(records)


def _lines(lines: list[str], name: str, first: int) -> list[Any]:
    filled = list(filter(str.strip, lines))
    with suppress(ValueError, RecursionError):  # one call for all is twice as quick
        if len(records := json.loads(f"[{','.join(filled)}]")) == len(filled):
            return list(records)
    return [_parsed(line, name, number) for number, line in enumerate(lines, first) if line.strip()]


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise FileError(f"{name}, {where}: this is not JSON: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise FileError(f"{name}, from line {line}: a number is too long, or lists nest too deep.") from None

"""JSON Lines, and a JSON array of objects."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

import polars as pl

from neurules.kb.errors import FileError
from neurules.tables.grid import BLOCK_CELLS, Grid, column_of


def read_records(text: TextIO, name: str) -> Grid:
    """Any record may bring a new key, so the file is read twice."""
    keys = list(dict.fromkeys(chain.from_iterable(_records(text, name))))

    def frames() -> Iterator[pl.DataFrame]:
        records = _records(text, name)
        while block := list(islice(records, BLOCK_CELLS // 8 // max(len(keys), 1) + 1)):
            yield pl.DataFrame(column_of(str(at), [r.get(key) for r in block]) for at, key in enumerate(keys))

    return Grid(keys, frames(), 1)


def _records(text: TextIO, name: str) -> Iterator[dict[str, Any]]:
    text.seek(0)
    for number, line in enumerate(text, 1):
        if not (line := line.removeprefix("\ufeff").strip()):
            continue
        if line.startswith("[") or line == "{":  # one document, which may take many lines
            line += "\n" + text.read()
        try:
            parsed = json.loads(line)
        except json.JSONDecodeError as error:
            where = f"line {number + error.lineno - 1}, column {error.colno}"
            raise FileError(f"{name}, {where}: this is not JSON: {error.msg}.") from None
        except (ValueError, RecursionError):
            raise FileError(f"{name}, line {number}: a number is too long, or lists nest too deep.") from None
        for record in parsed if type(parsed) is list else [parsed]:
            if type(record) is not dict:
                example = '{"age": 40, "member": true}'
                raise FileError(f"{name}, from line {number}: each case must be an object, as in {example}.")
            yield record

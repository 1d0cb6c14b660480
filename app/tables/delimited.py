"""CSV and its kin."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

import polars as pl

from neurules.kb.errors import DataError, FileError
from neurules.kb.words import Spellings
from neurules.tables.grid import HEADER_WITHIN, Grid, header_row
from neurules.tables.options import TableOptions

BLOCK_CHARACTERS = 2**23
SEPARATORS = "\t;|,"  # a comma last, because it is also a decimal mark
_END_OF_FILE = "\ufffe"
csv.field_size_limit(2**31 - 1)  # a cell of text may have any length


def read_delimited(text: TextIO, name: str, options: TableOptions, names: Spellings) -> tuple[Grid, str]:
    """The rows, and the separator."""
    lines = list(islice(text, HEADER_WITHIN * 2))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    if "\0" in "".join(lines[:1]):
        raise FileError(f"{name} is not a text table. Tables are CSV, TSV, xlsx, Parquet or JSON.")
    separator = _separator(lines, options, names)
    above = header_row(list(_records(iter(lines), separator)), names)[1]
    unread = iter(lines)
    header = next(islice(_records(unread, separator), above, None), [])
    return Grid(header, _frames(text, "".join(unread), separator, len(header), name), above + 2), separator


def _records(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _separator(lines: list[str], options: TableOptions, names: Spellings) -> str:
    if options.separator is not None:
        separator = "\t" if options.separator in ("tab", r"\t") else options.separator
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise DataError(f"--separator takes one plain character, or 'tab', not '{separator}'.")
        return separator
    named = {mark: header_row(list(_records(iter(lines), mark)), names)[0] for mark in SEPARATORS}
    likely = "".join(mark for mark in SEPARATORS if named[mark] == max(named.values()))
    if len(likely) == 1:
        return likely
    sniffer = csv.Sniffer()
    sniffer.preferred = list(likely)
    try:
        return sniffer.sniff("".join([line[:2000] for line in lines if line.strip()][-10:]), likely).delimiter
    except csv.Error:  # one column has no separator
        return ","


def _frames(text: TextIO, start: str, separator: str, width: int, name: str) -> Iterator[pl.DataFrame]:
    """One column wider than the header. That one holds whatever a row has too many."""
    schema = dict.fromkeys(map(str, range(width + 1)), pl.String)
    mark = rf"\x{ord(separator):02x}"
    cell = rf'("([^"]|"")*"|[^"{mark}\n]*)'
    well_quoted = rf"\A({cell}[{mark}\n])*{cell}\z"
    while chunk := start + text.read(BLOCK_CHARACTERS) + text.readline():
        start, frame = "", None
        # polars refuses longer rows, and the stray quotes that people type, as in 5" pipe.
        if '"' not in chunk or pl.Series([chunk]).str.contains(well_quoted).item():
            with suppress(pl.exceptions.PolarsError):
                content = f"{separator.join(schema)}\n{chunk}".encode()
                frame = pl.read_csv(content, separator=separator, infer_schema=False)
        if frame is None:
            rows = (
                [*row[:width], *[""] * (width - len(row)), separator.join(row[width:]).strip(separator)]
                for row in _rows(chunk, text, separator, name)
            )
            frame = pl.DataFrame(list(rows), schema, orient="row")
        yield frame


def _rows(chunk: str, text: TextIO, separator: str, name: str) -> Iterator[list[str]]:
    """The rows that start in a chunk. A quoted cell may go on in the text after it."""
    lines = io.StringIO(chunk if chunk.endswith("\n") else chunk + "\n")
    for row in _records(chain(iter(lines.readline, ""), iter(text.readline, ""), [_END_OF_FILE]), separator):
        if row and row[-1].endswith(_END_OF_FILE):
            opening = row[-1][:30].partition("\n")[0]
            raise FileError(f"{name}: the quote in front of {opening!r} is never closed.")
        yield row
        if lines.tell() >= len(chunk):
            return

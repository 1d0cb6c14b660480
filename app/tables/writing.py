"""Writes a table a block at a time. Cells keep their types where the format has them, and text stays text."""

from __future__ import annotations

import datetime
import gzip
import io
import json
import math
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import IO, Any

import polars as pl

from neurules.kb.errors import CONTROL, FileError, printable
from neurules.kb.files import StrPath, replacing
from neurules.kb.loading import SUFFIX
from neurules.tables.grid import Formatted, as_text, cell_text
from neurules.tables.guarding import guarded

MOST_SHEET_ROWS, MOST_SHEET_COLUMNS, LONGEST_SHEET_TEXT = 1_048_576, 16_384, 32_767
SHEET_DIGITS = 15
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NOT_WRITTEN = (SUFFIX, ".npz", ".links", ".xlsm", ".xlsb", ".xls", ".ods")
_AS_EXCEL_SHOWS = r"^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9])$"
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def _suffix(path: StrPath | None) -> str:
    return Path(str(path or "").lower().removesuffix(".gz")).suffix


def holds_lists(path: StrPath | None) -> bool:
    """Whether a file has lists and booleans for results, or spells them as the rules do."""
    return _suffix(path) in (*JSON_SUFFIXES, ".parquet")


def printable_from(first: int, block: pl.DataFrame) -> pl.DataFrame:
    """With nothing that would steer a terminal in the columns from `first` on."""
    columns, taken = block.get_columns(), set(block.columns)
    for place, cells in enumerate(columns[first:], first):
        if not (cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype == pl.Boolean):
            cells = as_text(cells).str.replace_all(CONTROL, "\ufffd")
        name = printable(cells.name)
        while name != cells.name and name in taken:
            name += "\ufffd"
        taken.add(name)
        columns[place] = cells.alias(name)
    return pl.DataFrame(columns)


def write_table(
    path: StrPath | None, blocks: Iterable[pl.DataFrame], untyped: Mapping[str, bool] = {}
) -> None:
    """The suffix names the format. With no path, CSV goes to standard output. There is at least one block.

    `untyped` has the columns that came from a file of text, and whether each is declared a number.
    """
    if path is None or str(path) == "-":
        _delimited(sys.stdout.buffer, blocks, ",")
        return
    suffix = _suffix(path)
    if suffix in _NOT_WRITTEN:
        raise FileError(f"{path}: a table is written as .csv, .tsv, .xlsx, .parquet, .jsonl or .json.")
    with replacing(path) as file, ExitStack() as stack:
        packed = str(path).lower().endswith(".gz")
        stream: Any = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)) if packed else file
        if suffix == ".xlsx":
            _workbook(stream, blocks, path, untyped)
        elif suffix == ".parquet":
            _parquet(stream, blocks)
        elif suffix in JSON_SUFFIXES:
            _json(stream, blocks, as_array=suffix == ".json")
        else:
            _delimited(stream, blocks, "\t" if suffix in (".tsv", ".tab") else ",")


def _delimited(stream: IO[bytes], blocks: Iterable[pl.DataFrame], separator: str) -> None:
    def spelled(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_float():
            return cells.cast(pl.String).str.strip_suffix(".0")
        is_plain = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date)
        return cells if is_plain else guarded(as_text(cells), separator)

    for number, block in enumerate(blocks):
        frame = pl.DataFrame(map(spelled, block))
        frame.columns = guarded(pl.Series(block.columns), separator).to_list()
        unwritten = memoryview(frame.write_csv(separator=separator, include_header=not number).encode())
        while unwritten:  # unbuffered standard output may take only a part
            unwritten = unwritten[stream.write(unwritten) :]
    stream.flush()


def _listed(cells: pl.Series) -> list[Any]:
    """Through text, a 32-bit 0.1 is 0.1."""
    return (cells.cast(pl.String).cast(pl.Float64) if cells.dtype == pl.Float32 else cells).to_list()


def _for_json(cell: Any) -> Any:
    match cell:
        case float() if not math.isfinite(cell):
            return None if math.isnan(cell) else str(cell)
        case Formatted():  # JSON has no 95%, and a bare 0.95 would be read back as less than one per cent
            return cell.number if str(cell) == cell_text(cell.number) else str(cell)
        case Decimal():
            return float(cell) if Decimal(repr(float(cell))) == cell else str(cell)
        case list():
            return list(map(_for_json, cell))
        case dict():
            return {key: _for_json(value) for key, value in cell.items()}
    return cell if cell is None or isinstance(cell, str | int | float) else cell_text(cell)


def _json(stream: IO[bytes], blocks: Iterable[pl.DataFrame], as_array: bool) -> None:
    plain = (pl.String, pl.Boolean, pl.Date, pl.Float64, pl.Float32, pl.Int64, pl.List(pl.String))
    encode, lead = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode, "[\n"
    for block in (block for block in blocks if block.height):
        if all(kind in plain for kind in block.dtypes):
            text = block.write_ndjson()
        else:
            rows = zip(*(map(_for_json, _listed(column)) for column in block), strict=True)
            text = "".join(encode(dict(zip(block.columns, row, strict=True))) + "\n" for row in rows)
        if as_array:
            text, lead = lead + text[:-1].replace("\n", ",\n"), ",\n"
        stream.write(text.encode(errors="backslashreplace"))
    if as_array:
        stream.write(b"[]\n" if lead == "[\n" else b"\n]\n")


def _of_one_type(cells: pl.Series) -> pl.Series:
    """A column of Python objects as Parquet can hold it: of their type if they share one, or else text."""
    if cells.dtype != pl.Object:
        return cells if cells.count() or cells.dtype != pl.String else cells.cast(pl.Null)
    values = [_for_json(cell) if isinstance(cell, Formatted) else cell for cell in cells.to_list()]
    kinds = set(map(type, values)) - {type(None)}
    with suppress(pl.exceptions.PolarsError, TypeError, OverflowError):
        if kinds <= {list, dict}:
            text = json.dumps([{"cell": value} for value in values])
            typed = pl.read_json(text.encode(), infer_schema_length=None).to_series()
            typed.head(0).to_frame().write_parquet(io.BytesIO())  # it holds no empty struct
            return typed.alias(cells.name)
        if len(kinds) == 1 or kinds == {datetime.date, datetime.datetime}:
            typed = pl.Series(cells.name, values, pl.Datetime if len(kinds) > 1 else None)
            return as_text(cells) if typed.dtype == pl.Object else typed
        if kinds == {int, float} and all(
            value is None or float(value) == value or value != value for value in values
        ):
            return pl.Series(cells.name, values, pl.Float64)
    return as_text(cells)


def _parquet(stream: IO[bytes], blocks: Iterable[pl.DataFrame]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        try:
            for number, block in enumerate(blocks):
                pl.DataFrame(map(_of_one_type, block)).write_parquet(
                    part := Path(folder) / f"{number}.parquet"
                )
                parts.append(pl.scan_parquet(part, glob=False))
            whole = pl.concat(parts, how="vertical_relaxed")
            whole.cast({pl.Null: pl.String}).sink_parquet(stream)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error).partition("\n")[0]) from error


def _workbook(
    stream: IO[bytes], blocks: Iterable[pl.DataFrame], path: StrPath, untyped: Mapping[str, bool]
) -> None:
    import xlsxwriter

    packed = io.BytesIO()  # so that no half-written archive is left to complain of a full disk
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder})
        sheet, row = _Sheet(book, path), 0
        for block in blocks:
            if row + block.height >= MOST_SHEET_ROWS or block.width > MOST_SHEET_COLUMNS:
                raise sheet.too_large
            if not row:
                sheet.write(0, block.columns)
            for values in zip(
                *(_sheet_cells(cells, untyped.get(cells.name)) for cells in block), strict=True
            ):
                row += 1
                sheet.write(row, values)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    stream.write(packed.getbuffer())


def _sheet_cells(cells: pl.Series, is_number: bool | None) -> list[Any]:
    """Text from a CSV file becomes numbers where that is declared, or changes nothing that shows."""
    if is_number is None:
        return _listed(cells)
    plain = cells.str.contains(_PLAIN_NUMBER if is_number else _AS_EXCEL_SHOWS)
    plain &= cells.str.count_matches(r"\d") <= SHEET_DIGITS
    if not (is_number or plain.all()):
        return cells.to_list()
    return [float(text) if number else text for text, number in zip(cells, plain, strict=True)]


class _Sheet:
    """Writes by type, because xlsxwriter's own `write` takes some texts for formulas and links."""

    def __init__(self, book: Any, path: StrPath) -> None:
        self._sheet = book.add_worksheet()
        self._style = cache(lambda code: book.add_format({"num_format": code}))
        self.too_large = FileError(
            f"{path}: this table is more than a worksheet holds. Write .csv or .parquet."
        )

    def write(self, row: int, values: Iterable[Any]) -> None:
        sheet = self._sheet
        for column, value in enumerate(values):
            kind = type(value)
            if value is None or value != value:
                continue
            if (kind is float and math.isfinite(value)) or (kind in (int, Decimal) and _fits(value)):
                sheet.write_number(row, column, value)
            elif kind is bool:
                sheet.write_boolean(row, column, value)
            elif kind is Formatted:
                sheet.write_number(row, column, value.number, self._style(value.format))
            elif (
                kind in _TIME_FORMATS
                and not getattr(value, "tzinfo", None)
                and getattr(value, "year", 1901) > 1900
            ):
                sheet.write_datetime(row, column, value, self._style(_TIME_FORMATS[kind]))
            elif len(text := cell_text(value)) > LONGEST_SHEET_TEXT:
                raise self.too_large
            else:
                sheet.write_string(row, column, text)


def _fits(number: int | Decimal) -> bool:
    return len(Decimal(number).as_tuple().digits) <= SHEET_DIGITS

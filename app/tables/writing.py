"""Writes a table a block at a time. Text stays text: no spreadsheet will run a cell as a formula."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from neurules.kb.errors import FileError
from neurules.kb.files import StrPath, replacing
from neurules.kb.loading import SUFFIX
from neurules.tables.files import FORMULA_START, WORKBOOKS

MOST_SHEET_ROWS, MOST_SHEET_COLUMNS, LONGEST_SHEET_TEXT = 1_048_576, 16_384, 32_767
_SIGNED_NUMBER = r"^[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?\s*$"
_PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d{1,15})?$"  # what a spreadsheet can hold without changing it


def write_table(path: StrPath | None, blocks: Iterable[pl.DataFrame]) -> None:
    """The suffix names the format. With no path, CSV goes to standard output. There is at least one block."""
    if path is None or str(path) == "-":
        _delimited(sys.stdout.buffer, blocks, ",")
        return
    suffix = Path(path).suffix.lower()
    if suffix in (SUFFIX, ".npz") or (suffix in WORKBOOKS and suffix != ".xlsx"):
        raise FileError(f"{path}: a table is written as .csv, .tsv, .xlsx, .parquet or .jsonl.")
    with replacing(path) as stream:
        if suffix == ".xlsx":
            _workbook(stream, blocks, path)
        elif suffix == ".parquet":
            _parquet(stream, blocks)
        elif suffix in (".jsonl", ".ndjson"):
            for block in blocks:
                stream.write(block.write_ndjson().encode())
        else:
            _delimited(stream, blocks, "\t" if suffix in (".tsv", ".tab") else ",")


def _guarded(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or not (risky := cells.str.contains(f"^{FORMULA_START}")).any():
        return cells
    return cells.zip_with(~risky | cells.str.contains(_SIGNED_NUMBER), "'" + cells).alias(cells.name)


def _delimited(stream: BinaryIO, blocks: Iterable[pl.DataFrame], separator: str) -> None:
    for number, block in enumerate(blocks):
        guarded = pl.DataFrame([_guarded(column) for column in block])
        guarded.columns = _guarded(pl.Series(block.columns)).to_list()
        unwritten = memoryview(guarded.write_csv(separator=separator, include_header=not number).encode())
        while unwritten:  # unbuffered standard output may take only a part
            unwritten = unwritten[stream.write(unwritten) :]
    stream.flush()


def _parquet(stream: BinaryIO, blocks: Iterable[pl.DataFrame]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for number, block in enumerate(blocks):
            parts.append(Path(folder) / f"{number}.parquet")
            block.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(stream)


def _workbook(stream: BinaryIO, blocks: Iterable[pl.DataFrame], path: StrPath) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(stream, {"constant_memory": True}) as book:
        sheet, row = book.add_worksheet(), 0
        for block in blocks:
            texts = [column for column in block if column.dtype == pl.String]
            too_long = any((column.str.len_chars() > LONGEST_SHEET_TEXT).any() for column in texts)
            if too_long or row + block.height >= MOST_SHEET_ROWS or block.width > MOST_SHEET_COLUMNS:
                raise FileError(f"{path}: this table is more than a worksheet holds. Write .csv or .parquet.")
            if not row:
                _sheet_row(sheet, 0, block.columns)
            for values in zip(*map(_sheet_cells, block), strict=True):
                row += 1
                _sheet_row(sheet, row, values)


def _sheet_row(sheet: Any, row: int, values: Iterable[object]) -> None:
    """By type, because xlsxwriter's own `write` takes some texts for formulas and links."""
    for column, value in enumerate(values):
        if type(value) is float or type(value) is int:
            sheet.write_number(row, column, value)
        elif value is not None:
            sheet.write_string(row, column, str(value))


def _sheet_cells(cells: pl.Series) -> list[object]:
    if cells.dtype != pl.String:
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).to_list()
    return [
        float(t) if plain else t for t, plain in zip(cells, cells.str.contains(_PLAIN_NUMBER), strict=True)
    ]

"""Excel and OpenDocument workbooks. calamine reads the values quickly, and others add number formats."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from neurules.kb.errors import FileError, listing
from neurules.kb.words import Spellings
from neurules.tables.grid import HEADER_WITHIN, Formatted, Grid, Uncalculated, column_of, header_row

Rows = list[list[Any]]
Formats = Iterator[tuple[int, int, str]]
"""The row and column of a cell, counted from 0, and its number format or else its formula."""

_TELLING_FORMAT = re.compile("%|^00+$|[$\u00a2-\u00a5\u20a0-\u20c0]").search
# What an xlsx file has if any cell has such a format, or a formula. Without either, one reading is enough.
_TELLING_STYLES = re.compile(
    r'%|formatCode="00|[$\u00a2-\u00a5\u20a0-\u20c0]|numFmtId="(?:[5-9]|10|4[24])"'
).search
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]").search
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"


def read_workbook(
    content: bytes, name: str, wanted: str | None, names: Spellings, tell: Callable[[str], None]
) -> Grid:
    """The sheet asked for, or else the first visible one of those whose header has the most names."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        title = _title(book, name, wanted, names, tell)
        is_open_document = _is_open_document(content)  # of which calamine does not read the merged cells
        sheet = book.get_sheet_by_name(title, load_merged_cells=not is_open_document)
        merged = list(_ods_merges(content, title) if is_open_document else sheet.merged_cell_ranges or ())
        found = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        rows = [list(map(_plain, row)) for row in found]
        with warnings.catch_warnings(action="ignore"):
            _add_formats(rows, content, title)
    except (CalamineError, zipfile.BadZipFile, SyntaxError, LookupError, TypeError, ValueError) as error:
        raise FileError(f"{name}: cannot be read as a workbook: {str(error).partition(chr(10))[0]}") from None
    above = header_row(rows[:HEADER_WITHIN], names)[1]
    for (top, left), (bottom, _) in merged:
        # A cell that spans rows speaks for each of them.
        for row in rows[top + 1 : bottom + 1] if above < top < len(rows) and left < len(rows[top]) else ():
            row[left] = rows[top][left]
    columns = (
        column_of(str(at), list(cells)) for at, cells in enumerate(zip(*rows[above + 1 :], strict=True))
    )
    frames = iter([pl.DataFrame(columns)] * (len(rows) > above + 1))
    spans = [(top + 1, left) for (top, left), (_, right) in merged if top > above and right > left]
    return Grid(rows[above] if rows else (), frames, above + 2, spans)


def _title(
    book: CalamineWorkbook, name: str, wanted: str | None, names: Spellings, tell: Callable[[str], None]
) -> str:
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise FileError(f"{name} has no sheet '{wanted}', only {listing(book.sheet_names)}.")
        return wanted
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not titles:
        raise FileError(f"{name} has no visible sheet of cells. Name a hidden one with --sheet.")

    def rank(title: str) -> tuple[int, bool]:
        rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(nrows=HEADER_WITHIN)
        return header_row(rows, names)[0], len(rows) > 1

    if len(titles) > 1:
        titles = [max(titles, key=rank)]
        tell(f"{name}: reading the sheet '{titles[0]}'. Choose another with --sheet.")
    return titles[0]


def _plain(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    return cell.value if type(cell) is CellError else cell


def _is_open_document(content: bytes) -> bool:
    return content.startswith(b"PK") and "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def _add_formats(rows: Rows, content: bytes, title: str) -> None:
    formulas = {}
    for row, column, found in _formats(content, title):
        if found.startswith("="):
            formulas[row, column] = found
        elif row < len(rows) and column < len(rows[row]) and type(rows[row][column]) in (int, float):
            rows[row][column] = Formatted(rows[row][column], found)
    height = max([len(rows), *(row + 1 for row, _ in formulas)])
    width = max([*map(len, rows[:1]), *(column + 1 for _, column in formulas)], default=0)
    rows += [[] for _ in range(height - len(rows))]
    for cells in rows:
        cells += [None] * (width - len(cells))
    stored = {getattr(rows[row][column], "number", rows[row][column]) for row, column in formulas}
    # Programs that write formulas store no result for them, or a 0, and ask for a calculation on opening.
    blank = (None, 0) if formulas and stored <= {None, 0} and _asks_for_calculation(content) else (None,)
    for (row, column), formula in formulas.items():
        if getattr(rows[row][column], "number", rows[row][column]) in blank:
            rows[row][column] = Uncalculated(formula)


def _asks_for_calculation(content: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return any(
            b'fullCalcOnLoad="1"' in archive.read(n) for n in archive.namelist() if n.endswith("workbook.xml")
        )


def _formats(content: bytes, title: str) -> Formats:
    if not content.startswith(b"PK"):
        yield from _xls_formats(content, title)
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.namelist()
        if _is_open_document(content):
            yield from _ods_formats(archive.read("content.xml"), title)
            return
        styles = (archive.read(part).decode() for part in parts if part.endswith("styles.xml"))
        sheets = (archive.read(part) for part in parts if re.search(r"worksheets/[^/]+\.xml$", part))
        if any(map(_TELLING_STYLES, styles)) or any(map(_FORMULA, sheets)):
            yield from _xlsx_formats(content, title)


def _xlsx_formats(content: bytes, title: str) -> Formats:
    import openpyxl

    with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True)) as book:
        book[title].reset_dimensions()  # some programs state them wrongly
        for cells in book[title].iter_rows():
            for cell in cells:
                if cell.value is not None and _TELLING_FORMAT(cell.number_format):
                    yield cell.row - 1, cell.column - 1, cell.number_format
                if cell.data_type == "f":
                    yield cell.row - 1, cell.column - 1, getattr(cell.value, "text", cell.value) or "="


def _xls_formats(content: bytes, title: str) -> Formats:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from None
    for row, cells in enumerate(book.sheet_by_name(title).get_rows()):
        for column, cell in enumerate(cells):
            found = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
            if found and _TELLING_FORMAT(found):
                yield row, column, found


def _ods_formats(content: bytes, title: str) -> Formats:
    for rows, columns, cell in _ods_cells(content, title) if b'"percentage"' in content else ():
        if cell.get(_ODF % "office" + "value-type") == "percentage":
            yield from ((row, column, "0.00%") for row in rows for column in columns)


def _ods_merges(workbook: bytes, title: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and the last cell of each merged range."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        content = archive.read("content.xml")
    for rows, columns, cell in _ods_cells(content, title) if b"-spanned" in content else ():
        down, on = (int(cell.get(_ODF % "table" + f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if down * on > 1:
            yield (rows[0], columns[0]), (rows[0] + down - 1, columns[0] + on - 1)


def _ods_cells(content: bytes, title: str) -> Iterator[tuple[range, range, Any]]:
    """Each element for a cell, with the rows and columns in which it is repeated."""
    from defusedxml.ElementTree import fromstring

    table = _ODF % "table"
    sheet = next(one for one in fromstring(content).iter(f"{table}table") if one.get(f"{table}name") == title)
    row = 0
    for line in sheet.iter(f"{table}table-row"):
        height, column = int(line.get(f"{table}number-rows-repeated", 1)), 0
        for cell in line:
            width = int(cell.get(f"{table}number-columns-repeated", 1))
            yield range(row, row + height), range(column, column + width), cell
            column += width
        row += height

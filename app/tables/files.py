"""Opens any table file as a header and blocks of text cells."""

from __future__ import annotations

import csv
import io
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TextIO

import charset_normalizer
import polars as pl

from neurules.console import say
from neurules.engine.spellings import Spellings
from neurules.kb.errors import DataError, FileError, did_you_mean, listing
from neurules.kb.files import StrPath
from neurules.tables.options import DecimalMark, TableOptions

BLOCK_CHARACTERS = 2**23
BLOCK_CELLS = 2**21
SAMPLE_BYTES = 2**18
HEADER_WITHIN = 50  # rows
SEPARATORS = "\t;|,"  # a comma last, because it is also a decimal mark
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FORMULA_START = r"[=+\-@\t\r]"
_END_OF_FILE = "\ufffe"


@dataclass
class Block:
    """Rows as text, null where blank. `numbers` are their rows in the file; `overlong` have extra cells."""

    cells: pl.DataFrame
    numbers: pl.Series
    overlong: pl.Series


@dataclass
class TableFile:
    """`decimal` is the mark that the file's format suggests. `blank_rows` counts those passed over so far."""

    name: str
    header: list[str]
    blocks: Iterator[Block]
    decimal: DecimalMark | None
    blank_rows: int = 0


@contextmanager
def open_table(path: StrPath, options: TableOptions, names: Collection[str] = ()) -> Iterator[TableFile]:
    """The header is the first row that has the most of `names`. The path `-` is standard input."""
    file, shown = Path(path), "standard input" if str(path) == "-" else str(path)
    with ExitStack() as stack:
        with _explained(shown):
            stream: BinaryIO = sys.stdin.buffer if str(path) == "-" else stack.enter_context(file.open("rb"))
            if not stream.seekable():
                source, stream = stream, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(source, stream)
                stream.seek(0)
            table = _open(file, shown, stream, options, Spellings(names))
        yield table


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        hint = did_you_mean(name, map(str, Path(name).parent.glob("*.*")))
        raise FileError(f"{name}: there is no such file.{hint}") from None
    except UnicodeError:
        raise FileError(
            f"{name}: its text is not all in one encoding. Name the right one with --encoding."
        ) from None
    except (OSError, csv.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FileError(f"{name}: cannot be read as a table: {reason}.") from None


def _open(file: Path, name: str, stream: BinaryIO, options: TableOptions, names: Spellings) -> TableFile:
    suffix, decimal = file.suffix.lower(), DecimalMark.POINT
    if suffix in (".parquet", ".jsonl", ".ndjson"):
        lazy = (
            pl.scan_parquet(file, glob=False) if suffix == ".parquet" else _json_lines(stream, options, name)
        )
        schema = lazy.collect_schema()
        texts = lazy.select(_as_text(pl.nth(place), kind) for place, kind in enumerate(schema.dtypes()))
        batches = texts.collect_batches(chunk_size=BLOCK_CELLS // max(len(schema), 1) + 1, lazy=True)
        return _table(name, schema.names(), iter(batches), 1, decimal, keep_blank=True)
    if suffix in WORKBOOKS:
        sheet = _sheet(stream.read(), name, options.sheet, names)
        above = _header_row(sheet.head(HEADER_WITHIN).rows(), names)[1]
        return _table(
            name, sheet.row(above) if sheet.height else (), iter([sheet[above + 1 :]]), above + 2, decimal
        )
    text = io.TextIOWrapper(stream, _encoding(stream, options, name), newline=None)
    lines = list(islice(text, HEADER_WITHIN * 2))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    if "\0" in "".join(lines[:1]):
        raise FileError(f"{name} is not a text table. Tables are CSV, TSV, xlsx, Parquet or JSON Lines.")
    separator = _separator(lines, options, names)
    above = _header_row(list(_records(iter(lines), separator)), names)[1]
    unread = iter(lines)
    header = next(islice(_records(unread, separator), above, None), [])
    frames = _delimited(text, "".join(unread), separator, len(header) + 1, name)
    return _table(name, header, frames, above + 2, None if separator == ";" else decimal)


def _encoding(stream: BinaryIO, options: TableOptions, name: str) -> str:
    if options.encoding:
        try:
            "".encode(options.encoding)
            io.TextIOWrapper(io.BytesIO(), options.encoding)
        except LookupError:
            raise DataError(
                f"There is no encoding '{options.encoding}'. Try utf-8, cp1252 or cp1250."
            ) from None
        return options.encoding
    # Plain letters fit any encoding, so the sample is the first stretch with others in it.
    stretches = iter(partial(stream.read, SAMPLE_BYTES), b"")
    sample = next((s for s in stretches if not s.isascii() or b"\0" in s), b"")
    sample += b"" if b"\0" in sample else stream.readline()
    stream.seek(0)
    best = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=10).best()
    if best is None:
        raise FileError(f"{name} is not UTF-8, UTF-16 or cp1252 text. Name its encoding with --encoding.")
    if not best.encoding.startswith("utf"):
        say(
            f"{name} is not Unicode, so it is read as {best.encoding}. If letters look wrong, use --encoding."
        )
    return best.encoding


def _records(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _separator(lines: list[str], options: TableOptions, names: Spellings) -> str:
    if options.separator is not None:
        separator = "\t" if options.separator in ("tab", r"\t") else options.separator
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise DataError(f"--separator takes one plain character, or 'tab', not '{separator}'.")
        return separator
    named = {mark: _header_row(list(_records(iter(lines), mark)), names)[0] for mark in SEPARATORS}
    likely = "".join(mark for mark in SEPARATORS if named[mark] == max(named.values()))
    if len(likely) == 1:
        return likely
    sniffer = csv.Sniffer()
    sniffer.preferred = list(likely)
    try:
        return sniffer.sniff("".join([line[:2000] for line in lines if line.strip()][-10:]), likely).delimiter
    except csv.Error:  # one column has no separator
        return ","


def _header_row(rows: Sequence[Sequence[str | None]], names: Spellings) -> tuple[int, int]:
    """How many names the header has, and how many rows lie above it. Without names, the first wide row."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    found = [len({names.find(cell) for cell in row} - {None}) for row in filled[:HEADER_WITHIN]]
    usual = Counter(len(row) for row in filled if row).most_common(1)
    wide = [bool(usual) and 2 * len(row) > usual[0][0] for row in filled]
    ranks = [
        (count, is_wide, -place) for place, (count, is_wide) in enumerate(zip(found, wide, strict=False))
    ]
    count, _, above = max(ranks, default=(0, False, 0))
    return count, -above


def _delimited(text: TextIO, start: str, separator: str, width: int, name: str) -> Iterator[pl.DataFrame]:
    """One column wider than the header, to catch rows with too many cells."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    mark = rf"\x{ord(separator):02x}"
    cell = rf'("([^"]|"")*"|[^"{mark}\n]*)'
    well_quoted = rf"\A({cell}[{mark}\n])*{cell}\z"
    while chunk := start + text.read(BLOCK_CHARACTERS) + text.readline():
        start = ""
        if '"' not in chunk or pl.Series([chunk]).str.contains(well_quoted).item():
            content = f"{separator.join(schema)}\n{chunk}".encode()
            yield pl.read_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)
            continue
        # polars refuses the stray quotes that people type, as in 5" pipe.
        lines = io.StringIO(chunk if chunk.endswith("\n") else chunk + "\n")
        rows = []
        for row in _records(
            chain(iter(lines.readline, ""), iter(text.readline, ""), [_END_OF_FILE]), separator
        ):
            if row and row[-1].endswith(_END_OF_FILE):
                raise FileError(
                    f"{name}: the quote in front of {row[-1][:30].partition(chr(10))[0]!r} is never closed."
                )
            rows.append(row[:width] + [""] * (width - len(row)))
            if lines.tell() >= len(chunk):
                break
        yield pl.DataFrame(rows, schema, orient="row")


def _json_lines(stream: BinaryIO, options: TableOptions, name: str) -> pl.LazyFrame:
    with tempfile.TemporaryFile() as plain:
        for line in io.TextIOWrapper(stream, _encoding(stream, options, name)):
            plain.write(line.removeprefix("\ufeff").encode())
        plain.seek(0)
        return pl.scan_ndjson(plain, infer_schema_length=None)


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.List):
        joined = column.cast(pl.List(pl.String)).list.join(";")
        return pl.when(column.list.len() == 0).then(pl.lit("none")).otherwise(joined).name.keep()
    if isinstance(kind, pl.Struct):
        return pl.when(column.is_not_null()).then(column.struct.json_encode())
    return column.cast(pl.String)


def _sheet(content: bytes, name: str, wanted: str | None, names: Spellings) -> pl.DataFrame:
    """The sheet asked for, or else the first of those whose header has the most names."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise FileError(f"{name} has no sheet '{wanted}', only {listing(book.sheet_names)}.")
        sheets = {
            title: pl.DataFrame(book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string"))
            for title in ([wanted] if wanted else book.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise FileError(f"{name}: cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    title = max(
        sheets,
        key=lambda t: (_header_row(sheets[t].head(HEADER_WITHIN).rows(), names)[0], sheets[t].height > 1),
    )
    if len(sheets) > 1:
        say(f"{name}: reading the sheet '{title}'. Choose another with --sheet.")
    return sheets[title]


def unguarded(cells: pl.Expr) -> pl.Expr:
    """Takes off the apostrophe that keeps a spreadsheet from running a text as a formula."""
    return (
        pl.when(cells.str.starts_with("'"))
        .then(cells.str.replace(f"^'({FORMULA_START})", "$1"))
        .otherwise(cells)
    )


def _table(
    name: str,
    headings: Sequence[str | None],
    frames: Iterator[pl.DataFrame],
    first_row: int,
    decimal: DecimalMark | None,
    keep_blank: bool = False,
) -> TableFile:
    titles = (
        pl.select(unguarded(pl.lit(pl.Series(headings, dtype=pl.String)).str.strip_chars()))
        .to_series()
        .to_list()
    )
    if not any(titles):
        raise DataError(f"{name} is empty: a table starts with a row of column names.")
    for title, count in Counter(filter(None, titles)).items():
        if count > 1:
            raise DataError(f"{name} has {count} columns called '{title}'. Rename or remove all but one.")
    with _explained(name):
        first = next(frames, None)
    # A column with no heading stays only if it has cells, as the index that pandas writes has.
    kept = {
        place: title or f"column {place + 1}"
        for place, title in enumerate(titles)
        if title
        or (
            first is not None
            and place < first.width
            and first[:, place].str.strip_chars().str.len_bytes().sum()
        )
    }
    table = TableFile(name, list(kept.values()), iter(()), decimal)

    def blocks(row: int) -> Iterator[Block]:
        with _explained(name):
            for frame in chain([] if first is None else [first], frames):
                blank = frame.select(pl.all().str.strip_chars().str.len_bytes().fill_null(0) == 0)
                wanted = ~blank.select(pl.all_horizontal(pl.all())).to_series() | keep_blank
                spare = [blank[:, place] for place in range(frame.width) if place not in kept]
                overlong = ~pl.select(pl.all_horizontal(wanted | True, *spare)).to_series()
                cells = frame.select(
                    pl.when(~blank[:, place]).then(pl.nth(place)).alias(str(place)) for place in kept
                )
                cells.columns = table.header
                numbers = pl.int_range(row, row + frame.height, eager=True)
                row += frame.height
                table.blank_rows += frame.height - int(wanted.sum())
                yield Block(cells.filter(wanted), numbers.filter(wanted), overlong.filter(wanted))

    table.blocks = blocks(first_row)
    return table

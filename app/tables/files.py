"""Opens any table file as a header and blocks of cases."""

from __future__ import annotations

import csv
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, BinaryIO, TextIO

import chardet
import polars as pl

from neurules.kb.errors import DataError, FileError, did_you_mean
from neurules.kb.figures import DecimalMark
from neurules.kb.files import StrPath
from neurules.kb.spelling import composed
from neurules.kb.words import Spellings
from neurules.tables.delimited import read_delimited
from neurules.tables.grid import Grid, cell_text, column_of
from neurules.tables.guarding import unguarded
from neurules.tables.options import TableOptions
from neurules.tables.records import read_records
from neurules.tables.rows import is_a_case, repeated_headers, totals_in, units_in

BLOCK_CELLS = 2**21
SAMPLE_BYTES = 2**17
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
MOST_NOTES = 20
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_is_json = re.compile(r'\ufeff?\s*(\[\s*(\]|\{)|\{\s*["}])').match


@dataclass
class Block:
    """Rows, null where blank. `numbers` are their rows in the file, and `surplus` has any cells too many."""

    cells: pl.DataFrame
    numbers: pl.Series
    surplus: pl.Series

    def select(self, title: str) -> Block:
        return Block(self.cells[[title]], self.numbers, self.surplus)

    def filter(self, wanted: pl.Series) -> Block:
        return Block(self.cells.filter(wanted), self.numbers.filter(wanted), self.surplus.filter(wanted))


@dataclass
class TableFile:
    """`notes` is what the user should be told. It grows, like `blank_rows`, as the blocks are read."""

    name: str
    header: list[str] = field(default_factory=list)
    blocks: Iterable[Block] = ()
    decimal: DecimalMark | None = DecimalMark.POINT  # the mark that the file's format suggests
    is_text: bool = False  # the format has no types
    hides_formats: bool = False  # the format has percentages, and does not show which cells are
    units: dict[str, str] = field(default_factory=dict)  # from a row of units
    notes: list[str] = field(default_factory=list)
    blank_rows: int = 0
    places: dict[str, int] = field(default_factory=dict)  # of each column in the file, from 0
    spans: Sequence[tuple[int, int]] = ()  # as in `Grid`


@contextmanager
def open_table(
    path: StrPath, options: TableOptions, names: Collection[str] = (), words: Collection[str] | None = ()
) -> Iterator[TableFile]:
    """The header is the first row that has the most of `names`. The path `-` is standard input.

    `words` has the values and units that the rules declare. If it is None, the rows are not cases, and none
    is left out as blank, as units or as a total.
    """
    table = TableFile("standard input" if str(path) == "-" else str(path))
    with ExitStack() as stack:
        with _explained(table.name):
            stream: IO[bytes] = (
                sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            )
            if not stream.seekable():
                stream = _copied(stream, stack)
            if _start_of(stream).startswith(b"\x1f\x8b"):
                stream = _copied(gzip.GzipFile(fileobj=stream), stack)
            suffix = Path(str(path).lower().removesuffix(".gz")).suffix
            grid, is_drawn = _grid(table, stream, suffix, options, Spellings(names))
            declared = Spellings(words) if is_drawn and words is not None else None
            _fill(table, grid, options.header if is_drawn else True, declared)
        yield table


def _copied(source: IO[bytes] | gzip.GzipFile, stack: ExitStack) -> BinaryIO:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy


def _start_of(stream: IO[bytes]) -> bytes:
    start = stream.read(4)
    stream.seek(0)
    return start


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
    except (
        OSError,
        EOFError,
        zlib.error,
        csv.Error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FileError(f"{name}: cannot be read as a table: {reason}.") from None


def _grid(
    table: TableFile, stream: IO[bytes], suffix: str, options: TableOptions, names: Spellings
) -> tuple[Grid, bool]:
    """The rows, and whether people draw up such tables by hand, with titles, totals and empty rows."""
    start = _start_of(stream)
    if start == b"PAR1" or suffix == ".parquet":
        lazy = pl.scan_parquet(stream)
        headings = lazy.collect_schema().names()
        batches = lazy.collect_batches(chunk_size=BLOCK_CELLS // max(len(headings), 1) + 1, lazy=True)
        return Grid(headings, iter(batches), 1), False
    if start in _WORKBOOK_STARTS:
        from neurules.tables.workbooks import read_workbook

        table.hides_formats = suffix == ".xlsb"
        return read_workbook(stream.read(), table.name, options.sheet, names, table.notes.append), True
    text = _decoded(table, stream, options)
    opening = text.read(100)
    text.seek(0)
    if suffix in (".json", ".jsonl", ".ndjson") or _is_json(opening):
        return read_records(text, table.name), False
    grid, separator = read_delimited(text, table.name, options, names)
    table.is_text, table.decimal = True, None if separator == ";" else DecimalMark.POINT
    return grid, True


def _decoded(table: TableFile, stream: IO[bytes], options: TableOptions) -> TextIO:
    encoding = options.encoding
    if encoding is None:
        # Plain letters fit any encoding, so the sample is the first stretch with others in it.
        stretches = iter(partial(stream.read, SAMPLE_BYTES), b"")
        sample = next((stretch for stretch in stretches if not stretch.isascii() or b"\0" in stretch), b"")
        encoding = (
            chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"] or "cp1252"
        )
        stream.seek(0)
        if encoding == "cp1252":
            table.notes.append(
                f"{table.name} is not Unicode, so it is read as cp1252. If it looks wrong, use --encoding."
            )
    try:
        return io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise DataError(f"There is no encoding '{encoding}'. Try utf-8, cp1252 or cp1250.") from None


def _fill(table: TableFile, grid: Grid, has_header: bool | None, words: Spellings | None) -> None:
    """Gives a table its header and its blocks. Without `words`, every row is a case."""
    titles = ["" if cell is None else composed(unguarded(cell_text(cell))).strip() for cell in grid.headings]
    if not any(titles):
        raise DataError(f"{table.name} is empty: a table starts with a row of column names.")
    frames = [frame] if (frame := next(grid.frames, None)) is not None else []
    if has_header is False:
        titles = [str(place + 1) for place in range(len(titles))]
        frames.insert(0, pl.DataFrame(column_of(str(at), [cell]) for at, cell in enumerate(grid.headings)))
    elif has_header is None and frames and is_a_case(grid.headings, frames[0]):
        raise DataError(
            f"{table.name}, row {grid.first_row - 1} looks like a case, not column names. If the table "
            "has no header, add --no-header, and its columns are called 1, 2, 3. If they are, add --header."
        )
    for title, count in Counter(filter(None, titles)).items():
        if count > 1:
            raise DataError(
                f"{table.name} has {count} columns called '{title}'. Rename or remove all but one."
            )
    # A column with no heading stays only if it has cells, as the index that pandas writes has.
    kept = {
        place: title or f"column {place + 1}"
        for place, title in enumerate(titles)
        if title or (frames and not _is_blank(frames[0].to_series(place)).all())
    }
    table.header = list(kept.values())
    table.places, table.spans = {title: place for place, title in kept.items()}, grid.spans
    blocks = _blocks(table, chain(frames, grid.frames), kept, grid.first_row - (has_header is False))
    if words is not None:
        blocks = _cases(table, blocks, words)
    table.blocks = chain(list(filter(None, [next(blocks, None)])), blocks)  # the first may bring the units


def _is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.strip_chars().str.len_bytes().fill_null(0) == 0
    if cells.dtype == pl.Object:
        return pl.Series(
            [c is None or (type(c) is str and not c.strip()) for c in cells.to_list()], dtype=pl.Boolean
        )
    return cells.is_null()


def _blocks(
    table: TableFile, frames: Iterator[pl.DataFrame], kept: dict[int, str], row: int
) -> Iterator[Block]:
    with _explained(table.name):
        for frame in frames:
            surplus = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
            for spare in (frame.to_series(place) for place in range(frame.width) if place not in kept):
                if spare.dtype == pl.String and spare.null_count() < len(spare):
                    surplus = surplus.fill_null(spare.set(_is_blank(spare), None))
            cells = pl.DataFrame(frame.to_series(place).alias(title) for place, title in kept.items())
            yield Block(cells, pl.int_range(row, row + frame.height, eager=True), surplus)
            row += frame.height


def _cases(table: TableFile, blocks: Iterator[Block], words: Spellings) -> Iterator[Block]:
    filled = (block for block in (_without_blanks(table, block) for block in blocks) if block.cells.height)
    for number, (block, following) in enumerate(pairwise(chain(filled, [None]))):
        assert block is not None
        others = dict.fromkeys(repeated_headers(block.cells), "the header again")
        if not number and (units := units_in(block.cells, words)):
            table.units, others[0] = units, "the units"
        others |= {row: f"'{label}'" for row, label in totals_in(block.cells, words, not following).items()}
        for row, what in sorted(others.items())[: max(MOST_NOTES - len(table.notes), 0)]:
            table.notes.append(
                f"{table.name}: leaving out row {block.numbers[row]}, {what}, which is not a case."
            )
        yield block.filter(~block.numbers.is_in(block.numbers[list(others)].to_list())) if others else block


def _without_blanks(table: TableFile, block: Block) -> Block:
    blank = block.surplus.is_null()
    for column in block.cells:
        if not (blank := blank & _is_blank(column)).any():
            return block
    table.blank_rows += int(blank.sum())
    return block.filter(~blank)

"""Whole tables, for the commands that learn from them."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

import polars as pl

from neurules.console import say
from neurules.engine.columns import Column
from neurules.engine.spellings import Spellings
from neurules.engine.values import SPELLINGS, TRUTH_PAIRS, yes_or_no
from neurules.kb.errors import DataError, FactError, did_you_mean, listing
from neurules.kb.files import StrPath
from neurules.kb.statements import NO, YES, Kind, Variable
from neurules.tables.cells import MISSING, MISSING_IF_UNDECLARED, TOO_MANY_CELLS, CellReader
from neurules.tables.dates import DateReader, looks_like_a_date
from neurules.tables.files import Block, TableFile, open_table, unguarded
from neurules.tables.numbers import NumberReader, two_ways
from neurules.tables.options import TableOptions

Where = Callable[[pl.Series], str]
"""Names the first of some rows of a column."""

FOOTERS = ("total", "totals", "grand total", "sum", "average", "```")
MOSTLY = 0.9  # of a column's cells; if so many are numbers, the rest are slips and not categories
FEWEST_NUMBERS = 12  # distinct ones; fewer may be categories, as in 2, 3, 4, 5more
LONGEST_CODE = 2  # letters; in a code such as AA or Aa, case can carry meaning


def find_column(frame: pl.DataFrame | TableFile, name: str) -> str:
    """The heading that a user means by `name`."""
    header = frame.header if isinstance(frame, TableFile) else frame.columns
    found = Spellings(header).find(name)
    if found is None:
        where = frame.name if isinstance(frame, TableFile) else "The table"
        raise DataError(
            f"{where} has no column '{name}'.{did_you_mean(name, header)} It has: {listing(header)}."
        )
    return found


def keys_of(variables: Iterable[Variable]) -> dict[str, Variable]:
    """The columns that can speak of these variables: their names, and the values of an `any of`."""
    named = {variable.name: variable for variable in variables}
    members = [(v, value) for v in named.values() if v.kind is Kind.ANY_OF for value in v.values]
    uses = Counter(value for _, value in members)
    return {value: yes_or_no(variable, value) for variable, value in members if uses[value] == 1} | named


def match_headings(table: TableFile, keys: Collection[str]) -> dict[str, str]:
    """The heading of each key that has one. A heading spelled exactly as the key wins."""
    spellings, headings = Spellings(keys), {key: key for key in table.header if key in keys}
    for heading in table.header:
        key = spellings.find(heading)
        if key is not None and headings.setdefault(key, heading) not in (key, heading):
            raise DataError(
                f"{table.name}: both '{headings[key]}' and '{heading}' look like '{key}'. Rename one."
            )
    return headings


def _whole(table: TableFile) -> Block:
    blocks = list(table.blocks)
    if not sum(block.cells.height for block in blocks):
        raise DataError(f"{table.name} has a header but no rows.")
    numbers, overlong = pl.concat(b.numbers for b in blocks), pl.concat(b.overlong for b in blocks)
    if overlong.any():
        raise DataError(f"{table.name}, row {numbers.filter(overlong)[0]}: {TOO_MANY_CELLS}")
    cells = pl.concat(block.cells for block in blocks)
    label = (cells[-1, 0] or "").strip()
    if cells.height > 1 and label.lower().rstrip(":") in FOOTERS and (cells[:, 0] == cells[-1, 0]).sum() == 1:
        say(f"{table.name}: leaving out row {numbers[-1]}, '{label}', which is not a case.")
        return Block(cells[:-1], numbers[:-1], overlong[:-1])
    return Block(cells, numbers, overlong)


def read_cases(
    path: StrPath, variables: Iterable[Variable] | Mapping[str, Variable], options: TableOptions
) -> dict[str, Column]:
    """The columns that speak of declared variables, under the keys of `keys_of`. A bad cell is an error."""
    keys = keys_of(variables.values() if isinstance(variables, Mapping) else variables)
    with open_table(path, options, keys) as table:
        headings, block = match_headings(table, keys), _whole(table)
    columns, faults = CellReader(
        {heading: keys[key] for key, heading in headings.items()}, table, options
    ).read(block)
    for fault in faults.listed(block, table):
        raise DataError(fault)
    return {key: columns[heading] for key, heading in headings.items()}


def read_for_learning(path: StrPath, options: TableOptions, *, named: Sequence[str] = ()) -> pl.DataFrame:
    """Columns of numbers come back as floats, and others as text. The `named` must exist, and stay text."""
    with open_table(path, options, named) as table:
        as_text, block = {find_column(table, name) for name in named}, _whole(table)
    columns = [_without(column, MISSING) for column in block.cells]
    reader = NumberReader(options.decimal, table.decimal)
    reader.survey(columns)
    typed = []
    for column in columns:
        where, is_named = partial(_where, table, block, column.name), column.name in as_text
        numbers = None if is_named else _numbers(column, reader, where)
        typed.append(_categories(column, where, options, is_named) if numbers is None else numbers)
    return pl.DataFrame(typed)


def _where(table: TableFile, block: Block, heading: str, rows: pl.Series) -> str:
    return f"{table.name}, row {block.numbers.filter(rows)[0]}, column '{heading}'"


def _without(cells: pl.Series, markers: Collection[str]) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(list(markers)).fill_null(False), None)


def _numbers(cells: pl.Series, reader: NumberReader, where: Where) -> pl.Series | None:
    known = _without(cells, MISSING_IF_UNDECLARED)
    values, ambiguous = reader.read(known)
    others = known.is_not_null() & values.is_null() & ~ambiguous
    codes = known.str.contains(r"^0\d+$").any()
    if codes or (values.null_count() == len(values) and not ambiguous.any() and cells.count()):
        return None
    if not others.any() and not ambiguous.any():
        return values.alias(cells.name)
    if others.any() and (values.count() < MOSTLY * known.count() or values.n_unique() < FEWEST_NUMBERS):
        return None
    refused = others if others.any() else ambiguous
    row = refused.arg_true()[0]
    slip = (
        f"'{known[row]}' is not a number, as the rest of the column is. Correct it, or leave the cell empty."
    )
    raise DataError(f"{where(refused)}: {slip if others.any() else two_ways(known[row])}")


def _as_yes_or_no(texts: list[str]) -> dict[str, str]:
    """Letters such as `f`, `n` and `y` may be codes for anything, so they count only as a pair."""
    lowered = {text.lower() for text in texts}
    spelled_out = lowered <= SPELLINGS.keys() and any(text.isalpha() and len(text) > 1 for text in lowered)
    if spelled_out or lowered in TRUTH_PAIRS:
        return {text: YES if SPELLINGS[text.lower()] else NO for text in texts}
    return {}


def _as_dates(texts: list[str], cells: pl.Series, where: Where, options: TableOptions) -> dict[str, str]:
    if not all(map(looks_like_a_date, texts)):
        return {}
    reader, dates = DateReader(options.dates), {}
    reader.survey(texts)
    for text in texts:
        try:
            dates[text] = reader.read(text).isoformat()
        except FactError as error:
            raise DataError(f"{where(cells == text)}: {error}") from None
    return dates


def _categories(cells: pl.Series, where: Where, options: TableOptions, named: bool) -> pl.Series:
    """Gives each category its commonest spelling, and yes, no and dates their usual ones."""
    cells = pl.select(unguarded(pl.lit(cells))).to_series().alias(cells.name)
    counts = cells.drop_nulls().to_frame("text").group_by("text", maintain_order=True).len()
    texts = counts.sort("len", descending=True, maintain_order=True)["text"].to_list()
    if not named and (respelled := _as_yes_or_no(texts) or _as_dates(texts, cells, where, options)):
        return cells.replace(respelled)
    alike = defaultdict(list)
    for text in texts:
        plain = " ".join(unicodedata.normalize("NFKC", text).split())
        alike[plain.casefold() if len(plain) > LONGEST_CODE else plain].append(text)
    usual = {text: spellings[0] for spellings in alike.values() for text in spellings[1:]}
    if usual:
        merged = listing(f"'{text}' as '{spelling}'" for text, spelling in usual.items())
        say(f"{where(cells.is_in(list(usual)))}: reading {merged}.")
    return cells.replace(usual) if usual else cells

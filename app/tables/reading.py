"""Whole tables, for the commands that learn from them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from neurules.engine.facts.columns import Column
from neurules.engine.facts.schema import keys_of
from neurules.kb.errors import DataError, did_you_mean, listing
from neurules.kb.files import StrPath
from neurules.kb.statements import Variable
from neurules.kb.words import Spellings
from neurules.tables.cells import CellReader, Faults
from neurules.tables.files import Block, TableFile, open_table
from neurules.tables.grid import column_of
from neurules.tables.guessing import Guesser
from neurules.tables.missing import MissingCodes
from neurules.tables.options import TableOptions


class Learnable(NamedTuple):
    """A table of floats, dates and text; the units of its numbers; and what the user should be told."""

    frame: pl.DataFrame
    units: dict[str, str]
    notes: list[str]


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


def words_of(variables: Iterable[Variable]) -> set[str]:
    """The values and units that are declared."""
    return {word for variable in variables for word in (*variable.choices, variable.unit) if word}


def whole_block(table: TableFile, blocks: Iterable[Block] | None = None, header: Sequence[str] = ()) -> Block:
    """The table's blocks as one, or else these, which have this header."""
    if not (blocks := list(table.blocks if blocks is None else blocks)):
        nothing = pl.DataFrame(schema=dict.fromkeys(header or table.header, pl.String))
        return Block(nothing, pl.Series(dtype=pl.Int64), pl.Series(dtype=pl.String))
    columns = []
    for parts in zip(*(block.cells for block in blocks), strict=True):
        if len(parts) > 1 and {part.dtype for part in parts} != {parts[0].dtype} - {pl.Object}:
            parts = (column_of(parts[0].name, [cell for part in parts for cell in part.to_list()]),)
        columns.append(pl.concat(parts))
    numbers, surplus = pl.concat(b.numbers for b in blocks), pl.concat(b.surplus for b in blocks)
    return Block(pl.DataFrame(columns), numbers, surplus)


def _whole(table: TableFile) -> Block:
    if not (whole := whole_block(table)).cells.height:
        raise DataError(f"{table.name} has a header but no rows.")
    Faults.of(whole).refuse(whole, table)
    return whole


def read_cases(
    path: StrPath, variables: Iterable[Variable] | Mapping[str, Variable], options: TableOptions
) -> tuple[dict[str, Column], list[str]]:
    """The columns that speak of declared variables, under the keys of `keys_of`, and the table's notes.

    A bad cell is an error.
    """
    keys = keys_of(variables.values() if isinstance(variables, Mapping) else variables)
    with open_table(path, options, keys, words_of(keys.values())) as table:
        block = _whole(table)
    return columns_of(table, block, keys, options), table.notes


def columns_of(
    table: TableFile, block: Block, keys: Mapping[str, Variable], options: TableOptions
) -> dict[str, Column]:
    """For those of the keys that have one. A bad cell is an error."""
    headings = match_headings(table, keys)
    reader = CellReader({heading: keys[key] for key, heading in headings.items()}, table, options)
    columns, faults = reader.read(block)
    faults.refuse(block, table)
    return {key: columns[heading] for key, heading in headings.items()}


def read_for_learning(
    path: StrPath, options: TableOptions, *, named: Sequence[str] = (), ignored: Sequence[str] = ()
) -> Learnable:
    """The `named` columns must exist, and are text. So are the `ignored`, whose faults do not matter."""
    with open_table(path, options, [*named, *ignored]) as table:
        for name in (*named, *ignored):
            find_column(table, name)
        return learnable(table, _whole(table), options, named, ignored, table.header)


def learnable(
    table: TableFile,
    block: Block,
    options: TableOptions,
    named: Sequence[str],
    ignored: Sequence[str],
    only: Collection[str],
) -> Learnable:
    labels, aside = ({find_column(table, name) for name in names} for names in (named, ignored))
    block = MissingCodes(options, table).blanked(block)
    guesser = Guesser(table, block, options)
    columns = [
        guesser.labels(cells, strictly=cells.name in labels)
        if cells.name in labels | aside
        else guesser.typed(cells)
        for cells in block.cells
        if cells.name in only
    ]
    return Learnable(pl.DataFrame(columns), guesser.units, table.notes)

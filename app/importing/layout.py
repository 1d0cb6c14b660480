"""Lays out rows of conditions as a table, or as rules where no table can hold them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import product
from math import prod

from neurules.importing.values import all_of, unless
from neurules.kb.conditions import ALWAYS, And, Comparison, Condition, In, Is, IsUnknown, Name, Not, Or
from neurules.kb.statements import DecisionTable, Role, Row, Rule, Statement, Variable
from neurules.kb.syntax.printer import print_condition
from neurules.kb.types import NO, YES, YES_NO

MOST_ADDED_COLUMNS = 6
MOST_COPIES = 16  # of one row
LONGEST_NAME = 60


def fits(column: str, cell: Condition) -> bool:
    """Whether a table can spell this as one cell."""
    match cell:
        case Is(name) | In(name) | IsUnknown(name) | Comparison(Name(name), "<" | "<=" | ">" | ">=" | "="):
            return name == column
        case And((Comparison(Name(one), ">" | ">="), Comparison(Name(other), "<" | "<="))):
            return one == other == column
    return cell == ALWAYS


def as_table(
    name: str, columns: Sequence[str], rows: Sequence[Row], fresh: Callable[[str], str]
) -> list[Statement]:
    """A row whose cell has alternatives, as `< 18, > 65` has, is written once for each.

    Any other condition that is no cell, or that is beyond the columns, gets a yes/no column of its own.
    """
    added: dict[Condition, None] = {}
    spread: list[tuple[Row, tuple[Condition, ...], dict[Condition, str]]] = []
    for row in rows:
        options: list[Sequence[Condition]] = []
        odd = [cell for cell in row.cells[len(columns) :] if cell != ALWAYS]
        for column, cell in zip(columns, row.cells, strict=False):
            parts = cell.parts if type(cell) is Or else (cell,)
            if all(fits(column, part) for part in parts) and (
                len(parts) == 1 or prod(map(len, options)) * len(parts) <= MOST_COPIES
            ):
                options.append(parts)
            else:
                options.append((ALWAYS,))
                odd.append(cell)
        answers = {c.operand if type(c) is Not else c: NO if type(c) is Not else YES for c in odd}
        if len(answers) < len(set(odd)):  # it asks for a thing and its opposite
            continue
        added |= dict.fromkeys(answers)
        spread += [(row, cells, answers) for cells in product(*options)]
    if not columns or len(added) > MOST_ADDED_COLUMNS:
        return as_rules(rows)
    statements: list[Statement] = []
    names = {c: fresh(print_condition(c).replace('"', "")[:LONGEST_NAME].strip()) for c in added}
    for condition, helper in names.items():
        statements += [
            Variable(Role.DERIVED, helper, YES_NO, default=NO),
            Rule(condition, (Is(helper, YES),)),
        ]
    laid = []
    for row, cells, answers in spread:
        more = (Is(helper, answers[c]) if c in answers else ALWAYS for c, helper in names.items())
        laid.append(Row((*cells, *more), row.conclusions, row.because, row.otherwise))
    results = tuple(conclusion.variable for conclusion in rows[0].conclusions)
    return [*statements, DecisionTable(name, (*columns, *names.values()), results, tuple(laid))]


def as_rules(rows: Sequence[Row]) -> list[Statement]:
    """A rule needs a condition, so a last row that has none holds where the one before it does not."""
    rules: list[Rule] = []
    for row in rows:
        condition = all_of(row.cells)
        if condition == ALWAYS:
            condition = unless(rules[-1].condition) if rules else Comparison(Decimal(1), "=", Decimal(1))
        rules.append(Rule(condition, row.conclusions, because=row.because, otherwise=row.otherwise))
        if all_of(row.cells) == ALWAYS:
            break
    return [*rules]

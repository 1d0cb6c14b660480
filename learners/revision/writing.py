"""A draft as changes to the text of its base."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from neurules.kb.errors import Source
from neurules.kb.statements import DecisionTable, Row, Rule, Statement
from neurules.kb.syntax.splicing import Replacement, removal_of, spliced
from neurules.learners.revision.draft import Draft, Key, as_row

STALE = "(Written before this was revised.)"
FROM_CASES = "Added because past cases bore it out."


def noted(draft: Draft, key: Key) -> Statement | None:
    """A changed statement, whose reason is marked as perhaps stale. An added one gets a reason."""
    new, because = draft[key], getattr(draft[key], "because", "")
    if key not in draft.original.statements:
        return new and replace(new, because=because or FROM_CASES)  # type: ignore[call-arg]
    is_stale = because and not because.endswith(STALE)
    return replace(new, because=f"{because} {STALE}") if new and is_stale else new  # type: ignore[call-arg]


def revised_text(draft: Draft, source: Source, destination: Path | None = None) -> str:
    """A removed statement stays as a comment."""
    original, by_place = draft.original, defaultdict[int, list[Key]](list)
    for key in sorted(draft.changes):
        by_place[key[0] - original.rows.get((key[0], 0.0), (None, 0))[1]].append(key)
    replacements: list[Replacement] = []
    for first, keys in by_place.items():
        before, after = ([noted(draft, key) for key in keys if key[1] * sign > 0] for sign in (-1, 1))
        if (first, 0.0) in original.rows:
            old = original.rows[first, 0.0][0]
            new, after = _table(draft, old, first, after)
            replacements.append((old, [*filter(None, [*before, new, *after])]))
        else:
            one = original.statements[first, 0.0]
            changed = (noted(draft, (first, 0.0)) or removal_of(one)) if (first, 0.0) in keys else one
            replacements.append((one, [*filter(None, [*before, changed, *after])]))
    return spliced(source, replacements, destination)


def _table(
    draft: Draft, table: DecisionTable, first: int, after: list[Statement | None]
) -> tuple[DecisionTable, list[Statement | None]]:
    """Rules that follow a table become rows of it, as far as its columns can say them.

    The rest come second.
    """
    rows: list[Row | None] = []
    for place, row in enumerate(table.rows, first):
        if (place, 0.0) not in draft.changes:
            rows.append(row)
        elif new := noted(draft, (place, 0.0)):
            rows.append(as_row(new, table))
    while after and isinstance(after[0], Rule) and (added := as_row(after[0], table)):
        rows, after = [*rows, added], after[1:]
    return replace(table, rows=tuple(filter(None, rows))), after

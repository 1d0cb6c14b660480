"""A revision, told to the expert whose rules they are."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

from neurules.engine.explaining.wording import value_text
from neurules.kb.errors import counted
from neurules.learners.revision.labels import OPEN, UNLABELLED
from neurules.learners.revision.revision import Revision

MOST_ROWS_NAMED = 6
MOST_KINDS = 12


def report(revision: Revision, numbers: Sequence[int], accepted: Collection[int]) -> Iterator[str]:
    """`numbers` has the number of each case's row in its file."""
    for number in sorted(accepted):
        yield from (*change_lines(revision, number, numbers), "")
    if rejected := len(revision.changes) - len(accepted):
        yield f"You rejected {counted(rejected, 'change')}." + (
            " The held-out figures are for all the changes together." * bool(numbers)
        )
    elif revision.refused:
        yield "Some changes fitted these cases, but did no better than the rules as written on held-out ones."
    elif not accepted and not revision.unmet:
        yield "The cases bear out no change." if numbers else "Every test holds, so nothing needs to change."
    for label in (label for label in revision.bench.of_cases if len(label.classes) == 1 and not accepted):
        yield f"Every case has the same {label.subject}. Only cases of each kind can show a fault."
    if revision.copies:
        yield f"Passed over as copies of other rows: {counted(revision.copies, 'row')}."
    yield from held_out_lines(revision)
    for test, reason in revision.unmet:
        yield f"The test '{test.name}' ({_place(test.place)}) cannot be made to hold. {reason}"


def _place(place: object) -> str:
    return PurePath(str(place)).name.rpartition(":")[0]


def change_lines(revision: Revision, number: int, numbers: Sequence[int]) -> Iterator[str]:
    """A heading, and then each statement before and after."""
    edits = [edit for edit in revision.edits if edit.change == number]
    first = edits[0]
    verb = "Change" if first.before and first.after else "Add a rule" if first.after else "Remove a rule"
    yield f"{number + 1}. {verb} at {PurePath(first.place).name}" + (
        f", and in {counted(len(edits) - 1, 'more place')}" * (len(edits) > 1)
    )
    for edit in edits:
        for sign, text in (("-", edit.before), ("+", edit.after)):
            yield from (f"   {sign} {line}" for line in text.splitlines())
    for verb, rows in (("Mends", first.mended), ("Breaks", first.broke)) if numbers else ():
        listed = f" ({rows_text([numbers[row] for row in rows])})" if rows else ""
        yield f"   {verb} {counted(len(rows), 'case') if rows else 'no case'}{listed}"


def rows_text(numbers: Sequence[int]) -> str:
    named = ", ".join(map(str, numbers[:MOST_ROWS_NAMED]))
    return f"{'row' if len(numbers) == 1 else 'rows'} {named}{', ...' * (len(numbers) > MOST_ROWS_NAMED)}"


def held_out_lines(revision: Revision) -> Iterator[str]:
    held_out = revision.held_out
    if not (count := int(held_out.rows.sum())):
        return
    kinds = revision.confusions()
    rows = [
        (
            f"{one.label.subject}: {value_text(one.wanted)} taken for {value_text(one.got)}",
            one.before,
            one.after,
        )
        for one in kinds[:MOST_KINDS]
    ]
    if rest := kinds[MOST_KINDS:]:
        rows.append(("other errors", sum(one.before for one in rest), sum(one.after for one in rest)))
    for label, *outcomes in zip(
        revision.bench.of_cases, revision.first.outcomes, held_out.outcomes, strict=False
    ):
        labelled = held_out.rows & (label.codes != UNLABELLED)
        before, after = (int((labelled & (one.marks == OPEN)).sum()) for one in outcomes)
        rows += [(f"{label.subject}: unknown, for want of facts", before, after)] * bool(before or after)
    rows.append(
        ("cases with an error", int((revision.first.wrong & held_out.rows).sum()), int(held_out.wrong.sum()))
    )
    title = f"In {counted(count, 'held-out case')}"
    width = max(len(title), *(len(text) + 2 for text, *_ in rows))
    yield f"{title:<{width}}  {'before':>7}  {'after':>7}"
    yield from (f"{'  ' + text:<{width}}  {before:>7,}  {after:>7,}" for text, before, after in rows)

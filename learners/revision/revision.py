"""The whole method, in outline.

1. A search mends slips, one change at a time. Where rules seem too strict, they are softened too.
   The risk tables of changed neurules are fitted again.
2. Both are repeated with some cases held out. The simpler wins unless the other is clearly better there, and
   neither does unless it beats the base as it stands.
3. Tests that still fail get exceptions.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurules.engine.batch.worked import Table
from neurules.engine.system import System
from neurules.kb.errors import DataError, Source, counted, listing
from neurules.kb.statements import Statement
from neurules.kb.syntax.printer import print_statement
from neurules.learners.neurule.thresholds import Indices
from neurules.learners.revision.calibration import costs_on_risks, recalibrated
from neurules.learners.revision.draft import Draft, Key, as_row
from neurules.learners.revision.exceptions import unmet_in, with_tests_met
from neurules.learners.revision.labels import UNLABELLED, WRONG, Flags, Label, Outcome, labels_of
from neurules.learners.revision.prices import Prices
from neurules.learners.revision.search import Progress, Search
from neurules.learners.revision.softening import softened
from neurules.learners.revision.trial import Bench, Trial
from neurules.learners.revision.writing import revised_text
from neurules.learners.threads import one_thread

FOLDS = 5
ENOUGH_CASES, ENOUGH_ERRORS = 300, 30  # held out, after which a clear lead ends the folds
CLEAR_LEAD, TINY = 3.0, 1e-9
SOFTER = 0.8  # softening is tried out if it leaves at most this share of the errors that slips leave
LEAST_EVIDENCE = 3.0
Stages = Callable[[str], Progress]
"""Takes what is being done, and gives the function that hears how far along that is."""


@dataclass(frozen=True)
class Edit:
    """A statement that is changed, added (`before` is empty) or removed (`after` is empty).

    `mended` and `broke` have the rows that are right, and wrong, only because of it. Edits with the same
    `change` move one threshold together, and share those rows.
    """

    before: str
    after: str
    place: str
    mended: tuple[int, ...]
    broke: tuple[int, ...]
    change: int


class Confusion(NamedTuple):
    """How often a label got another result, before and after. None is no conclusion."""

    label: Label
    wanted: Any
    got: Any
    before: int
    after: int


class HeldOut(NamedTuple):
    """The outcomes of cases, each under a revision that was made without it."""

    rows: Flags
    outcomes: list[Outcome]

    @property
    def wrong(self) -> Flags:
        return np.any([one.marks == WRONG for one in self.outcomes], axis=0) & self.rows  # type: ignore[no-any-return]


class Revision:
    """`labels` has columns under the keys of `concluded_keys`. With none, only the tests count."""

    @one_thread()
    def __init__(
        self,
        system: System,
        table: Table,
        labels: Mapping[str, Any],
        seed: int = 0,
        stages: Stages = lambda _: lambda done, total: None,
    ) -> None:
        self.bench = bench = Bench(system, table, list(labels_of(system.base, labels)))
        if labels and not bench.of_cases:
            raise DataError(f"No case has a label: {listing(labels)} is blank in every row.")
        self._stages = stages
        self.rows, self.copies = bench.evidence()
        self.first = final = bench.trial(Draft(bench.original), self.rows)
        self._unmet_at_first = unmet_in(self.first)
        self.held_out = HeldOut(self.rows, self.first.outcomes[: len(bench.of_cases)])
        self.refused = False  # whether changes fitted the cases, but not those held out
        if self.first.wrong.any():
            final = self._best(seed)
        self.final, self.unmet = with_tests_met(final, self.first.errors)
        if self._broken(self.final):
            self.final, self.unmet = with_tests_met(self._with_tests_kept(final), self.first.errors)
        self.changes = Prices(self.first.draft).groups(self.final.draft)
        self.edits = [edit for number in range(len(self.changes)) for edit in self._edits(number)]

    def _candidates(self, rows: Flags, stage: str, bold: bool | None = None) -> list[Trial]:
        """With slips mended, and then, if it seems worth trying, by a bolder method too."""
        start, progress = self.bench.trial(Draft(self.bench.original), rows), self._stages(stage)
        mended = Search(start, progress).run()
        if bold is False:
            found = None
        elif costs := costs_on_risks(start):  # which hide what each rule does, so they are set aside
            plain = Search(self.bench.trial(start.draft.having(dict.fromkeys(costs)), rows), progress).run()
            found = self.bench.tried(plain.draft.without(costs), rows) or mended
        elif _is_promising(late := softened(mended), mended) or bold:
            early = Search(softened(start) if mended.draft.changes else late, progress).run()
            found = min(early, late, key=lambda one: one.errors)
        else:
            found = None
        return [recalibrated(one) for one in (mended, found) if one]

    def _best(self, seed: int) -> Trial:
        candidates = self._candidates(self.rows, "Revising")
        if not any(one.draft.changes for one in candidates):
            return self.first
        unchanged, *tried = self._held_out(len(candidates), seed)
        best = int(len(tried) > 1 and _lead(*tried[::-1]) > 1)
        self.refused = not self._is_better(tried[best], unchanged)
        self.held_out = unchanged if self.refused or not candidates[best].draft.changes else tried[best]
        return self.first if self.refused else candidates[best]

    def _held_out(self, count: int, seed: int) -> list[HeldOut]:
        """For the base as it stands, and then for each candidate."""
        rows, before = np.zeros_like(self.rows), self.held_out.outcomes
        found = [HeldOut(rows, [Outcome(*map(np.copy, one)) for one in before]) for _ in range(count + 1)]
        for number, fold in enumerate(_folds(self.bench.of_cases[0].codes, self.rows, seed), 1):
            rows |= fold
            trials = self._candidates(
                self.rows & ~fold, f"Trying it on held-out cases, part {number}", count > 1
            )
            for held_out, trial in zip(found[1:], trials, strict=True):
                for whole, part in zip(held_out.outcomes, trial.outcomes, strict=False):
                    whole.marks[fold], whole.values[fold] = part.marks[fold], part.values[fold]
                    whole.codes[fold] = part.codes[fold]
            is_clear = max(_lead(one, found[0]) for one in found[1:]) > CLEAR_LEAD
            if is_clear and rows.sum() >= ENOUGH_CASES and found[0].wrong.sum() >= ENOUGH_ERRORS:
                break
        return found

    def _is_better(self, after: HeldOut, before: HeldOut) -> bool:
        """By the number of errors, and by information, which losing a rare class would lower."""
        triples = zip(self.bench.of_cases, before.outcomes, after.outcomes, strict=False)
        gain = sum(
            label.gain(old, new, after.rows & (label.codes != UNLABELLED)) for label, old, new in triples
        )
        return bool(_lead(after, before) >= 0 and gain > -TINY and (_lead(after, before) > 0 or gain > TINY))

    def _broken(self, trial: Trial) -> list[str]:
        """The tests that held at first, and do not in it."""
        triples = zip(self.bench.tests, self._unmet_at_first, unmet_in(trial), strict=True)
        return [test.name for test, before, after in triples if after and not before]

    def _with_tests_kept(self, trial: Trial) -> Trial:
        """Without the changes that break a test, for when no exception can make up for them."""
        for keys in Prices(self.first.draft).groups(trial.draft):
            without = self.bench.tried(trial.draft.without(keys), self.rows)
            trial = without if without and len(self._broken(without)) < len(self._broken(trial)) else trial
        return trial if not self._broken(trial) and trial.errors <= self.first.errors else self.first

    def _edits(self, number: int) -> Iterator[Edit]:
        draft, keys = self.final.draft, self.changes[number]
        without = self.bench.tried(draft.without(keys), self.rows) or self.first
        mended, broke = without.wrong & ~self.final.wrong, self.final.wrong & ~without.wrong
        mended_rows, broken_rows = (tuple(np.flatnonzero(flags).tolist()) for flags in (mended, broke))
        for key in keys:
            old, place = draft.original.statements.get(key), draft.original.statements[key[0], 0.0].place
            texts = (self._printed(key, one) for one in (old, draft[key]))
            yield Edit(
                next(texts),
                next(texts),
                f"{place.source.name}:{place.line}",
                mended_rows,
                broken_rows,
                number,
            )

    def _printed(self, key: Key, statement: Statement | None) -> str:
        table = self.bench.original.rows.get(key, (None,))[0]
        if key in self.bench.original.statements and hasattr(statement, "because"):
            statement = replace(statement, because="")  # type: ignore[type-var]
        if statement and table and (row := as_row(statement, table)):
            return print_statement(replace(table, rows=(row,)))
        return print_statement(statement) if statement else ""

    def confusions(self) -> list[Confusion]:
        """Among the held-out cases, the commonest first."""
        found = []
        for label, *outcomes in zip(
            self.bench.of_cases, self.first.outcomes, self.held_out.outcomes, strict=False
        ):
            before, after = (_errors(label, one, self.held_out.rows) for one in outcomes)
            found += [Confusion(label, *kind, before[kind], after[kind]) for kind in before | after]
        return sorted(found, key=lambda one: -max(one.before, one.after))

    def taking(self, changes: Collection[int]) -> Trial:
        """With only some of the changes. Raises a `DataError` if that is worse than the base as it stands."""
        dropped = [key for number, keys in enumerate(self.changes) if number not in changes for key in keys]
        trial = self.bench.tried(self.final.draft.without(dropped), self.rows)
        if trial is None:
            raise DataError("These changes do not make a whole base without the others.")
        if broken := self._broken(trial):
            raise DataError(f"Without the others, these changes break the tests: {listing(broken)}.")
        if (more := trial.errors - self.first.errors) > 0:
            raise DataError(f"Without the others, these changes get {counted(more, 'more case')} wrong.")
        return trial

    def text(
        self, source: Source, destination: Path | None = None, changes: Collection[int] | None = None
    ) -> str:
        """Of the revised file, with all the changes or some. `source` is that of the base."""
        is_whole = changes is None or len(changes) == len(self.changes)
        return revised_text(
            (self.final if is_whole else self.taking(changes or ())).draft, source, destination
        )


def _is_promising(soft: Trial, mended: Trial) -> bool:
    return soft.errors <= SOFTER * mended.errors and mended.effect_of(soft).evidence > LEAST_EVIDENCE


def _lead(one: HeldOut, other: HeldOut) -> float:
    """By how many standard errors it has fewer cases wrong."""
    wins, losses = (other.wrong & ~one.wrong).sum(), (one.wrong & ~other.wrong).sum()
    return float((wins - losses) / np.sqrt(max(wins + losses, 1)))


def _errors(label: Label, outcome: Outcome, rows: Flags) -> Counter[tuple[Any, Any]]:
    wrong = rows & (outcome.marks == WRONG)
    wanted = map(label.plain, label.classes[label.codes[wrong]])
    return Counter(zip(wanted, map(label.plain, outcome.values[wrong]), strict=True))


def _folds(codes: Indices, rows: Flags, seed: int) -> Iterator[Flags]:
    """Each has its share of every class."""
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(rows))
    dealt = shuffled[np.argsort(codes[shuffled], kind="stable")]
    for number in range(min(FOLDS, len(dealt))):
        yield np.isin(np.arange(len(rows)), dealt[number::FOLDS])

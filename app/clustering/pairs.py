"""One sitting at the screen of `cluster --ask`: the inquiry, kept in step with its file of answers."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np
import polars as pl

from neurules.clustering.answer_file import AnswerFile
from neurules.engine.facts.values import text_of
from neurules.learners.clustering.clusterer import largest_first
from neurules.learners.clustering.constraints import broken
from neurules.learners.clustering.inquiry import Inquiry
from neurules.learners.clustering.profiles import Picture, profiles_of
from neurules.learners.clustering.records import Answer
from neurules.learners.clustering.space import without_glitches
from neurules.tui.pairs.views import Clusters, Comparison, Question


class PairQuestions:
    """`numbers` gives the entry in `file` of each answer that the inquiry resumed from."""

    def __init__(self, inquiry: Inquiry, frame: pl.DataFrame, file: AnswerFile, numbers: list[int]) -> None:
        self._inquiry, self._frame, self._file, self._numbers = inquiry, frame, file, list(numbers)
        self._records = records = inquiry.records
        self._picture = Picture(records)
        self._scales = {
            variable.name: float(np.nanstd(without_glitches(cells)) or 1) if variable.type.ordered else None
            for variable, cells in zip(records.inputs, records.readings.T, strict=True)
        }
        self._pending: deque[Callable[[], object]] = deque()

    def answer(self, question: Question, same: bool | None) -> None:
        self._file.add(self._records.link(Answer(*question.rows, same)), same)
        self._numbers.append(len(self._file.entries) - 1)
        self._pending.append(lambda: self._inquiry.answer(same))

    def undo(self) -> bool:
        if not self._numbers:
            return False
        self._file.remove(self._numbers[-1])
        self._numbers.pop()
        self._pending.append(self._inquiry.undo)
        return True

    def question(self) -> Question | None:
        while self._pending:
            self._pending.popleft()()
        if (rows := self._inquiry.next_pair()) is None:
            return None
        column = self._records.id_column
        first, second = (self._records.name(row) if column else f"#{row + 1}" for row in rows)
        cells = zip(self._frame.columns, self._frame.row(rows[0]), self._frame.row(rows[1]), strict=True)
        comparisons = tuple(self._compare(*line) for line in cells if line[0] != column)
        return Question(
            len(self._inquiry.answers) + 1, self._inquiry.budget, rows, (first, second), comparisons
        )

    def clusters(self) -> Clusters:
        labels = largest_first(self._inquiry.labels())
        overruled = len(broken(self._inquiry.answers, labels))
        return Clusters(labels, profiles_of(self._records, labels), self._picture, overruled)

    def _compare(self, name: str, first: float | str | None, second: float | str | None) -> Comparison:
        texts = tuple("?" if cell is None else text_of(cell) for cell in (first, second))
        if name not in self._scales or first is None or second is None:
            return Comparison(name, texts, None)
        if (scale := self._scales[name]) is None:
            return Comparison(name, texts, 2.0 * (first != second))
        return Comparison(name, texts, abs(float(first) - float(second)) / scale)

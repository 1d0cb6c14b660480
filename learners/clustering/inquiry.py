"""Active clustering, a question at a time. An inquiry does no input or output of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from neurules.kb.errors import DataError
from neurules.learners.clustering.records import Answer, Records
from neurules.learners.clustering.space import Indices

Pair = tuple[int, int]


class Strategy(Protocol):
    """A way to choose questions, and to cluster under their answers."""

    def next_pair(self) -> Pair | None: ...

    def record(self, answer: Answer) -> None: ...

    def labels(self) -> Indices: ...


class Inquiry:
    """`answers` holds every answer so far, an earlier sitting's too. `links` are the firm ones."""

    def __init__(
        self,
        records: Records,
        begin: Callable[[], Strategy],
        budget: int,
        links: Sequence[Answer],
        answers: Sequence[Answer],
    ) -> None:
        self.records, self.budget, self.links = records, budget, list(links)
        self.answers = list(answers)
        self._begin = begin
        self._replay()

    def _replay(self) -> None:
        self._strategy = self._begin()
        self._pair: Pair | None = None
        for answer in self.answers:
            self._strategy.record(answer)

    def next_pair(self) -> Pair | None:
        """Two rows to compare, the same until answered. None when the budget or the rows have run out."""
        if self._pair is None and len(self.answers) < self.budget:
            self._pair = self._strategy.next_pair()
        return self._pair

    def answer(self, same: bool | None) -> Answer:
        """Says whether the rows of `next_pair` belong together. None is "don't know"."""
        pair = self.next_pair()
        if pair is None:
            raise DataError("There is no question to answer: next_pair() gave None.")
        if same not in (True, False, None):
            raise DataError(f"An answer is True, False or None, but rows {pair} got {same!r}.")
        answer = Answer(*pair, None if same is None else bool(same))
        self.answers.append(answer)
        self._pair = None
        self._strategy.record(answer)
        return answer

    def undo(self) -> Answer | None:
        """Takes back the last answer, if there is one, and makes its pair the next question."""
        if not self.answers:
            return None
        answer = self.answers.pop()
        self._replay()
        self._pair = answer.first, answer.second
        return answer

    def labels(self) -> Indices:
        """The clustering as it stands: a number for each row, from 0."""
        return np.unique(self._strategy.labels(), return_inverse=True)[1]

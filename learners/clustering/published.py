"""Active query selection as published (Atwa and Emam 2019, algorithm 2)."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from neurules.learners.clustering.constraints import Closure
from neurules.learners.clustering.herding import Herd
from neurules.learners.clustering.inquiry import Pair
from neurules.learners.clustering.records import Answer
from neurules.learners.clustering.space import Indices


class MmdStrategy:
    """Herds rows of the `pool` into neighbourhoods, trusting every answer.

    The order of the rows does not depend on the answers, so the size of the paper's batches does not matter.
    `cluster` is given the links and the number of neighbourhoods.
    """

    def __init__(
        self, pool: Indices, herd: Herd, firm: Closure, cluster: Callable[[Closure, int], Indices]
    ) -> None:
        self._pool, self._herd, self._cluster = pool, herd, cluster
        self._links = Closure(firm.kept)
        self._asked: set[Pair] = set()
        self._neighbourhoods: list[list[int]] = []
        self._questions = self._inquire()
        self._pair = next(self._questions, None)

    def next_pair(self) -> Pair | None:
        return self._pair

    def record(self, answer: Answer) -> None:
        self._links.add(answer)
        self._asked.add((answer.first, answer.second))
        while self._pair is not None and not self._is_open(self._pair):
            self._pair = next(self._questions, None)

    def labels(self) -> Indices:
        return self._cluster(self._links, len(self._neighbourhoods))

    def _is_open(self, pair: Pair) -> bool:
        return pair not in self._asked and self._links.implied(*pair) is None

    def _inquire(self) -> Iterator[Pair]:
        """Each pair is yielded for `record` to answer; the answer is then read from the links."""
        free = np.ones(len(self._pool), dtype=np.bool_)
        chosen: list[int] = []
        while free.any():
            chosen.append(row := self._herd.pick(chosen, free))
            free &= (self._herd.points != self._herd.points[row]).any(axis=1)
            likeliest_first = sorted(  # eq. 7
                self._neighbourhoods, key=lambda members: -self._herd.similarity([row], members).mean()
            )
            for members in likeliest_first:
                pair = int(self._pool[row]), int(self._pool[members[0]])
                if self._is_open(pair):
                    yield pair
                same = self._links.implied(*pair)
                if same:
                    members.append(row)
                if same is not False:
                    break
            else:
                self._neighbourhoods.append([row])

"""Clustering with the help of someone who says whether two cases belong together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, Self

import numpy as np

from neurules.kb.analysis.links import contradictions
from neurules.kb.errors import DataError, RuleFileError
from neurules.kb.statements import Comment, Link, Statement
from neurules.learners.clustering.clusterer import RuleClusterer
from neurules.learners.clustering.consensus import seed_from
from neurules.learners.clustering.constrained import agglomerative, mpck_means
from neurules.learners.clustering.constraints import Closure, broken
from neurules.learners.clustering.herding import Herd
from neurules.learners.clustering.inquiry import Inquiry, Strategy
from neurules.learners.clustering.published import MmdStrategy
from neurules.learners.clustering.records import Answer, Records
from neurules.learners.clustering.space import Indices, sample_rows
from neurules.learners.clustering.unaided import unaided_clusters
from neurules.learners.clustering.uncertainty import UncertaintyStrategy
from neurules.learners.estimators import check_choice, check_number
from neurules.learners.threads import one_thread

PUBLISHED = {"mpck-means": mpck_means, "agglomerative": agglomerative}
METHODS = ("uncertainty", *PUBLISHED)
POOL_ROWS = 2500

Oracle = Callable[[int, int], bool | None]
Links = Iterable[Link | tuple[int, int, bool | None]]


class ActiveClustering(RuleClusterer):
    """Asks up to `max_queries` questions, each whether two rows belong together.

    `method` is `"uncertainty"`, which allows for wrong answers, or the paper's MMD questions followed by
    `"mpck-means"` or `"agglomerative"` clustering. `id_column` names the rows in links and is not a feature.
    After fitting, `answers_` holds the answers and `overruled_` those that `labels_` goes against.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        max_queries: int = 100,
        *,
        method: str = "uncertainty",
        id_column: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_queries = max_queries
        self.method = method
        self.id_column = id_column
        self.random_state = random_state

    @one_thread()
    def fit(self, X: Any, y: Any = None, *, oracle: Oracle | None = None, links: Links = ()) -> Self:
        """`oracle(i, j)` takes two row positions and gives True, False or None. `y` is ignored.

        `links` are beyond doubt: `Link` statements, or `(i, j, same)` for rows.
        """
        if oracle is not None and not callable(oracle):
            raise DataError(
                f"oracle must be a function of two row numbers, but it is a {type(oracle).__name__}."
            )
        inquiry = self.start(X, links=links)
        while oracle is not None and (pair := inquiry.next_pair()) is not None:
            inquiry.answer(oracle(*pair))
        return self.finish(inquiry)

    @one_thread()
    def start(self, X: Any, *, links: Links = (), answers: Links = ()) -> Inquiry:
        """An inquiry to drive a question at a time and then `finish`. It resumes from earlier `answers`."""
        check_choice("method", self.method, METHODS)
        check_number("max_queries", self.max_queries, 0, whole=True)
        records, space, random = self._prepare(X)
        firm, earlier = _firm(records, list(links)), _in_rows(records, list(answers))
        points = space.points if space.has_few_signals() else space.evened()
        mentioned = np.array([row for link in [*firm.kept, *earlier] for row in link[:2]], dtype=np.intp)
        pool = np.union1d(sample_rows(len(points), POOL_ROWS, random), mentioned)
        seed = seed_from(random)
        herd = Herd(points[pool], random)
        count, method = self.n_clusters, self.method

        @cache
        def unaided() -> Indices:
            return unaided_clusters(space, count, np.random.default_rng(seed))[0]

        def cluster(known: Closure, neighbourhoods: int) -> Indices:
            found = count or (neighbourhoods if neighbourhoods > 1 else len(np.unique(unaided())))
            return PUBLISHED[method](points, known, found, np.random.default_rng(seed))

        def begin() -> Strategy:
            if method in PUBLISHED:
                return MmdStrategy(pool, herd, firm, cluster)
            return UncertaintyStrategy(points, pool, herd, firm, count, unaided)

        return Inquiry(records, begin, self.max_queries, firm.kept, earlier)

    @one_thread()
    def finish(self, inquiry: Inquiry) -> Self:
        """Fits the estimator to the answers that an inquiry has had so far."""
        self._conclude(inquiry.records, inquiry.labels())
        self.links_, self.answers_ = list(inquiry.links), list(inquiry.answers)
        self.overruled_ = broken(self.answers_, self.labels_)
        self.n_queries_ = len(self.answers_)
        return self

    def statements(self, names: Sequence[str] | None = None, output: str = "cluster") -> list[Statement]:
        """A complete base, which ends with the links that the clustering keeps."""
        statements = super().statements(names, output)
        # A column of ids that nobody chose may hold people's names, and a rule file gets passed around.
        records = replace(self.rulebook_.records, id_column=self.id_column or "")
        given = [link for link in [*self.links_, *self.answers_] if link.same is not None]
        dropped = set(broken(given, self.labels_))
        # Rows with the same content share a name, so the names' links are checked afresh.
        links = list(dict.fromkeys(records.link(link) for link in given if link not in dropped))
        numbers = {
            name: at for at, name in enumerate({end for link in links for end in (link.first, link.second)})
        }
        named = {Answer(numbers[link.first], numbers[link.second], link.must): link for link in links}
        if kept := [named[link] for link in Closure(named).kept]:
            statements += [Comment("These links guided the clustering. Inference does not read them."), *kept]
        return statements


def _in_rows(records: Records, links: list[Link | tuple[int, int, bool | None]]) -> list[Answer]:
    found = iter(records.find(link for link in links if isinstance(link, Link)))
    answers = []
    for link in links:
        if isinstance(link, Link):
            if (answer := next(found)) is None:
                by = f" by {link.column}" if link.column else ""
                raise DataError(
                    f'A link names "{link.first}" and "{link.second}"{by}, but the table lacks one.'
                )
        elif _is_answer(link, len(records.cases)):
            answer = Answer(int(link[0]), int(link[1]), None if link[2] is None else bool(link[2]))
        else:
            raise DataError(
                f"A link is (row, row, True or False), with rows from 0 to {len(records.cases) - 1}, "
                f"but one is {link!r}."
            )
        answers.append(answer)
    return answers


def _is_answer(link: Any, rows: int) -> bool:
    if np.ndim(link) != 1 or len(link) != 3 or link[2] not in (True, False, None):
        return False
    return all(isinstance(row, Integral) and 0 <= int(row) < rows for row in link[:2])


def _firm(records: Records, links: list[Link | tuple[int, int, bool | None]]) -> Closure:
    if problems := contradictions([link for link in links if isinstance(link, Link)]):
        raise RuleFileError(problems)
    answers = [answer for answer in _in_rows(records, links) if answer.same is not None]
    by_row = [Link(bool(same), f"row {first}", f"row {second}") for first, second, same in answers]
    if problems := contradictions(by_row):
        raise DataError("\n".join(problem.message for problem in problems))
    return Closure(answers)

"""What the two clusterers share: from a table to points, and from labels to a rule file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from neurules.kb.errors import DataError
from neurules.kb.statements import Statement, Variable
from neurules.learners.clustering.records import Records
from neurules.learners.clustering.rulebook import Rulebook
from neurules.learners.clustering.space import Indices, Space
from neurules.learners.estimators import TableEstimator, WritesRules, check_number, generator
from neurules.learners.features import describe


def largest_first(labels: Indices) -> Indices:
    """The same clusters, numbered from 0 by falling size."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


class RuleClusterer(ClusterMixin, WritesRules, TableEstimator):
    """A clusterer whose `predict` runs its cluster rules. They are fitted when first needed."""

    n_clusters: int | None
    id_column: str | None
    random_state: Any

    def predict(self, X: Any) -> Indices:
        """The cluster that the rules give each row; the likeliest one for a row that no rule reaches."""
        return self._run(X)[0]

    def unfamiliar(self, X: Any) -> NDArray[np.bool_]:
        """Which rows are out of reach of every rule. The rule file gives them no conclusion."""
        return self._run(X)[1]

    @property
    def agreement_(self) -> float:
        """The share of the training rows for which the rules conclude what `labels_` says."""
        check_is_fitted(self)
        return self.rulebook_.agreement

    def statements(self, names: Sequence[str] | None = None, output: str = "cluster") -> list[Statement]:
        """A complete base. `names` has a value for each cluster, in place of its number."""
        check_is_fitted(self)
        units = {variable.name: variable.unit for variable in self.inputs_}
        statements = self.rulebook_.statements(names, output)
        return [replace(s, unit=units.get(s.name, "")) if isinstance(s, Variable) else s for s in statements]

    def _run(self, X: Any) -> tuple[Indices, NDArray[np.bool_]]:
        cases = self._cases(X)
        return self.rulebook_.run(self.rulebook_.records.readings_of(cases))

    def _prepare(self, X: Any) -> tuple[Records, Space, np.random.Generator]:
        if self.n_clusters is not None:
            check_number("n_clusters", self.n_clusters, 1, whole=True)
        self.inputs_, cases = describe(
            self._checked(X, reset=True)
        )  # links name rows by their rare values too
        if len(cases) < (self.n_clusters or 1):
            raise DataError(
                f"{self.n_clusters} clusters need as many rows, but the table has {len(cases)} "
                f"(n_samples={len(cases)})."
            )
        random = generator(self.random_state)
        records = Records.of(self.inputs_, cases, self.id_column)
        return records, Space.of(records.inputs, records.readings, random), random

    def _conclude(self, records: Records, labels: Indices) -> Self:
        self.labels_ = largest_first(labels)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.rulebook_ = Rulebook(records, self.labels_.copy())
        return self

"""The scikit-learn face of a stored model: what `ADFClassifier` and `ChaoticClassifier` share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from neurules.engine.plan.forecasts import DECIMALS, expected_costs
from neurules.kb.errors import DataError
from neurules.kb.files import StrPath
from neurules.kb.statements import Comment, ModelRule, Statement, Variable
from neurules.kb.syntax.printer import print_statements
from neurules.kb.types import OneOf
from neurules.learners.estimators import TableEstimator, generator
from neurules.learners.features import Matrix
from neurules.learners.models.archive import save_model
from neurules.learners.models.costs import cost_matrix, cost_tables
from neurules.learners.models.layout import Floats, Integers
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.models.scaling import varies
from neurules.learners.models.stain import stain_comments
from neurules.learners.models.training import Training, prepare
from neurules.learners.privacy import identifiers


class ModelClassifier(ClassifierMixin, TableEstimator):
    """A subclass has the parameters `costs` and `random_state`, and gives `_fit_model`."""

    costs: Any
    random_state: Any

    def fit(self, X: Any, y: Any) -> Self:
        cases = self._fit_cases(X)
        target = self._fit_target(y, len(cases))
        labels = target.codes.astype(np.int64)
        self.output_, self.n_rows_ = target.variable, len(cases)
        self.comments_ = stain_comments(X)
        costs = cost_matrix(self.costs, target.texts)
        self.used_ = self._choose_inputs(cases, labels)
        variables = [self.inputs_[index] for index in self.used_]
        random = generator(self.random_state)
        self.model_ = self._fit_model(
            prepare(cases[:, self.used_], variables, labels, target.texts, random), costs
        )
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes_). Unknown cells are marginalised."""
        columns = self._columns(X)
        return self.model_.probabilities(columns)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected cost. `set_params(costs=...)` takes effect without a new fit."""
        probabilities = self.predict_proba(X).round(DECIMALS)  # as the engine does, so that ties fall alike
        expected = expected_costs(probabilities, cost_matrix(self.costs, self.model_.classes).T)
        return np.asarray(self.classes_[expected.argmin(axis=1)])

    def unfamiliar(self, X: Any) -> NDArray[np.bool_]:
        """For each row, whether it is so far from the training data that the saved rules say `unknown`."""
        columns = self._columns(X)
        return self.model_.population.unfamiliar(columns)

    def save(self, path: StrPath) -> Path:
        """Writes a complete rule file, and its arrays beside it. Gives the path of the arrays."""
        check_is_fitted(self)
        return save_model(path, self.model_, lambda *archive: print_statements(self.statements(*archive)))

    def to_rules(self) -> str:
        raise DataError(f"{type(self).__name__} keeps arrays beside its rule file, so use save(path).")

    def statements(self, file: str, checksum: str) -> list[Statement]:
        """The rule file that consults the model in the archive `file`."""
        inputs, model, output = [self.inputs_[index] for index in self.used_], self.model_, self.output_.name
        kept = "all" if model.rows_kept == self.n_rows_ else "a sample" if model.rows_kept else "none"
        return [
            *inputs,
            self.output_,
            Comment(f"Learned from {self.n_rows_:,} rows. The .npz file holds {kept} of them."),
            ModelRule(model.method, tuple(variable.name for variable in inputs), output, file, checksum),
            *cost_tables(cost_matrix(self.costs, model.classes), output, model.classes),
            *self.comments_,
        ]

    def _fit_model(self, training: Training, costs: Floats) -> PosteriorModel:
        raise NotImplementedError

    def _choose_inputs(self, cases: Matrix, labels: Integers) -> NDArray[np.intp]:
        return usable_inputs(cases, self.inputs_, named=hasattr(self, "feature_names_in_"))

    def _columns(self, X: Any) -> Floats:
        cases = self._cases(X)
        return self.model_.scaling.columns(cases[:, self.used_])


def usable_inputs(cases: Matrix, variables: Sequence[Variable], *, named: bool) -> NDArray[np.intp]:
    """The inputs that vary and do not name rows. In an array, with no headings, only text names rows."""
    naming = [at for at in identifiers(variables, cases) if named or isinstance(variables[at].type, OneOf)]
    others = np.setdiff1d(np.arange(len(variables)), naming)
    if not len(others):
        raise DataError("Every column identifies its row, so there is nothing to learn from.")
    varying = others[varies(cases)[others]]
    return np.asarray(varying if len(varying) else others[:1])

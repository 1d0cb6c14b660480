"""A scikit-learn classifier whose model is a short list of neurules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from neurules.engine.batch.result import BatchResult
from neurules.engine.facts.values import text_of
from neurules.engine.plan.forecasts import DECIMALS
from neurules.engine.system import System
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import DataError, did_you_mean
from neurules.kb.spelling import composed
from neurules.kb.statements import Neurule, Statement, Variable
from neurules.learners.estimators import TableEstimator, WritesRules, check_choice, check_number
from neurules.learners.features import Matrix, decode_column
from neurules.learners.models.costs import cost_matrix
from neurules.learners.models.stain import stain_comments
from neurules.learners.neurule import closeness, training
from neurules.learners.neurule.examples import ABSENT, Examples
from neurules.learners.neurule.operating import (
    at_operating_point,
    best_blindly,
    costs_for_recall,
    costs_of_missing,
    margins,
    rarest_of,
)
from neurules.learners.neurule.risk import importances
from neurules.learners.neurule.soft_list import DecisionList
from neurules.learners.neurule.thresholds import Floats, Indices
from neurules.learners.neurule.writing import list_statements
from neurules.learners.threads import one_thread

METHODS = ("stepwise", "closeness")
LARGEST_MEAN_WEIGHT = 5.0


class NeuruleClassifier(WritesRules, ClassifierMixin, TableEstimator):
    """Learns an ordered list of neurules. `to_rules()` prints it, and `predict` runs what is printed.

    Parameters
    ----------
    method : "stepwise" or "closeness"
        "stepwise" gives few conditions and bears noise. "closeness" is the method of Hatzilygeroudis and
        Prentzas (2001), which fits every training row that can be fitted.
    max_conditions : int or None
        The most conditions in all the rules together. For "stepwise" only.
    class_weight : dict, "balanced" or None
        How much it matters to get a row of each class right.
    costs : dict, matrix or None
        By `(chosen, actual)`, as for `ADFClassifier`.
    recall : float or None
        The share of the rarest class's training rows to catch.
        These three move the decision and leave the risk alone, so `set_params` needs no new fit. Give one.
    monotonic : dict or None
        By column: 1 if the chance of `classes_[1]` may only rise with it, and -1 if it may only fall.
    pair : "RC", "BD" or "MC"
        How "closeness" chooses among least closeness pairs: the first, the best distribution of the other
        pairs, or the greatest mean closeness.
    random_state : int, RandomState or None
        Chooses the rows that are searched in a large table. Nothing else is random.

    Attributes
    ----------
    n_rules_, n_conditions_ : int
    feature_importances_ : each column's share of the spread of the rules' log odds
    unfitted_rows_ : the indices of the training rows whose class the rules do not give
    system_ : the compiled rules, for `infer` and `consult`
    """

    _reads_unlisted = True

    def __init__(
        self,
        method: str = "stepwise",
        *,
        max_conditions: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        costs: Any = None,
        recall: float | None = None,
        monotonic: Mapping[str | int, int] | None = None,
        pair: str = "RC",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.max_conditions = max_conditions
        self.class_weight = class_weight
        self.costs = costs
        self.recall = recall
        self.monotonic = monotonic
        self.pair = pair
        self.random_state = random_state

    @one_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NeuruleClassifier:
        """A row of weight 2 counts as two. Weights are rescaled if their mean is below 1 or above 5."""
        self.check_settings()
        cases, self.comments_ = self._fit_cases(X), stain_comments(X)
        self._target = target = self._fit_target(y, len(cases))
        weights = _row_weights(sample_weight, len(cases))
        used = np.flatnonzero(weights)
        examples = Examples(
            self.inputs_, cases, target.codes, weights, len(target.classes), None, self._directions()
        )
        model = self.train(examples := examples.taking(used))
        self.n_rules_, self.n_conditions_ = len(model.rules), model.size
        self.feature_importances_ = importances(model, examples)
        self._prior = np.bincount(target.codes, weights) / weights.sum()
        self._read = model.columns
        tests_absence = any(split.value == ABSENT for rule in model.rules for split in rule.splits)
        told = np.asarray(
            ~np.isnan(examples.cases[:, self._read]).all(axis=1) | tests_absence | (not self._read)
        )
        self._statements = list_statements(model, examples, target, told)
        self._systems: dict[object, System] = {}
        rarest = examples.labels == rarest_of(self._prior)
        self._margins = margins(
            self._chances(examples.cases[rarest], tuple(self._statements)), rarest_of(self._prior)
        )
        self.unfitted_rows_ = used[self._decisions(examples.cases) != examples.labels]
        return self

    @property
    def system_(self) -> System:
        check_is_fitted(self)
        return self._system(self._operating())

    def predict(self, X: Any) -> NDArray[Any]:
        """What the rules conclude.

        If nothing that they read is known, the class that is best on the whole.
        """
        decisions = self._decisions(self._cases(X))
        return np.asarray(self.classes_[decisions])

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), by the rules' `risk`. If nothing that they read is known, the classes' shares."""
        return self._chances(self._cases(X), self._operating())

    def decision_function(self, X: Any) -> Floats:
        """The log odds of `classes_[1]`, or for more classes the log of each one's probability."""
        logs = np.log(self.predict_proba(X).clip(min=10.0**-DECIMALS))
        return np.asarray(logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs)

    def statements(self) -> list[Statement]:
        units = {variable.name: variable.unit for variable in self.inputs_}
        return [
            replace(s, unit=units.get(s.name, "")) if isinstance(s, Variable) else s
            for s in (*self._operating(), *self.comments_)
        ]

    def check_settings(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("pair", self.pair, closeness.PAIR_CHOICES)
        if (limit := self.max_conditions) is not None:
            check_number("max_conditions", limit, 1, whole=True)
        if limit is not None and self.method == "closeness":
            raise DataError(
                "The closeness method fits every row, so it cannot keep to a limit on conditions."
            )
        if self.monotonic and self.method == "closeness":
            raise DataError("The closeness method fits every row, so it cannot keep to a direction.")
        if self.recall is not None:
            check_number("recall", self.recall, 0, 1)
        if sum(one is not None for one in (self.class_weight, self.costs, self.recall)) > 1:
            raise DataError("class_weight, costs and recall each choose the decision. Give one of them.")

    @one_thread()
    def train(self, examples: Examples, *, one_sided: bool = False) -> DecisionList:
        if self.method == "closeness":
            return closeness.train_list(examples, self.pair)
        random = check_random_state(self.random_state)
        return training.train_list(examples, random, self.max_conditions, one_sided=one_sided)

    def _directions(self) -> dict[int, int]:
        places = {variable.name: place for place, variable in enumerate(self.inputs_)}
        if self.monotonic and len(self.classes_) > 2:
            raise DataError(f"A direction needs two classes, and there are {len(self.classes_)}.")
        directions = {}
        for name, direction in (self.monotonic or {}).items():
            place = places.get(composed(str(name)), name if name in range(len(places)) else None)
            if not isinstance(place, int) or not self.inputs_[place].type.ordered:
                numbers = [variable.name for variable in self.inputs_ if variable.type.ordered]
                hint = did_you_mean(name, numbers)
                raise DataError(f"A direction is for a column of numbers or dates, unlike '{name}'.{hint}")
            check_choice(f"monotonic['{name}']", direction, (-1, 0, 1))
            directions[place] = direction
        return directions

    def _costs(self) -> Floats | None:
        """(chosen, actual)."""
        self.check_settings()
        target = self._target
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # "balanced", for a class whose rows all weigh nothing
                classes = target.classes
                weights = compute_class_weight(
                    self.class_weight, classes=classes, y=classes, sample_weight=self._prior
                )
            return costs_of_missing(_checked_weights("class_weight", np.where(self._prior > 0, weights, 0)))
        if self.recall is not None:
            return costs_for_recall(self.recall, self._margins, self._prior)
        return None if self.costs is None else cost_matrix(self.costs, target.texts)

    def _operating(self) -> tuple[Statement, ...]:
        return at_operating_point(self._statements, self._costs(), self._target.texts, self._prior)

    def _system(self, statements: tuple[Statement, ...]) -> System:
        key = tuple(one for one in statements if not isinstance(one, Neurule))  # those never differ
        if key not in self._systems:
            self._systems[key] = System(KnowledgeBase.of(statements))
        return self._systems[key]

    def _run(self, cases: Matrix, statements: tuple[Statement, ...]) -> BatchResult:
        table = {self.inputs_[c].name: decode_column(cases[:, c], self.inputs_[c]) for c in self._read}
        return self._system(statements).infer_batch(table or [{}] * len(cases))

    def _chances(self, cases: Matrix, statements: tuple[Statement, ...]) -> Floats:
        chances = np.zeros((len(cases), len(self.classes_)))
        for value, own in (
            self._run(cases, statements).probabilities(self._target.variable.name) or {}
        ).items():
            if text_of(value) in self._target.texts:
                chances[:, self._target.texts.index(text_of(value))] = own
        chances[~(chances.sum(axis=1) > 0)] = self._prior
        return chances

    def _decisions(self, cases: Matrix) -> Indices:
        values = self._run(cases, self._operating()).coded(self._target.variable.name)
        best = best_blindly(self._costs(), self._prior)
        code_of = {text: code for code, text in enumerate(self._target.texts)}
        codes = [best if cell is None else code_of.get(text_of(cell), best) for cell in values.cells]
        return np.array(codes, dtype=np.intp).take(values.codes)


def _row_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    given = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if given.shape != (rows,):
        raise DataError(f"sample_weight has the shape {given.shape}, and X has {rows:,} rows.")
    weights = _checked_weights("sample_weight", given)
    mean = weights[weights > 0].mean()
    return np.asarray(weights * (np.clip(mean, 1, LARGEST_MEAN_WEIGHT) / mean))


def _checked_weights(name: str, weights: Floats) -> Floats:
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise DataError(f"{name} must be finite and not negative.")
    if not weights.any():
        raise DataError(f"{name} is zero for every row; at least one weight must be non-zero.")
    return weights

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

from neurules.engine.facts.values import text_of
from neurules.engine.system import System
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import DataError
from neurules.kb.statements import Statement, Variable
from neurules.learners.estimators import TableEstimator, Target, WritesRules, check_choice, check_number
from neurules.learners.features import Matrix, decode_column
from neurules.learners.neurule import closeness, training
from neurules.learners.neurule.examples import Examples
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
        Multiplies the weight of each class's rows.
    pair : "RC", "BD" or "MC"
        How "closeness" chooses among least closeness pairs: the first, the best distribution of the other
        pairs, or the greatest mean closeness.
    random_state : int, RandomState or None
        Chooses the rows that are searched in a large table. Nothing else is random.

    Attributes
    ----------
    n_rules_, n_conditions_ : int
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
        pair: str = "RC",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.max_conditions = max_conditions
        self.class_weight = class_weight
        self.pair = pair
        self.random_state = random_state

    @one_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NeuruleClassifier:
        """A row of weight 2 counts as two. Weights are rescaled if their mean is below 1 or above 5."""
        self.check_settings()
        cases = self._fit_cases(X)
        target = self._fit_target(y, len(cases))
        weights = self._weights(sample_weight, target)
        used = np.flatnonzero(weights)
        examples = Examples(self.inputs_, cases, target.codes, weights, len(target.classes)).taking(used)
        self._soft, model = self.train(examples)
        self.n_rules_, self.n_conditions_ = len(model.rules), model.size
        self._model, self._target = model, target.variable.name
        self._codes = {text: code for code, text in enumerate(target.texts)}
        self._prior = np.bincount(target.codes, weights) / weights.sum()
        self._read = sorted({split.column for rule in model.rules for split in rule.splits})
        deciders = model.deciders(examples.cases, self.inputs_)
        counts = np.zeros((len(model.rules) + 1, len(target.classes)))
        np.add.at(counts, (deciders, examples.labels), examples.weights)
        self._shares = (counts + self._prior) / (counts.sum(axis=1, keepdims=True) + 1)
        self._smoothing = 1 / (weights.sum() + 1)
        told = ~self._is_blank(examples.cases)
        self._statements = list_statements(model, examples, target, deciders[told], examples.labels[told])
        self.system_ = System(KnowledgeBase.of(self._statements))
        self.unfitted_rows_ = used[self._decisions(examples.cases) != examples.labels]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """What the rules conclude. If nothing that they read is known, the commonest class."""
        decisions = self._decisions(self._cases(X))
        return np.asarray(self.classes_[decisions])

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes). The class that `predict` gives always has the greatest probability."""
        cases = self._cases(X)
        if self._soft is None:
            chances = self._shares[self._model.deciders(cases, self.inputs_)]
        else:
            chances = self._soft.probabilities(cases, self.inputs_, len(self.classes_)).T
            chances = (1 - self._smoothing) * chances + self._smoothing * self._prior
        chances[self._is_blank(cases)] = self._prior
        return _led_by(self._decisions(cases), chances)

    def statements(self) -> list[Statement]:
        units = {variable.name: variable.unit for variable in self.inputs_}
        return [
            replace(s, unit=units.get(s.name, "")) if isinstance(s, Variable) else s for s in self._statements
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

    @one_thread()
    def train(
        self, examples: Examples, *, one_sided: bool = False
    ) -> tuple[DecisionList | None, DecisionList]:
        """The soft list, if the method has one, and the list with whole factors."""
        if self.method == "closeness":
            return None, closeness.train_list(examples, self.pair)
        random = check_random_state(self.random_state)
        return training.train_list(examples, random, self.max_conditions, one_sided=one_sided)

    def _is_blank(self, cases: Matrix) -> NDArray[np.bool_]:
        return np.asarray(np.isnan(cases[:, self._read]).all(axis=1) & bool(self._read))

    def _decisions(self, cases: Matrix) -> Indices:
        if not self._read:
            return np.full(len(cases), self._model.default)
        table = {self.inputs_[c].name: decode_column(cases[:, c], self.inputs_[c]) for c in self._read}
        values = self.system_.infer_batch(table).coded(self._target)
        commonest = int(self._prior.argmax())
        codes = [
            commonest if cell is None else self._codes.get(text_of(cell), commonest) for cell in values.cells
        ]
        return np.array(codes, dtype=np.intp).take(values.codes)

    def _weights(self, sample_weight: Any, target: Target) -> Floats:
        weights = np.ones(len(target.codes))
        if sample_weight is not None:
            given = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if given.shape != weights.shape:
                raise DataError(
                    f"sample_weight has the shape {given.shape}, and X has {len(weights):,} rows."
                )
            weights = _checked_weights("sample_weight", given)
            mean = weights[weights > 0].mean()
            weights = weights * (np.clip(mean, 1, LARGEST_MEAN_WEIGHT) / mean)
        if self.class_weight is not None:
            labels = target.classes[target.codes]
            with np.errstate(divide="ignore"):  # "balanced", for a class whose rows all weigh nothing
                by_class = compute_class_weight(
                    self.class_weight, classes=target.classes, y=labels, sample_weight=weights
                )
            both = _checked_weights(
                "class_weight", weights * np.where(weights > 0, by_class[target.codes], 0)
            )
            weights = both * (weights[both > 0].sum() / both.sum())
        return weights


def _checked_weights(name: str, weights: Floats) -> Floats:
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise DataError(f"{name} must be finite and not negative.")
    if not weights.any():
        raise DataError(f"{name} is zero for every row; at least one weight must be non-zero.")
    return weights


def _led_by(decisions: Indices, chances: Floats) -> Floats:
    """The chances, moved just far enough towards each row's decision for it to be the likeliest."""
    rows = np.arange(len(chances))
    rivals = chances.copy()
    rivals[rows, decisions] = -1
    chances[rows, decisions] = np.maximum(chances[rows, decisions], rivals.max(axis=1) + 1e-6)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))

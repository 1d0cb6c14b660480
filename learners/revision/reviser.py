"""A scikit-learn classifier whose model is a written base, corrected by cases."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from neurules.engine.batch.worked import Table
from neurules.engine.facts.columns import as_column, named_columns
from neurules.engine.facts.frames import as_coded
from neurules.engine.facts.values import Day
from neurules.engine.system import System
from neurules.kb.errors import DataError, Source, did_you_mean, listing
from neurules.kb.files import StrPath, write_text
from neurules.kb.loading import UNNAMED, base_of, read_source, source_of
from neurules.kb.syntax.splicing import spliced, with_line_ends_of
from neurules.learners.estimators import ShowsRules
from neurules.learners.features import is_frame
from neurules.learners.models.opening import open_model
from neurules.learners.revision.labels import concluded_keys, read_label, results_of
from neurules.learners.revision.revision import Revision


class RuleReviser(ShowsRules, ClassifierMixin, BaseEstimator):
    """Makes the fewest changes to a base that the cases support. `to_rules()` prints the revised base.

    Parameters
    ----------
    rules : str or path
        The text of a rule file, or a `pathlib.Path` to one.
    today : date, str or None
        The date that the rules see, unless the cases have a column for it.
    random_state : int, RandomState or None
        Chooses the cases that are held out. Nothing else is random.

    Attributes
    ----------
    edits_ : an `Edit` for each changed, added or removed statement
    unmet_tests_ : by name, the reason why each of these tests could not be made to hold
    held_out_ : the number of held-out `cases`, and how many were wrong `before` and `after`
    system_ : the revised rules, for `infer` and `consult`
    """

    def __init__(
        self,
        rules: str | os.PathLike[str],
        *,
        today: Day | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.rules = rules
        self.today = today
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> RuleReviser:
        """`X` is what `infer_batch` takes, or an array with the inputs in their declared order.

        `y` is a series named after an output or derived variable, or a frame for several. If the base has one
        output, it needs no name. A blank label is passed over.
        """
        source = source_of(self.rules, UNNAMED) if isinstance(self.rules, str) else read_source(self.rules)
        system = System(base_of(source), open_model)
        labels, facts = _labels(system, y), _facts(system, X)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        revision = Revision(system, Table(facts, today=self.today), labels, seed)
        self._source = Source(source.name, revision.text(source))
        self.system_ = System(base_of(self._source), open_model)
        self.edits_ = revision.edits
        self.unmet_tests_ = {one.test.name: one.reason for one in revision.unmet}
        held_out, wrong_at_first = revision.held_out, revision.first.wrong
        counts = held_out.rows, wrong_at_first & held_out.rows, held_out.wrong
        self.held_out_ = {k: int(v.sum()) for k, v in zip(("cases", "before", "after"), counts, strict=True)}
        self._spellings = {key: _spellings(system, key, column) for key, column in labels.items()}
        classes = [_array(dict.fromkeys(own.values())) for own in self._spellings.values()]
        classes = [
            np.sort(own) if own.dtype != object or all(type(c) is str for c in own) else own
            for own in classes
        ]
        self.classes_ = classes if len(classes) > 1 else classes[0]
        self.n_features_in_ = X.shape[1] if hasattr(X, "shape") else len(system.inputs)
        if is_frame(X):
            self.feature_names_in_ = np.array(list(X.columns), object)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """What the revised rules conclude, spelled as in `y`; None where they conclude nothing.

        For several labels, a column each.
        """
        check_is_fitted(self)
        batch, columns = self.system_.infer_batch(_facts(self.system_, X), today=self.today), []
        for key, own in self._spellings.items():
            results = results_of(batch, self.system_.base, key)
            used, places = np.unique(results.codes, return_inverse=True)
            columns.append(_array(own.get(results.cells[c], results.cells[c]) for c in used)[places])
        return columns[0] if len(columns) == 1 else np.column_stack([one.astype(object) for one in columns])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the cases in which every label is met. A case with no conclusion is not."""
        predicted = self.predict(X)
        right = predicted == np.asarray(y, object).reshape(predicted.shape)
        return float(np.average(right.reshape(len(right), -1).all(axis=1), weights=sample_weight))

    def to_rules(self) -> str:
        """The text of the base, with the edits made."""
        check_is_fitted(self)
        return self._source.text

    def save(self, path: StrPath) -> None:
        """The paths of includes and models are made to lead from the new file."""
        check_is_fitted(self)
        text = spliced(self._source, [], Path(path))
        write_text(path, with_line_ends_of(Path(self._source.name), text))


def _facts(system: System, X: Any) -> Any:
    is_records = isinstance(X, list) and all(isinstance(row, dict) for row in X[:1])
    if is_records or not isinstance(X, np.ndarray | list):
        return X
    names, cells = [name for name in system.inputs if name in system.base.declarations], np.array(X, object)
    if cells.ndim != 2 or cells.shape[1] != len(names):
        raise DataError(f"An array X needs a column for each input, in order: {listing(names)}.")
    return {name: cells[:, place].tolist() for place, name in enumerate(names)}


def _labels(system: System, y: Any) -> dict[str, Any]:
    if y is None:
        raise DataError("RuleReviser requires y to be passed, but the target y is None.")
    keys, name = concluded_keys(system.base), getattr(y, "name", None)
    if is_frame(y) or isinstance(y, dict):
        columns = dict(named_columns(y))
    elif name not in (None, ""):
        columns = {name: y}
    elif len(system.outputs) == 1 and np.ndim(y) == 1:
        columns = {system.outputs[0]: y}
    else:
        raise DataError(f"Name y after what it holds, which is one of: {listing(keys)}.")
    for key in (key for key in columns if key not in keys):
        raise DataError(
            f"y is named '{key}', which the rules do not conclude.{did_you_mean(key, keys)} "
            f"They conclude: {listing(keys)}."
        )
    return columns


def _spellings(system: System, key: str, column: Any) -> dict[Any, Any]:
    """How `y` spells each value. Then 1 is given back for yes, if that is what it had."""
    variable, coded = concluded_keys(system.base)[key], as_coded(as_column(column))
    cells = [coded.cells[code] for code in np.unique(coded.codes).tolist()]
    is_whole = np.asarray(column).dtype.kind in "iu"
    cells = [int(cell) if is_whole and cell == cell else cell for cell in cells]
    values = (read_label(variable, cell) for cell in cells)
    plain = (frozenset(filter(one.get, one)) if isinstance(one, dict) else one for one in values)
    return {value: cell for value, cell in zip(plain, cells, strict=True) if value is not None}


def _array(cells: Iterable[Any]) -> NDArray[Any]:
    array = np.fromiter(cells, object)
    return np.array(array.tolist()) if {*map(type, array)} in ({bool}, {int}, {float}) else array

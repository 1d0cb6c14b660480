"""What the estimators share: scikit-learn's input checks, the target, and writing rules."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state, estimator_html_repr
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from neurules.engine.facts.columns import Coded, as_column, library_of
from neurules.engine.facts.values import is_unknown, text_of
from neurules.kb.errors import DataError, did_you_mean, listing
from neurules.kb.files import StrPath, write_text
from neurules.kb.spelling import composed
from neurules.kb.statements import Role, Statement, Variable
from neurules.kb.syntax.printer import print_statements
from neurules.kb.types import YES_NO, OneOf
from neurules.learners.features import Matrix, describe, encode, is_frame, unused_name, without_unlisted
from neurules.learners.privacy import without_rare_values


@dataclass(frozen=True)
class Target:
    """The output to learn. `texts[k]` is how rules write `classes[k]`, and `codes` is (rows,)."""

    variable: Variable
    classes: NDArray[Any]
    texts: tuple[str, ...]
    codes: NDArray[np.intp]


class TableEstimator(BaseEstimator):
    """An estimator that takes frames with categories and missing cells. List it after sklearn's mixins."""

    inputs_: tuple[Variable, ...]
    _reads_unlisted = False  # or else an unlisted value is unknown

    def set_units(self, units: Mapping[str, str]) -> None:
        """After a fit, gives the units of some columns, for the rule file to declare."""
        check_is_fitted(self)
        self.inputs_ = tuple(replace(one, unit=units.get(one.name, one.unit)) for one in self.inputs_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _fit_cases(self, X: Any) -> Matrix:
        """Sets `inputs_`, `n_features_in_` and `feature_names_in_`, and gives X as a matrix."""
        self.inputs_, cases = without_rare_values(*describe(self._checked(X, reset=True)))
        return cases if self._reads_unlisted else without_unlisted(cases, self.inputs_)

    def _cases(self, X: Any) -> Matrix:
        """A later X as a matrix."""
        check_is_fitted(self)
        cases = encode(self._checked(X, reset=False), self.inputs_)
        return cases if self._reads_unlisted else without_unlisted(cases, self.inputs_)

    def _fit_target(self, y: Any, rows: int) -> Target:
        """Call it after `_fit_cases`. Sets `classes_`."""
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        target = read_target(y, rows, [variable.name for variable in self.inputs_])
        self.classes_ = target.classes
        return target

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if is_frame(X):
            if 0 in X.shape:
                raise DataError(f"The table has {X.shape[0]} rows and {X.shape[1]} columns; it needs both.")
            try:
                return validate_data(self, X, reset=reset, skip_check_array=True)
            except ValueError as error:  # other columns than were fitted, or in another order
                raise DataError(str(error)) from None
        if isinstance(X, np.ma.MaskedArray):
            X = X.tolist()  # with None where it is masked
        if isinstance(X, list | tuple):  # numpy would turn the numbers of mixed rows into text
            X = np.array(X, dtype=object)
        array = check_array(X, dtype=None, ensure_all_finite=False, estimator=self, input_name="X")
        return validate_data(self, array, reset=reset, skip_check_array=True)


class ShowsRules:
    """In a notebook, a fitted estimator shows its rules. List it before scikit-learn's base."""

    to_rules: Callable[..., str]

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        try:
            return f"<pre>{html.escape(self.to_rules())}</pre>"
        except NotFittedError:
            return str(estimator_html_repr(self))


class WritesRules(ShowsRules):
    """`to_rules` and `save`, for an estimator whose whole model is its `statements`."""

    def statements(self) -> list[Statement]:
        raise NotImplementedError

    def to_rules(self) -> str:
        """The text of a complete rule file."""
        check_is_fitted(self)
        return print_statements(self.statements())

    def save(self, path: StrPath) -> None:
        """Writes a complete rule file."""
        write_text(path, self.to_rules())


def check_choice(parameter: str, value: Any, allowed: Sequence[Any]) -> None:
    if value not in allowed:
        hint = did_you_mean(value, map(str, allowed))
        raise DataError(f"{parameter} must be one of {listing(allowed)}, but it is {value!r}.{hint}")


def check_number(
    parameter: str, value: Any, least: float, most: float = np.inf, *, whole: bool = False
) -> None:
    fits = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (fits and least <= value <= most and np.isfinite(value)):
        wanted = f"a {'whole ' * whole}number from {least}" + f" to {most}" * bool(np.isfinite(most))
        raise DataError(f"{parameter} must be {wanted}, but it is {value!r}.")


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def read_target(y: Any, rows: int, taken: Sequence[str]) -> Target:
    """The classes of `y`, and an output named after it, else `class`. `taken` holds the inputs' names."""
    name = getattr(y, "name", None)
    if is_frame(y) and y.shape[1] == 1:
        name = y.columns[0]
    labels = _labels(y)
    if len(labels) != rows:
        raise DataError(f"X has {rows:,} rows, but y has {len(labels):,}.")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    texts = tuple(map(text_of, classes.tolist()))
    if len(set(texts)) < len(texts):  # one class, with its accents typed in two ways
        classes, codes = np.unique(np.array(texts, object)[codes], return_inverse=True)
        texts = tuple(classes.tolist())
    name = unused_name("class" if name is None or name == "" else composed(str(name)), taken)
    if classes.dtype == bool:
        return Target(Variable(Role.OUTPUT, name, YES_NO), classes, texts, codes)
    return Target(Variable(Role.OUTPUT, name, OneOf(texts)), classes, texts, codes)


def _labels(y: Any) -> NDArray[Any]:
    if isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        y = y.tolist()
    is_series = library_of(y) in ("pandas", "polars") and not is_frame(y)
    labels = column_or_1d(
        y.to_list() if is_series and str(y.dtype) == "boolean" else np.asarray(y), warn=True
    )
    column = as_column(labels)
    if isinstance(column, Coded):
        missing = np.array([is_unknown(cell) for cell in column.cells])[column.codes]
    else:
        missing = ~np.isfinite(column)
    if missing.any():
        raise DataError(f"y is missing (NaN, infinity or blank) in row {int(missing.argmax()) + 1}.")
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        return np.array(labels.tolist())
    return np.asarray(labels)

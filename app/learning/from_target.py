"""`neurules learn --target`: from a table to a rule file, with an estimate of how well it will do."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from neurules import learners
from neurules.console import progress, say, show
from neurules.kb.errors import DataError, counted, listing
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.words import Spellings
from neurules.learners.features import describe
from neurules.learners.models.archive import save_model
from neurules.learners.neurule.classifier import METHODS, NeuruleClassifier
from neurules.learners.privacy import identifiers, without_rare_values
from neurules.learning.groundwork import Groundwork
from neurules.learning.report import report_accuracy, report_neurules, report_questions, report_written_rules
from neurules.loading import load
from neurules.tables.options import TableOptions
from neurules.tables.reading import find_column, read_for_learning

Rows = NDArray[np.intp]

CELLS_WORTH_A_PROCESS = 50_000
ALWAYS_FEW_CLASSES = 20
MOST_NUMBERED_CLASSES = 50


@dataclass(frozen=True)
class Recipe:
    """What to learn and how to test it, as the command's options give it."""

    method: str
    pair: str
    max_conditions: int | None
    balanced: bool
    select: int | None
    folds: int
    seed: int

    def estimator(self) -> Any:
        if self.method in METHODS:
            weight = "balanced" if self.balanced else None
            return NeuruleClassifier(
                self.method,
                max_conditions=self.max_conditions,
                class_weight=weight,
                pair=self.pair,
                random_state=self.seed,
            )
        if self.method == "chaotic":
            return learners.ChaoticClassifier(random_state=self.seed)
        return learners.ADFClassifier(
            method=self.method.removeprefix("adf").lstrip("-") or "local", random_state=self.seed
        )

    def fit(self, features: pl.DataFrame, classes: pl.Series) -> tuple[Any, list[str]]:
        """The fitted estimator, and the columns that it takes."""
        columns = features.columns
        if self.select:
            selector = learners.AnnealingSelector(n_features_to_select=self.select, random_state=self.seed)
            columns = [columns[index] for index in selector.fit(features, classes).get_support(indices=True)]
        return self.estimator().fit(features[columns], classes), columns

    def splits(self, labels: NDArray[Any]) -> list[tuple[Rows, Rows]]:
        """The training and held-out rows of each fold; fewer folds, or none, if the rows are too few."""
        folds = min(self.folds, int(np.unique(labels, return_counts=True)[1].max()))
        if folds < 2:
            return []
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class too rare for each fold
            return list(StratifiedKFold(folds, shuffle=True, random_state=self.seed).split(labels, labels))


def learn_target(
    data: Path,
    options: TableOptions,
    target: str,
    ignore: Sequence[str],
    keep: Sequence[str],
    recipe: Recipe,
    output: Path,
    on: Path | None = None,
) -> None:
    ground = Groundwork(on, for_neurules=recipe.method in METHODS) if on else None
    if ground:
        refuse_to_replace(output, force=True, inputs=ground.base.files)
        ground.check_learnable(target := Spellings(ground.base.declarations).find(target) or target)
        frame, units, notes = ground.read(data, options, [target], [target], ignore)
        ignore = [name for name in ignore if Spellings(frame.columns).find(name)]
    else:
        frame, units, notes = read_for_learning(data, options, named=[target], ignored=ignore)
    for note in notes:
        say(note)
    target = find_column(frame, target)
    labelled = frame[target].is_not_null()
    keep = [*keep, *(name for name in frame.columns if ground and ground.works_out(name))]
    features = _features(frame.filter(labelled), target, ignore, keep) if labelled.any() else None
    if features is None:
        raise DataError(f"{data}: the column '{target}' is empty, so there is nothing to learn.")
    if not labelled.all():
        say(f"Left out {counted(frame.height - features.height, 'row')} with no '{target}'.")
    classes = _checked_classes(frame[target].drop_nulls())
    splits, every_class = recipe.splits(classes.to_numpy()), np.unique(classes.to_numpy())
    with progress(f"Learning '{target}' from {counted(features.height, 'row')}") as step:
        step(0, len(splits) + 1)
        jobs = (delayed(_held_out)(recipe, features, classes, *split, every_class) for split in splits)
        is_large = features.height * features.width >= CELLS_WORTH_A_PROCESS
        workers = max(1, min(len(splits), cpu_count())) if is_large else 1
        # The folds start now, beside the main fit. No data goes to temporary files.
        folds = Parallel(workers, return_as="generator", max_nbytes=None)(jobs)
        estimator, columns = recipe.fit(features, classes)
        held_out = np.full((len(classes), len(estimator.classes_)), np.nan)
        for done, (_, test) in enumerate(splits, 1):
            step(done, len(splits) + 1)
            held_out[test] = next(folds)
        list(folds)
    estimator.set_units(units)
    if ground is None:
        estimator.save(output)
    elif isinstance(estimator, NeuruleClassifier):
        write_text(output, ground.text(estimator.statements(), output))
    else:
        save_model(output, estimator.model_, lambda *file: ground.text(estimator.statements(*file), output))

    rows, inputs = counted(features.height, "row"), counted(len(columns), "column")
    show(f"Learned '{target}' from {rows} and {inputs} by the {recipe.method} method.")
    if recipe.select:
        show(f"Selected: {', '.join(columns)}.")
    if recipe.folds:
        report_accuracy(classes.to_numpy(), held_out, estimator.classes_, len(splits))
    if ground:
        report_written_rules(
            ground.verdicts(target, labelled.to_numpy()), classes, held_out, estimator.classes_
        )
    if isinstance(estimator, NeuruleClassifier):
        report_neurules(estimator, classes, labelled.arg_true().to_numpy())
    if ground is None:
        is_list = isinstance(estimator, NeuruleClassifier)
        report_questions(estimator.system_ if is_list else load(output), features[columns])
    if not isinstance(estimator, NeuruleClassifier):
        from neurules.learning.model_report import report_model

        report_model(estimator, features[columns], classes, held_out=held_out)
    say(f"Wrote {output}.")


def _features(frame: pl.DataFrame, target: str, ignore: Sequence[str], keep: Sequence[str]) -> pl.DataFrame:
    ignored, kept = ({find_column(frame, name) for name in names} for names in (ignore, keep))
    if target in ignored:
        raise DataError(f"'{target}' is the target, so it cannot be ignored.")
    features = pl.DataFrame([column for column in frame if column.name not in {target, *ignored}])
    variables, cases = describe(features) if features.width else ((), np.empty((0, 0)))
    named = [features.columns[i] for i in identifiers(variables, cases)]
    if named := [name for name in named if name not in kept]:
        what = "it looks like an identifier" if len(named) == 1 else "they look like identifiers"
        say(f"Left out {listing(map(repr, named))}, as {what}. --keep COLUMN uses one all the same.")
    if len(named) == features.width:
        raise DataError(f"No column is left to learn '{target}' from.")
    for every, common in zip(variables, without_rare_values(variables, cases)[0], strict=True):
        if every.name not in named and (rare := len(every.choices) - len(common.choices)):
            say(f"{rare:,} rare values of '{every.name}' are not listed, as they could single a person out.")
    return features[[name for name in features.columns if name not in named]]


def _checked_classes(classes: pl.Series) -> pl.Series:
    count = classes.n_unique()
    are_numbers = classes.str.replace(",", ".").cast(pl.Float64, strict=False).null_count() == 0
    if count > max(ALWAYS_FEW_CLASSES, len(classes) / 2) or (are_numbers and count > MOST_NUMBERED_CLASSES):
        raise DataError(
            f"'{classes.name}' has {count:,} different values in {len(classes):,} rows, so it looks like a "
            "measurement or an identifier. The target must name classes: group its values into a few first."
        )
    if count == 1:
        say(f"Every row has the same '{classes.name}', so the base will always give '{classes[0]}'.")
    return classes


def _held_out(
    recipe: Recipe,
    features: pl.DataFrame,
    classes: pl.Series,
    train: Rows,
    test: Rows,
    every_class: NDArray[Any],
) -> NDArray[np.float64]:
    """(test rows, classes): probabilities from a fit that did not see them. NaN if there can be none."""
    try:
        estimator, columns = recipe.fit(features[train], classes[train])
    except DataError:  # the whole table could be fitted, so this part of it is just too small
        return np.full((len(test), len(every_class)), np.nan)
    chances = np.zeros((len(test), len(every_class)))
    chances[:, np.searchsorted(every_class, estimator.classes_)] = estimator.predict_proba(
        features[columns][test]
    )
    return chances

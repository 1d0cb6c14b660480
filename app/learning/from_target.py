"""`neurules learn --target`: from a table to a rule file, with an estimate of how well it will do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray

from neurules import learners
from neurules.console import progress, say, show
from neurules.kb.errors import DataError, counted
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.words import Spellings
from neurules.learners.models.archive import save_model
from neurules.learners.models.stain import stain_comments
from neurules.learners.neurule.classifier import METHODS, NeuruleClassifier
from neurules.learners.neurule.operating import rarest_of
from neurules.learning.columns import Roles, features_of
from neurules.learning.folds import Rows, folds_of
from neurules.learning.groundwork import Groundwork
from neurules.learning.report import report_accuracy, report_neurules, report_questions, report_written_rules
from neurules.loading import load
from neurules.tables.options import TableOptions
from neurules.tables.reading import find_column, read_for_learning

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
    recall: float | None = None
    directions: Mapping[str, int] = field(default_factory=dict)  # of the second class, by column

    def estimator(self, columns: Sequence[str] = ()) -> Any:
        if self.method in METHODS:
            weight = "balanced" if self.balanced else None
            return NeuruleClassifier(
                self.method,
                max_conditions=self.max_conditions,
                class_weight=weight,
                recall=self.recall,
                monotonic={name: way for name, way in self.directions.items() if name in columns},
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
        return self.estimator(columns).fit(features[columns], classes), columns


def learn_target(
    data: Path, options: TableOptions, roles: Roles, recipe: Recipe, output: Path, on: Path | None = None
) -> None:
    ground, target = Groundwork(on, for_neurules=recipe.method in METHODS) if on else None, roles.target
    texts = [*roles.ignore, *filter(None, [roles.group])]
    if ground:
        refuse_to_replace(output, force=True, inputs=ground.base.files)
        ground.check_learnable(target := Spellings(ground.base.declarations).find(target) or target)
        frame, units, notes = ground.read(data, options, [target], [target], texts)
        ignore = [name for name in roles.ignore if Spellings(frame.columns).find(name)]
        roles = replace(roles, ignore=ignore, keep=[*roles.keep, *filter(ground.works_out, frame.columns)])
    else:
        frame, units, notes = read_for_learning(data, options, named=[target], ignored=texts)
    for note in notes:
        say(note)
    target = find_column(frame, target)
    labelled = frame[target].is_not_null()
    if not labelled.any():
        raise DataError(f"{data}: the column '{target}' is empty, so there is nothing to learn.")
    classes = _checked_classes(frame[target].drop_nulls())
    features, apart = features_of(frame.filter(labelled), replace(roles, target=target))
    if not labelled.all():
        say(f"Left out {counted(frame.height - features.height, 'row')} with no '{target}'.")
    every_class, counts = np.unique(classes.to_numpy(), return_counts=True)
    recipe = _directed(recipe, features, every_class.tolist(), counts)
    splits = folds_of(classes.to_numpy(), recipe.folds, recipe.seed, apart)
    with progress(f"Learning '{target}' from {counted(features.height, 'row')}") as step:
        step(0, len(splits) + 1)
        jobs = (delayed(_held_out)(recipe, features, classes, *split, every_class) for split in splits)
        is_large = features.height * features.width >= CELLS_WORTH_A_PROCESS
        workers = max(1, min(len(splits), cpu_count())) if is_large else 1
        # The folds start now, beside the main fit. No data goes to temporary files.
        folds = Parallel(workers, return_as="generator", max_nbytes=None)(jobs)
        estimator, columns = recipe.fit(features, classes)
        held_out, chosen = np.full((len(classes), len(every_class)), np.nan), np.full(len(classes), -1)
        for done, (_, test) in enumerate(splits, 1):
            step(done, len(splits) + 1)
            held_out[test], chosen[test] = next(folds)
        list(folds)
    estimator.set_units(units)
    estimator.comments_ = stain_comments(frame.filter(labelled))  # --select may have dropped the colours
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
        how = f"in {len(splits)} folds" + " forward in time" * (apart.times is not None)
        report_accuracy(classes.to_numpy(), chosen, held_out, every_class, how)
    if ground:
        report_written_rules(ground.verdicts(target, labelled.to_numpy()), classes, chosen, every_class)
    if isinstance(estimator, NeuruleClassifier):
        report_neurules(estimator, classes, labelled.arg_true().to_numpy())
    if ground is None:
        is_list = isinstance(estimator, NeuruleClassifier)
        report_questions(estimator.system_ if is_list else load(output), features[columns])
    if not isinstance(estimator, NeuruleClassifier):
        from neurules.learning.model_report import report_model

        report_model(estimator, features[columns], classes, held_out=held_out)
    say(f"Wrote {output}.")


def _directed(recipe: Recipe, features: pl.DataFrame, classes: list[str], counts: NDArray[Any]) -> Recipe:
    """The options speak of a class like `yes`, or else of the rarer, and the estimator of the second."""
    if not recipe.directions:
        return recipe
    named = [code for code, text in enumerate(classes) if text.casefold() in ("yes", "true", "1")]
    meant = named[0] if named else rarest_of(counts)
    say(f"--rises and --falls speak of the risk of '{classes[meant]}'.")
    ways = {find_column(features, name): way * (2 * meant - 1) for name, way in recipe.directions.items()}
    return replace(recipe, directions=ways if len(classes) <= 2 else dict.fromkeys(ways, 1))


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
) -> tuple[NDArray[np.float64] | float, Rows | int]:
    """From a fit that did not see these rows: their probabilities, and each one's class. Or NaN and -1."""
    try:
        estimator, columns = recipe.fit(features[train], classes[train])
    except DataError:  # the whole table could be fitted, so this part of it is just too small
        return np.nan, -1
    chances, cases = np.zeros((len(test), len(every_class))), features[columns][test]
    chances[:, np.searchsorted(every_class, estimator.classes_)] = estimator.predict_proba(cases)
    if not isinstance(estimator, NeuruleClassifier):
        return chances, chances.argmax(axis=1)
    return chances, np.searchsorted(every_class, estimator.predict(cases))

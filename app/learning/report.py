"""What `neurules learn` says of the base that it wrote."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.console import say, show
from neurules.engine.system import System
from neurules.kb.errors import counted, listing
from neurules.kb.statements import Variable
from neurules.learners.neurule.classifier import NeuruleClassifier
from neurules.rates import rare_classes, rates_text

LARGEST_MATRIX = 25
WIDEST_MATRIX = 100
CONFUSIONS_LISTED = 10
CONSULTATIONS = 200
MANY_CATEGORIES = 100
POOR_FIT = 0.05
ROWS_LISTED = 200


def report_accuracy(
    truth: NDArray[Any],
    chosen: NDArray[np.intp],
    held_out: NDArray[np.float64],
    classes: NDArray[Any],
    how: str,
) -> None:
    """`chosen` has each row's class by a fit that did not see it, or -1.

    `held_out` has their probabilities.
    """
    scored = chosen >= 0 if (chosen >= 0).any() else chosen < 0
    actual, chosen, held_out = np.searchsorted(classes, truth)[scored], chosen[scored], held_out[scored]
    counts = np.bincount(actual, minlength=len(classes))
    majority = f"the majority class, '{classes[counts.argmax()]}', gives {counts.max() / len(actual):.1%}"
    if chosen.max() < 0:
        show(f"\nAccuracy: there are too few rows to cross-validate; {majority}.")
        return
    confusion = np.zeros((len(classes), len(classes)), dtype=np.intp)
    np.add.at(confusion, (actual, chosen), 1)
    show(f"\nAccuracy: {confusion.trace() / len(actual):.1%}, cross-validated {how}; {majority}.")
    wins, losses = (
        ((chosen == actual) & (actual != counts.argmax())).sum(),
        counts.max() - confusion[counts.argmax(), counts.argmax()],
    )
    if np.count_nonzero(counts) > 1 and wins - losses <= np.sqrt(wins + losses):
        show(
            "By accuracy, that is no better than the majority."
            + " For a rare class, judge by what follows." * bool(rare_classes(counts))
        )
    for code in rare_classes(counts):
        show(f"'{classes[code]}' is rare: {rates_text(actual == code, chosen == code, held_out[:, code])}.")
    names = [" ".join(str(name).split()) for name in classes]
    show("\n".join(["", *(_matrix if len(names) <= LARGEST_MATRIX else _confusions)(confusion, names), ""]))


def report_written_rules(
    written: NDArray[Any], truth: pl.Series, chosen: NDArray[np.intp], classes: NDArray[Any]
) -> None:
    """`written` has what a base's own rules for the target conclude, or None.

    They go before what is learned.
    """
    if not (decided := np.not_equal(written, None)).any():  # type: ignore[call-overload]
        return
    right = written == truth.to_numpy()
    rows = f"{counted(int(decided.sum()), 'row')}, {right.sum():,} rightly"
    show(f"The base's own rules for '{truth.name}' go first. They decide {rows}.")
    if chosen.min() >= 0:
        learned = classes[chosen] == truth.to_numpy()
        show(f"With them, the accuracy of the whole file is {np.where(decided, right, learned).mean():.1%}.")
        if learned[decided].sum() > right.sum():
            say("What was learned does better on those rows. Correct them first, with neurules revise.")
    show()


def _matrix(confusion: NDArray[np.intp], names: Sequence[str]) -> list[str]:
    """The columns are numbered when their names would not fit."""
    heads, sides = list(names), list(names)
    if sum(len(name) + 2 for name in names) + max(map(len, names)) > WIDEST_MATRIX:
        heads = [str(number) for number in range(1, len(names) + 1)]
        sides = [f"{head:>2} {name}" for head, name in zip(heads, names, strict=True)]
    grid = [heads, *([f"{count:,}" if count else "." for count in row] for row in confusion.tolist())]
    widths = [max(map(len, column)) + 1 + (heads == sides) for column in zip(*grid, strict=True)]
    side = max(map(len, sides))
    lines = [
        f"  {name:{side}}{''.join(map(str.rjust, row, widths))}"
        for name, row in zip(["", *sides], grid, strict=True)
    ]
    return ["Confusion matrix (a row for each actual class, a column for each predicted one):", *lines]


def _confusions(confusion: NDArray[np.intp], names: Sequence[str]) -> list[str]:
    errors = confusion - np.diag(confusion.diagonal())
    worst = (
        divmod(int(flat), len(names))
        for flat in np.argsort(-errors, axis=None, kind="stable")[:CONFUSIONS_LISTED]
    )
    lines = [f"  {errors[a, b]:,} of '{names[a]}' taken for '{names[b]}'" for a, b in worst if errors[a, b]]
    return [
        f"The commonest errors in the confusion matrix of {len(names):,} classes:",
        *(lines or ["  none"]),
    ]


def report_neurules(estimator: NeuruleClassifier, classes: pl.Series, positions: NDArray[Any]) -> None:
    """`positions` holds the place in the table of each training row."""
    rows = counted(len(classes), "training row")
    unfitted, system = estimator.unfitted_rows_, estimator.system_
    size = f"{counted(estimator.n_rules_, 'neurule')} with {counted(estimator.n_conditions_, 'condition')}"
    show(f"Size: {size}, right on {len(classes) - len(unfitted):,} of the {rows}.")
    output = system.base.declarations[system.outputs[0]]
    if isinstance(output, Variable) and (
        rest := sorted(set(estimator.classes_.tolist()) - set(output.choices))
    ):
        say(f"No rule gives {listing(map(repr, rest))}: the table has too little ground for one.")
    if len(system.outputs) > 1:
        say("No rule can fire, so the risk is an output too. --recall or --balanced draws a line.")
    if len(unfitted) > POOR_FIT * len(classes):
        _say_wide_categories(estimator)
    if estimator.method == "closeness" and len(unfitted):
        say_unfitted("The rules", positions[unfitted])


def _say_wide_categories(estimator: NeuruleClassifier) -> None:
    for variable in estimator.inputs_:
        if len(variable.choices) > MANY_CATEGORIES:
            say(
                f"'{variable.name}' has {len(variable.choices):,} categories, and a condition tests one, "
                "so the rules can use only the most telling. If the column matters, group its values first."
            )


def say_unfitted(subject: str, positions: NDArray[Any]) -> None:
    numbers = [str(position + 1) for position in positions[:ROWS_LISTED].tolist()]
    numbers += ["..."] * (len(positions) > ROWS_LISTED)
    say(
        f"{subject} could not fit {counted(len(positions), 'contradictory row')}: {', '.join(numbers)} "
        "(row 1 is the first below the header). The conditions cannot tell such a row from another class."
    )


def report_questions(system: System, features: pl.DataFrame) -> None:
    """Consults the base on rows spread through the table, answering from their cells."""
    rows = np.unique(np.linspace(0, features.height - 1, CONSULTATIONS).astype(np.intp))
    asked = 0
    for case in features[rows].iter_rows(named=True):
        talk = system.consult()
        while question := talk.next_question():
            talk.answer(question.variable, case[question.variable])
            asked += 1
    read = counted(len(system.schema.read_slots), "input")
    show(f"Questions: a mean of {asked / len(rows):.1f} a consultation, of the {read} that the rules read.")

"""What `learn` says of a probability model: its scores, its reliability, and what its file gives away."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.table import Table
from rich.text import Text

from neurules.console import say, show
from neurules.kb.errors import listing, printable
from neurules.learners.estimators import read_target
from neurules.learners.models.classifier import ModelClassifier
from neurules.learners.models.layout import Floats
from neurules.learners.models.posterior import brier_score

BINS = 10
PLOT_WIDTH = 31


def report_model(estimator: ModelClassifier, X: Any, y: Any, held_out: Floats | None = None) -> None:
    """`held_out` holds cross-validated probabilities, (rows, classes), with NaN in rows that have none."""
    truth = np.eye(len(estimator.classes_))[read_target(y, len(X), ()).codes]
    scored = np.zeros(len(truth), bool) if held_out is None else ~np.isnan(held_out).any(axis=1)
    if held_out is not None and scored.any():
        _show_scores(held_out[scored], truth[scored], estimator.model_.classes)
    _say_what_is_kept(estimator)


def reliability(probabilities: Floats, truth: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
    """For each tenth of probability: its count of forecasts, their mean, and the share that came true."""
    bins = np.minimum((probabilities.ravel() * BINS).astype(np.intp), BINS - 1)
    counts = np.bincount(bins, minlength=BINS)
    said, happened = (
        np.bincount(bins, part.ravel(), BINS) / np.maximum(counts, 1) for part in (probabilities, truth)
    )
    return counts, said, happened


def _show_scores(probabilities: Floats, truth: Floats, classes: tuple[str, ...]) -> None:
    log_loss = -np.log(np.maximum((probabilities * truth).sum(axis=1), 1e-15)).mean()
    show(
        f"\nBrier score {brier_score(probabilities, truth):.3f} on held-out rows (0 is perfect; class shares "
        f"alone give {brier_score(truth.mean(axis=0), truth):.3f}). Log loss {log_loss:.3f}."
    )
    subject = "all classes together"
    if len(classes) == 2:  # the plot of one is the mirror image of the other's
        rarer = int(truth.sum(axis=0).argmin())
        probabilities, truth, subject = probabilities[:, rarer], truth[:, rarer], printable(classes[rarer])
    show(f"\nReliability, for {subject}: a well calibrated model has each o on its |")
    plot = Table(box=None, header_style="bold")
    for heading in ("said", "happened", "forecasts"):
        plot.add_column(heading, justify="right")
    plot.add_column("0" + "0.5".center(PLOT_WIDTH - 2) + "1", no_wrap=True)
    for count, said, happened in zip(*reliability(probabilities, truth), strict=True):
        if count:
            plot.add_row(f"{said:.2f}", f"{happened:.2f}", f"{count:,}", _line(said, happened))
    show(plot)


def _line(said: float, happened: float) -> Text:
    marks = [("." if place % 3 == 0 else " ", "dim") for place in range(PLOT_WIDTH)]
    marks[round(said * (PLOT_WIDTH - 1))] = ("|", "")
    marks[round(happened * (PLOT_WIDTH - 1))] = ("o", "bold cyan")
    return Text.assemble(*marks)


def _say_what_is_kept(estimator: ModelClassifier) -> None:
    unused = [
        variable.name for index, variable in enumerate(estimator.inputs_) if index not in estimator.used_
    ]
    if unused:
        say(f"Left out, as they are constant or name rows: {listing(unused)}.")
    if texts := [estimator.inputs_[at].name for at in estimator.used_ if estimator.inputs_[at].choices]:
        say(f"Both files list the values of {listing(texts)}. If one names people, use --ignore.")
    if scarce := estimator.model_.unlearned:
        say(
            f"Too few rows to learn without giving them away: {listing(map(repr, scarce))}. "
            "Each gets its share of the rows as its probability. --method adf-point learns from any number, "
            "but keeps the rows."
        )
    kept = estimator.model_.rows_kept
    if not kept:
        say("The .npz file keeps no training rows.")
        return
    which = "all" if kept == estimator.n_rows_ else "a sample of the"
    say(
        f"The .npz file keeps the inputs and the class of {which} {estimator.n_rows_:,} training rows, "
        "so only you can read it. Share it as you would share the data, or use --method adf, which "
        "keeps none."
    )

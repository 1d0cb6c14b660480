"""The Anderson models against the true posterior, and against calibrated peers.

python -m benchmarks.probabilities DATA_FOLDER [--timed-only]
"""

from __future__ import annotations

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.datasets import read_table
from benchmarks.report import print_table
from neurules.learners import ADFClassifier
from neurules.learners.models.posterior import brier_score

TABLES = ("heart", "breast", "ionosphere", "diabetes", "segment", "magic")
OTHER_TABLES = ("credit", "vote", "dermatology", "car", "yeast", "steel-faults")
RARE_TABLES = ("machines", "machines with formulas", "mammography", "oil-spill")
MOST_ROWS = 3000
SEEDS = 20
HIDDEN_SHARE = 0.3

# The paper's examples: the rows, and each normal component's prior, mean, covariance and class.
EXAMPLES: dict[str, tuple[int, list[tuple[float, Any, Any, int]]]] = {
    "5.1": (120, [(0.5, [0, 0], np.eye(2), 1), (0.25, [-3, 0], np.eye(2), 2), (0.25, [3, 0], np.eye(2), 2)]),
    "5.3": (500, [(0.6, [0, 0], np.eye(2), 1), (0.4, [0, 2], [[4, 1], [1, 1]], 2)]),
}


def prepared(estimator: Any) -> Any:
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), estimator)


FOREST = "calibrated random forest"
MODELS: dict[str, Callable[[], Any]] = {
    "ADF local (default)": ADFClassifier,
    FOREST: lambda: prepared(CalibratedClassifierCV(RandomForestClassifier(random_state=0))),
    "Platt-scaled SVC": lambda: prepared(CalibratedClassifierCV(SVC(), ensemble=False)),
    "gradient boosting": lambda: HistGradientBoostingClassifier(random_state=0),
    "logistic regression": lambda: prepared(LogisticRegression(max_iter=1000)),
    "ADF point": lambda: ADFClassifier("point"),
    "ADF series": lambda: ADFClassifier("series"),
}


def draw(example: str, rows: int, random: np.random.Generator) -> tuple[Any, Any, Any]:
    """Points, their classes, and the true probability of class 1."""
    priors, means, covariances, classes = zip(*EXAMPLES[example][1], strict=True)
    normals = [multivariate_normal(*pair) for pair in zip(means, covariances, strict=True)]
    component = random.choice(len(priors), rows, p=priors)
    points = np.array([normal.rvs(rows, random_state=random) for normal in normals])[
        component, np.arange(rows)
    ]
    densities = np.array([prior * normal.pdf(points) for prior, normal in zip(priors, normals, strict=True)])
    return points, np.array(classes)[component], densities[0] / densities.sum(axis=0)


def rms_error(estimator: Any, example: str) -> float:
    errors = []
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        points, classes, _ = draw(example, EXAMPLES[example][0], random)
        fresh, _, truth = draw(example, 1000, random)
        errors.append(
            np.sqrt(np.mean((estimator.fit(points, classes).predict_proba(fresh)[:, 0] - truth) ** 2))
        )
    return float(np.mean(errors))


def true_posterior() -> None:
    estimators = {
        "local (default)": ADFClassifier(),
        "point": ADFClassifier("point"),
        "point, W by errors": ADFClassifier("point", criterion="errors"),
        "series": ADFClassifier("series", degree=2),
        "series-smoothing": ADFClassifier("series-smoothing", degree=2),
        "Platt-scaled SVC": MODELS["Platt-scaled SVC"](),
    }
    rows = [[name, *(f"{rms_error(one, key):.3f}" for key in EXAMPLES)] for name, one in estimators.items()]
    print_table(f"RMS error against the true posterior, {SEEDS} seeds", ["method", *EXAMPLES], rows)


def cross_validate(name: str, folder: str, table: str, hidden: float = 0.0) -> tuple[float, float, float]:
    """Brier score, log loss and seconds a fit. `hidden` is the share of test cells made unknown."""
    X, y = read_table(folder, table)
    if len(X) > MOST_ROWS:
        X = X.sample(MOST_ROWS, random_state=0)
        y = y[X.index]
    tested = X.mask(np.random.default_rng(0).random(X.shape) < hidden)
    if not name.startswith("ADF"):
        X = pd.get_dummies(X, dtype=float)
        tested = pd.get_dummies(tested, dtype=float).reindex(columns=X.columns, fill_value=0.0)
    truth = pd.get_dummies(y, dtype=float).to_numpy()
    found, seconds = np.zeros(truth.shape), []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        start = time.process_time()
        model = MODELS[name]().fit(X.iloc[train], y.iloc[train])
        seconds.append(time.process_time() - start)
        found[test] = model.predict_proba(tested.iloc[test])
    return float(brier_score(found, truth)), log_loss(y, found), float(np.mean(seconds))


def real_tables(
    title: str, folder: str, tables: Sequence[str], names: Sequence[str], hidden: float = 0.0
) -> None:
    rows = []
    for name in names:
        scores = np.array([cross_validate(name, folder, table, hidden) for table in tables])
        brier, loss, seconds = scores.mean(axis=0)
        rows.append(
            [
                name,
                *(f"{score:.3f}" for score in scores[:, 0]),
                f"{brier:.4f}",
                f"{loss:.3f}",
                f"{seconds:.3f}",
            ]
        )
    print_table(title, ["model", *tables, "mean", "log loss", "fit, s"], rows)


def rare_classes(folder: str, names: Sequence[str]) -> None:
    """The formulas are those of an engineer's rules for the machines, which `learn --on` adds as columns."""
    rows = [[name] for name in names]
    for table in RARE_TABLES:
        X, y = read_table(folder, table.split()[0])
        if table.endswith("formulas"):
            X = X.assign(gap=X.process - X.air, power=X.torque * X.speed * 0.10472, strain=X.wear * X.torque)
        is_rare, folds = y == y.value_counts().idxmin(), StratifiedKFold(3, shuffle=True, random_state=0)
        for name, row in zip(names, rows, strict=True):
            cases = X if name.startswith("ADF") else pd.get_dummies(X, dtype=float)
            found = cross_val_predict(MODELS[name](), cases, is_rare, cv=folds, method="predict_proba")
            row.append(f"{average_precision_score(is_rare, found[:, 1]):.3f}")
    print_table("Average precision for the rare class, 3 folds", ["model", *RARE_TABLES], rows)


def growth(folder: str) -> None:
    """The larger table is ten copies of magic, each cell moved by noise of a tenth of its deviation."""
    X, y = read_table(folder, "magic")
    random = np.random.default_rng(0)
    cases, classes = X.to_numpy(), y.to_numpy(str)

    def jittered(rows: Any) -> Any:
        return rows + random.normal(size=rows.shape) * cases.std(axis=0) / 10

    queries = jittered(cases[random.permutation(len(cases))[:2000]])
    rows = []
    for copies in (1, 10):
        grown = jittered(np.tile(cases, (copies, 1)))
        tracemalloc.start()
        start = time.process_time()
        model = ADFClassifier().fit(grown, np.tile(classes, copies))
        fit = time.process_time() - start
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times = []
        for _ in range(4):
            start = time.process_time()
            model.predict_proba(queries)
            times.append((time.process_time() - start) / len(queries))
        rows.append([f"{len(grown):,}", f"{fit:.2f}", f"{peak / 2**20:.0f}", f"{min(times) * 1e6:.0f}"])
    print_table("Growth", ["training rows", "fit, s", "peak of fit, MB", "microseconds a prediction"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--timed-only", action="store_true", help="only the default, the forest and growth")
    arguments = parser.parse_args()
    folder, names = arguments.folder, list(MODELS)
    warnings.filterwarnings("ignore", "The least populated class")
    with threadpool_limits(1):
        real_tables("Brier score, 5 folds", folder, TABLES, names[:2] if arguments.timed_only else names)
        growth(folder)
        if not arguments.timed_only:
            true_posterior()
            rare_classes(folder, [names[0], "gradient boosting"])
            real_tables("Tables that no default was chosen on", folder, OTHER_TABLES, names[:2])
            real_tables("With 30% of test cells unknown", folder, TABLES, names[:2], HIDDEN_SHARE)


if __name__ == "__main__":
    main()

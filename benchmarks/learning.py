"""Learned neurules against RIPPER, a pruned tree, logistic regression and gradient boosting.

Run as `python -m benchmarks.learning DATA_FOLDER`. Times are CPU seconds on one thread.
"""

from __future__ import annotations

import argparse
import resource
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import neurules
from benchmarks.datasets import as_numbers, read_table
from benchmarks.report import print_table
from neurules.learners import NeuruleClassifier

MAIN_TABLES = [
    "car",
    "tic-tac-toe",
    "nursery",
    "mushroom",
    "vote",
    "soybean",
    "dermatology",
    "heart",
    "breast",
    "credit",
    "diabetes",
    "hypothyroid",
    "segment",
]
OTHER_TABLES = ["ionosphere", "yeast", "digit-389", "steel-faults", "magic"]
BUNDLED_TABLES = ["iris", "wine", "breast_cancer", "digits"]
MOST_OTHER_ROWS = 3000

Table = tuple[pd.DataFrame, pd.Series]


class Ripper:
    """wittgenstein's RIPPER is for two classes. This orders one rule set a class, the rarest first."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Ripper:
        import wittgenstein

        *classes, self.default = y.value_counts().index[::-1]
        self.rule_sets = []
        for name in classes:
            rule_set = wittgenstein.RIPPER(random_state=0)
            rule_set.fit(X, y == name, pos_class=True)
            self.rule_sets.append((name, rule_set))
            X, y = X[y != name], y[y != name]
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        classes = np.full(len(X), self.default, dtype=object)
        for name, rule_set in reversed(self.rule_sets):
            classes[np.array(rule_set.predict(X), dtype=bool)] = name
        return classes


def filled(features: pd.DataFrame) -> pd.DataFrame:
    """For RIPPER: a missing category is a category, and a missing number is the median."""
    features = features.dropna(axis="columns", how="all")
    return features.fillna(features.median(numeric_only=True)).fillna("missing")


def leaf_depths(search: GridSearchCV) -> int:
    """A tree read as rules has a condition for each step from the root to each leaf."""
    tree = search.best_estimator_.tree_
    return int((tree.compute_node_depths() - 1)[tree.children_left < 0].sum())


class Learner(NamedTuple):
    make: Callable[[], Any]
    prepare: Callable[[pd.DataFrame], pd.DataFrame]
    conditions: Callable[[Any], int]


LEARNERS = {
    "neurules": Learner(NeuruleClassifier, pd.DataFrame.copy, lambda fitted: fitted.n_conditions_),
    "RIPPER": Learner(
        Ripper,
        filled,
        lambda fitted: sum(len(r.conds) for _, s in fitted.rule_sets for r in s.ruleset_.rules),
    ),
    "pruned tree": Learner(
        lambda: GridSearchCV(
            DecisionTreeClassifier(random_state=0),
            {"ccp_alpha": [0.03, 0.01, 0.003, 0.001, 0.0003, 0]},
            cv=StratifiedKFold(3, shuffle=True, random_state=0),
        ),
        as_numbers,
        leaf_depths,
    ),
    "logistic regression": Learner(
        lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        as_numbers,
        lambda fitted: fitted[-1].coef_.size,
    ),
    "gradient boosting": Learner(
        lambda: HistGradientBoostingClassifier(early_stopping=False, l2_regularization=1, random_state=0),
        as_numbers,
        lambda fitted: sum(len(tree.nodes) // 2 for trees in fitted._predictors for tree in trees),
    ),
    "closeness": Learner(
        lambda: NeuruleClassifier("closeness"), pd.DataFrame.copy, lambda fitted: fitted.n_conditions_
    ),
}


def measure(learner: Learner, table: Table) -> Any:
    """The mean accuracy in percent, conditions and fit time over five folds."""
    X, y = learner.prepare(table[0]), table[1]
    results = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        start = time.process_time()
        fitted = learner.make().fit(X.iloc[train], y.iloc[train])
        seconds = time.process_time() - start
        right = fitted.predict(X.iloc[test]) == y.iloc[test].to_numpy()
        results.append((100 * right.mean(), learner.conditions(fitted), seconds))
    return np.mean(results, axis=0)


def compare(title: str, tables: dict[str, Table], names: Sequence[str]) -> None:
    results = np.array([[measure(LEARNERS[name], table) for name in names] for table in tables.values()])
    lines = zip([*tables, "**mean**"], [*results, results.mean(axis=0)], strict=True)
    rows = [[label, *(f"{right:.1f} ({size:,.0f})" for right, size, _ in line)] for label, line in lines]
    seconds = results.sum(axis=0)[:, 2]
    rows.append(["one fit of each table, s", *(f"{total:.2f}" for total in seconds)])
    rows.append(["time against neurules", *(f"{total / seconds[0]:.1f}x" for total in seconds)])
    print_table(f"{title}: accuracy in percent (conditions)", ["table", *names], rows)


def _rare_figures(X: pd.DataFrame, y: pd.Series) -> list[Any]:
    """Average precision of the file and of boosting; then balanced accuracy and size, against L1 logistic."""
    numbers, found = as_numbers(X), []
    for train, test in RepeatedStratifiedKFold(n_splits=3, n_repeats=3, random_state=0).split(X, y):
        fitted, truth = NeuruleClassifier().fit(X.iloc[train], y.iloc[train].rename("y")), y.iloc[test]
        risks = neurules.loads(fitted.to_rules()).infer_batch(X.iloc[test]).probabilities("y")
        balanced = neurules.loads(fitted.set_params(class_weight="balanced").to_rules())
        sparse = LogisticRegression(C=0.1, l1_ratio=1, solver="liblinear", class_weight="balanced")
        peers = LEARNERS["gradient boosting"].make(), make_pipeline(StandardScaler(), sparse)
        boosting, logistic = (peer.fit(numbers.iloc[train], y.iloc[train]) for peer in peers)
        found.append(
            [
                average_precision_score(truth, np.nan_to_num(risks[True]) if risks else np.zeros(len(test))),
                average_precision_score(truth, boosting.predict_proba(numbers.iloc[test])[:, 1]),
                balanced_accuracy_score(truth, balanced.infer_batch(X.iloc[test])["y"].astype(bool)),
                fitted.n_conditions_,
                balanced_accuracy_score(truth, logistic.predict(numbers.iloc[test])),
                np.count_nonzero(sparse.coef_),
            ]
        )
    return list(np.mean(found, axis=0))


def rare(title: str, folder: str, classes: dict[str, int]) -> None:
    """`classes` has for each table the rank of the class to find, from the rarest."""
    figures = {}
    for name, rank in classes.items():
        X, y = read_table(folder, name)
        counts = y.value_counts().sort_index().sort_values(kind="stable")
        is_rare = y == counts.index[rank]
        figures[f"{name}, {counts.index[rank]} ({is_rare.mean():.1%})"] = _rare_figures(X, is_rare)
    figures["**mean**"] = list(np.mean([*figures.values()], axis=0))
    headings = [
        "table, class",
        "average precision: neurules",
        "boosting",
        "balanced accuracy: neurules",
        "L1 logistic",
    ]
    rows = (
        [name, a, b, f"{c:.3f} ({d:.0f})", f"{e:.3f} ({f:.0f})"]
        for name, (a, b, c, d, e, f) in figures.items()
    )
    print_table(title, headings, rows)


def other_tables(folder: str) -> dict[str, Table]:
    tables = {name: read_table(folder, name) for name in OTHER_TABLES}
    for name in BUNDLED_TABLES:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        tables[name] = X, y.astype(str)
    for name, (X, y) in tables.items():
        if len(X) > 2 * MOST_OTHER_ROWS:
            rows = X.sample(MOST_OTHER_ROWS, random_state=0).index
            tables[name] = X.loc[rows], y.loc[rows]
    return tables


def fit_copies(folder: str, copies: int) -> tuple[int, float, float]:
    """Rows, seconds and peak megabytes for copies of magic, with noise so that no two rows are equal."""
    X, y = read_table(folder, "magic")
    numbers = np.tile(X.to_numpy(), (copies, 1))
    numbers += np.random.default_rng(0).normal(0, 0.02, numbers.shape) * numbers.std(axis=0)
    with threadpool_limits(1):
        start = time.process_time()
        NeuruleClassifier().fit(numbers, np.tile(y.to_numpy(), copies))
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return len(numbers), seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def scaling(folder: str) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        results = list(processes.map(fit_copies, [folder] * 2, [1, 10]))
    print_table(
        "Ten times the rows",
        ["rows of 10 numbers", "fit, s", "against the first", "peak memory, MB"],
        [
            [f"{rows:,}", f"{took:.2f}", f"{took / results[0][1]:.1f}x", f"{peak:,.0f}"]
            for rows, took, peak in results
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--timed", action="store_true", help="only RIPPER on the main tables, and scaling")
    parser.add_argument("--no-peers", action="store_true", help="only the default learner")
    parser.add_argument("--closeness", action="store_true", help="add the published method, which is slow")
    parser.add_argument("--rare", action="store_true", help="only the rare classes")
    options = parser.parse_args()
    names = [name for name in LEARNERS if name != "closeness" or options.closeness]
    names = names[:1] if options.no_peers else names[:2] if options.timed else names
    with threadpool_limits(1), warnings.catch_warnings(record=True):  # of rare classes and empty rule sets
        rare("Rare classes", options.folder, {"machines": 0, "mammography": 0, "oil-spill": 0})
        rare(
            "Rare classes, kept out of all tuning", options.folder, {"yeast": 5, "steel-faults": 0, "car": 1}
        )
        if options.rare:
            return
        scaling(options.folder)
        compare("Thirteen tables", {name: read_table(options.folder, name) for name in MAIN_TABLES}, names)
        if not options.timed:
            compare("Nine other tables", other_tables(options.folder), names)


if __name__ == "__main__":
    main()

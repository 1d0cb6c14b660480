"""How well `revise` corrects written rules.

Every figure is on cases that it did not see, from the written file.

python -m benchmarks.revision DATA_FOLDER [theories] [damaged] [large]

The folder has `tables/machines.csv`, and in `revision/` two theories and the promoter sequences.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

import neurules
from benchmarks.damage import damaged, labelled, results
from benchmarks.report import print_table
from benchmarks.workloads import KINDS, generate
from neurules.learners import RuleReviser

SEED = 100  # the defaults were chosen with lower seeds
FRESH_CASES = 5000


def _theory(rules: Path, table: Path, splitters: Iterable[Any], score: Any) -> list[str]:
    frame, text = pl.read_csv(table), rules.read_text("utf-8")
    X, y = frame[:, :-1], frame[:, -1]
    before, after, edits, seconds = [], [], [], []
    for splitter in splitters:
        rows, predicted = [], []
        for train, test in splitter.split(X, y):
            start = time.perf_counter()
            reviser = RuleReviser(text).fit(X[train], y[train])
            seconds.append(time.perf_counter() - start)
            edits.append(len(reviser.edits_))
            rows += test.tolist()
            predicted += neurules.loads(reviser.to_rules()).infer_batch(X[test])[y.name].tolist()
        truth = (y[rows] == "yes").to_list()
        before.append(score(truth, neurules.loads(text).infer_batch(X[rows])[y.name].tolist()))
        after.append(score(truth, predicted))
    return [
        f"{np.mean(before):.3f}",
        f"{np.mean(after):.3f}",
        f"{np.mean(edits):.1f}",
        f"{np.mean(seconds):.1f}",
    ]


def theories(folder: Path) -> Iterator[list[str]]:
    machines = folder / "revision/machines.rules", folder / "tables/machines.csv"
    promoters = folder / "revision/promoters.rules", folder / "revision/promoters.csv"
    folds = [StratifiedKFold(5, shuffle=True, random_state=SEED)]
    yield ["machines, F1 in 5 folds", *_theory(*machines, folds, f1_score)]
    folds = [StratifiedKFold(10, shuffle=True, random_state=SEED + repeat) for repeat in range(5)]
    yield ["promoters, accuracy in 5 times 10 folds", *_theory(*promoters, folds, accuracy_score)]
    draws = [StratifiedShuffleSplit(50, train_size=20, random_state=SEED)]
    yield ["promoters, accuracy from 20 cases, 50 times", *_theory(*promoters, draws, accuracy_score)]


def layered(size: int, faults: int, cases: int, kinds: Iterable[str], bases: int) -> Iterator[list[str]]:
    for kind in kinds:
        rows = []
        for seed in range(SEED, SEED + bases):
            sound = generate(kind, size, seed)
            text = damaged(sound, faults, seed).text()
            (X, y), (fresh, truth) = (
                labelled(sound, cases, 0.05, seed + 2),
                labelled(sound, FRESH_CASES, 0, seed + 3),
            )
            start = time.perf_counter()
            reviser = RuleReviser(text).fit(X, y)
            seconds = time.perf_counter() - start
            errors = (
                results(own, fresh, sound.outputs) != truth.to_numpy() for own in (text, reviser.to_rules())
            )
            rows.append([*(100 * wrong.any(axis=1).mean() for wrong in errors), len(reviser.edits_), seconds])
        mean, most = np.mean(rows, axis=0), np.max(rows, axis=0)
        figures = f"{mean[0]:.1f}%", f"{mean[1]:.2f}% ({most[1]:.1f}%)", f"{mean[2]:.1f} ({most[2]:.0f})"
        yield [f"{size:,} {kind}", str(faults), f"{cases:,}", *figures, f"{mean[3]:.1f} ({most[3]:.1f})"]


def main() -> None:
    folder, parts = Path(sys.argv[1]), sys.argv[2:] or ["theories", "damaged", "large"]
    headings = ["rules", "faults", "cases", "error before", "after (worst)", "edits (most)", "seconds (most)"]
    if "theories" in parts:
        print_table(
            "Written theories", ["theory", "as written", "revised", "edits", "seconds"], theories(folder)
        )
    if "damaged" in parts:
        rows = (row for faults in (5, 0) for row in layered(100, faults, 1000, KINDS, 10))
        print_table("Layered bases, with 5% of the labels wrong", headings, rows)
    if "large" in parts:
        print_table("Large bases", headings, layered(1000, 10, 3000, ["tree", "mixed"], 3))


if __name__ == "__main__":
    main()

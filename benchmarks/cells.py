"""From smear to class: segmentation, detection, annealed selection and the chaotic network.

python -m benchmarks.cells DATA_FOLDER [--timed-only]
"""

from __future__ import annotations

import argparse
import time
import tracemalloc
import warnings
from collections import defaultdict
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.report import print_table
from neurules.kb.syntax.printer import print_statements
from neurules.learners import ADFClassifier, AnnealingSelector, ChaoticClassifier, cells
from neurules.learners.chaotic.network import ChaoticNetwork
from neurules.learners.models.stain import in_other_stain, read_stains, stain_comments

FEATURES = 20
REPEATS = 3
STARTS = 100
CITIES = np.array(
    [
        [0.4, 0.2439, 0.1707, 0.2293, 0.5171, 0.8732, 0.6878, 0.8488, 0.6683, 0.6195],
        [0.4439, 0.1463, 0.2293, 0.761, 0.9414, 0.6536, 0.5219, 0.3609, 0.2536, 0.2634],
    ]
).T


def dice(first: Any, second: Any) -> float:
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def overlap(first: Any, second: Any) -> float:
    """Intersection over union of two boxes."""
    shared = np.prod(np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    return float(shared / (areas - shared))


def segmentation(folder: Path) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Prints Dice, and gives the features, class and stain of each cell."""
    listed = pd.read_csv(folder / "cells" / "labels.csv")
    stains, scores, measured = listed["image"].str.split("/").str[0], [], []
    for image, mask in zip(listed["image"], listed["mask"], strict=True):
        rgb = cells.read_image(folder / "cells" / image)
        drawn = np.asarray(Image.open(folder / "cells" / mask).convert("L"))
        start = time.process_time()
        nucleus, cell = cells.segment(rgb)
        middle = time.process_time()
        measured.append(cells.measure(rgb, nucleus, cell))
        scores.append(
            (dice(nucleus, drawn > 192), dice(cell, drawn > 64), middle - start, time.process_time() - middle)
        )
    rows = [
        [stain, f"{nucleus:.3f}", f"{cell:.3f}", f"{outlining * 1000:.0f}", f"{measuring * 1000:.0f}"]
        for stain, nucleus, cell, outlining, measuring in pd.DataFrame(scores)
        .groupby(stains)
        .mean()
        .itertuples()
    ]
    print_table("Segmentation", ["set", "nucleus Dice", "cell Dice", "segment, ms", "measure, ms"], rows)
    return pd.DataFrame(measured), listed["class"], stains


def detection(folder: Path) -> None:
    boxes = pd.read_csv(folder / "smears" / "boxes.csv")
    found = drawn = matched = 0
    start = time.process_time()
    for image, own in boxes.groupby("image"):
        unmatched = cells.find_cells(cells.read_image(folder / "smears" / image))
        found += len(unmatched)
        for box in own[own["kind"] == "WBC"][["xmin", "ymin", "xmax", "ymax"]].to_numpy():
            drawn += 1
            overlaps = [overlap(box, candidate) for candidate in unmatched]
            if overlaps and max(overlaps) >= 0.5:
                matched += 1
                del unmatched[int(np.argmax(overlaps))]
    each = (time.process_time() - start) / boxes["image"].nunique()
    row = [str(drawn), str(found), f"{matched / drawn:.3f}", f"{matched / found:.3f}", f"{each * 1000:.0f}"]
    print_table(
        "White cells in smears, IoU 0.5", ["drawn", "found", "recall", "precision", "ms a smear"], [row]
    )


def classifiers(seed: int) -> dict[str, Any]:
    grid = {"C": [1, 10, 100], "gamma": [factor / FEATURES for factor in (0.1, 0.3, 1, 3)]}
    return {
        "chaotic": ChaoticClassifier(random_state=seed),
        "chaos off": ChaoticClassifier(chaos=0, random_state=seed),
        "tuned SVC": make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid)),
        "5-NN": make_pipeline(StandardScaler(), KNeighborsClassifier()),
        "ADF": ADFClassifier(random_state=seed),
    }


def accuracy(X: pd.DataFrame, y: pd.Series) -> None:
    rows = []
    for name in ("annealing", "ANOVA ranking"):
        scores: dict[str, list[float]] = defaultdict(list)
        kept: dict[str, list[float]] = defaultdict(list)
        for seed in range(REPEATS):
            for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
                selector = (
                    AnnealingSelector(FEATURES, random_state=seed)
                    if name == "annealing"
                    else SelectKBest(k=FEATURES)
                )
                chosen = X.loc[:, selector.fit(X.iloc[train], y.iloc[train]).get_support()]
                for label, model in classifiers(seed).items():
                    scores[label].append(
                        model.fit(chosen.iloc[train], y.iloc[train]).score(chosen.iloc[test], y.iloc[test])
                    )
                    if hasattr(model, "prototypes_"):
                        kept[label].append(len(model.prototypes_) / len(train))
        rows.append([name, *(f"{np.mean(shares):.1%}" for shares in (*scores.values(), *kept.values()))])
    headings = ["selection", *scores, *(f"cases kept, {label}" for label in kept)]
    print_table(f"Accuracy with {FEATURES} features, {REPEATS} times 5 folds", headings, rows)


def other_stain(folder: Path, X: pd.DataFrame, y: pd.Series, stains: pd.Series) -> None:
    found = (
        cell
        for path in sorted(folder.glob("smears/*.jpg"))
        for cell in cells.cells_in(cells.read_image(path))
    )
    smears = pd.DataFrame([cells.measure(cell.rgb, cell.nucleus, cell.mask) for cell in found])
    trials = [(one, other, stains == one, X[stains == other]) for one, other in permutations(stains.unique())]
    rows = []
    for trained, other, own, strangers in [*trials, ("both", "smears", stains.notna(), smears)]:
        shares = []
        for seed, (train, test) in enumerate(
            StratifiedKFold(5, shuffle=True, random_state=0).split(X[own], y[own])
        ):
            selector = AnnealingSelector(FEATURES, random_state=seed).fit(
                X[own].iloc[train], y[own].iloc[train]
            )
            chosen = selector.transform(X)
            model = ChaoticClassifier(random_state=seed).fit(chosen[own].iloc[train], y[own].iloc[train])
            recorded = read_stains(print_statements(stain_comments(X[own].iloc[train])), "")
            for tested in (X[own].iloc[test], strangers):
                by_colour = in_other_stain(tested.to_dict("records"), recorded)
                by_model = model.unfamiliar(selector.transform(tested))
                shares.append([by_colour.mean(), by_model.mean(), (by_colour | by_model).mean()])
        means = np.reshape(shares, (-1, 2, 3)).mean(axis=0).T
        rows.append([trained, other, *(f"{new:.1%}; {foreign:.1%}" for new, foreign in means)])
    print_table(
        "Cells that come out unknown: of new cells; of those in the other stain",
        ["trained on", "other stain", "by colour", "by the chaotic model", "by either"],
        rows,
    )


def selection_speed(X: pd.DataFrame, y: pd.Series) -> None:
    scaled = StandardScaler().fit_transform(X)
    selectors = {
        "AnnealingSelector": AnnealingSelector(FEATURES),
        "SequentialFeatureSelector, 5-NN": SequentialFeatureSelector(
            KNeighborsClassifier(), n_features_to_select=FEATURES
        ),
    }
    rows = []
    for name, selector in selectors.items():
        start = time.process_time()
        selector.fit(scaled, pd.factorize(y)[0])
        rows.append([name, f"{time.process_time() - start:.2f}"])
    print_table(f"Selecting {FEATURES} of {X.shape[1]} features", ["selector", "seconds"], rows)


def tour_length(network: ChaoticNetwork, seed: int) -> float:
    """Of the tour that the network finds through CITIES; infinite if its neurons spell no tour."""
    distances, same = cdist(CITIES, CITIES), np.eye(len(CITIES))
    adjacent = np.roll(same, 1, axis=0) + np.roll(same, -1, axis=0)
    weights = -np.kron(same, 1 - same) - np.kron(1 - same, same) - np.kron(distances, adjacent)
    outputs = network.minimise(weights, np.ones(len(weights)), seed).reshape(same.shape)
    is_on = outputs > outputs.mean()
    if (is_on.sum(axis=0) != 1).any() or (is_on.sum(axis=1) != 1).any():
        return np.inf
    tour = is_on.argmax(axis=0)
    return float(distances[tour, np.roll(tour, 1)].sum())


def tours() -> None:
    rows = [
        [name, str(sum(tour_length(network, seed) < 2.6915 for seed in range(STARTS)))]
        for name, network in (("chaotic", ChaoticNetwork()), ("chaos off", ChaoticNetwork(chaos=0)))
    ]
    print_table("The Hopfield-Tank tour", ["network", f"optimal, of {STARTS} starts"], rows)


def many_rows() -> None:
    X, y = make_classification(20_000, 100, n_informative=15, n_classes=5, random_state=0)
    model = make_pipeline(AnnealingSelector(FEATURES), ChaoticClassifier())
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row = [f"{seconds:.1f}", f"{peak / 2**20:.0f}", str(len(model[-1].prototypes_))]
    print_table(
        "Selecting and fitting on 20,000 rows of 100 features", ["seconds", "peak, MB", "prototypes"], [row]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timed-only", action="store_true", help="leave out accuracy, stains and tours")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    with threadpool_limits(1):
        X, y, stains = segmentation(arguments.folder)
        detection(arguments.folder)
        selection_speed(X, y)
        many_rows()
        if not arguments.timed_only:
            accuracy(X, y)
            other_stain(arguments.folder, X, y, stains)
            tours()


if __name__ == "__main__":
    main()

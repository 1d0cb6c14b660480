import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import neurules
from benchmarks.clustering import cloud, error_rate, transients
from neurules.kb.errors import DataError
from neurules.learners import EnsembleClustering
from neurules.learners.clustering.consensus import CoAssociation


@pytest.mark.parametrize("base", ["per-feature", "subspace"])
def test_the_transients_have_six_clusters(base):
    for seed in range(3):
        signals, truth = transients(seed)
        model = EnsembleClustering(base=base, random_state=seed).fit(signals)
        assert model.n_clusters_ == 6
        assert error_rate(truth, model.labels_) < 0.05
        assert max(model.curve_.scores, key=model.curve_.scores.get) == model.curve_.chosen


def test_the_spectrum_is_that_of_the_full_co_association_matrix():
    labelings = np.random.default_rng(0).integers(0, [2, 3, 4], (60, 3))
    full = (labelings[:, None] == labelings).mean(axis=2)
    full /= np.sqrt(np.outer(full.sum(axis=1), full.sum(axis=1)))
    matrix = CoAssociation(labelings, 16)
    assert matrix.most_clusters == 2 + 3 + 4 - 3 + 1
    assert matrix.eigenvalues == pytest.approx(np.linalg.eigvalsh(full)[::-1][:8], abs=1e-9)
    vectors = matrix.vectors[matrix.signature_of_row]
    assert full @ vectors == pytest.approx(vectors * matrix.eigenvalues[:-1])


@pytest.mark.parametrize(("sizes", "features"), [([150] * 5, 30), ([5500, 500, 40, 25], 4)])
def test_the_default_suits_a_wide_table_and_a_long_one_with_rare_regimes(sizes, features):
    points, truth = make_blobs(sizes, features, random_state=0)
    model = EnsembleClustering(random_state=0).fit(points)
    assert model.n_clusters_ == len(sizes)
    assert adjusted_rand_score(truth, model.labels_) > 0.98


@pytest.mark.parametrize(
    "shape", ["Gaussian", "correlated Gaussian", "uniform", "correlated uniform", "lognormal"]
)
def test_a_cloud_is_one_cluster(shape):
    random = np.random.default_rng(0)
    for rows, columns in ((60, 1), (600, 3), (200, 12)):
        assert EnsembleClustering(random_state=0).fit(cloud(shape, rows, columns, random)).n_clusters_ == 1


def test_rounding_gaps_copies_and_an_unrelated_category_make_no_clusters():
    random = np.random.default_rng(0)
    points = random.normal(size=(900, 3))
    for table in (
        points.round(),
        np.where(random.random(points.shape) < 0.2, np.nan, points),
        points[:100].repeat(6, axis=0),
        pd.DataFrame(points, columns=list("abc")).assign(shift=random.choice(["day", "night"], 900)),
    ):
        assert EnsembleClustering(random_state=0).fit(table).n_clusters_ == 1


def test_a_cloud_is_divided_on_request():
    assert (
        EnsembleClustering(3, random_state=0).fit(np.random.default_rng(0).normal(size=(90, 2))).n_clusters_
        == 3
    )


@pytest.mark.parametrize(
    ("points", "truth"),
    [
        make_blobs(10, centers=[(0, 0), (12, 12)], random_state=0),
        make_blobs(200, centers=[(0, 0), (4.5, 0)], random_state=0),
        make_blobs(
            [150, 35, 30], centers=[(0, 0, 0), (6, 0, 2), (-5, 5, 0)], cluster_std=[0.5, 2, 2], random_state=0
        ),
        make_moons(800, noise=0.08, random_state=0),
        make_circles(400, noise=0.04, factor=0.5, random_state=0),
    ],
    ids=["few rows", "overlapping", "unequal spreads", "moons", "rings"],
)
def test_groups_are_not_taken_for_a_cloud_nor_cut_into_gaussians(points, truth):
    model = EnsembleClustering(random_state=0).fit(points)
    assert model.n_clusters_ == truth.max() + 1
    assert adjusted_rand_score(truth, model.labels_) > 0.85


def test_a_consensus_of_supplied_labelings_is_better_than_any_of_them():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], 50)
    noisy = [np.where(random.random(150) < 0.2, random.integers(0, 3, 150), truth) for _ in range(7)]
    named = pd.DataFrame({at: random.permutation(list("abc"))[labels] for at, labels in enumerate(noisy)})
    model = EnsembleClustering(random_state=0).fit(random.normal(size=(150, 2)), labelings=named)
    assert (
        adjusted_rand_score(truth, model.labels_) > 0.95 > max(adjusted_rand_score(truth, x) for x in noisy)
    )


def test_reassigning_helps_where_clusters_overlap():
    signals, truth = transients(0, (0.31, 0.27, 0.3))
    plain, reassigned = (
        error_rate(
            truth,
            EnsembleClustering(6, base="per-feature", reassign=flag, random_state=0).fit_predict(signals),
        )
        for flag in (False, True)
    )
    assert reassigned < plain


def test_categories_gaps_glitches_and_idle_columns_work_and_the_file_gives_what_predict_gives():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 300)
    frame = pd.DataFrame(
        {
            "Unit id": [f"u{row}" for row in range(300)],
            "day": [f"2026-01-{1 + row % 28:02}" for row in range(300)],
            "temp °C": np.where(
                random.random(300) < 0.1, np.nan, 1000 + 50 * truth + random.normal(0, 3, 300)
            ),
            "leak": 1e-6 * (truth == 1) + random.normal(0, 1e-7, 300),
            "mode": np.where(random.random(300) < 0.1, None, np.array(["on", "on", "unknown"])[truth]),
            "fixed": 7,
            "empty": np.nan,
        }
    )
    frame.loc[5, "temp °C"] = 99999
    model = EnsembleClustering(random_state=0).fit(frame)
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert set(model.rulebook_.records.left_out) == {"Unit id", "day", "fixed", "empty"}
    concluded = list(neurules.loads(model.to_rules()).infer_batch(frame)["cluster"])
    expected = np.where(model.unfamiliar(frame), None, model.predict(frame).astype(str))
    assert concluded == expected.tolist()
    assert concluded[5] is None
    assert model.agreement_ == np.mean(
        [value == str(label) for value, label in zip(concluded, model.labels_, strict=True)]
    )
    assert model.agreement_ > 0.95


def test_a_ring_gets_several_rules_and_the_space_beyond_it_none():
    random = np.random.default_rng(0)
    ring = np.repeat([0, 1], 300)
    angle, radius = random.uniform(0, 2 * np.pi, 600), 2 + ring + random.normal(0, 0.1, 600)
    points = np.column_stack([radius * np.cos(angle) + radius * np.sin(angle), radius * np.sin(angle)])
    model = EnsembleClustering(2).fit(points, labelings=[ring])
    assert len(model.rulebook_.rules) > 2
    assert model.agreement_ >= 0.95
    assert model.unfamiliar([[40, 0]]).all()


@pytest.mark.parametrize(
    ("settings", "labelings", "message"),
    [
        ({"base": "per-featur"}, None, "Did you mean 'per-feature'"),
        ({"n_clusters": 0}, None, "a whole number from 1"),
        ({"n_clusters": 9}, None, "the table has 4"),
        ({"id_column": "x"}, None, "no id column 'x'"),
        ({}, [[0, 1]], "all 4 rows"),
        ({}, [[0, 1, None, 1]], "no label for row 3"),
    ],
)
def test_bad_settings_are_named(settings, labelings, message):
    with pytest.raises(DataError, match=message):
        EnsembleClustering(**settings).fit(np.eye(4), labelings=labelings)

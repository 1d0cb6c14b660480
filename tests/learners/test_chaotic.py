from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import neurules
from benchmarks.cells import tour_length
from neurules.learners import AnnealingSelector, ChaoticClassifier
from neurules.learners.annealing import SHARPNESS, anneal, vote_energy
from neurules.learners.chaotic import prototypes
from neurules.learners.chaotic.network import ChaoticNetwork, energy


def test_chaos_finds_the_shortest_tour_and_a_plain_network_does_not():
    assert [tour_length(ChaoticNetwork(), seed) for seed in range(3)] == pytest.approx([2.691] * 3, abs=1e-3)
    assert min(tour_length(ChaoticNetwork(chaos=0), seed) for seed in range(3)) > 2.7


def test_the_network_finds_the_least_energy_of_most_small_problems():
    solved = 0
    for random in map(np.random.default_rng, range(20)):
        weights, biases = np.triu(random.normal(size=(8, 8)), 1) / 2, random.normal(size=8) / 2
        weights += weights.T
        least = min(energy(weights, biases, state) for state in product((0, 1), repeat=8))
        solved += energy(weights, biases, ChaoticNetwork().minimise(weights, biases) > 0.5) == least
    assert solved >= 15
    with pytest.raises(neurules.DataError, match=r"\(8, 8\) and \(3,\)"):
        ChaoticNetwork().minimise(weights, biases[:3])


def test_a_neuron_is_driven_on_exactly_when_its_prototype_lowers_the_votes_error():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(12, 2)), np.arange(12) % 3
    kernel = np.exp(-np.square(rows[:, None] - rows).sum(axis=2))
    codes = (np.eye(3) - 1 / 3)[labels] * np.sqrt(1.5)
    weights, biases = prototypes.vote_problem(rows, labels, rows, labels)
    state = random.random(12) < 0.3

    def error(neuron, value):
        return np.square((kernel * np.where(np.arange(12) == neuron, value, state)) @ codes - codes).sum() / 2

    gains = [error(neuron, 0) - error(neuron, 1) for neuron in range(12)]
    assert (weights @ state + biases) * np.square(kernel).sum(axis=0) == pytest.approx(gains)


def test_few_prototypes_classify_well_and_the_nearest_are_shown(tmp_path):
    X, y = load_wine(return_X_y=True, as_frame=True)
    assert cross_val_score(ChaoticClassifier(), X, y, cv=3).mean() > 0.93
    model = ChaoticClassifier().fit(X, y)
    assert len(model.prototypes_) < 0.3 * len(X)
    model.save(tmp_path / "wine.rules")
    row = model.prototypes_[0]
    how = str(neurules.load(tmp_path / "wine.rules").infer(X.iloc[row].to_dict()).how("target"))
    assert f"prototype from training row {row + 1}, which is {y[row]}" in how


def test_usual_values_that_break_a_correlation_are_unfamiliar():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1)) + random.normal(size=(300, 3)) / 10
    model = ChaoticClassifier(sweeps=50).fit(X, X[:, 0] > 0)
    cases = np.array([[1, 1, 1], [1, -1, 0], [1, -1, np.nan], [1, np.nan, np.nan]])
    assert list(model.unfamiliar(cases)) == [False, True, True, False]
    assert "and the limit is 3.7" in model.model_.explain(cases[1], ("a", "b", "c"))[0]


def test_every_class_keeps_a_prototype_when_only_some_rows_are_candidates(monkeypatch):
    monkeypatch.setattr(prototypes, "MOST_CANDIDATES", 40)
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.r_[X[:399, 0] > 0, 2]
    model = ChaoticClassifier().fit(X, y)
    assert set(y[model.prototypes_]) == {0, 1, 2}
    assert len(model.prototypes_) <= 40


def test_the_selectors_energy_is_the_brier_score_of_a_plain_vote():
    columns, labels = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 3
    weights = np.exp(
        -SHARPNESS * np.square(columns[:, None, [1, 3]] - columns[:, [1, 3]]).mean(axis=2)
    ) - np.eye(40)
    truth = np.eye(3)[labels]
    wanted = np.square(weights @ truth / weights.sum(axis=1, keepdims=True) - truth).sum(axis=1).mean() / 2
    assert vote_energy(columns, np.arange(5), labels)(np.array([3, 1])) == pytest.approx(wanted, abs=1e-4)


def test_warmth_escapes_a_trap_that_holds_a_cold_search():
    def trap(subset):
        return {frozenset({0, 1}): 1, frozenset({2, 3}): 0}.get(frozenset(subset.tolist()), 2)

    def results(temperature):
        return {
            anneal(trap, 4, 2, np.full(80, temperature), np.random.default_rng(seed))[1] for seed in range(10)
        }

    assert (results(0.0), results(2.0)) == ({0, 1}, {0})


def test_the_selector_finds_features_that_matter_only_together():
    X = np.random.default_rng(0).normal(size=(200, 12))
    selector = AnnealingSelector(2).fit(X, X[:, 3] * X[:, 8] > 0)
    assert list(selector.get_support(indices=True)) == [3, 8]


@pytest.mark.parametrize("library", [pd, pl])
def test_names_and_categories_pass_through_the_selector_to_the_saved_rules(library, tmp_path):
    random = np.random.default_rng(0)
    colour = random.choice(["red", "green", "blue"], 60)
    noise = np.where(random.random(60) < 0.2, np.nan, random.normal(size=60))
    X = library.DataFrame({"id": [f"r{n}" for n in range(60)], "noise": noise, "colour": colour})
    make_pipeline(AnnealingSelector(1), ChaoticClassifier()).fit(X, colour == "red")[-1].save(
        tmp_path / "m.rules"
    )
    assert neurules.load(tmp_path / "m.rules").infer({"colour": "red"})["class"] is True


@pytest.mark.parametrize(("wanted", "count"), [(None, 3), (2, 2), (0.5, 3), (99, 6)])
def test_the_selector_takes_a_count_or_a_share(wanted, count):
    X = np.random.default_rng(0).normal(size=(20, 6))
    assert AnnealingSelector(wanted, levels=2).fit_transform(X, np.arange(20) % 2).shape == (20, count)


@pytest.mark.parametrize(
    "estimator",
    [
        AnnealingSelector(0),
        AnnealingSelector(moves=-1),
        ChaoticClassifier(sweeps=0),
        ChaoticClassifier(chaos="yes"),
    ],
)
def test_a_bad_parameter_is_named(estimator):
    with pytest.raises(neurules.DataError, match=r"must be .* but it is"):
        estimator.fit(np.eye(4), [0, 1, 0, 1])

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import average_precision_score

import neurules
from benchmarks.probabilities import draw
from neurules.learners import ADFClassifier, ChaoticClassifier, neighbours
from neurules.learners.adf.centres import centred_planes
from neurules.learners.adf.classifier import METHODS
from neurules.learners.adf.near_zero import Fitting, boundary, with_constant
from neurules.learners.adf.series import read_off

EVERY_MODEL = pytest.mark.parametrize(
    "make",
    [
        *(lambda method=method: ADFClassifier(method) for method in METHODS),
        lambda: ChaoticClassifier(sweeps=60),
    ],
    ids=[*METHODS, "chaotic"],
)


def sample(example, rows, seed=0):
    return draw(example, rows, np.random.default_rng(seed))


def pumps(rows=150):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "temp": random.normal(70, 5, rows).round(1),
            "hum": random.normal(0, 1, rows).round(2),
            "mode": random.choice(["auto", "idle", "manual"], rows),
            "oiled": random.random(rows) < 0.5,
        }
    )
    hot = frame["temp"] + random.normal(0, 1, rows) > 71
    return frame, pd.Series(
        np.where(hot, "bearing", np.where(frame["oiled"], "healthy", "seal")), name="fault"
    )


@pytest.mark.parametrize("method", ["local", "point", "series", "series-smoothing"])
def test_the_posterior_is_the_same_whichever_costs_it_was_trained_with(method):
    X, y, _ = sample("5.1", 120)
    equal = ADFClassifier(method).fit(X, y)
    unequal = ADFClassifier(method, costs=[[0, 2], [5, 0]]).fit(X, y)
    if method in ("local", "point"):
        assert unequal.model_.threshold == pytest.approx([2 / 7, 5 / 7])
    np.testing.assert_allclose(equal.predict_proba(X + 0.1), unequal.predict_proba(X + 0.1), atol=1e-8)


@pytest.mark.parametrize(
    ("method", "example", "rows", "most"),
    [
        ("local", "5.1", 120, 0.075),
        ("local", "5.3", 500, 0.07),
        ("series", "5.3", 500, 0.065),
        ("series-smoothing", "5.3", 500, 0.07),
    ],
)
def test_estimates_are_near_the_true_posterior(method, example, rows, most):
    fresh, _, truth = sample(example, 300, seed=99)
    errors = [
        ADFClassifier(method).fit(*sample(example, rows, seed)[:2]).predict_proba(fresh)[:, 0] - truth
        for seed in range(8)
    ]
    assert np.sqrt(np.square(errors).mean(axis=1)).mean() < most


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_the_point_method_is_the_papers_weighted_least_squares(degree):
    X, y, _ = sample("5.3", 200)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    point = np.array([0.1, 0.2])
    root = np.exp(-1.5 * np.linalg.norm(X - point, axis=1) / 2)
    target = np.where(y == 1, -5, 2)
    adf = np.linalg.lstsq(with_constant(X - point, degree) * root[:, None], target * root)[0][0]
    model = ADFClassifier("point", degree=degree, decay=1.5, power=1).fit(X, y)
    assert model.predict_proba([point])[0, 0] == pytest.approx((2 - adf) / 7, abs=1e-3)


def test_refitting_near_zero_beats_plain_least_squares_when_far_rows_pull_the_line():
    x = np.r_[np.linspace(-2, -0.1, 50), np.linspace(0.1, 2, 40), np.linspace(8, 9, 10)]
    terms, in_class = with_constant(x[:, None], 1), (x > 0) * 1.0

    def errors(fitting):
        return ((terms @ boundary(terms, in_class, 0.5, fitting) < 0) != in_class).sum()

    assert errors(Fitting(1)) < errors(Fitting(1, decay=0)) / 2


def test_near_zero_chooses_by_the_sign_of_its_boundary():
    X, y, _ = sample("5.3", 300)
    fitted = ADFClassifier("near-zero", costs={(1, 2): 4}).fit(X, y)
    adf = with_constant(fitted.model_.scaling.columns(X), 2) @ fitted.model_.coefficients[:, 0]
    assert (fitted.predict(X) == np.where(adf < 0, 1, 2)).all()


@pytest.mark.parametrize("method", ["series", "near-zero"])
def test_a_parabola_does_not_turn_back_beyond_the_training_range(method):
    x = np.linspace(0, 10, 200)[:, None]
    model = ADFClassifier(method, degree=2).fit(x, x[:, 0] > 8)
    assert list(model.predict([[-4], [0], [14]])) == [False, False, True]
    assert model.predict_proba([[-4]]) == pytest.approx(model.predict_proba([[0]]))


def test_a_series_is_read_between_and_beyond_its_boundaries_even_when_they_cross():
    levels = np.array([0.2, 0.5, 0.8])
    first = np.array([[-0.1, 0.2, 0.5], [0.2, -0.1, 0.5], [0.1, 0.4, 0.7], [-0.7, -0.4, -0.1]])
    found = read_off(np.stack([first, -first], axis=1), levels, 0)
    assert found[:, 0] == pytest.approx([0.3, 0.3, 0.1, 0.9])


def test_the_planes_leave_one_out_values_do_not_depend_on_the_rows_own_class():
    X, y, _ = sample("5.3", 40)
    counts, threshold = np.eye(2)[y - 1], np.full(2, 0.5)

    def at_first_row():
        planes, left_out = next(
            centred_planes(X, counts, threshold, X[:6] + 0.1, np.array([0]), threshold - counts[:1])
        )
        return planes.values(X[:1]), left_out

    fitted, left_out = at_first_row()
    counts[0] = 1 - counts[0]
    assert at_first_row()[0] != pytest.approx(fitted, abs=0.01)
    assert at_first_row()[1] == pytest.approx(left_out)


def test_a_rare_class_in_a_corner_is_found():
    X = np.random.default_rng(0).random((2400, 3))
    y = (X[:, 0] > 0.8) & (X[:, 1] < 0.15)
    found = ADFClassifier().fit(X[:1200], y[:1200]).predict_proba(X[1200:])[:, 1]
    assert average_precision_score(y[1200:], found) > 0.9


def test_a_truth_table_is_learned_though_its_rows_make_one_group():
    X = pd.DataFrame(
        np.tile([[False, False], [False, True], [True, False], [True, True]], (25, 1)), columns=["a", "b"]
    )
    model = ADFClassifier().fit(X, X["a"] ^ X["b"])
    assert model.predict_proba(X[:4])[:, 1] == pytest.approx([0, 1, 1, 0], abs=0.05)
    assert model.predict_proba(pd.DataFrame({"a": [True], "b": [None]}))[0, 1] == pytest.approx(0.5, abs=0.1)


def test_costs_change_the_choice_without_a_new_fit():
    X, y, _ = sample("5.3", 200)
    model = ADFClassifier().fit(X, y)
    second = model.predict_proba(X)[:, 1]
    assert (model.predict(X) == np.where(second > 0.5, 2, 1)).all()
    assert (model.set_params(costs={(1, 2): 9}).predict(X) == np.where(second > 0.1, 2, 1)).all()


@pytest.mark.parametrize(
    ("make", "most"),
    [(ADFClassifier, 0.07), (lambda: ADFClassifier("series"), 0.07), (ChaoticClassifier, 0.1)],
)
def test_an_unknown_input_is_marginalised(make, most):
    model = make().fit(*sample("5.3", 500)[:2])
    x = np.linspace(-2.5, 2.5, 21)
    first, second = 0.6 * norm.pdf(x), 0.4 * norm.pdf(x, scale=2)
    found = model.predict_proba(np.column_stack([x, np.full(21, np.nan)]))[:, 0]
    assert np.abs(found - first / (first + second)).mean() < most


@EVERY_MODEL
def test_a_row_gets_the_same_answer_alone_as_in_a_batch(make):
    X, y = pumps()
    model = make().fit(X, y)
    gappy = X.head(12).mask(np.random.default_rng(1).random((12, 4)) < 0.3)
    alone = np.vstack([model.predict_proba(gappy.iloc[[row]]) for row in range(12)])
    np.testing.assert_allclose(alone, model.predict_proba(gappy), atol=1e-9)


AWKWARD = {
    "collinear": (np.outer(np.arange(30.0) % 7, [1, 2, -1]), np.arange(30) % 2),
    "duplicates": (np.repeat([[0.0, 0], [1, 1]], 250, axis=0), np.arange(500) % 3),
    "a class of one row": (np.random.default_rng(0).normal(size=(30, 2)), np.r_[np.arange(29) % 2, 2]),
    "one class": (np.random.default_rng(0).normal(size=(9, 2)), np.zeros(9, int)),
    "one row": (np.array([[1.0, 2]]), np.array([3])),
    "constant": (np.ones((10, 2)), np.arange(10) % 2),
    "all unknown": (np.full((10, 2), np.nan), np.arange(10) % 2),
    "huge and tiny": (np.random.default_rng(0).normal(size=(20, 2)) * [1e300, 1e-300], np.arange(20) % 2),
    "wider than long": (np.random.default_rng(0).normal(size=(6, 110)), np.arange(6) % 2),
}


@EVERY_MODEL
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_never_gives_nan(make, name):
    X, y = AWKWARD[name]
    queries = np.vstack([X[:3], np.full((3, X.shape[1]), [[np.nan], [1e308], [0.5]])])
    found = make().fit(X, y).predict_proba(queries)
    assert (found >= 0).all()
    assert found.sum(axis=1) == pytest.approx(1)


def test_heavily_repeated_rows_give_their_own_class_shares():
    X = np.repeat([[0.0], [1.0], [3.0]], 1000, axis=0)
    y = np.concatenate([np.arange(1000) < count for count in (100, 800, 300)])
    assert ADFClassifier().fit(X, y).predict_proba([[0], [1], [3]])[:, 1] == pytest.approx(
        [0.1, 0.8, 0.3], abs=0.04
    )


def test_the_tree_over_many_rows_agrees_with_the_scan(monkeypatch):
    X, y, _ = sample("5.3", 800)
    scanned = ADFClassifier().fit(X, y).predict_proba(X[:100])
    monkeypatch.setattr(neighbours, "MOST_ROWS_TO_SCAN", 300)
    assert np.abs(ADFClassifier().fit(X, y).predict_proba(X[:100]) - scanned).mean() < 0.01


def test_correlation_drops_weak_and_redundant_inputs():
    X, y = pumps()
    X["fahrenheit"] = X["temp"] * 1.8 + 32 + X["hum"] * 3
    model = ADFClassifier("series", min_correlation=0.3, max_cross_correlation=0.66).fit(X, y)
    assert list(X.columns[model.used_]) == ["temp", "oiled"]
    with pytest.raises(neurules.DataError, match="No column reaches"):
        ADFClassifier(min_correlation=0.99).fit(X, y)


@EVERY_MODEL
def test_the_saved_rules_agree_with_predict_and_doubt_far_cases(make, tmp_path):
    X, y = pumps()
    model = make().set_params(costs={("healthy", "bearing"): 12.5}).fit(X, y)
    model.save(tmp_path / "pump.rules")
    system = pickle.loads(pickle.dumps(neurules.load(tmp_path / "pump.rules")))
    batch = system.infer_batch(X)
    assert list(batch["fault"]) == list(model.predict(X))
    assert set(batch.status("fault")) == {"certain"}

    case = {"temp": 78, "hum": 0, "mode": "auto", "oiled": True}
    assert "temp = 78 weighs for bearing" in str(system.infer(case).how("fault"))
    partial = system.infer(case | {"hum": None})
    assert (partial["fault"], partial.status("fault")) == ("bearing", "provisional")
    far = system.infer(case | {"temp": 400})
    assert far.status("fault") == "unknown"
    said = re.search(
        r"temp = 400 is outside the training data, which run from (about )?([\d.]+)", str(far.how("fault"))
    )
    assert 0 <= X["temp"].min() - float(said[2]) <= (1.3 if said[1] else 0)


def test_a_new_combination_of_usual_values_is_unfamiliar():
    along = np.random.default_rng(0).normal(size=(200, 1))
    X = along + np.random.default_rng(1).normal(size=(200, 6)) / 20
    model = ADFClassifier().fit(X, along[:, 0] > 0)
    odd = np.array([2.0, -2, 2, -2, 2, -2])
    assert list(model.unfamiliar([np.full(6, 2.0), odd])) == [False, True]
    assert "standard deviations from the training data" in model.model_.explain(odd, tuple("abcdef"))[0]


def test_a_small_shift_in_several_inputs_is_unfamiliar_but_in_one_is_not():
    X = np.random.default_rng(0).random((200, 4))
    model = ADFClassifier().fit(X, X[:, 0] > 0.5)
    assert list(model.unfamiliar([[1.2, 0.5, 0.5, 0.5], [1.2, 1.2, 1.2, 0.5]])) == [False, True]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "serie"}, "Did you mean 'series'"),
        ({"degree": 3}, "degree must be one of 0, 1, 2, None, but it is 3"),
        ({"decay": -1}, "decay must be a number from 0"),
        ({"costs": [[0, 1]]}, "each of the 3 classes"),
        ({"costs": {("healty", "seal"): 2}}, "Did you mean 'healthy'"),
        ({"costs": {"seal": 2}}, "must be a pair"),
        ({"costs": {("seal", "healthy"): -2}}, "not negative"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(neurules.DataError, match=message):
        ADFClassifier(**parameters).fit(*pumps(30))

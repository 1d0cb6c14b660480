import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

import neurules
from neurules.engine.checks.findings import find_faults
from neurules.kb.errors import DataError
from neurules.kb.statements import Neurule
from neurules.learners import NeuruleClassifier
from neurules.learners.neurule import training
from neurules.learners.neurule.thresholds import shortest_between


def mixed(rows, seed, missing=0.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "temperature": random.normal(37.5, 1, rows),
            "ward": random.choice(list("abcdefg"), rows),
            "smoker": random.random(rows) < 0.4,
            "admitted": pd.to_datetime("2024-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D"),
            "noise": random.random(rows),
        }
    )
    urgent = (X["temperature"] > 38) & X["smoker"]
    y = np.where(
        urgent,
        "urgent",
        np.where(X["ward"].isin(list("abc")) & (X["admitted"] > "2024-04-01"), "watch", "home"),
    )
    return X.astype({"smoker": "boolean"}).mask(random.random(X.shape) < missing), pd.Series(y, name="care")


def test_it_finds_a_planted_concept_with_its_thresholds():
    fitted = NeuruleClassifier().fit(*mixed(1500, 0))
    text = fitted.to_rules()
    assert fitted.score(*mixed(1000, 1)) > 0.99
    assert fitted.n_conditions_ <= 8
    assert "temperature > 38 (" in text
    assert re.search(r"admitted (>|<=) 2024-0(3-3|4-0)", text)
    assert "noise" not in text
    assert "noise >" not in text and "noise <" not in text


@pytest.mark.parametrize("method", ["stepwise", "closeness"])
def test_the_printed_rules_are_the_model_unknowns_included(method):
    X, y = mixed(300, 0, missing=0.15)
    fitted = NeuruleClassifier(method).fit(X, y)
    system = neurules.loads(fitted.to_rules())
    later, _ = mixed(400, 1, missing=0.5)
    read = [slot.variable.name for slot in system.schema.read_slots]
    has_facts = later[read].notna().any(axis=1).to_numpy()
    concluded = system.infer_batch(later)["care"]
    assert not has_facts.all()
    assert (concluded[has_facts] == fitted.predict(later)[has_facts]).all()
    assert set(fitted.predict(later)[~has_facts]) == {"home"}
    chances = fitted.predict_proba(later)
    assert np.allclose(chances.sum(axis=1), 1)
    assert (fitted.classes_[chances.argmax(axis=1)] == fitted.predict(later)).all()

    notes = np.array(re.findall(r"overs (\d+) training rows?, (\d+) rightly", fitted.to_rules()), dtype=int)
    on_training = system.infer_batch(X)["care"]
    assert len(notes) >= fitted.n_rules_
    assert notes.sum(axis=0).tolist() == [pd.notna(on_training).sum(), (on_training == y).sum()]


@pytest.mark.parametrize("seed", range(3))
def test_a_learned_base_has_small_factors_and_is_quiet_under_check(seed):
    X, y = mixed(400, seed, missing=0.1)
    y = y.mask(np.random.default_rng(seed).random(400) < 0.1, "home")
    y[0] = "once"
    fitted = NeuruleClassifier().fit(X, y)
    system = neurules.loads(fitted.to_rules())
    factors = [term.factor for rule in system.base.all(Neurule) for term in rule.terms]
    assert len(factors) == fitted.n_conditions_
    assert all(factor % 1 == 0 and 0 < abs(factor) <= 20 for factor in factors)
    assert not find_faults(system)
    assert "too little ground for a rule for: 'once'" in fitted.to_rules()


def test_a_rule_for_rows_with_a_missing_cell_says_so():
    X = pd.DataFrame(
        {"test": ["high", "low", "fair", "low", None, "low"] * 20, "age": [1, 1, 1, 90, 1, 1] * 20}
    )
    y = ["ill", "well", "well", "old", "untested", "well"] * 20
    fitted = NeuruleClassifier().fit(X, y)
    assert fitted.score(X, y) == 1
    assert "test is unknown" in fitted.to_rules()
    assert not find_faults(fitted.system_)


@pytest.mark.parametrize(("inputs", "copies"), [(2, 1), (3, 1), (2, 50), (3, 50)])
def test_siblings_fit_what_no_one_neurule_can(inputs, copies):
    X = np.array(list(itertools.product([0, 1], repeat=inputs)) * copies)
    assert NeuruleClassifier().fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2) == 1


def test_it_does_well_on_real_measurements():
    assert cross_val_score(NeuruleClassifier(), *load_wine(return_X_y=True), cv=3).mean() > 0.85


def test_the_limit_on_conditions_holds_and_more_room_helps():
    X, y = load_wine(return_X_y=True)
    fits = [NeuruleClassifier(max_conditions=limit).fit(X, y) for limit in (1, 2, 5)]
    assert all(0 < fit.n_conditions_ <= fit.max_conditions for fit in fits)
    assert 0.6 < fits[0].score(X, y) < fits[1].score(X, y) < fits[2].score(X, y)


def test_weights_move_the_border_whatever_their_scale():
    random = np.random.default_rng(0)
    y = random.random(600) < 0.15
    X = (y + random.normal(size=600))[:, None]
    plain, balanced = (NeuruleClassifier(class_weight=w).fit(X, y).predict(X) for w in (None, "balanced"))
    weighted = NeuruleClassifier().fit(X, y, sample_weight=np.where(y, 6e-4, 1e-4)).predict(X)
    assert plain[y].mean() + 0.2 < min(balanced[y].mean(), weighted[y].mean())


def test_a_large_table_is_sampled_by_the_seed_and_keeps_its_rare_class(monkeypatch):
    monkeypatch.setattr(training, "SEARCHED_ROWS", 300)
    X, y = mixed(4000, 0)
    y = y.mask(X["noise"] > 0.99, "rare")
    first, again = (NeuruleClassifier(random_state=3).fit(X, y) for _ in range(2))
    assert first.to_rules() == again.to_rules()
    assert first.score(X, y) > 0.98
    assert (first.predict(X)[y == "rare"] == "rare").mean() > 0.9


def test_a_rare_class_in_the_far_tail_of_a_number_gets_its_own_threshold():
    amounts = np.random.default_rng(0).lognormal(size=(8000, 1))
    is_large = amounts[:, 0] > np.sort(amounts[:, 0])[-11]
    assert NeuruleClassifier().fit(amounts, is_large).score(amounts, is_large) == 1


def test_the_order_of_the_rows_does_not_matter():
    X, y = mixed(200, 0, missing=0.1)
    assert NeuruleClassifier().fit(X, y).to_rules() == NeuruleClassifier().fit(X[::-1], y[::-1]).to_rules()


@pytest.mark.parametrize("method", ["stepwise", "closeness"])
@pytest.mark.parametrize(
    ("cells", "y"), [([1, 2, 3], "bbb"), ([1], "b"), ([5, 5, 5], "abb"), ([None, None, None], "abb")]
)
def test_with_nothing_to_learn_the_base_is_a_default(method, cells, y):
    fitted = NeuruleClassifier(method).fit(pd.DataFrame({"x": cells}), list(y))
    assert fitted.n_rules_ == 0
    assert neurules.loads(fitted.to_rules()).infer({"x": 9})["class"] == "b"


def test_a_thousand_categories_do_not_hide_the_column_that_matters():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"code": [f"c{n % 1000}" for n in range(3000)], "x": random.random(3000)})
    fitted = NeuruleClassifier().fit(X, X["x"].to_numpy() + random.normal(0, 0.05, 3000) > 0.5)
    assert fitted.feature_importances_.tolist() == [0, 1]
    assert fitted.system_.infer({"code": "new", "x": 0.9})["class"] is True


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "closness"}, "Did you mean 'closeness'"),
        ({"pair": "best"}, "pair must be one of RC, BD, MC"),
        ({"max_conditions": 0}, "from 1, but it is 0"),
        ({"method": "closeness", "max_conditions": 5}, "cannot keep to a limit"),
        ({"class_weight": {0: -1}}, "not negative"),
    ],
)
def test_a_bad_setting_is_explained(settings, message):
    with pytest.raises(DataError, match=message):
        NeuruleClassifier(**settings).fit([[0], [1]], [0, 1])


def test_a_threshold_is_the_shortest_number_that_parts_its_neighbours():
    lows = np.array([37.46, 0.00123, -1.7, 1, 1840, 0.1, -2.0])
    highs = np.array([38.21, 0.00131, 2.4, 2, 2950, np.nextafter(0.1, 1), -1])
    assert shortest_between(lows, highs)[0].tolist() == [38, 0.0013, 0, 1, 2000, 0.1, -2]

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

import neurules
from neurules.engine.checks.findings import find_faults
from neurules.learners import NeuruleClassifier
from neurules.rates import rates_text


def strokes(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.integers(20, 90, rows), "sugar": random.normal(100, 20, rows).round()})
    chance = 0.3 / (1 + np.exp(-(X.age - 78) / 7 - (X.sugar - 100) / 40))
    return X, pd.Series(random.random(rows) < chance, name="stroke")


def test_a_risk_that_never_passes_one_half_is_in_the_file():
    (X, y), (fresh, truth) = strokes(), strokes(seed=1)
    fitted = NeuruleClassifier().fit(X, y)
    system = neurules.loads(fitted.to_rules())
    risks = system.infer_batch(fresh).probabilities("stroke")[True]
    assert (risks == fitted.predict_proba(fresh)[:, 1]).all()
    assert (roc_auc_score(truth, risks), risks.mean()) == pytest.approx((0.83, truth.mean()), abs=0.03)
    assert (find_faults(system), system.outputs) == ([], ("stroke", "stroke-risk"))
    assert (
        np.argsort(fitted.decision_function(fresh), kind="stable") == np.argsort(risks, kind="stable")
    ).all()
    assert fitted.feature_importances_[0] > 0.5
    assert "risk 0 =" in fitted._repr_mimebundle_()["text/html"]
    assert "<pre>stroke: no" in system.infer({"age": 80, "sugar": 90})._repr_html_()


def test_the_operating_point_moves_with_no_new_fit_and_the_risk_stays():
    X, y = strokes()
    fitted = NeuruleClassifier().fit(X, y)
    risks = fitted.predict_proba(X)[:, 1]
    assert 0.9 <= recall_score(y, fitted.set_params(recall=0.9).predict(X)) < 0.97
    fitted.set_params(recall=None, costs={(False, True): 9})
    assert (neurules.loads(fitted.to_rules()).infer_batch(X)["stroke"] == (risks > 0.1)).all()
    assert recall_score(y, fitted.set_params(costs=None, class_weight="balanced").predict(X)) > 0.7
    assert (fitted.predict_proba(X)[:, 1] == risks).all()


def test_a_sure_sign_is_learned_among_noise_and_random_labels_give_nothing():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 4))).add_prefix("x").assign(alarm=np.arange(3000) < 20)
    noise = random.random(3000) < 0.02
    sure = NeuruleClassifier().fit(X, X.alarm | noise)
    assert sure.predict_proba(X[:20])[:, 1].min() > 0.9
    assert sure.n_conditions_ == 1
    nothing = NeuruleClassifier(class_weight="balanced").fit(X, noise)
    assert (nothing.n_conditions_, nothing.predict(X).any()) == (0, False)


def test_absence_and_a_gap_are_learned_as_such():
    ages = np.r_[20:46, 61:87].astype(float)
    assert "age <= 50 (1)" in NeuruleClassifier().fit(pd.DataFrame({"age": ages}), ages > 60).to_rules()
    scores = pd.DataFrame({"score": np.where(np.arange(100) % 5, np.arange(100.0), np.nan)})
    assert "(0) if score is unknown (1)" in NeuruleClassifier().fit(scores, scores.score.isna()).to_rules()


@pytest.mark.parametrize("way", [1, -1])
def test_no_condition_goes_against_a_declared_direction(way):
    X = pd.DataFrame({"x": np.arange(400.0), "z": np.arange(400) % 7})
    fitted = NeuruleClassifier(monotonic={"x": way}).fit(X, (abs(X.x - 200) < 90) | (X.z == 3))
    for z in range(7):
        assert (way * np.diff(fitted.predict_proba(X.assign(z=z))[:, 1]) > -1e-5).all()
    assert fitted.feature_importances_[0] > 0


def test_the_rates_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    has, chances = random.random(300) < 0.2, random.integers(0, 9, 300) / 9
    area, precision = roc_auc_score(has, chances), average_precision_score(has, chances)
    wanted = f"AUC {area:.3f}, average precision {precision:.3f}"
    assert wanted in rates_text(has, chances > 0.5, chances)


def test_learn_and_run_rate_the_rare_class_and_take_codes_for_unknown(cli):
    X, y = strokes()
    table = X.assign(stroke=y.map({True: "yes", False: "no"}), billed=y * 7, day=np.arange(3000) // 7 + 0.5)
    table.assign(sugar=table.sugar.mask(table.index % 9 == 0, -999)).to_csv("t.csv", index=False)
    learn = [
        "learn",
        "t.csv",
        "--target",
        "stroke",
        "-o",
        "s.rules",
        "--force",
        "--folds",
        2,
        "--missing",
        "sugar=-999",
    ]
    assert "'billed' alone gives the class away" in cli(*learn).err
    done = cli(*learn, "--use", "age", "--use", "sugar", "--rises", "age", "--recall", 0.8, "--time", "day")
    assert "forward in time" in done.out
    assert "no better than the majority" in done.out
    assert "'yes' is rare: recall" in done.out
    assert "costs stroke" in Path("s.rules").read_text()
    ran = cli("run", "s.rules", "t.csv", "--missing", "-999")
    assert "yes is rare: recall" in ran.err
    assert "334 provisional" in ran.err


def test_repeated_rows_of_one_patient_do_not_flatter_the_report(cli):
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(60, 4))).add_prefix("x").assign(ill=[*"ab"] * 30)
    visits = people.rename_axis("patient id").reset_index().loc[lambda t: t.index.repeat(8)]
    visits.assign(pulse=random.normal(size=480)).round(3).to_csv("t.csv", index=False)
    done = cli("learn", "t.csv", "--target", "ill", "-o", "s.rules", "--folds", 3)
    assert "Rows with the same 'patient id' are held out together, in 60 groups." in done.err
    assert float(done.out.split("Accuracy: ")[1].split("%")[0]) < 68

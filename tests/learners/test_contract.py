"""What every estimator promises: scikit-learn's conventions, and a rule file that agrees with `predict`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

import neurules
from neurules.learners import (
    ActiveClustering,
    ADFClassifier,
    AnnealingSelector,
    ChaoticClassifier,
    EnsembleClustering,
    NeuruleClassifier,
)

SAVING = [
    NeuruleClassifier(random_state=0),
    NeuruleClassifier("closeness", random_state=0),
    ADFClassifier(random_state=0),
    ChaoticClassifier(random_state=0),
    ActiveClustering(n_clusters=3, random_state=0),
    EnsembleClustering(random_state=0),
]
AWKWARD = ['say "when"', "two\nlines", "unknown", "if", "01", "größe \\ 5%"]


def table(rows, seed, missing):
    """Three clear groups, under headings and categories that need quoting."""
    random = np.random.default_rng(seed)
    group = random.integers(0, 3, rows)
    X = pd.DataFrame(
        {
            'the "size"\nin mm': group * 4 + random.normal(size=rows),
            "then": (group == 1) * 3 + random.normal(size=rows) / 2,
            "kind # 1": np.array(AWKWARD)[2 * group + random.integers(0, 2, rows)],
            "flag": pd.array((group == 2) ^ (random.random(rows) < 0.1), dtype="boolean"),
        }
    )
    y = pd.Series(np.array(["a, b", "default", 'c"\td'])[group], name="the output")
    return X.mask(random.random(X.shape) < missing), y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*SAVING, AnnealingSelector(n_features_to_select=1)], ids=repr)
def test_it_keeps_the_conventions_of_scikit_learn(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("estimator", SAVING, ids=repr)
def test_the_saved_file_gives_what_predict_gives_wherever_it_concludes(estimator, tmp_path):
    X, y = table(120, seed=0, missing=0.05)
    fitted = clone(estimator).fit(X, y) if is_classifier(estimator) else clone(estimator).fit(X)
    fitted.save(tmp_path / "learned.rules")
    system = neurules.load(tmp_path / "learned.rules")
    later, _ = table(150, seed=1, missing=0.3)
    later.iloc[:5, 2] = "never seen"

    assert system.outputs == (("the output",) if is_classifier(estimator) else ("cluster",))
    concluded, predicted = system.infer_batch(later)[system.outputs[0]], fitted.predict(later)
    pairs = [(value, str(p)) for value, p in zip(concluded, predicted, strict=True) if value is not None]
    assert len(pairs) > 100
    assert all(value == prediction for value, prediction in pairs)
    assert len(set(pairs)) >= 3
    assert (pickle.loads(pickle.dumps(fitted)).predict(later) == predicted).all()


@pytest.mark.parametrize("estimator", SAVING, ids=repr)
def test_pandas_and_polars_frames_give_the_same_file(estimator, tmp_path):
    X, y = table(60, seed=2, missing=0.05)
    cells = X.astype(object).where(X.notna(), None).to_dict("list")
    frames = {"pandas": (X, y), "polars": (pl.DataFrame(cells), pl.Series(y.name, y.tolist()))}
    for name, data in frames.items():
        (tmp_path / name).mkdir()
        clone(estimator).fit(*data[: 1 + is_classifier(estimator)]).save(tmp_path / name / "learned.rules")
    assert (tmp_path / "pandas/learned.rules").read_text() == (tmp_path / "polars/learned.rules").read_text()

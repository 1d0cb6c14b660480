import numpy as np
import pandas as pd
import pytest

from neurules.learners import ADFClassifier
from neurules.learning.model_report import reliability, report_model

X = pd.DataFrame({"size": [1.0, 2, 3, 5, 8], "site": 7})
Y = pd.Series(["low", "low", "low", "high", "high"])


def test_reliability_compares_what_was_said_with_what_happened():
    counts, said, happened = reliability(np.array([0.02, 0.08, 1.0, 0.9]), np.array([0.0, 1, 1, 1]))
    assert (counts[[0, 9]].tolist(), happened[[0, 9]].tolist()) == ([2, 2], [0.5, 1])
    assert said[[0, 9]] == pytest.approx([0.05, 0.95])


def test_the_report_scores_held_out_rows_and_says_that_rows_are_kept(capsys):
    held_out = np.array([[0.2, 0.8], [0.2, 0.8], [np.nan, np.nan], [0.6, 0.4], [0.6, 0.4]])
    report_model(ADFClassifier("point").fit(X, Y), X, Y, held_out=held_out)
    out, err = capsys.readouterr()
    assert "Brier score 0.100" in out
    assert [line.split()[:3] for line in out.splitlines()[-2:]] == [
        ["0.20", "0.00", "2"],
        ["0.60", "1.00", "2"],
    ]
    assert "all 5 training rows" in err
    assert "--method adf," in err
    assert "name rows: site" in err


def test_the_report_says_that_the_default_keeps_none_and_names_a_class_too_scarce_for_that(capsys):
    report_model(ADFClassifier().fit(X, Y), X, Y)
    err = capsys.readouterr().err
    assert "keeps no training rows" in err
    assert "giving them away: 'high'." in err

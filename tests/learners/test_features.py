import datetime

import numpy as np
import pandas as pd
import pytest

from neurules.kb.errors import DataError
from neurules.kb.syntax.printer import print_statement
from neurules.learners import NeuruleClassifier
from neurules.learners.features import describe, encode
from neurules.learners.privacy import identifiers

FRAME = pd.DataFrame(
    {
        "size": [1.5, None, 3.0],
        "colour": ["red", " ", "blue"],
        "grade": pd.Categorical([2, 10, 2]),
        "flag": [True, None, False],
        "day": pd.to_datetime(["2024-01-02", None, "2024-03-01"]),
        "mixed": [1, "x", 1.0],
    }
)


def test_each_column_is_declared_so_that_later_rows_fit():
    variables, cases = describe(FRAME)
    assert [print_statement(variable) for variable in variables] == [
        "input size: number",
        "input colour: one of blue, red open",
        "input grade: one of 10, 2 open",
        "input flag: yes/no",
        "input day: date",
        "input mixed: one of 1, x open",
    ]
    assert cases[0].tolist() == [1.5, 1, 1, 0, datetime.date(2024, 1, 2).toordinal(), 0]
    assert np.isnan(cases[1]).tolist() == [True, True, False, True, True, False]


def test_an_unlisted_category_has_a_code_of_its_own_and_a_bad_number_is_named():
    variables, _ = describe(FRAME)
    assert (encode(FRAME.assign(colour="green"), variables)[:, 1] == 2).all()
    with pytest.raises(DataError, match="'size' cannot be 'big'"):
        encode(FRAME.assign(size="big"), variables)
    with pytest.raises(DataError, match="'size' holds infinity in row 1"):
        encode(FRAME.assign(size=np.inf), variables)


def test_identifiers_are_told_from_measurements_that_never_repeat():
    random = np.random.default_rng(0)
    scattered = random.permutation(10_000)[:50]
    frame = pd.DataFrame(
        {
            "name": [f"p{number}" for number in range(50)],
            "n": random.permutation(50) + 1,
            "PatientId": scattered,
            "income": scattered,
            "paid": scattered,
            "height": random.random(50),
            "zone_id": scattered % 5,
        }
    )
    assert identifiers(*describe(frame)) == [0, 1, 2, 6]


def test_the_output_is_named_after_y_and_never_as_an_input():
    X, y = pd.DataFrame({"class": [1, 2]}), ["a", "b"]
    assert NeuruleClassifier().fit(X, y).system_.outputs == ("class-2",)
    assert NeuruleClassifier().fit(X, pd.Series(y, name="kind")).system_.outputs == ("kind",)
    assert NeuruleClassifier().fit([[1, "u"], [2, "v"]], y).system_.outputs == ("class",)


@pytest.mark.parametrize("y", [["a", None], [1.0, np.nan], pd.Series([True, None], dtype="boolean")])
def test_a_missing_class_is_named_by_its_row(y):
    with pytest.raises(DataError, match=r"y is missing .* in row 2"):
        NeuruleClassifier().fit([[1], [2]], y)

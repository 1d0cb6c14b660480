import itertools

import numpy as np
import pandas as pd
import pytest

import neurules
from neurules.bundled import FOLDER
from neurules.engine.checks.findings import find_faults
from neurules.learners import NeuruleClassifier
from neurules.learners.neurule import adaline
from neurules.learners.neurule.closeness import components, distribute, least_closeness_pairs, split

LENSES = pd.read_csv(FOLDER / "lenses.csv")
X, Y = LENSES.iloc[:, :-1], LENSES.iloc[:, -1]
PATTERNS = np.flatnonzero(Y == "no-lenses") + 1  # the paper's numbers
NO_LENSES = components(pd.get_dummies(X).to_numpy(float)[PATTERNS - 1])


def cube(size):
    return np.array(list(itertools.product([0.0, 1.0], repeat=size)))


def test_lenses_has_the_six_printed_pairs():
    pairs = PATTERNS[least_closeness_pairs(NO_LENSES)].tolist()
    assert pairs == [[1, 16], [1, 24], [7, 18], [9, 24], [15, 18], [16, 17]]


def test_the_first_pair_gives_the_printed_subsets():
    with_second = distribute(NO_LENSES, least_closeness_pairs(NO_LENSES)[0])
    assert PATTERNS[~with_second].tolist() == [1, 3, 5, 9, 17, 18, 19, 21]
    assert PATTERNS[with_second].tolist() == [7, 11, 13, 15, 16, 23, 24]  # the paper leaves out p23


def test_best_distribution_and_mean_closeness_choose_by_their_own_measures():
    def parted(sides):
        return sum(sides[first] != sides[second] for first, second in pairs)

    def mean_closeness(sides):
        subsets = (examples[sides], examples[~sides])
        return sum(np.mean([(a == b).sum() for a, b in itertools.combinations(s, 2)]) for s in subsets)

    examples = cube(6)[np.random.default_rng(1).permutation(64)[:24]]
    coded = components(examples)
    pairs = least_closeness_pairs(coded)
    splits = [distribute(coded, pair) for pair in pairs]
    assert parted(split(coded, "BD")) == max(map(parted, splits))
    assert mean_closeness(split(coded, "MC")) == pytest.approx(max(map(mean_closeness, splits)))
    assert mean_closeness(split(coded, "MC")) > mean_closeness(split(coded, "RC"))


@pytest.mark.parametrize("pair", ["RC", "BD", "MC"])
def test_the_paper_s_rule_counts(pair):
    lenses = NeuruleClassifier("closeness", pair=pair).fit(X, Y)
    assert (lenses.n_rules_, lenses.score(X, Y)) == (4, 1)
    assert not find_faults(neurules.loads(lenses.to_rules()))
    for inputs, rules in ((2, 2), (3, 4)):
        parity = cube(inputs).sum(axis=1) % 2
        fitted = NeuruleClassifier("closeness", pair=pair).fit(cube(inputs), parity)
        assert (fitted.n_rules_, fitted.score(cube(inputs), parity)) == (rules, 1)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_adaline_fits_exactly_the_separable_functions(sparse):
    truths, fitted = cube(3).T, 0
    for outputs in cube(8)[1:-1].astype(bool):
        factors = adaline.train(
            lambda _: truths, 3, np.flatnonzero(outputs), np.flatnonzero(~outputs), sparse=sparse
        )
        if factors is not None:
            fitted += 1
            assert ((factors[0] + factors[1:] @ truths > 0) == outputs).all()
            assert (factors % 1 == 0).all()
    assert fitted == 104 - 2  # the threshold functions of three inputs, less the two constant ones


def test_contradictory_rows_take_the_commoner_class_and_the_others_are_reported():
    rows = [*range(24), 1, 1]
    classes = [*Y, "soft-lenses", "hard-lenses"]
    fitted = NeuruleClassifier("closeness").fit(X.iloc[rows], classes)
    assert fitted.unfitted_rows_.tolist() == [25]
    assert fitted.score(X, Y) == 1


def test_a_row_that_lies_between_rows_of_the_other_class_is_reported():
    cases = pd.DataFrame({"a": ["u", "v", None, "u"], "b": ["p", "p", "p", "q"]})
    fitted = NeuruleClassifier("closeness").fit(cases, ["no", "no", "yes", "yes"])
    assert fitted.unfitted_rows_.tolist() == [2]


def test_numbers_become_thresholds():
    ages = pd.DataFrame({"age": np.arange(10, 90)})
    fitted = NeuruleClassifier("closeness").fit(ages, ages["age"].between(18, 64))
    assert fitted.predict(pd.DataFrame({"age": [17, 18, 64, 65]})).tolist() == [False, True, True, False]

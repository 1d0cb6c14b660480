import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import neurules
from benchmarks.damage import damaged, labelled, results
from benchmarks.workloads import generate
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import find_faults
from neurules.learners import NeuruleClassifier, RuleReviser

INPUTS = """\
input age: whole number 0..100
input income: whole number 0..100
input site: one of a, b, c
input owner: yes/no
"""
GRANT = "output grant: yes/no default no\n"
PEOPLE = "each person\n    input wage: whole number 0..100\n    derived poor: yes/no default no\n"


def cases(count, seed=0):
    random = np.random.default_rng(seed)
    columns = {name: random.integers(0, 101, count) for name in ("age", "income")}
    return pd.DataFrame(
        columns | {"site": random.choice([*"abc"], count), "owner": random.random(count) < 0.5}
    )


def labels(text, X, noise=0.0):
    y = neurules.loads(text).infer_batch(X).to_pandas().iloc[:, 0]
    return y ^ (np.random.default_rng(1).random(len(y)) < noise) if noise else y


SLIPS = {
    "a threshold on a formula": (GRANT + "if age + income > 120 then grant is yes  # policy\n", "120", "90"),
    "a value": (GRANT + "if site is a and age > 40 then grant is yes\n", "site is a", "site is b"),
    "a needless condition": (GRANT + "if age > 40 then grant is yes\n", "40 ", "40 and site is a "),
    "a lost condition": (GRANT + "if age > 40 and site is a then grant is yes\n", " and site is a", ""),
    "a conclusion": (
        "output band: one of x, y, z default x\nif age > 60 then band is y\n",
        "band is y",
        "band is z",
    ),
    "the edge of two bands": (
        "output band: one of x, y, z\ntable t: age gives band\n  when <  30     then x # young\n"
        "  when [30, 70) then y\n  when >= 70 then z\n",
        "70",
        "55",
    ),
    "a threshold in a score": (
        GRANT + "score s: age > 60 (2), owner is yes (1), income < 30 (1)\nif s >= 3 then grant is yes\n",
        "age > 60",
        "age > 35",
    ),
    "a limit with a name": (GRANT + "let limit = 40\nif income < limit then grant is yes\n", "40", "65"),
    "an amount that a limit is worked out from": (
        GRANT + "derived rate: number default 1\nif owner is yes then rate is 2\n"
        "if income < rate * age then grant is yes\n",
        "rate is 2",
        "rate is 1.2",
    ),
    "an amount": ("output pay: number default 0\nif age > 60 then pay is 250\n", "250", "200"),
    "a value of an any of": ("output need: any of p, q\nif age > 70 then need is p\n", "70", "50"),
}


@pytest.mark.parametrize(("sound", "right", "wrong"), SLIPS.values(), ids=SLIPS)
def test_a_slip_is_mended_and_the_rest_of_the_text_stays(sound, right, wrong):
    sound, X = "# Heading\n" + INPUTS + sound, cases(1500)
    reviser = RuleReviser(sound.replace(right, wrong)).fit(X, labels(sound, X))
    assert reviser.to_rules() == sound
    assert all(edit.mended and not edit.broke for edit in reviser.edits_)
    assert reviser.held_out_["after"] < reviser.held_out_["before"] / 5


def test_noisy_labels_and_missing_cells_still_show_a_threshold():
    sound, X = INPUTS + GRANT + "if age > 60 and income < 50 then grant is yes\n", cases(2000)
    y = labels(sound, X, noise=0.05)
    X = X.astype(object).mask(np.random.default_rng(2).random(X.shape) < 0.15)
    assert RuleReviser(sound.replace("60", "40")).fit(X, y.mask(y.index % 9 == 0)).to_rules() == sound
    assert RuleReviser(sound).fit(X, y).edits_ == []


def test_copies_of_a_mislabelled_row_are_no_evidence():
    sound, X = INPUTS + GRANT + "if age > 60 then grant is yes\n", cases(400)
    y = labels(sound, X, noise=0.05)
    assert RuleReviser(sound).fit(pd.concat([X] * 20), pd.concat([y] * 20)).edits_ == []


def test_a_threshold_for_members_moves_by_the_label_of_their_case():
    sound = f"{PEOPLE}    if wage < 20 then poor is yes\nend\n{GRANT}"
    sound += "if some(person: poor is yes) then grant is yes\n"
    random = np.random.default_rng(0)
    X = [{"person": [{"wage": int(w)} for w in random.integers(0, 101, 1 + n % 3)]} for n in range(900)]
    assert RuleReviser(sound.replace("< 20", "< 35")).fit(X, labels(sound, X)).to_rules() == sound


def test_a_missing_row_joins_its_table():
    head, X = INPUTS + GRANT + "table t: site, owner gives grant\n    when a, yes then yes\n", cases(600)
    added = RuleReviser(head).fit(X, labels(head + "    when c, no then yes\n", X))
    assert added.to_rules().startswith(head + "    else when c, no  then yes\n        because")


def test_a_removed_rule_stays_as_a_comment():
    sound, X = INPUTS + GRANT + "if site is a then grant is yes\n", cases(600)
    reviser = RuleReviser(sound + "if age > 80  # why\n  then grant is yes\n").fit(X, labels(sound, X))
    assert reviser.to_rules() == sound + "# Removed: if age > 80  # why\n#   then grant is yes\n"


@pytest.mark.parametrize(
    "rules", ["if age > 40 then grant is yes fixed\n", "fixed\nif age > 40 then grant is yes\n"]
)
def test_what_is_fixed_is_neither_changed_nor_overruled(rules):
    X = cases(600)
    y = labels(INPUTS + GRANT + "if age > 70 then grant is yes\n", X)
    assert RuleReviser(INPUTS + GRANT + rules).fit(X, y).edits_ == []


def test_a_rule_that_is_too_strict_becomes_a_neurule_whose_reason_is_marked():
    names, random = [f"s{n}" for n in range(8)], np.random.default_rng(0)
    X = pd.DataFrame(random.random((300, 8)) < 0.5, columns=names)
    text = "".join(f"input {name}: yes/no\n" for name in names) + GRANT
    text += f'if {" and ".join(f"{name} is yes" for name in names)} then grant is yes because "All signs."\n'
    reviser = RuleReviser(text).fit(X, X.sum(axis=1) >= 5)
    assert [edit.after[0] for edit in reviser.edits_] == ["("]
    assert "All signs. (Written before this was revised.)" in reviser.to_rules()
    assert reviser.score(X, X.sum(axis=1) >= 5) > 0.97


def test_a_learned_base_takes_new_cases_without_its_old_table():
    old, new = cases(600), cases(600, seed=1)
    before = NeuruleClassifier().fit(old, ((old.age > 40) & old.owner).rename("grant"))
    reviser = RuleReviser(before.to_rules()).fit(new, y := (new.age > 55) & new.owner)
    assert [rule.name for rule in reviser.system_.base.rules] == [
        rule.name for rule in before.system_.base.rules
    ]
    assert "rightly. (Written before" in reviser.to_rules()
    assert reviser.score(new, y) > 0.99


def risks(text, X):
    return neurules.loads(text).infer_batch(X).probabilities("grant")[True]


def test_a_changed_neurule_has_its_risk_fitted_to_the_new_cases():
    def drawn(seed, for_owners):
        X = cases(3000, seed)
        chances = 1 / (1 + np.exp(3 - 2.5 * (X.age > 50) - 2 * (X.site == "a") - for_owners * X.owner))
        return X, pd.Series(np.random.default_rng(seed + 9).random(len(X)) < chances, name="grant"), chances

    before = NeuruleClassifier().fit(*drawn(0, 1)[:2]).to_rules()
    after, (X, _, chances) = RuleReviser(before).fit(*drawn(3, 4)[:2]).to_rules(), drawn(2, 4)
    assert np.abs(risks(before, X) - chances).mean() > 0.2
    assert np.abs(risks(after, X) - chances).mean() < 0.04
    assert ((risks(after, X) > 0.5) == labels(after, X)).all()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rule_that_is_added_to_learned_ones_has_a_risk(class_weight):
    old, new = cases(1000), cases(1000, seed=1)
    learner = NeuruleClassifier(class_weight=class_weight)
    before = learner.fit(old, ((old.age > 40) & old.owner).rename("grant")).to_rules()
    before = before.replace("output", "input site: one of a, b, c\noutput", 1)
    y = ((new.age > 40) & new.owner) | (is_new := (new.site == "c") & (new.age <= 20))
    after = RuleReviser(before).fit(new, y.rename("grant")).to_rules()
    assert risks(after, new)[is_new].min() > 0.9
    assert risks(after, new)[~y].max() < 0.1
    assert ("costs grant" in after) == bool(class_weight)


def test_a_written_risk_with_no_labels_of_its_own_keeps_its_shape():
    text = f"""{INPUTS}derived poor: yes/no default no
(-1) if income < 20 (1), age > 60 (1) then poor is yes risk 0 = 1%, 1 = 5%, 2 = 20%
{GRANT}if poor is yes then grant is yes fixed
"""
    X = cases(1000)
    after = RuleReviser(text).fit(X, labels(text.replace("< 20", "< 50"), X)).to_rules()
    assert "income < 50" in after
    assert "risk 0 = 1%, 1 = 5%, 2 = 20%" in after


def test_faults_in_layers_are_found_from_noisy_labels_of_the_output_alone():
    sound = generate("tree", 100, 3)
    X, y = labelled(sound, 1000, 0.05, 7)
    fresh, truth = labelled(sound, 3000, 0, 8)
    reviser = RuleReviser(damaged(sound, 5, 3).text()).fit(X, y)
    assert (results(reviser.to_rules(), fresh, sound.outputs) != truth.to_numpy()).mean() < 0.015
    assert len(reviser.edits_) <= 8
    assert RuleReviser(sound.text()).fit(X, y).edits_ == []


def test_no_change_breaks_a_test_that_holds():
    X, test = (
        cases(800),
        'test "t": given age is 50, income is 1, site is c, owner is no expect grant is yes\n',
    )
    y = labels(INPUTS + GRANT + "if age > 70 then grant is yes\n", X)
    reviser = RuleReviser(INPUTS + GRANT + "if age > 40 then grant is yes\n" + test).fit(X, y)
    assert [one.failures for one in run_tests(reviser.system_).outcomes] == [[]]
    assert reviser.score(X, y) > 0.9


def test_an_added_exception_is_no_finding_of_check():
    sound = INPUTS + GRANT + "except if site is a and owner is yes then grant is no\n"
    rules, X = "if age > 40 then grant is yes\nelse if income < 30 then grant is yes\n", cases(1500)
    reviser = RuleReviser(INPUTS + GRANT + rules).fit(X, y := labels(sound + rules, X))
    assert reviser.score(X, y) == 1
    assert [edit.after.split()[0] for edit in reviser.edits_] == ["except"]
    assert find_faults(reviser.system_) == []


def test_it_keeps_the_conventions_of_scikit_learn(tmp_path):
    text, X = INPUTS + GRANT + "if age > 40 then grant is yes\n", cases(300)
    y = (X.age > 60).astype(int)
    reviser = clone(RuleReviser(text, random_state=3))
    assert reviser.get_params() == {"rules": text, "today": None, "random_state": 3}
    assert cross_val_score(reviser, X, y.rename("grant"), scoring="f1", cv=3).min() > 0.95
    predicted = reviser.fit(X, y.to_numpy()).predict(X)
    assert (predicted.dtype, reviser.classes_.tolist(), reviser.n_features_in_) == (y.dtype, [0, 1], 4)
    assert (pickle.loads(pickle.dumps(reviser)).predict(X.to_numpy()) == predicted).all()
    reviser.fit(pl.DataFrame(X.to_dict("list")), pl.Series("grant", y.tolist())).save(tmp_path / "new.rules")
    assert RuleReviser(tmp_path / "new.rules").fit(X, y.to_numpy()).edits_ == []


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series(["yes"] * 9, name="grnat"), "y is named 'grnat'.*Did you mean 'grant'"),
        (pd.Series(["yes"] * 8 + ["maybe"], name="grant"), "Row 8.*'maybe'"),
        (pd.Series([None] * 9, name="grant"), "No case has a label"),
        (["yes"] * 5, "9 cases, but 5 labels"),
    ],
)
def test_labels_that_do_not_fit_get_a_clear_error(y, message):
    with pytest.raises(neurules.NeurulesError, match=message):
        RuleReviser(INPUTS + GRANT).fit(cases(9), y)

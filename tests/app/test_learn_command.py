import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import neurules
from neurules.bundled import FOLDER
from neurules.cli import app
from neurules.kb.errors import DataError, FileError
from neurules.learners.neurule.initial import is_initial

INITIAL = """\
title   "Triage"   # as typed
input temp: number unit "C"
input site: one of clinic, ward, home, street
input age: number
derived old: yes/no default no
derived risk: one of low, high default low
output advice: one of rest, admit default rest

W1:  if age>=65   then old is yes
# What the risk depends on.
N1: (0) if temp > 37 (0), temp > 38 (0),  # both are in use
    old is yes (0), site is ward (0) then risk is high because "Fever in the old."
W2:  if risk is high then advice is admit  # the end
"""


@pytest.fixture(autouse=True)
def patients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "patient id": random.permutation(9000)[:200],
            "temp": random.normal(38, 1, 200).round(1),
            "site": random.choice(["clinic", "ward", "home", "street"], 200),
            "age": random.integers(30, 95, 200),
            "seen": pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d"),
        }
    )
    frame["risk"] = np.where((frame["temp"] > 38) & (frame["age"] >= 65), "high", "low")
    frame.to_csv("data.csv", index=False)
    return frame


def learn(options, data="data.csv"):
    return CliRunner().invoke(
        app, ["learn", str(data), "-o", "out.rules", *options.split()], catch_exceptions=False
    )


def test_it_reports_accuracy_confusion_size_and_questions(patients):
    result = learn("--target risk")
    system, majority = neurules.load("out.rules"), (patients["risk"] == "low").mean()
    assert (system.infer_batch(patients.iloc[:, :-1])["risk"] == patients["risk"]).all()
    assert list(system.inputs) == ["temp", "age"]
    assert "clinic" not in Path("out.rules").read_text()
    assert "Left out 'patient id'" in result.stderr
    assert f"the majority class, 'low', gives {majority:.1%}" in result.stdout
    matrix = np.array(
        re.findall(r"(?m)^  (?:high|low) +(\S+) +(\S+)$", result.stdout.replace(" .", " 0")), int
    )
    assert matrix.sum(axis=1).tolist() == patients["risk"].value_counts().sort_index().tolist()
    assert f"Accuracy: {matrix.trace() / 200:.1%}, cross-validated in 5 folds" in result.stdout
    assert "Size: 1 neurule with 2 conditions" in result.stdout
    assert 1 < float(re.search(r"Questions: a mean of ([\d.]+)", result.stdout)[1]) < 2


def test_the_accuracy_is_of_rows_that_the_fit_did_not_see(patients):
    patients["risk"] = np.random.default_rng(1).choice(["low", "high"], 200)
    patients.to_csv("data.csv", index=False)
    result = learn("--target risk --method closeness --folds 2")
    assert "right on 200 of the 200" in result.stdout
    assert float(re.search(r"Accuracy: ([\d.]+)", result.stdout)[1]) < 65


def test_columns_are_ignored_kept_and_selected():
    learn("--target RISK --ignore temp --ignore Seen --keep patient_id --folds 0 --method closeness")
    assert list(neurules.load("out.rules").inputs) == ["patient id", "site", "age"]
    assert "Selected: temp, age." in learn("--target risk --select 2 --folds 0 --force").stdout


@pytest.mark.parametrize("method", ["adf", "adf-series", "chaotic"])
def test_a_probability_model_is_saved_and_reported(method, patients):
    result = learn(f"--target risk --method {method} --folds 2")
    assert "Brier score" in result.stdout
    assert (
        neurules.load("out.rules").infer_batch(patients.iloc[:, :-1])["risk"] == patients["risk"]
    ).mean() > 0.85


def test_contradictory_rows_are_named_by_their_place_in_the_table():
    Path("data.csv").write_text("a,class\nu,\nu,x\nu,x\nv,y\nu,y\n")
    result = learn("--target class --method closeness")
    assert "Left out 1 row with no 'class'" in result.stderr
    assert "could not fit 1 contradictory row: 5 (" in result.stderr


def test_one_row_gives_a_default_and_says_so():
    Path("data.csv").write_text("a,class\n1,x\n")
    result = learn("--target class")
    assert "will always give 'x'" in result.stderr
    assert "too few rows" in result.stdout
    assert neurules.load("out.rules").infer({})["class"] == "x"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target rsk", "Did you mean 'risk'"),
        ("--target seen", "must name classes"),
        ("--target risk --ignore risk", "no other part"),
        ("--target risk --ignore temp --ignore site --ignore age --ignore seen", "No column is left"),
    ],
)
def test_a_table_that_cannot_be_learned_from_leaves_no_file(options, message):
    with pytest.raises(DataError, match=message):
        learn(options)
    assert not Path("out.rules").exists()


@pytest.mark.parametrize(
    "options", ["", "--target risk --from a.rules", "--from a.rules --method adf", "--target risk --pair MC"]
)
def test_bad_usage_exits_with_two(options):
    assert learn(options).exit_code == 2


def test_no_file_is_replaced_unasked_and_never_the_table():
    Path("out.rules").write_text("mine")
    with pytest.raises(FileError, match="--force"):
        learn("--target risk")
    with pytest.raises(FileError, match="read by this command"):
        learn("--target risk --force", data="out.rules")
    assert Path("out.rules").read_text() == "mine"


@pytest.mark.parametrize("method", ["stepwise", "closeness"])
def test_the_dependencies_of_table_6_give_a_base_that_reproduces_table_5(method):
    Path("initial.rules").write_text((FOLDER / "sarcophagus-initial.rules").read_text())
    learn(f"--from initial.rules --method {method}", FOLDER / "sarcophagus.csv")
    system, table = neurules.load("out.rules"), pd.read_csv(FOLDER / "sarcophagus.csv")
    batch = system.infer_batch(table.iloc[:, :5])
    assert [rule.name for rule in system.base.rules] == ["D1", "D2", "D3", "D4", "D4-2"]
    for value in table.columns[5:]:
        found = batch["Disease" if value == "Namastosis" else "Treatment"]
        assert [value in (values or ()) for values in found] == (table[value] == "yes").tolist()


@pytest.mark.parametrize("method", ["stepwise", "closeness"])
def test_learned_and_written_rules_chain_and_other_text_stays_as_it_was(method, patients):
    Path("initial.rules").write_bytes(INITIAL.replace("\n", "\r\n").encode())
    result = learn(f"--from initial.rules --method {method}")
    text = Path("out.rules").read_bytes().decode()
    before, after = INITIAL[: INITIAL.index("N1:")], INITIAL[INITIAL.index("\nW2:") :]
    assert text.startswith(before.replace("\n", "\r\n"))
    assert "# both are in use\r\n" in text
    assert text.endswith(after.replace("\n", "\r\n"))
    high = patients["risk"] == "high"
    assert f'because "Fever in the old. Covers {high.sum()} training rows, {high.sum()} rightly."' in text
    advice = neurules.load("out.rules").infer_batch(patients[["temp", "site", "age"]])["advice"]
    assert ((advice == "admit") == high).all()
    assert "Cross-validated accuracy 100.0%" in result.stdout


def test_initial_neurules_for_each_value_of_one_variable_learn_with_unknowns():
    lenses = pd.read_csv(FOLDER / "lenses.csv")
    lenses.loc[[0, 3], "age"] = None
    lenses.to_csv("data.csv", index=False)
    values = {name: sorted(column.dropna().unique()) for name, column in lenses.items()}
    text = "".join(f"input {name}: one of {', '.join(found)}\n" for name, found in values.items())
    classes = values.pop("lenses-class")
    terms = ", ".join(f"{name} is {value} (0)" for name, found in values.items() for value in found)
    text += "".join(f"(0) if {terms} then lenses-class is {value}\n" for value in classes)
    Path("initial.rules").write_text(text.replace("input lenses-class", "output lenses-class"))
    learn("--from initial.rules --method closeness --folds 0")
    system = neurules.load("out.rules")
    assert not any(map(is_initial, system.base.rules))
    assert (system.infer_batch(lenses.iloc[:, :-1])["lenses-class"] == lenses["lenses-class"]).all()


def test_a_neurule_whose_conditions_say_nothing_is_reported():
    Path("initial.rules").write_text(re.sub(r"(?s)temp > 37.*ward \(0\)", "temp > 99 (0)", INITIAL))
    assert "N1 never fires" in learn("--from initial.rules").stderr


@pytest.mark.parametrize(
    ("absent", "message"),
    [("risk", r"initial.rules:11:1: .* no column 'risk'"), ("age", "no column for age")],
)
def test_a_column_that_training_needs_is_named(absent, message, patients):
    Path("initial.rules").write_text(INITIAL)
    patients.drop(columns=absent).to_csv("data.csv", index=False)
    with pytest.raises(DataError, match=message):
        learn("--from initial.rules")


def test_a_file_without_initial_neurules_is_refused():
    Path("initial.rules").write_text(INITIAL.replace("(0)", "(1)"))
    with pytest.raises(DataError, match="no initial neurule"):
        learn("--from initial.rules")

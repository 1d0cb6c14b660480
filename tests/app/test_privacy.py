"""A learned file holds only what it needs, and answers are kept unasked only while they are of use."""

import io
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neurules
from neurules.learners import ADFClassifier, EnsembleClustering, NeuruleClassifier
from tests.screens import CLINIC


@pytest.fixture
def visits(cli):
    random = np.random.default_rng(0)
    people = np.arange(150) // 3
    frame = pd.DataFrame(
        {
            "who": [f"Secret {person}" for person in people],
            "contact": [f"secret{person}@example.org" for person in people],
            "job": [f"Secret job {n}" if n < 30 else ("nurse", "clerk")[n % 2] for n in range(150)],
            "customer-id": 100 + people * 7,
            "ward": random.choice(["Quiet east", "Quiet west"], 150),
            "marker": random.normal(np.where(people % 2, 20, 80), 3).round(1),
            "result": np.where(people % 2, "positive", "negative"),
        }
    )
    frame.to_csv("visits.csv", index=False)
    return frame


def everything_written():
    texts = [path.read_text() for path in Path().glob("*.rules")]
    return "".join(texts + [str(zipfile.ZipFile(path).read("header.npy")) for path in Path().glob("*.npz")])


@pytest.mark.parametrize("method", ["stepwise", "closeness", "adf", "adf-series", "chaotic", "cluster"])
def test_no_name_address_or_rare_value_gets_into_a_learned_file(cli, visits, method):
    command = (
        ["cluster"]
        if method == "cluster"
        else ["learn", "--target", "result", "--folds", 0, "--method", method]
    )
    code, _, err = cli(*command, "visits.csv", "-o", "out.rules")
    assert (code, "customer-id" in err) == (0, True)
    assert "secret" not in everything_written().lower()
    assert "customer-id" not in neurules.load("out.rules").inputs
    assert cli("run", "out.rules", "visits.csv").code == 0
    if method == "stepwise":
        assert list(neurules.load("out.rules").inputs) == ["marker"]
    for archive in Path().glob("*.npz"):
        holds_rows = method not in ("adf", "adf-series")
        assert ("keeps no training rows" not in err) == holds_rows
        assert "values of job, ward" in err
        assert os.name != "posix" or not holds_rows or archive.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("make", [NeuruleClassifier, ADFClassifier, EnsembleClustering])
def test_the_estimators_keep_them_out_too(visits, make):
    make().fit(visits.drop(columns="result"), visits["result"]).save("out.rules")
    assert "secret" not in everything_written().lower()


def test_links_in_a_learned_file_name_no_person(cli, visits):
    visits.assign(who=[f"Secret {n}" for n in range(150)]).to_csv("visits.csv", index=False)
    cli("cluster", "visits.csv", "--oracle", "result", "--questions", 5, "-o", "out.rules")
    assert ("-link" in everything_written(), "Secret" in everything_written()) == (True, False)


def test_a_saved_index_with_gaps_is_no_measurement(cli):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"weight": random.normal(60, 5, 200), "kind": ["a"] * 100 + ["b"] * 100})
    frame.sample(120, random_state=0).to_csv("t.csv")
    assert "Left out 'column 1'" in cli("learn", "t.csv", "--target", "kind", "-o", "out.rules").err
    assert "column 1" not in everything_written()


def test_a_new_category_is_none_of_the_learned_ones(cli):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"channel": random.choice(["web", "shop", "reseller"], 200), "amount": random.integers(1, 999, 200)}
    )
    model = NeuruleClassifier().fit(
        X, np.where((X["channel"] == "reseller") | (X["amount"] > 900), "fraud", "ok")
    )
    new = pd.DataFrame({"channel": ["app"], "amount": [50]})
    assert (list(model.predict(new)), list(model.system_.infer_batch(new).status("class"))) == (
        ["ok"],
        ["certain"],
    )

    class Subclass(pd.DataFrame):
        pass

    assert list(model.predict(Subclass(new))) == ["ok"]
    with pytest.raises(neurules.DataError, match="same order"):
        model.predict(Subclass(new[["amount", "channel"]]))


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def consult(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("clinic.rules").write_text(CLINIC)

    def consult(typed, *options, stdin=Keyboard):
        monkeypatch.setattr(sys, "stdin", stdin(typed))
        return cli("consult", "clinic.rules", "--plain", *options)

    return consult


def kept():
    return sorted(Path("state").rglob("*.json"))


@pytest.mark.skipif(sys.platform != "linux", reason="sets the state folder")
def test_answers_are_kept_unasked_only_while_an_interactive_consultation_is_unfinished(consult):
    consult("1\n", stdin=io.StringIO)
    assert not Path("state").exists()
    err = consult("1\n").err
    (file,) = kept()
    assert f"your answers are kept in {file.parent.resolve()}" in err
    assert consult("50\n", "--resume", "last").out.startswith("advice: home (certain)")
    assert not kept()


@pytest.mark.skipif(sys.platform != "linux", reason="sets the state folder")
def test_a_file_that_the_first_release_kept_stays(consult):
    consult("1\n")
    old = kept()[0].rename(kept()[0].with_name("20260301-120000-abcdef.json"))
    assert consult("50\n", "--resume", "last").out.startswith("advice: home (certain)")
    assert kept() == [old]

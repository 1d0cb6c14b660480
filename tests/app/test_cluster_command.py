import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import neurules
from neurules.bundled import FOLDER
from neurules.cli import app
from neurules.kb.errors import NeurulesError


@pytest.fixture(autouse=True)
def records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FOLDER / "pump-records.csv", "records.csv")


def cluster(options=""):
    return CliRunner().invoke(
        app, ["cluster", "records.csv", "-o", "plant.rules", *options.split()], catch_exceptions=False
    )


def regimes():
    frame = pl.read_csv("records.csv")
    return dict(
        zip(frame["reading-id"], neurules.load("plant.rules").infer_batch(frame)["cluster"], strict=True)
    )


def test_the_example_is_what_its_command_writes_and_the_report_shows_why():
    result = cluster("--variable regime --names steady,idle,cavitating,worn-bearing")
    assert Path("plant.rules").read_text() == (FOLDER / "pump-regimes.rules").read_text()
    for part in (
        "4 clusters in 156 rows",
        "2 idle: 45 rows, 29%",
        "low flow: 11.4",
        "principal",
        "100.0% of rows",
    ):
        assert part in result.stdout
    assert next(line for line in result.stdout.splitlines() if "<- chosen" in line).split()[0] == "4"
    assert "reading-id" in result.stderr


def test_one_cloud_is_said_to_have_no_structure_and_its_file_still_knows_a_strange_case():
    pl.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), schema=["a", "b"]).write_csv("records.csv")
    report = cluster().stdout
    assert "1 cluster in 300 rows" in report
    assert "No cluster structure was found" in report
    results = neurules.load("plant.rules").infer_batch({"a": [0, 9], "b": [0, 9]})
    assert list(results["cluster"]) == ["average", None]


def test_an_oracle_column_answers_and_is_no_input():
    frame = pl.read_csv("records.csv")
    frame.with_columns(shaking=pl.col("vibration") > 4).write_csv("records.csv")
    assert "against shaking: 1.000" in cluster("--oracle shaking --questions 30").stdout
    assert "shaking" not in neurules.load("plant.rules").base.declarations
    assert not Path("plant.links").exists()


@pytest.mark.parametrize(("name", "options"), [("plant.links", ""), ("mine.rules", "--links mine.rules")])
def test_links_in_a_file_guide_the_clustering(name, options):
    Path(name).write_text('must-link "P048", "P156" by reading-id\nmust-link "P001", "gone" by reading-id\n')
    assert "Skipping 1 link" in cluster(options).stderr
    found = regimes()
    assert found["P048"] == found["P156"]
    assert len(set(found.values()) - {None}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--names a,b", "number of clusters is 4"),
        ("--ignore tmep", "Did you mean 'temp'"),
        ("--id temp", "every row"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(options, message):
    with pytest.raises(NeurulesError, match=message):
        cluster(options)
    assert not Path("plant.rules").exists()


@pytest.mark.parametrize("options", ["--ask", "--oracle temp --method per-feature", "--method mpck-means"])
def test_options_that_cannot_work_are_bad_usage(options):
    assert cluster(options).exit_code == 2


def test_an_existing_base_is_kept():
    Path("plant.rules").write_text("mine")
    with pytest.raises(NeurulesError, match="--force"):
        cluster()
    assert Path("plant.rules").read_text() == "mine"


def test_a_row_with_no_reading_is_left_out():
    with Path("records.csv").open("a") as file:
        file.write("P999,,,,\n")
    result = cluster()
    assert "1 row with no reading" in result.stderr
    assert "4 clusters in 156 rows" in result.stdout

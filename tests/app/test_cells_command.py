import io
import re

import numpy as np
import polars as pl
import pytest
from PIL import Image
from typer.testing import CliRunner

import neurules
from neurules.cli import app
from neurules.kb.syntax.printer import print_statements
from neurules.learners import ADFClassifier
from neurules.learners.cells.overlay import CELL_COLOUR, DOUBT_COLOUR
from neurules.learners.models.stain import stain_comments
from tests.drawn_cells import NUCLEI, draw_cell, draw_smear, red_cells


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def has_colour(path, colour):
    return (np.asarray(Image.open(path)) == colour).all(axis=2).any()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    for kind in NUCLEI:
        (folder / "images" / kind).mkdir(parents=True)
        for seed in range(12):
            Image.fromarray(draw_cell(kind, seed)[0]).save(folder / "images" / kind / f"{seed}.png")
    assert command("cells", folder / "images", "-o", folder / "table.csv").exit_code == 0
    options = ["--target", "class", "--method", "chaotic", "--select", 10, "-o"]
    assert command("learn", folder / "table.csv", *options, folder / "cells.rules").exit_code == 0
    return folder


def test_folders_give_a_table_of_features_and_classes(folder):
    table = pl.read_csv(folder / "table.csv")
    assert table.shape == (24, 102)
    assert table.select("cell-id", "class").row(-1) == ("neutrophil/9.png", "neutrophil")
    assert len(neurules.load(folder / "cells.rules").inputs) == 10


def test_a_list_gives_the_same_features_and_bad_images_are_named(folder):
    Image.fromarray(draw_cell("lymphocyte")[0]).convert("L").save(folder / "grey.png")
    Image.new("RGB", (80, 80), "white").save(folder / "blank.png")
    (folder / "cut.png").write_bytes((folder / "grey.png").read_bytes()[:300])
    (folder / "text.jpg").write_text("no image")
    bad = ["grey.png", "blank.png", "cut.png", "text.jpg", "gone.png"]
    lines = ["Image;Label", *(f"{name};01" for name in [*bad, "images\\neutrophil\\9.png"])]
    (folder / "list.csv").write_text("\n".join(lines))
    done = command("cells", folder / "list.csv")
    assert done.exit_code == 1
    for name, cause in zip(
        bad, ["the image is grey", "the image is blank", *["cannot be read"] * 3], strict=True
    ):
        assert f"{name}: {cause}" in done.stderr
    table = pl.read_csv(io.StringIO(done.stdout), schema_overrides={"class": pl.String})
    assert table.row(0)[1:] == (*pl.read_csv(folder / "table.csv").row(-1)[1:-1], "01")


def test_a_smear_is_classified_counted_and_drawn(folder, tmp_path):
    white = [("neutrophil", 80, 60), ("lymphocyte", 250, 100), ("neutrophil", 150, 180)]
    Image.fromarray(draw_smear((240, 360), white, red_cells((240, 360))[::3])[0]).save(tmp_path / "smear.png")
    options = ["--base", folder / "cells.rules", "-o", tmp_path / "out.csv", "--overlays", tmp_path / "drawn"]
    done = command("cells", tmp_path / "smear.png", *options)
    assert pl.read_csv(tmp_path / "out.csv")["class"].to_list() == [kind for kind, _, _ in white]
    assert done.stdout.split()[-6:] == ["neutrophil", "2", "66.7%", "lymphocyte", "1", "33.3%"]
    (overlay,) = (tmp_path / "drawn").iterdir()
    assert has_colour(overlay, CELL_COLOUR)
    assert "already exists" in str(command("cells", tmp_path / "smear.png", *options).exception)


def test_another_stain_comes_out_unknown(folder, tmp_path):
    Image.fromarray(draw_cell("neutrophil", nucleus_colour=(160, 20, 110))[0]).save(tmp_path / "other.png")
    done = command("cells", tmp_path, "--base", folder / "cells.rules", "--overlays", tmp_path)
    assert pl.read_csv(io.StringIO(done.stdout)).select("class", "class.status").row(0) == (None, "unknown")
    assert "unlike the training data" in done.stderr
    assert has_colour(tmp_path / "other.overlay.png", DOUBT_COLOUR)


@pytest.mark.parametrize("learner", ["written", "adf", "stepwise", "adf-series"])
def test_a_base_that_reads_no_colour_still_knows_its_stain(folder, tmp_path, learner):
    table, base = pl.read_csv(folder / "table.csv"), tmp_path / "shape.rules"
    if learner == "written":
        rules = "input nucleus-lobes: number\noutput class: one of lobed, plain default plain\n"
        rules += "if nucleus-lobes > 1.2 then class is lobed\n"
        base.write_text(rules + print_statements(stain_comments(table)))
    elif learner != "adf":
        options = ["--target", "class", "--method", learner, "--select", 1, "--folds", 0, "-o", base]
        assert command("learn", folder / "table.csv", *options).exit_code == 0
    else:
        ADFClassifier(min_correlation=0.9, max_cross_correlation=0.1).fit(
            table[:, 1:-1], table["class"]
        ).save(base)
    Image.fromarray(draw_cell("neutrophil", 1)[0]).save(tmp_path / "a.png")
    Image.fromarray(draw_cell("neutrophil", 1, nucleus_colour=(160, 20, 110))[0]).save(tmp_path / "b.png")
    done = command("cells", tmp_path, "--base", base)
    assert pl.read_csv(io.StringIO(done.stdout))["class.status"].to_list() == ["certain", "unknown"]
    assert "knows another stain: 1 cell" in done.stderr
    base.write_text(base.read_text().replace("glass-redness", "glas-redness"))
    assert re.search(
        r"shape.rules:\d+: a stain must be", str(command("cells", tmp_path, "--base", base).exception)
    )


def test_a_base_for_something_else_is_refused(folder, tmp_path):
    (tmp_path / "a.rules").write_text("input a: yes/no\noutput b: yes/no\nif a is yes then b is yes")
    done = command("cells", folder / "images", "--base", tmp_path / "a.rules")
    assert "reads none of the cell features" in str(done.exception)

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import neurules

BASE = """\
input low: number
input high: number
input wet: yes/no
input days: number only if wet is yes
derived sign: any of hot, cold
derived side: one of left, right
let gap = high - low
if gap > 9 then sign is hot
if low < 20 then side is left
"""


def table(seed=0, rows=400):
    random = np.random.default_rng(seed)
    low, wet = random.uniform(0, 100, rows).round(1), random.random(rows) < 0.5
    columns = {"Low": low, "high": (low + random.uniform(0, 10, rows)).round(1), "wet": wet}
    days = pl.Series(random.integers(1, 20, rows)).scatter(np.flatnonzero(~wet), None)
    return pl.DataFrame(columns | {"days": days, "noise": random.normal(size=rows).round(2)})


def learned(cli, fault, *options, base=BASE):
    Path("base.rules").write_text(base)
    table().with_columns(fault=pl.when(fault).then(pl.lit("yes")).otherwise(pl.lit("no"))).write_csv("t.csv")
    done = cli(
        "learn", "t.csv", "--target", "fault", "--on", "base.rules", "-o", "new.rules", "--folds", 2, *options
    )
    assert done.code == 0, done.err
    fresh = table(seed=1)
    got = neurules.load("new.rules").infer_batch(fresh.rename({"Low": "low"}))["fault"]
    return np.mean(
        np.array([one in ("yes", True) for one in got])
        == fresh.select(fault.fill_null(False)).to_series().to_numpy()
    ), done


@pytest.mark.parametrize("method", ["stepwise", "closeness", "adf", "adf-series", "chaotic"])
def test_every_method_learns_from_a_formula_and_declares_nothing_twice(cli, method):
    accuracy, _ = learned(cli, pl.col("high") - pl.col("Low") > 6, "--method", method, "--ignore", "noise")
    assert accuracy > 0.85
    assert "gap" in (text := Path("new.rules").read_text())
    assert "input" not in text


def test_neurules_read_what_may_be_none_or_not_apply_as_the_engine_does(cli):
    fault = (
        (pl.col("days").fill_null(0) <= 10) & (pl.col("Low") >= 20) & (pl.col("high") - pl.col("Low") <= 9)
    )
    assert learned(cli, fault)[0] > 0.97


@pytest.mark.parametrize("default", ["", "default no", "default yes"])
def test_a_declared_target_keeps_its_own_rules_first_and_gives_nothing_away(cli, default):
    base = f"{BASE}output fault: yes/no {default}\nif low > 90 then fault is yes\n"
    base += "let leak = (if fault is yes then 1 else 0)\n"
    accuracy, done = learned(cli, (pl.col("Low") > 90) | (pl.col("high") - pl.col("Low") > 6), base=base)
    assert accuracy > 0.97
    assert "own rules for 'fault' go first" in done.out
    assert "leak" not in Path("new.rules").read_text()


def test_files_learned_apart_can_be_included_together(cli):
    learned(cli, pl.col("noise") > 0, "--method", "adf")
    assert (
        cli("cluster", "t.csv", "--on", "base.rules", "--ignore", "fault", "-k", 2, "-o", "c.rules").code == 0
    )
    Path("all.rules").write_text('include "new.rules"\ninclude "c.rules"\n')
    assert neurules.load("all.rules").outputs == ("fault", "cluster")


@pytest.mark.parametrize("again", [("-o", "a.rules", "--force"), ("--on", "a.rules", "-o", "b.rules")])
def test_clustering_again_keeps_the_names_of_the_regimes_that_it_finds_again(cli, again):
    def blobs(sizes):
        centres = np.repeat([[0, 0], [10, 0], [0, 10]], sizes, axis=0)
        pl.DataFrame(centres + np.random.default_rng(0).normal(size=centres.shape), ["x", "y"]).write_csv(
            "t.csv"
        )

    blobs([90, 60, 0])
    cli("cluster", "t.csv", "-k", 2, "--names", "idle,busy", "--variable", "regime", "-o", "a.rules")
    blobs([40, 60, 90])
    done = cli("cluster", "t.csv", "-k", 3, *again)
    assert "Found again: idle, busy. New: high-y." in done.out, done.err
    system = neurules.load(again[again.index("-o") + 1])
    assert [system.infer({"x": x, "y": 0})["regime"] for x in (0, 10)] == ["idle", "busy"]

"""The time of every command and public function, on a small input and on a large one.

    python -m benchmarks.commands DATA_FOLDER

Commands are timed from outside, start-up included. Functions are timed inside one process.
"""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import polars as pl
from sklearn.datasets import make_blobs, make_classification

import neurules
from benchmarks.damage import damaged, labelled
from benchmarks.report import print_table
from benchmarks.workloads import generate, households
from neurules import learners

SEED = 31  # for inputs that nothing was tuned on
RULES, ROWS, RECORDS, IMAGES = (1_000, 10_000), (20_000, 200_000), (2_000, 20_000), (10, 100)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least of a few runs, or just one if it is long."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def prepare(folder: Path, size: int, data: Path) -> None:
    """Writes the small inputs (size 0) or the large ones (size 1)."""
    work = generate("mixed", RULES[size], SEED)
    system = neurules.loads(work.text())
    tests = []
    for number, case in enumerate(work.cases(RULES[size] // 100, SEED)):
        given, goal = ", ".join(f"{name} is {value}" for name, value in case.items()), work.outputs[0]
        tests.append(f'test "{number}": given {given} expect {goal} is {system.infer(case)[goal]}\n')
    (folder / "base.rules").write_text(work.text() + "".join(tests))
    (folder / "answers.txt").write_text("".join(f"{name} = {value}\n" for name, value in case.items()))
    usual = generate("mixed", RULES[0], SEED)
    (folder / "usual.rules").write_text(usual.text())
    cases = pl.DataFrame(usual.cases(ROWS[size], SEED))
    cases.write_csv(folder / "cases.csv")
    cases.write_csv(folder / "quoted.csv", separator=";", decimal_comma=True, quote_style="non_numeric")
    cases.write_parquet(folder / "cases.parquet")
    cases.write_ndjson(folder / "cases.jsonl")
    cases.head(RECORDS[size]).write_csv(folder / "few.csv")
    cases.head(RECORDS[size]).write_excel(folder / "few.xlsx")
    names = [f"x{number}" for number in range(12)]
    X, y = make_classification(RECORDS[size], 12, n_informative=6, n_classes=3, random_state=SEED)
    pl.DataFrame(X.round(3), names).with_columns(kind=pl.Series(np.array(list("abc"))[y])).write_csv(
        folder / "past.csv"
    )
    X, y = make_blobs(RECORDS[size], 12, centers=5, cluster_std=3, random_state=SEED)
    pl.DataFrame(X.round(3), names).with_columns(kind=pl.Series(y)).write_csv(folder / "plant.csv")
    (folder / "sums.rules").write_text(
        "".join(f"input {name}: number\n" for name in names)
        + "output let gap = x0 - x1\noutput let product = x2 * x3\n"
    )
    (folder / "edited.rules").write_text(damaged(work, 3, SEED).text())
    (folder / "other.rules").write_text(damaged(usual, 3, SEED).text())
    sound = generate("mixed", RULES[size] // 10, SEED)
    (folder / "faulty.rules").write_text(damaged(sound, 5, SEED).text())
    pl.DataFrame.hstack(*labelled(sound, RULES[size], 0.05, SEED)).write_csv(folder / "labelled.csv")
    for name, frame in zip(("homes.csv", "people.csv"), households(ROWS[size]), strict=True):
        frame.write_csv(folder / name)
    write_prices(folder, RULES[size])
    (folder / "images").mkdir()
    for number, image in enumerate((sorted((data / "smears").glob("*.jpg")) * 3)[: IMAGES[size]]):
        shutil.copyfile(image, folder / "images" / f"{number}.jpg")


def write_prices(folder: Path, count: int) -> None:
    """One decision table, as a sheet and as a DMN model."""
    rows = [(f"C{number // 2}", ("< 10", ">= 10")[number % 2], number % 97 + 0.5) for number in range(count)]
    pl.DataFrame(rows, ["code", "quantity", "price"], orient="row").write_csv(folder / "prices.csv")
    inputs = "".join(
        f'<input><inputExpression typeRef="{kind}"><text>{name}</text></inputExpression></input>'
        for name, kind in (("code", "string"), ("quantity", "number"))
    )
    rules = "".join(
        f'<rule><inputEntry><text>"{code}"</text></inputEntry><inputEntry><text>{escape(band)}</text>'
        f"</inputEntry><outputEntry><text>{price}</text></outputEntry></rule>"
        for code, band, price in rows
    )
    (folder / "prices.dmn").write_text(
        '<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/"><decision id="p" name="price">'
        f'<decisionTable>{inputs}<output typeRef="number"/>{rules}</decisionTable></decision></definitions>'
    )


WRITE = " -o out.rules --force"
COMMANDS = {
    "": ["--version", "examples"],
    "1,000 or 10,000 rules": [
        "consult base.rules --no-save < answers.txt",
        "check base.rules",
        "test base.rules",
        "fmt --check base.rules",
        "graph base.rules",
        "merge base.rules",
        "diff base.rules edited.rules",
        f"import prices.csv{WRITE}",
        f"import prices.dmn{WRITE}",
    ],
    "20,000 or 200,000 rows of 50 columns": [
        *(f"run usual.rules {file}" for file in ("cases.csv", "quoted.csv", "cases.parquet", "cases.jsonl")),
        "diff usual.rules other.rules cases.csv",
    ],
    "2,000 or 20,000 rows of 50 columns": ["run usual.rules few.xlsx", "run usual.rules few.csv -o out.xlsx"],
    "2,000 or 20,000 rows of 12 numbers": [
        *(
            f"learn past.csv --target kind{options}{WRITE}"
            for options in ("", " --method adf", " --method chaotic", " --select 6", " --on sums.rules")
        ),
        *(
            f"cluster plant.csv {options}{WRITE}"
            for options in ("--ignore kind", "--oracle kind", "--ignore kind --on sums.rules")
        ),
    ],
    "100 or 1,000 rules, and ten times as many cases": [f"revise faulty.rules labelled.csv{WRITE}"],
    "20,000 or 200,000 households": ["run food-help homes.csv --members person=people.csv --key id"],
    "10 or 100 smears": ["cells images"],
}


def commands(folders: list[Path]) -> Iterator[list[str]]:
    def run(command: str, folder: Path) -> None:
        environment = os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(folders[0] / "bytecode"),
        }
        line = f"{sys.executable} -m neurules {command} > printed"
        done = subprocess.run(
            line, shell=True, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
        )
        assert done.returncode <= command.startswith(("check", "fmt", "diff")), done.stderr

    for inputs, lines in COMMANDS.items():
        for command in lines:
            run(command, folders[0])  # so that its modules are compiled, as in an installed copy
            times = [seconds(lambda: run(command, folder)) for folder in folders[: 1 + bool(inputs)]]  # noqa: B023
            shown = command.partition(WRITE)[0].partition(" --no-save")[0]
            yield [f"`{shown}`", inputs, *(f"{took:.2f}" for took in times), *[""] * (2 - len(times))]


def calls(folder: Path) -> dict[tuple[str, str], Callable[[], object]]:
    system, usual = neurules.load(folder / "base.rules"), neurules.load(folder / "usual.rules")
    case = dict(line.split(" = ") for line in (folder / "answers.txt").read_text().splitlines())
    half, goal = dict(list(case.items())[::2]), system.outputs[0]
    frame, past, plant = (pl.read_csv(folder / name) for name in ("cases.csv", "past.csv", "plant.csv"))
    X, y, signals, kinds = past.drop("kind"), past["kind"], plant.drop("kind"), plant["kind"].to_list()

    def consult() -> None:
        talk = system.consult()
        while question := talk.next_question():
            talk.answer(question.variable, case[question.variable])

    def resume() -> None:
        system.resume(system.consult(half).to_json()).view().to_dict()

    labels, faulty = pl.read_csv(folder / "labelled.csv"), neurules.load(folder / "faulty.rules")
    rules, rows, _, records, revised, *_ = list(COMMANDS)[1:]
    timed: dict[tuple[str, str], Callable[[], object]] = {
        ("`load`", rules): lambda: neurules.load(folder / "base.rules"),
        ("pickle and unpickle", rules): lambda: pickle.loads(pickle.dumps(system)),
        ("`infer` and `missing`, half unknown", rules): lambda: system.infer(half).missing,
        ("`infer` and `how`", rules): lambda: str(system.infer(case).how(goal)),
        ("`infer` and `why_not`", rules): lambda: str(system.infer(half).why_not(goal, "p")),
        ("`infer` and `summary`", rules): lambda: system.infer(case).summary(goal),
        ("`infer` and `decisive`", rules): lambda: system.infer(case).decisive(goal),
        ("`infer` and `what_if`", rules): lambda: str(system.infer(case).what_if()),
        ("`to_json`, `resume` and `view`, half answered", rules): resume,
        ("a whole consultation", rules): consult,
        ("a question's `why`", rules): lambda: system.consult().next_question().why(),
        ("`infer_batch` and `to_frame`", rows): lambda: usual.infer_batch(frame).to_frame(),
        ("`RuleReviser.fit`", revised): lambda: learners.RuleReviser(folder / "faulty.rules").fit(
            labels.drop(faulty.outputs), labels.select(faulty.outputs)
        ),
        ("`AnnealingSelector.fit`", records): lambda: learners.AnnealingSelector(6).fit(X, y),
        ("`EnsembleClustering.fit`", records): lambda: learners.EnsembleClustering().fit(signals),
        ("`ActiveClustering.fit`", records): lambda: learners.ActiveClustering().fit(
            signals, oracle=lambda one, other: kinds[one] == kinds[other]
        ),
    }
    for name in ("NeuruleClassifier", "ADFClassifier", "ChaoticClassifier"):
        model = getattr(learners, name)()
        timed[f"`{name}.fit`", records] = lambda model=model: model.fit(X, y)
        timed[f"`{name}.predict_proba`", records] = lambda model=model: model.predict_proba(X)
    return timed


def functions(folders: list[Path]) -> Iterator[list[str]]:
    small, large = map(calls, folders)
    for key in small:
        yield [*key, *(f"{seconds(work[key]) * 1e3:,.1f}" for work in (small, large))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        both = [Path(first), Path(second)]
        for place, scratch in enumerate(both):
            prepare(scratch, place, Path(sys.argv[1]))
        print_table("Commands", ["`neurules ...`", "input", "small, s", "large, s"], commands(both))
        print_table("Functions", ["call", "input", "small, ms", "large, ms"], functions(both))

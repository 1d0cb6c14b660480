"""Inference against CLIPS, ZEN and SWI-Prolog, on the same cases in one run.

python -m benchmarks.inference [PART ...]     # single, batch, load, questions, scale, stream
"""

from __future__ import annotations

import csv
import gc
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import polars as pl

import neurules
from benchmarks.depth_first import depth_first_questions
from benchmarks.engines import Case, clips_engine, clips_text, prolog, zen_engine
from benchmarks.report import print_table
from benchmarks.workloads import KINDS, Workload, generate
from neurules.bundled import FOLDER

SEED = 2027  # tuning used others
SIZES = (100, 1_000, 10_000)
ROUNDS = 5
UNKNOWN_SHARE = 0.1
FRAME_ROWS = 200_000
STREAM_ROWS = 5_000_000
Row = Sequence[object]

# A child's peak memory as the system counts it starts from its parent's, so the child reads its own.
PEAK = "import re; print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"


class Bench(NamedTuple):
    load: Workload
    system: neurules.System
    peers: dict[str, Callable[[Case], tuple[object, ...]]]


@cache
def bench(kind: str, size: int) -> Bench:
    load = generate(kind, size, SEED)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "base.clp").write_text(clips_text(load))
        peers = {"CLIPS": clips_engine(load, file), "ZEN": zen_engine(load)}
    return Bench(load, neurules.loads(load.text()), peers)


def timed(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    gc.collect()
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def each(decide: Callable[[Case], Any], cases: list[Case]) -> list[Any]:
    return [decide(case) for case in cases]


def hidden(cases: list[Case], seed: int) -> list[Case]:
    chance = random.Random(seed)
    return [
        {name: None if chance.random() < UNKNOWN_SHARE else v for name, v in case.items()} for case in cases
    ]


@cache
def a_case(kind: str, size: int) -> dict[str, float]:
    """Median microseconds a case for each engine. Every round has fresh cases, and answers must agree."""
    load, system, peers = bench(kind, size)

    def ours(case: Case) -> tuple[object, ...]:
        result = system.infer(case)
        return tuple([result[name] for name in load.outputs])

    def with_statuses(case: Case) -> list[object]:
        result = system.infer(case)
        return [(result[name], result.status(name)) for name in load.outputs]

    times: dict[str, list[float]] = {}
    count = 1_000_000 // size
    for turn in range(ROUNDS):
        cases = load.cases(count, SEED + turn)
        seconds, answers = timed(each, ours, cases)
        times.setdefault("neurules", []).append(seconds / count)
        for name, decide in peers.items():
            few = cases[: count // (2 if name == "CLIPS" else 10)]
            seconds, theirs = timed(each, decide, few)
            assert theirs == answers[: len(few)], f"{name} disagrees"
            times.setdefault(name, []).append(seconds / len(few))
        if shutil.which("swipl") and turn < 3:
            seconds, theirs = prolog(load, cases)
            assert theirs == answers, "SWI-Prolog disagrees"
            times.setdefault("SWI-Prolog", []).append(seconds / count)
        partial = hidden(cases, turn)
        times.setdefault("unknowns", []).append(timed(each, ours, partial)[0] / count)
        times.setdefault("statuses", []).append(timed(each, with_statuses, partial)[0] / count)
        for facts, whole in zip(partial[:200], answers, strict=False):
            result = system.infer(facts)
            assert all(
                result[n] == v for n, v in zip(result, whole, strict=True) if result.status(n) == "certain"
            )
    return {name: statistics.median(seconds) * 1e6 for name, seconds in times.items()}


def best_peer(kind: str, size: int) -> float:
    return min(a_case(kind, size)[name] for name in ("CLIPS", "ZEN"))


def beside(microseconds: float, peer: float) -> str:
    ratio = peer / microseconds
    return f"{microseconds:.3g} ({ratio:.{0 if ratio >= 10 else 1}f}x)"


def single() -> Iterator[Row]:
    yield "`infer`: microseconds a case (times faster than the better of CLIPS and ZEN)"
    yield (
        "rules",
        "kind",
        "CLIPS",
        "ZEN",
        "SWI-Prolog",
        "neurules",
        "with 10% unknown",
        "and with each status read",
    )
    for size in SIZES:
        for kind in KINDS:
            times = a_case(kind, size)
            peers = [f"{times[name]:,.0f}" for name in ("CLIPS", "ZEN")]
            peers.append(f"{times['SWI-Prolog']:,.1f}" if "SWI-Prolog" in times else "not installed")
            ours = [
                beside(times[name], best_peer(kind, size)) for name in ("neurules", "unknowns", "statuses")
            ]
            yield f"{size:,}", kind, *peers, *ours


def batch() -> Iterator[Row]:
    yield "`infer_batch`: microseconds a row (times faster than the better of CLIPS and ZEN)"
    yield "rules", "kind", "list of dicts", "polars", "pandas"
    for size in SIZES:
        for kind in KINDS:
            load, system, _ = bench(kind, size)

            def columns(table: object, system: neurules.System = system) -> list[Any]:
                results = system.infer_batch(table)
                return [results[name] for name in system.outputs]

            times: list[list[float]] = [[], [], []]
            for turn in range(3):
                cases = load.cases(FRAME_ROWS // len(load.inputs) * 5, SEED - turn)
                tables: list[Any] = [hidden(cases, turn) if kind == "mixed" else cases]
                if size == 1_000:  # each column is drawn afresh from the cases' cells
                    frame = pl.DataFrame(tables[0], infer_schema_length=None)
                    frame = frame.select(pl.all().sample(FRAME_ROWS, with_replacement=True))
                    tables += [frame, pd.DataFrame(frame.to_dict(as_series=False))]
                for table, seconds in zip(tables, times, strict=False):
                    took, found = timed(columns, table)
                    seconds.append(took / len(table) * 1e6)
                    some = table[:50] if isinstance(table, list) else frame.head(50).to_dicts()
                    assert [tuple(system.infer(case).values()) for case in some] == list(
                        zip(*found, strict=True)
                    )[:50]
            cells = [beside(statistics.median(t), best_peer(kind, size)) if t else "" for t in times]
            yield f"{size:,}", kind + ", 10% unknown" * (kind == "mixed"), *cells


def load() -> Iterator[Row]:
    yield "Loading 10,000 rules from a file, up to the first answer: seconds"
    yield "kind", "CLIPS", "neurules", "times CLIPS's"
    for kind in KINDS:
        work = generate(kind, 10_000, SEED)
        (case,) = work.cases(1, SEED)
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Path(folder) / "base.rules", Path(folder) / "base.clp"
            ours.write_text(work.text())
            theirs.write_text(clips_text(work))
            loaders = (lambda: clips_engine(work, theirs)(case), lambda: neurules.load(ours).infer(case))  # noqa: B023
            peer, own = (statistics.median(timed(loader)[0] for _ in range(ROUNDS)) for loader in loaders)
        yield kind, f"{peer:.2f}", f"{own:.2f}", f"{own / peer:.1f}"


def consulted(system: neurules.System, case: Case) -> list[float]:
    """The seconds from each answer, or the start, to the next question."""
    waits, start = [], time.perf_counter()
    talk = system.consult()
    while question := talk.next_question():
        waits.append(time.perf_counter() - start)
        start = time.perf_counter()
        talk.answer(question.variable, case[question.variable])
    assert talk.result == system.infer(case)
    return waits


def questions() -> Iterator[Row]:
    yield "Questions a consultation, on shuffled bases"
    yield (
        "base",
        "depth-first",
        "with MYCIN's preview",
        "neurules",
        "fewer than depth-first",
        "ms a question (99th in 100)",
    )
    for kind, size, bases, count in [
        *(
            ("tree", size, bases, count)
            for size, bases, count in ((100, 20, 50), (1_000, 10, 30), (10_000, 1, 5))
        ),
        ("overlapping", 100, 20, 50),
        ("mixed", 10_000, 1, 5),
    ]:
        plain, previewed, asked = [], [], []
        for seed in range(SEED, SEED + bases):
            work = generate(kind, size, seed)
            system = neurules.loads(work.text())
            for case in work.cases(count, seed):
                asked.append(consulted(system, case))
                plain.append(depth_first_questions(work, case, preview=False))
                previewed.append(depth_first_questions(work, case, preview=True))
        means = [statistics.mean(counts) for counts in (plain, previewed, list(map(len, asked)))]
        waits = [wait * 1e3 for one in asked for wait in one]
        speed = f"{statistics.mean(waits):.2f} ({statistics.quantiles(waits, n=100)[-1]:.1f})"
        yield f"{size:,} {kind}", *(f"{mean:.1f}" for mean in means), f"{1 - means[2] / means[0]:.0%}", speed
    system = neurules.load(FOLDER / "lenses.rules")
    with (FOLDER / "lenses.csv").open() as file:
        rows = [{name: row[name] for name in system.inputs} for row in csv.DictReader(file)]
    yield "lenses", "", "", f"{statistics.mean(len(consulted(system, row)) for row in rows):.2f}", "", ""


def in_child(program: str) -> list[str]:
    done = subprocess.run(
        [sys.executable, "-c", f"{program}\n{PEAK}"], capture_output=True, text=True, check=True
    )
    *printed, kilobytes = done.stdout.split()
    return [*printed, f"{int(kilobytes) / 1024:,.0f}"]


def scale() -> Iterator[Row]:
    yield "Large bases"
    yield "base", "load, s", "a case, ms", "`how` of one output, s", "peak MB"
    bases = {
        f"chain of {depth:,}": f"chain({depth}), [{{'v0': True}}] * 20" for depth in (1_000, 10_000, 100_000)
    }
    for size in (10_000, 100_000):
        bases[f"{size:,} in layers"] = f"(work := generate('tree', {size})).text(), work.cases(20, 0)"
    for name, make in bases.items():
        program = f"""from time import perf_counter as now
from benchmarks.workloads import *
from neurules import loads
text, cases = {make}
a = now(); system = loads(text)
b = now(); results = [system.infer(case) for case in cases]
c = now(); str(results[0].how(system.outputs[-1]))
print(f"{{b - a:.2f}} {{(c - b) * 1e3 / len(cases):.2f}} {{now() - c:.2f}}")"""
        yield name, *in_child(program)


def stream() -> Iterator[Row]:
    yield "`neurules run` on a CSV of 12 columns, with 100 rules"
    yield "rows", "file, MB", "seconds", "peak MB"
    work = generate("mixed", 100, SEED)
    header, _, block = pl.DataFrame(work.cases(100_000, SEED)).write_csv().partition("\n")
    for rows in (STREAM_ROWS // 10, STREAM_ROWS):
        with tempfile.TemporaryDirectory() as folder:
            base, table, out = (Path(folder) / name for name in ("base.rules", "cases.csv", "out.csv"))
            base.write_text(work.text())
            with table.open("w") as file:
                file.writelines([f"{header}\n", *[block] * (rows // 100_000)])
            arguments = ["run", str(base), str(table), "-o", str(out)]
            seconds, (peak,) = timed(
                in_child, f"from neurules.cli import app; app({arguments}, standalone_mode=False)"
            )
            assert pl.scan_csv(out).select(pl.len()).collect().item() == rows
            yield f"{rows:,}", f"{table.stat().st_size / 2**20:.0f}", f"{seconds:.1f}", peak


if __name__ == "__main__":
    parts = {part.__name__: part for part in (single, batch, load, questions, scale, stream)}
    for name in sys.argv[1:] or parts:
        rows = parts[name]()
        print_table(str(next(rows)), list(map(str, next(rows))), rows)

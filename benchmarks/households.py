"""Lists of members: the bundled food benefit against OpenFisca in one run, and time against size.

python -m benchmarks.households [PART ...]     # peers, one_case, batch
"""

from __future__ import annotations

import datetime
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

import neurules
from benchmarks import fisca
from benchmarks.inference import Row, timed
from benchmarks.report import print_table
from benchmarks.workloads import households
from neurules.bundled import examples

TODAY = datetime.date(2027, 1, 4)
ROUNDS = 9
SYSTEM = neurules.load(examples()["food-help"])


def nested(cases: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    lists = people.group_by("id", maintain_order=True).agg(person=pl.struct(pl.exclude("id")))
    return cases.join(lists, on="id", maintain_order="left").drop("id")


def joined(cases: Any, people: Any) -> Any:
    return SYSTEM.infer_batch(cases, members={"person": people}, key="id", today=TODAY).to_frame()


def side_by_side(ways: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Median seconds, with the ways taking turns."""
    rounds = [[timed(way)[0] for way in ways.values()] for _ in range(ROUNDS)]
    return dict(zip(ways, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def as_frame(results: tuple[Any, Any]) -> pl.DataFrame:
    return pl.DataFrame({"decision": pl.Series(fisca.DECISIONS).gather(results[0]), "benefit": results[1]})


def peers() -> Iterator[Row]:
    yield "The food benefit against OpenFisca"
    yield "task", "OpenFisca, as documented", "OpenFisca, arrays set by hand", "neurules", "times faster"
    policy, records = fisca.policy(), nested(*households(300, (3,))).with_columns(today=TODAY).to_dicts()
    columns = [
        (
            {"id": [0]} | {k: [case[k]] for k in ("savings", "rent")},
            pl.DataFrame(case["person"]).with_columns(id=0).to_dict(as_series=False),
        )
        for case in records
    ]
    gaps = [case | {"person": [*case["person"][:2], {"age": 30}]} for case in records]
    for task, given in (
        ("a household of three, microseconds", records),
        ("the same, with facts missing", gaps),
    ):
        times = side_by_side(
            {
                "documented": lambda: [fisca.as_documented(policy, case) for case in records],
                "by hand": lambda: [fisca.from_columns(policy, *pair) for pair in columns],
                "ours": lambda given=given: [(r["decision"], r["benefit"]) for r in map(SYSTEM.infer, given)],  # type: ignore[misc]
            }
        )
        yield task, *(f"{t / len(records) * 1e6:,.1f}" for t in times.values()), _ratios(times)
    cases, people = households(100_000)
    column, in_pandas = nested(cases, people), (cases.to_pandas(), people.to_pandas())
    shuffled = people.sample(fraction=1, shuffle=True, seed=0)
    for task, ours, theirs in (
        ("two polars frames", lambda: joined(cases, people), people),
        ("with the people shuffled", lambda: joined(cases, shuffled), shuffled),
        ("two pandas frames", lambda: joined(*in_pandas), people),
        ("a column of lists", lambda: SYSTEM.infer_batch(column, today=TODAY).to_frame(), people),
    ):
        ways = (fisca.joined_as_documented, fisca.from_columns)
        times = side_by_side(
            {w.__name__: lambda w=w, p=theirs: as_frame(w(policy, cases, p)) for w in ways} | {"ours": ours}
        )  # type: ignore[misc]
        yield f"100,000 households, ms: {task}", *(f"{t * 1e3:,.1f}" for t in times.values()), _ratios(times)
    ours, theirs = joined(cases, people), as_frame(fisca.from_columns(policy, cases, people))
    same = (ours["decision"] == theirs["decision"]) & (ours["benefit"].fill_null(0) == theirs["benefit"])
    yield "households that OpenFisca gets as we do", "", f"{same.mean():.2%}", "", ""


def _ratios(times: dict[str, float]) -> str:
    *theirs, ours = times.values()
    return "; ".join(f"{one / ours:.3g}" for one in theirs)


def _read(case: Any, read: Callable[[neurules.Result], Any]) -> Any:
    return read(SYSTEM.infer(case))


def one_case() -> Iterator[Row]:
    yield "One case, microseconds a member"
    yield "members", "complete", "a tenth unknown", "and `missing`", "and `summary`"
    for size in (10, 100, 1_000, 10_000, 100_000):
        (case,) = nested(*households(1, (size,))).with_columns(today=TODAY, savings=0).to_dicts()
        gaps = case | {
            "person": [one if n % 10 else {"age": one["age"]} for n, one in enumerate(case["person"])]
        }
        reads: list[tuple[Any, Callable[[neurules.Result], Any]]] = [
            *((given, lambda result: result["benefit"]) for given in (case, gaps)),
            (gaps, lambda result: result.missing),
            (gaps, lambda result: result.summary("decision")),
        ]
        times = [min(timed(_read, *pair)[0] for _ in range(20 if size < 10_000 else 2)) for pair in reads]
        yield f"{size:,}", *(f"{seconds / size * 1e6:.3g}" for seconds in times)


def batch() -> Iterator[Row]:
    yield "A batch of two frames"
    yield "members", "seconds", "nanoseconds a member"
    for count in (33_400, 334_000, 3_340_000):
        cases, people = households(count)
        seconds = min(timed(joined, cases, people)[0] for _ in range(3))
        yield f"{len(people):,}", f"{seconds:.3f}", f"{seconds / len(people) * 1e9:.0f}"


if __name__ == "__main__":
    for part in (peers, one_case, batch):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            rows = part()
            print_table(str(next(rows)), list(map(str, next(rows))), rows)

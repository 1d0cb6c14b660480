"""Written knowledge, with its formulas and bands, against CLIPS and ZEN in one run; and long tables.

python -m benchmarks.policies [PART ...] [BASE.rules ...]     # cases, few, exact, codes, large
"""

from __future__ import annotations

import datetime
import itertools
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from math import floor
from pathlib import Path
from typing import Any

import polars as pl

import neurules
from benchmarks.inference import ROUNDS, SEED, Row, beside, each, in_child, timed
from benchmarks.report import print_table
from benchmarks.translation import CLIPS, Translation, clips_function, zen_expression
from neurules.bundled import examples
from neurules.engine.checks.findings import find_faults
from neurules.kb.types import Date, Number

CASES, FRAME_ROWS = 3_000, 300_000
TODAY = datetime.date(2027, 1, 4)
PAYROLL = Path(__file__).with_name("payroll.rules")
BASES = [PAYROLL, *examples().values(), *(Path(name) for name in sys.argv[1:] if name.endswith(".rules"))]


def cases_for(system: neurules.System, count: int, seed: int) -> list[dict[str, Any]]:
    """Complete cases that fall into no hole. Numbers have two decimals, and an open range ends at 3,000."""
    chance = random.Random(seed)

    def fact(name: str) -> Any:
        own = system.inputs[name].type
        if isinstance(own, Date):
            return TODAY - datetime.timedelta(chance.randrange(30_000) * (name != "today"))
        if (
            isinstance(own, Number)
            and own.whole
            and (cuts := system.schema.slots[name].cuts)
            and chance.random() < 0.5
        ):
            return int(min(max(chance.choice(cuts), own.bounds()[0]), own.bounds()[1]))
        if isinstance(own, Number):
            low, high = float(own.low or 0), 3000 if own.high is None else float(own.high)
            return round(low + (high - low) * chance.random() ** 2, None if own.whole else 2)
        if own.several:
            return [value for value in system.schema.askable[name] if chance.random() < 0.3]
        return chance.choice(own.choices)

    drawn = ({name: fact(name) for name in system.inputs} for _ in range(50 * count))
    settled = (case for case in drawn if "unknown" not in map(system.infer(case).status, system.outputs))
    return list(itertools.islice(settled, count))


def median(work: Callable[..., Any], *arguments: object, per: int = 1) -> float:
    """Microseconds."""
    return statistics.median(timed(work, *arguments)[0] for _ in range(ROUNDS)) / per * 1e6


def one_by_one(system: neurules.System) -> Callable[[dict[str, Any]], list[Any]]:
    def ours(case: dict[str, Any]) -> list[Any]:
        result = system.infer(case)
        return [result[name] for name in outputs]

    outputs = system.outputs
    return ours


def columns(system: neurules.System, table: object) -> list[Any]:
    batch = system.infer_batch(table)
    return [batch[name] for name in system.outputs]


def consulted(system: neurules.System, case: dict[str, Any]) -> None:
    talk = system.consult(today=TODAY)
    while question := talk.next_question():
        talk.answer(question.variable, case[question.variable])


def agreement(system: neurules.System, cases: list[Any], theirs: list[Any]) -> float:
    """The share of cases in which a peer gives every output as we do, to a thousandth of a cent."""

    def agrees(case: dict[str, Any], answers: Any) -> bool:
        result, subjects = system.infer(case), (goal.subject for goal in system.plan.goals)
        for (name, member, _), answer in zip(subjects, answers, strict=True):
            own = result[name] if member is None else member in (result[name] or ())
            own = 0 if own is None and system.type_of(name).ordered else own
            own = own if member or not isinstance(own, bool) else "yes" if own else "no"
            answer = {"TRUE": True, "FALSE": False, "nil": None}.get(answer, answer)
            if own != answer and not (isinstance(own, int | float) and abs(own - float(answer)) < 1e-5):
                return False
        return True

    return statistics.mean(map(agrees, cases, theirs))


def cases() -> Iterator[Row]:
    yield "Written bases: microseconds a case (times faster than the better of CLIPS and ZEN)"
    yield (
        "base",
        "CLIPS",
        "ZEN",
        "`infer`",
        "a row of a frame",
        "a consultation, ms",
        "cases that CLIPS; ZEN get as we do",
    )
    for path in BASES:
        system = neurules.load(path)
        if system.plan.choices or system.base.lists:
            continue
        some = cases_for(system, CASES, SEED)
        frame = pl.DataFrame(some).select(pl.all().sample(FRAME_ROWS, with_replacement=True))
        try:
            peers = clips_function(system.base), zen_expression(system.base)
            theirs = list(map(Translation(system.base, CLIPS).arguments, some))
        except NotImplementedError:
            peers, theirs = (), []
        times = [median(each, peer, theirs, per=CASES) for peer in peers]
        ours = (
            median(each, one_by_one(system), some, per=CASES),
            median(columns, system, frame, per=FRAME_ROWS),
        )
        talks = median(each, lambda case: consulted(system, case), some[:20], per=20_000)  # noqa: B023
        shares = "; ".join(f"{agreement(system, some, each(peer, theirs)):.1%}" for peer in peers)
        cells = [beside(time, min(times)) if peers else f"{time:.3g}" for time in ours]
        name = path.parent.name if path.stem == "main" else path.stem
        yield name, *([f"{time:.3g}" for time in times] or ["", ""]), *cells, f"{talks:.2g}", shares


def few() -> Iterator[Row]:
    sizes = (1, 10, 100, 300, 1000)
    yield "A small batch takes this many times as long as a loop of `infer` over its rows"
    yield "base", "table", *(f"{size:,}" for size in sizes)
    for path in (PAYROLL, examples()["early-warning"]):
        system = neurules.load(path)
        some, ours = cases_for(system, 3000, SEED), one_by_one(system)
        for kind, table, rows in (
            ("list of dicts", list, list),
            ("polars", pl.DataFrame, pl.DataFrame.to_dicts),
        ):
            ratios = []
            for size in sizes:
                tables = [table(some[start : start + size]) for start in range(0, 3000, max(size, 10))]
                batch = median(each, lambda one: columns(system, one), tables)  # noqa: B023
                ratios.append(batch / median(each, lambda one: each(ours, rows(one)), tables))  # noqa: B023
            yield path.stem, kind, *(f"{ratio:.1f}" for ratio in ratios)


def exact() -> Iterator[Row]:
    yield "Wrong cents or comparisons against fractions, in 21,000 cases rich in ties"
    yield "amounts up to", "`infer`", "a batch", "plain floats"
    text = """input a: number  input b: number
    output let half = round((a - b) * 0.5, 2)  output let due = round((a / 12 - 1000) * 3, 2)
    output same: yes/no default no  if a / 365 * 365 - b >= a - b then same is yes"""
    system, chance = neurules.loads(text), random.Random(SEED)

    def plainly(a: Any, b: Any) -> list[Any]:
        amounts = (a - b) / 2, (a / 12 - 1000) * 3
        cents = [
            floor(abs(amount) * 100 + Fraction(1, 2)) * (-1 if amount < 0 else 1) / 100 for amount in amounts
        ]
        return [*cents, a / 365 * 365 - b >= a - b]

    for power in (3, 7, 10, 12):
        pairs = [(a := chance.randrange(100 * 10**power), a - chance.randrange(999)) for _ in range(21_000)]
        some = [{"a": a / 100, "b": b / 100} for a, b in pairs]
        right = [plainly(Fraction(a, 100), Fraction(b, 100)) for a, b in pairs]
        batch = list(map(list, zip(*columns(system, pl.DataFrame(some)), strict=True)))
        found = each(one_by_one(system), some), batch, [plainly(**case) for case in some]
        yield f"10^{power}", *(f"{sum(map(list.__ne__, answers, right)):,}" for answers in found)


def code_table(count: int, kind: str) -> tuple[str, list[str]]:
    """A price and a group for each code."""
    chance, keys = random.Random(count), [f"C{number:06}" for number in range(count)]
    rows = (f"when {key} then {chance.randrange(10**6) / 100}, g{chance.randrange(9)}" for key in keys)
    declared = "text" if kind == "text" else f"one of {', '.join(keys)}"
    groups = ", ".join(f"g{number}" for number in range(9))
    head = f"input code: {declared}\noutput price: number\noutput group: one of {groups}"
    return "\n".join([head, "table prices: code gives price, group", *rows]), keys


def time_codes(count: int, kind: str) -> None:
    text, keys = code_table(count, kind)
    seconds, system = timed(neurules.loads, text)
    chosen = random.Random(SEED).choices(keys, k=1_000_000)
    case = median(each, one_by_one(system), [{"code": key} for key in chosen[:CASES]], per=CASES)
    row = median(columns, system, pl.DataFrame({"code": chosen}), per=len(chosen))
    print(f"{seconds:.2f} {case:.2f} {row:.3f} {timed(find_faults, system)[0]:.1f}")


def codes() -> Iterator[Row]:
    yield "A table of codes"
    yield (
        "rows",
        "key",
        "load, s",
        "a case, microseconds",
        "a row of a frame",
        "`check`, s",
        "peak MB, loaded",
    )
    for kind, count in itertools.product(("one of", "text"), (100, 17_500, 70_000)):
        made = f"from benchmarks.policies import *\ntime_codes({count}, {kind!r})"
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "codes.rules").write_text(code_table(count, kind)[0])
            (peak,) = in_child(f"import neurules; neurules.load({str(path)!r}).infer({{'code': 'C000001'}})")
        yield f"{count:,}", kind, *in_child(made)[:-1], peak


def large() -> Iterator[Row]:
    yield "Other large bases: seconds"
    yield "base", "load", "`infer({})`", "`check`"
    chance = random.Random(SEED)
    wide = [
        f"input x{n}: yes/no\noutput y{n}: yes/no default no\n"
        f"if x{n} is yes and x{chance.randrange(5000)} is no then y{n} is yes"
        for n in range(5000)
    ]
    values, names = "abcdefgh", [f"x{n}" for n in range(5)]
    grid = [f"input {name}: one of {', '.join(values)}" for name in names]
    grid += ["output y: one of p, q, r", f"table t: {', '.join(names)} gives y"]
    cells = chance.sample(list(itertools.product(values, repeat=5)), 20_000)
    grid += [f"when {', '.join(row)} then {chance.choice('pqr')}" for row in cells]
    for name, lines in (("5,000 inputs", wide), ("a decision table of 20,000 rows", grid)):
        seconds, system = timed(neurules.loads, "\n".join(lines))
        yield (
            name,
            *(f"{s:.2f}" for s in (seconds, timed(system.infer, {})[0], timed(find_faults, system)[0])),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cases, few, exact, codes, large)}
    for name in [name for name in sys.argv[1:] if name in parts] or parts:
        rows = parts[name]()
        print_table(str(next(rows)), list(map(str, next(rows))), rows)

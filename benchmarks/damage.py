"""Sound generated bases, the same with faults put in, and cases labelled by the sound ones."""

from __future__ import annotations

import copy
import random
from typing import Any

import numpy as np
import polars as pl

import neurules
from benchmarks.workloads import RESULTS, Condition, Workload

FAULTS = (
    "threshold",
    "value",
    "conclusion",
    "dropped condition",
    "added condition",
    "dropped rule",
    "added rule",
)
LEAST_HARM = 0.01  # the share of the cases that a fault must spoil, for it to count as one


def _fault(load: Workload, chance: random.Random) -> Workload:
    load, kind = copy.deepcopy(load), chance.choice(FAULTS)
    rules = load.rules[chance.choice(list(load.rules))]
    place = chance.randrange(len(rules))
    rule = rules[place]
    conditions, at = list(rule.conditions), chance.randrange(len(rule.conditions))
    name, operator, value = conditions[at]
    fresh = chance.choice([other for other in load.inputs if load.values[other]])
    extra = Condition(fresh, "is", chance.choice(load.values[fresh]))
    other = chance.choice([result for result in RESULTS if result != rule.value])
    if kind == "threshold" and isinstance(value, int):
        conditions[at] = Condition(name, operator, value + chance.choice([-1, 1]) * chance.randint(10, 30))
    elif kind == "value" and isinstance(value, str):
        conditions[at] = Condition(name, operator, chance.choice(load.values[name]))
    elif kind == "dropped condition" and not rule.factors and len(conditions) > 1:
        del conditions[at]
    elif kind == "added condition" and not rule.factors:
        conditions.append(extra)
    rules[place] = rule._replace(
        conditions=tuple(conditions), value=other if kind == "conclusion" else rule.value
    )
    if kind == "dropped rule":
        del rules[place]
    elif kind == "added rule":
        rules.insert(0, rule._replace(conditions=(conditions[at], extra), value=other, factors=()))
    return load


def results(text: str, cases: pl.DataFrame, outputs: list[str]) -> Any:
    """(rows, outputs)."""
    batch = neurules.loads(text).infer_batch(cases)
    return np.column_stack([batch[name] for name in outputs])


def damaged(load: Workload, faults: int, seed: int) -> Workload:
    chance, cases = random.Random(seed), pl.DataFrame(load.cases(2000, seed + 1))
    before, sound = (results(load.text(), cases, load.outputs),) * 2
    for _ in range(faults):
        while True:
            trying = _fault(load, chance)
            after = results(trying.text(), cases, load.outputs)
            if ((after != sound) & (before == sound)).any(axis=1).mean() >= LEAST_HARM:
                load, before = trying, after
                break
    return load


def labelled(load: Workload, count: int, noise: float, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Cases and their outputs. A share `noise` of the labels is another value."""
    cases, chance = pl.DataFrame(load.cases(count, seed)), random.Random(seed)
    rows = [
        [
            chance.choice([r for r in RESULTS if r != value]) if chance.random() < noise else value
            for value in row
        ]
        for row in results(load.text(), cases, load.outputs)
    ]
    return cases, pl.DataFrame(rows, load.outputs, orient="row")

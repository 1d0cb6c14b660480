"""Seeded, layered rule bases, and cases for them."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

INPUTS = {100: 12, 1_000: 50, 10_000: 200, 100_000: 800}
KINDS = ("tree", "overlapping", "neurules", "mixed")
RULES_A_VARIABLE = 25
NUMERIC_SHARE = 0.3
DERIVED_SHARE = 0.35  # of the conditions above the first layer
RESULTS = ("p", "q", "r")


class Condition(NamedTuple):
    name: str
    operator: str  # "is", "<" or ">="
    value: str | int


class Rule(NamedTuple):
    """A neurule has a bias and a factor for each condition."""

    conditions: tuple[Condition, ...]
    value: str
    factors: tuple[int, ...] = ()
    bias: int = 0


@dataclass
class Workload:
    """`values` is empty for a number from 0 to 100. Tree rules cover every case; others have a default."""

    values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    rules: dict[str, list[Rule]] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    def reads(self, variable: str) -> list[str]:
        return list(dict.fromkeys(c.name for rule in self.rules[variable] for c in rule.conditions))

    def cases(self, count: int, seed: int) -> list[dict[str, object]]:
        chance = random.Random(seed)
        return [
            {
                n: chance.choice(self.values[n]) if self.values[n] else round(chance.uniform(0, 100), 2)
                for n in self.inputs
            }
            for _ in range(count)
        ]

    def text(self) -> str:
        lines = []
        for name, values in self.values.items():
            role = "output" if name in self.outputs else "derived" if name in self.rules else "input"
            default = f" default {self.defaults[name]}" if name in self.defaults else ""
            lines.append(
                f"{role} {name}: {'one of ' + ', '.join(values) if values else 'number 0..100'}{default}"
            )
        for name, rules in self.rules.items():
            for rule in rules:
                tests = [" ".join(map(str, condition)) for condition in rule.conditions]
                if rule.factors:
                    terms = ", ".join(
                        f"{test} ({factor})" for test, factor in zip(tests, rule.factors, strict=True)
                    )
                    lines.append(f"R{len(lines)}: ({rule.bias}) if {terms} then {name} is {rule.value}")
                else:
                    lines.append(f"R{len(lines)}: if {' and '.join(tests)} then {name} is {rule.value}")
        return "\n".join(lines) + "\n"


def generate(kind: str, size: int, seed: int = 0) -> Workload:
    """About `size` rules of 3 to 5 conditions, shuffled, in layers that narrow towards the outputs."""
    chance, load = random.Random(seed), Workload()
    for number in range(INPUTS[size]):
        numeric = number < NUMERIC_SHARE * INPUTS[size]
        load.values[f"x{number}"] = () if numeric else ("a", "b", "c", "d")[: chance.randint(2, 4)]
    load.inputs = list(load.values)
    count = size // RULES_A_VARIABLE
    shares = (0.5, 0.25, 0.25) if count < 10 else (0.4, 0.3, 0.2, 0.1)
    below: list[str] = []
    for share in shares:
        layer = [f"y{len(load.rules) + number}" for number in range(round(share * count))]
        for name in layer:
            shape = chance.choice(KINDS[:3]) if kind == "mixed" else kind
            rules = _tree(load, below, chance) if shape == "tree" else _at_random(load, below, chance, shape)
            chance.shuffle(rules)
            load.rules[name], load.values[name] = rules, RESULTS
            if shape != "tree":
                load.defaults[name] = chance.choice(RESULTS)
        below = layer
    # Whatever no rule reads is an output, so that every engine has to work through every rule.
    read = {name for variable in load.rules for name in load.reads(variable)}
    load.outputs = [name for name in load.rules if name not in read]
    return load


def _split(
    load: Workload, below: list[str], used: tuple[Condition, ...], chance: random.Random
) -> list[Condition]:
    """Conditions on a fresh variable, of which exactly one holds."""
    while True:
        name = chance.choice(below if below and chance.random() < DERIVED_SHARE else load.inputs)
        if all(condition.name != name for condition in used):
            break
    if load.values[name]:
        return [Condition(name, "is", value) for value in load.values[name]]
    cut = chance.randint(10, 90)
    return [Condition(name, "<", cut), Condition(name, ">=", cut)]


def _tree(load: Workload, below: list[str], chance: random.Random) -> list[Rule]:
    leaves: list[tuple[Condition, ...]] = [()]
    while len(leaves) < RULES_A_VARIABLE - 1:
        shallow = [leaf for leaf in leaves if len(leaf) < 3] or [leaf for leaf in leaves if len(leaf) < 5]
        leaves.remove(leaf := chance.choice(shallow))
        leaves += [(*leaf, condition) for condition in _split(load, below, leaf, chance)]
    return [Rule(tuple(chance.sample(leaf, len(leaf))), chance.choice(RESULTS)) for leaf in leaves]


def _at_random(load: Workload, below: list[str], chance: random.Random, shape: str) -> list[Rule]:
    rules = []
    for _ in range(RULES_A_VARIABLE):
        conditions: tuple[Condition, ...] = ()
        for _ in range(chance.randint(3, 5)):
            conditions += (chance.choice(_split(load, below, conditions, chance)),)
        factors = [
            chance.randint(3, 9),
            *(chance.choice([-1, 1, 1, 1]) * chance.randint(1, 9) for _ in conditions[1:]),
        ]
        bias = -round(0.8 * sum(factor for factor in factors if factor > 0))
        weights = (tuple(factors), bias) if shape == "neurules" else ()
        rules.append(Rule(conditions, chance.choice(RESULTS), *weights))
    return rules


def chain(depth: int) -> str:
    """A base in which each rule needs the one before."""
    lines = ["input v0: yes/no"]
    for step in range(1, depth + 1):
        lines.append(f"{'output' if step == depth else 'derived'} v{step}: yes/no default no")
        lines.append(f"if v{step - 1} is yes then v{step} is yes")
    return "\n".join(lines)


def households(count: int, sizes: tuple[int, ...] = (1, 2, 3, 4, 5)) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Households and their people, with amounts in cents."""
    chance = np.random.default_rng(count)
    owners = np.repeat(np.arange(count), chance.choice(sizes, count))

    def money(most: int, rows: int) -> Any:
        return (most * chance.random(rows) ** 2).round(2)

    people = {"id": owners, "age": chance.integers(0, 85, len(owners))}
    people |= {
        name: chance.random(len(owners)) < share for name, share in (("disabled", 0.05), ("student", 0.2))
    }
    people |= {"wages": money(2400, len(owners)), "other-income": money(300, len(owners))}
    cases = {"id": np.arange(count), "savings": money(4000, count), "rent": money(2000, count)}
    return pl.DataFrame(cases), pl.DataFrame(people)

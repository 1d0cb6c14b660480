"""Seeded rule bases that mix every construct, with cases for them."""

import datetime
import random

TODAY = datetime.date(2026, 3, 31)
DAYS = [
    datetime.date(2026, 1, 31),
    datetime.date(2026, 2, 28),
    datetime.date(2024, 2, 29),
    datetime.date(2025, 3, 31),
]
SIGNS = ["<", "<=", ">", ">=", "=", "!="]
FIGURES = [0, 0.1, 0.2, 0.3, 1, 1.5, 2, 3]


class RandomBase:
    """`domains` has each input's values. Without `arithmetic`, numbers are only compared with constants."""

    def __init__(self, seed, arithmetic=True, inputs=6):
        self.random = random.Random(seed)
        self.arithmetic = arithmetic
        self.lines, self.domains, self.members = [], {}, {}
        self.categories, self.numbers, self.dates = {}, [], ["today"]
        kinds = [self.add_category, self.add_yes_no, self.add_number, self.add_whole, self.add_several]
        for index in range(inputs):
            self.pick(
                kinds + [self.add_date] * arithmetic if index > 1 else kinds[2 * index : 2 * index + 2]
            )(f"x{index}")
        steps = (
            [self.decide] * 4
            + [self.decide_several, self.score, self.table]
            + [self.let, self.decide_number] * arithmetic
        )
        count = self.random.randint(1, 5)
        for index in range(count):
            self.pick(steps)(f"y{index}", "output" if index == count - 1 or self.chance(0.4) else "derived")
        self.text = "\n".join(self.lines)

    def pick(self, options):
        return self.random.choice(list(options))

    def chance(self, probability):
        return self.random.random() < probability

    def gate(self):
        """An `only if` on what has been declared so far, or nothing."""
        ready = self.categories and self.numbers and self.chance(0.25)
        return f" only if {self.condition(self.chance(0.3))}" if ready else ""

    def declare(self, name, kind, domain, defaults=()):
        gate = self.gate()
        default = f" default {self.pick(defaults)}" if gate and defaults and self.chance(0.4) else ""
        self.lines.append(f"input {name}: {kind}{gate}{default}")
        self.domains[name] = domain

    def add_category(self, name):
        values = list("abcd"[: self.random.randint(2, 4)])
        unlisted = [value for value in "cde" if value not in values] * self.chance(0.4)
        self.declare(
            name, "one of " + ", ".join(values) + " open" * bool(unlisted), values + unlisted, values
        )
        self.categories[name] = values

    def add_yes_no(self, name):
        self.declare(name, "yes/no", ["yes", "no"], ["no"])
        self.categories[name] = ["yes", "no"]

    def add_number(self, name):
        bounded = self.chance(0.5)
        between = [0.05, 0.15, 0.25, 0.5, 1.2, 1.7, 2.5] + [-1, 4] * (not bounded)
        self.declare(name, "number 0..3" if bounded else "number", FIGURES + between, [0, 1.5, 4])
        self.numbers.append(name)

    def add_whole(self, name):
        self.declare(name, "whole number 0..3", [0, 1, 2, 3], [0])
        self.numbers.append(name)

    def add_date(self, name):
        self.declare(name, "date", [*DAYS, TODAY], DAYS)
        self.dates.append(name)

    def add_several(self, name):
        concluded = self.chance(0.4)
        pairs = [{"p": p, "q": q} for p in (True, False) for q in (True, False)]
        self.declare(name, "any of p, q" + ", r" * concluded, pairs)
        self.members[name] = ["p", "q"]
        if concluded:
            self.rule(f"{name} is r")
            self.members[name].append("r")

    def expression(self, depth=2):
        if not depth or self.chance(0.3):
            return self.pick(self.numbers) if self.chance(0.7) else str(self.pick(FIGURES))
        a, b = self.expression(depth - 1), self.expression(depth - 1)
        ends = f"{self.pick(self.dates + DAYS)}, {self.pick(self.dates)}"
        dated = f"{self.pick(['days', 'months', 'years'])}({ends})"
        plain = [f"({a} {sign} {b})" for sign in "+-*/"]
        return self.pick(
            [
                *plain,
                f"min({a}, {b})",
                f"max({a}, {b}, 1)",
                f"abs({a})",
                f"round({a})",
                f"round({a}, 1)",
                f"-({a})",
                dated,
            ]
        )

    def atom(self):
        roll = self.random.random()
        if roll < 0.04 and self.domains:
            return f"{self.pick(self.domains)} {self.pick(['is', 'isnot'])} unknown"
        if roll < 0.2 and self.members:
            name = self.pick(self.members)
            return f"{name} {self.pick(['is', 'is', 'isnot'])} {self.pick(self.members[name])}"
        if roll < 0.3 and self.arithmetic:
            if self.chance(0.3):
                return f"{self.pick(self.dates)} {self.pick(SIGNS)} {self.pick(self.dates + DAYS)}"
            return f"{self.expression(1)} {self.pick(SIGNS)} {self.expression(1)}"
        if roll < 0.5 and self.numbers:
            return f"{self.pick(self.numbers)} {self.pick([*SIGNS, 'is', 'isnot'])} {self.pick(FIGURES)}"
        name, other = self.pick(self.categories), self.pick(self.categories)
        values = self.categories[name]
        if roll > 0.96 and set(values) & set(self.categories[other]):
            return f"{name} {self.pick(['=', '!='])} {other}"
        if roll > 0.85:
            return f"{name} in ({', '.join(self.random.sample(values, 2))})"
        return f"{name} {self.pick(['is', 'is', 'isnot'])} {self.pick(values)}"

    def condition(self, depth=2):
        if not depth or self.chance(0.45):
            return self.atom()
        joined = self.pick([" and ", ", ", " or "]).join(
            self.condition(depth - 1) for _ in range(self.random.randint(2, 3))
        )
        return f"{'not ' * self.chance(0.2)}({joined})"

    def terms(self):
        factors = [0, 0.1, 0.2, -0.3, 1, -1, 2, -2, 4]
        count = self.random.randint(1, 4)
        return ", ".join(f"{self.condition(self.chance(0.2))} ({self.pick(factors)})" for _ in range(count))

    def rule(self, conclusion):
        if self.chance(0.08):
            absent = f"{self.pick(self.domains)} is unknown" + f" and {self.atom()}" * self.chance(0.3)
            self.lines.append(f"if {absent} then {conclusion}")
        elif self.chance(0.4):
            self.lines.append(f"({self.pick([-2, -1, -0.3, 0, 0.5])}) if {self.terms()} then {conclusion}")
        else:
            self.lines.append(f"if {self.condition()} then {conclusion}")

    def head(self, name, role, kind, default):
        modifiers = self.gate() + f" default {default}" * self.chance(0.4) + " strict" * self.chance(0.1)
        self.lines.append(f"{role} {name}: {kind}{modifiers}")

    def decide(self, name, role):
        values = self.pick([["yes", "no"], ["a", "b", "c"]])
        self.head(name, role, "yes/no" if "yes" in values else "one of a, b, c", self.pick(values))
        for _ in range(self.random.randint(1, 4)):
            self.rule(f"{name} is {self.pick(values)}")
        if self.chance(0.3):
            condition = self.condition(1)
            self.lines += [
                f"if {sign}{condition} then {name} is {self.pick(values)}" for sign in ("", "not ")
            ]
        self.categories[name] = values

    def decide_several(self, name, role):
        self.lines.append(f"{role} {name}: any of u, v, w{self.gate()}")
        for value in "uvw":
            for _ in range(self.random.randint(0, 2)):
                self.rule(f"{name} is {value}")
            self.members.setdefault(name, []).append(value)

    def decide_number(self, name, role):
        self.head(name, role, "number", self.pick(FIGURES))
        for _ in range(self.random.randint(1, 3)):
            self.rule(
                f"{name} is {self.pick(FIGURES)}" if self.chance(0.6) else f"{name} = {self.expression(1)}"
            )
        self.numbers.append(name)

    def score(self, name, role):
        self.lines.append(f"{'output ' * (role == 'output')}score {name}: {self.terms()}")
        self.numbers.append(name)

    def let(self, name, role):
        self.lines.append(f"{'output ' * (role == 'output')}let {name} = {self.expression()}")
        self.numbers.append(name)

    def table(self, name, role):
        number, category = self.pick(self.numbers), self.pick(self.categories)
        self.head(name, role, "one of a, b", "a")
        self.lines.append(f"table t{name}: {number}, {category} gives {name}")
        for _ in range(self.random.randint(1, 4)):
            low, high = sorted(self.random.sample(FIGURES, 2))
            band = self.pick(
                ["*", f"< {low}", f">= {high}", f"{self.pick('[(')}{low}, {high}{self.pick('])')}"]
            )
            value = self.pick(self.categories[category])
            self.lines.append(
                f"when {band}, {self.pick(['*', value, 'isnot ' + value])} then {self.pick('ab')}"
            )
        self.categories[name] = ["a", "b"]

    def case(self, unknown=0.0):
        return self.hide({name: self.pick(domain) for name, domain in self.domains.items()}, unknown)

    def hide(self, facts, unknown):
        return {
            name: {member: true for member, true in value.items() if not self.chance(unknown)}
            if isinstance(value, dict)
            else None
            if self.chance(unknown)
            else value
            for name, value in facts.items()
        }

"""Seeded rule bases that mix every construct, with cases for them."""

import datetime
import random
import re
from contextlib import contextmanager

TODAY = datetime.date(2026, 3, 31)
DAYS = [
    datetime.date(2026, 1, 31),
    datetime.date(2026, 2, 28),
    datetime.date(2024, 2, 29),
    datetime.date(2025, 3, 31),
]
SIGNS = ["<", "<=", ">", ">=", "=", "!="]
TEXTS = ["a", "ab", "abc", "b", "Éb"]
MONEY = [0.01, 1 / 3, 12.5, 365, 876, 12500.06, 1234567.89, 9999999999.99]
POOLS = ["domains", "members", "categories", "numbers", "dates", "texts", "functions"]
FIGURES = [0, 0.1, 0.2, 0.3, 1, 1.5, 2, 3]


class RandomBase:
    """`domains` has each input's values. Without `arithmetic`, numbers are only compared with constants."""

    def __init__(self, seed, arithmetic=True, inputs=6, lists=0):
        self.random = random.Random(seed)
        self.arithmetic = arithmetic
        self.lines, self.domains, self.members = [], {}, {}
        self.categories, self.numbers, self.dates = {}, [], ["today"]
        self.texts, self.functions = [], []
        self.lists, self.own, self.outer, self.may_total = {}, {}, None, True
        kinds = [self.add_category, self.add_yes_no, self.add_number, self.add_whole, self.add_several]
        for index in range(inputs):
            self.pick(
                kinds + [self.add_date, self.add_text] * arithmetic
                if index > 1
                else kinds[2 * index : 2 * index + 2]
            )(f"x{index}")
        steps = (
            [self.decide] * 4
            + [self.decide_several, self.score, self.table]
            + [self.let, self.let, self.decide_number, self.price_list, self.work_out] * arithmetic
        )
        for name in "lk"[:lists]:
            sizes, written = self.pick(
                [([0, 1, 2, 3], ""), ([1, 2, 3], "1..3"), ([1, 2], "1.."), ([2], "2..2")]
            )
            self.own[name] = {pool: type(getattr(self, pool))() for pool in POOLS}
            with self.each(name, written):
                for index in range(3):
                    self.pick([*kinds, self.add_date, self.add_text] if index else kinds[2:4])(
                        f"{name}{index}"
                    )
            self.lists[name] = sizes
        count = self.random.randint(1, 5)
        for index in range(count):
            if self.lists and self.chance(0.6):
                with self.each(name := self.pick(self.lists)):
                    self.pick(steps)(f"{name}y{index}", self.pick(["output", "derived", "derived"]))
            self.pick(steps)(f"y{index}", "output" if index == count - 1 or self.chance(0.4) else "derived")
        self.text = "\n".join(self.lines)

    @contextmanager
    def seeing(self, name):
        """With the names of the case and of one list to draw on. New ones join that list."""
        before, outer = {pool: getattr(self, pool) for pool in POOLS}, self.outer
        self.outer = case = outer or before
        for pool, own in self.own[name].items():
            setattr(self, pool, case[pool] | own if isinstance(own, dict) else case[pool] + own * 2)
        yield
        for pool, own in self.own[name].items():
            new = [one for one in getattr(self, pool) if one not in case[pool] and one not in own]
            own.update({k: getattr(self, pool)[k] for k in new}) if isinstance(own, dict) else own.extend(new)
            setattr(self, pool, before[pool])
        self.outer = outer

    @contextmanager
    def each(self, name, sizes=""):
        self.lines.append(f"each {name} {sizes}")
        with self.seeing(name):
            yield
        self.lines.append("end")

    def total(self, forms):
        name, self.may_total = self.pick(self.lists), False
        with self.seeing(name):
            where = f" where {self.condition(self.chance(0.3), 0)}" * self.chance(0.6)
            text = self.pick(forms).format(
                L=name, F=self.expression(self.chance(0.4)), D=self.date(0), C=self.condition(1, 0), W=where
            )
        self.may_total = True
        return text

    def has_total(self, probability):
        return self.lists and self.may_total and self.chance(probability)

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
        kind = "number 0..3" if bounded else "number"
        if self.arithmetic and not bounded:
            kind, between = self.pick([(kind, between + MONEY), ("number 0..", MONEY)])
        self.declare(name, kind, FIGURES + between, [0, 1.5, 4])
        self.numbers.append(name)

    def add_whole(self, name):
        self.declare(name, "whole number 0..3", [0, 1, 2, 3], [0])
        self.numbers.append(name)

    def add_date(self, name):
        self.declare(
            name, "date " + self.pick(["", "..today", "2024-01-01..2026-12-31"]), [*DAYS, TODAY], DAYS
        )
        self.dates.append(name)

    def add_text(self, name):
        self.declare(name, "text", [*TEXTS, "other"], TEXTS)
        self.texts.append(name)

    def add_several(self, name):
        concluded = self.chance(0.4)
        pairs = [{"p": p, "q": q} for p in (True, False) for q in (True, False)]
        self.declare(name, "any of p, q" + ", r" * concluded, pairs)
        self.members[name] = ["p", "q"]
        if concluded:
            self.rule(f"{name} is r")
            self.members[name].append("r")

    def choice(self, option, depth):
        branches = (
            f"if {self.condition(depth > 0, depth)} then {option(depth)} else "
            for _ in range(self.pick([1, 1, 2]))
        )
        return f"({''.join(branches)}{option(depth)})"

    def expression(self, depth=2):
        if self.has_total(0.3):
            return self.total(
                ["count({L}{W})", *(f"{f}({{L}}: {{F}}{{W}})" for f in ("sum", "sum", "min", "max"))]
            )
        if not depth or self.chance(0.3):
            return self.pick(self.numbers) if self.chance(0.7) else str(self.pick(FIGURES))
        if self.chance(0.1):
            return self.choice(self.expression, depth - 1)
        a, b = self.expression(depth - 1), self.expression(depth - 1)
        if self.may_total and self.chance(0.1):
            return f"{self.function()}({a}, {b})"
        if self.chance(0.12):
            ends = f"{self.pick(['days', 'months', 'years'])}({self.date(depth - 1)}, {self.date(depth - 1)})"
            return self.pick(
                [ends, f"{self.pick(['year', 'month', 'day', 'weekday'])}({self.date(depth - 1)})"]
            )
        rounding, divisor = self.pick(["round", "round", "floor", "ceil"]), self.pick([3, 7, 12, 365])
        ties = [
            f"({a} / {divisor} - {b}) * {divisor}",
            f"({a} + {b} - {a})",
            f"{a} * (1 - 360 / 365)",
            f"{a} * 0.5",
        ]
        return self.pick(
            [
                *(f"({a} {sign} {b})" for sign in "+-*/"),
                *(f"{rounding}({self.pick([a, *ties])}{places})" for places in ("", ", 1", ", 2")),
                f"({self.pick(ties)})",
                *(f"min({a}, {b})", f"max({a}, {b}, 1)", f"abs({a})", f"-({a})", f"mod({a}, {b})"),
                f"(({a}) ^ {self.pick([-2, -1, 0, 2, 3])})",
                f"round({self.pick(['sqrt', 'exp', 'ln'])}(min({a}, 20)), 4)",
            ]
        )

    def function(self):
        if not self.functions or self.chance(0.5):
            outer, self.numbers = self.numbers, [*self.numbers[:1], "p", "q"]
            self.may_total = False
            body, self.numbers, self.may_total = self.expression(1), outer, True
            self.functions.append(f"f{len(self.lines)}")
            self.lines.append(f"function {self.functions[-1]}(p, q) = {body}")
        return self.pick(self.functions)

    def date(self, depth=1):
        if self.has_total(0.1):
            return self.total(["min({L}: {D}{W})", "max({L}: {D}{W})"])
        if not depth or self.chance(0.4):
            return self.pick(self.dates) if self.chance(0.7) else str(self.pick(DAYS))
        start, count = self.date(depth - 1), self.pick([-1, 1, 13, self.expression(0)])
        later = f"add-{self.pick(['days', 'months', 'years'])}({start}, {count})"
        return self.pick([later, later, f"max({start}, {self.date(0)})", self.choice(self.date, depth - 1)])

    def words(self, depth=1):
        if not depth or self.chance(0.4):
            return self.pick(self.texts) if self.texts and self.chance(0.6) else f'"{self.pick(TEXTS)}"'
        joined = f"{self.words(depth - 1)} + {self.pick([self.words(0), self.pick(self.categories)])}"
        return self.pick([joined, self.choice(self.words, depth - 1)])

    def text_test(self, depth):
        name, other = self.pick(self.texts), self.pick([self.words(depth), self.pick(self.categories)])
        return self.pick(
            [
                f"{name} {self.pick(['is', 'isnot'])} {self.pick(TEXTS)}",
                f"{name} in ({', '.join(self.random.sample(TEXTS, 2))})",
                f"{self.words(depth)} {self.pick(['=', '!='])} {other}",
                f'starts-with({name}, "{self.pick(TEXTS)}")',
                f"{self.pick(['starts-with', 'ends-with', 'contains'])}({other}, {self.words(0)})",
            ]
        )

    def atom(self, depth=1):
        if self.has_total(0.25):
            return self.total(["some({L}: {C})", "every({L}: {C})", "sum({L}: {F}{W}) > 2", "{L} is unknown"])
        if self.texts and self.chance(0.15):
            return self.text_test(depth)
        roll = self.random.random()
        if roll < 0.04 and self.domains:
            return f"{self.pick(self.domains)} {self.pick(['is', 'isnot'])} unknown"
        if roll < 0.2 and self.members:
            name = self.pick(self.members)
            return f"{name} {self.pick(['is', 'is', 'isnot'])} {self.pick(self.members[name])}"
        if roll < 0.3 and self.arithmetic:
            if self.chance(0.3):
                return f"{self.date(depth)} {self.pick(SIGNS)} {self.date(0)}"
            return f"{self.expression(depth)} {self.pick(SIGNS)} {self.expression(depth)}"
        if roll < 0.5 and self.numbers:
            return f"{self.pick(self.numbers)} {self.pick([*SIGNS, 'is', 'isnot'])} {self.pick(FIGURES)}"
        name, other = self.pick(self.categories), self.pick(self.categories)
        values = self.categories[name]
        if roll > 0.96 and name != other and set(values) & set(self.categories[other]):
            return f"{name} {self.pick(['=', '!='])} {other}"
        if roll > 0.85:
            return f"{name} in ({', '.join(self.random.sample(values, 2))})"
        return f"{name} {self.pick(['is', 'is', 'isnot'])} {self.pick(values)}"

    def condition(self, depth=2, of_formulas=1):
        if not depth or self.chance(0.45):
            return self.atom(of_formulas)
        joined = self.pick([" and ", ", ", " or "]).join(
            self.condition(depth - 1, of_formulas) for _ in range(self.random.randint(2, 3))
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
            word, fixed = (
                ["", "", "else ", "except "][len(self.lines) % 4],
                " fixed" * (len(self.lines) % 7 == 0),
            )
            self.lines.append(f"{word}if {self.condition()} then {conclusion}{fixed}")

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
        self.add_risks(name)
        self.categories[name] = values

    def add_risks(self, name):
        """They draw on their own generator, so that the rest of a base does not depend on them."""
        chance = random.Random(len(self.lines))
        own = [at for at, line in enumerate(self.lines) if line[0] == "(" and f" then {name} is " in line]
        for at in own * (chance.random() < 0.5):
            self.lines[at] += (
                f" risk -1 = {chance.randint(0, 40)}%, 0.5 = 45.5%, 3 = {chance.randint(30, 100)}%"
            )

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

    def work_out(self, name, role):
        """A date or a text, by rules or by a formula."""
        kind, formula, constants, names = self.pick(
            [("date", self.date, DAYS, self.dates), ("text", self.words, TEXTS, self.texts)]
        )
        if self.chance(0.4):
            self.lines.append(f"{'output ' * (role == 'output')}let {name} = {formula()}")
        else:
            self.head(name, role, kind, self.pick(constants))
            for _ in range(self.random.randint(1, 3)):
                self.rule(
                    f"{name} is {self.pick(constants)}" if self.chance(0.5) else f"{name} = {formula()}"
                )
        names.append(name)

    def price_list(self, name, role):
        """A table keyed by exact values, whose results may be formulas."""
        keys = {key: self.categories.get(key, TEXTS) for key in [*self.categories, *self.texts]}
        keys = {
            key: keys[key] for key in self.random.sample(list(keys), min(len(keys), self.pick([1, 1, 2])))
        }
        rows = [
            f"when {', '.join(map(self.pick, keys.values()))} then "
            + (f"= {self.expression(1)}" if self.chance(0.15) else str(self.pick(FIGURES)))
            for _ in range(self.random.randint(2, 5))
        ]
        self.head(name, role, "number", self.pick(FIGURES))
        self.lines += [f"table t{name}: {', '.join(keys)} gives {name}", *rows]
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
        facts = {name: self.pick(domain) for name, domain in self.domains.items()}
        for name, sizes in self.lists.items():
            domains = self.own[name]["domains"].items()
            facts[name] = [{k: self.pick(domain) for k, domain in domains} for _ in range(self.pick(sizes))]
        return self.hide(facts, unknown)

    def hide(self, facts, unknown):
        return {name: self.hidden(value, unknown) for name, value in facts.items()}

    def hidden(self, value, unknown):
        if isinstance(value, dict):
            return {member: true for member, true in value.items() if not self.chance(unknown)}
        if isinstance(value, list) and not self.chance(unknown / 2):
            return [{} if self.chance(unknown / 3) else self.hide(member, unknown) for member in value]
        return None if isinstance(value, list) or self.chance(unknown) else value


def made_from(seed):
    """Every third base has lists."""
    lists = 0 if seed % 3 != 1 else 1 + (seed % 12 == 1)
    return RandomBase(seed, inputs=3 if lists else 6, lists=lists)


def mistyped(text, seed):
    """The same base with one figure, value or sign changed, or one rule left out. It may not load."""
    chance, lines = random.Random(seed), text.split("\n")
    rules = [
        at
        for at, line in enumerate(lines)
        if re.match(r"(else |except )?if |\(|when |(output )?(let|score) ", line)
    ]
    line = lines[at := chance.choice(rules)]
    kinds = [list(map(str, FIGURES)), ["a", "b"], ["yes", "no"], ["<", ">="], ["<=", ">"], ["is", "isnot"]]
    swaps = [(word, kind) for word in re.finditer(r"[^\s(),]+", line) for kind in kinds if word[0] in kind]
    if swaps and chance.random() < 0.9:
        word, kind = chance.choice(swaps)
        lines[at] = line[: word.start()] + chance.choice(kind) + line[word.end() :]
    else:
        del lines[at]
    return "\n".join(lines)


def flat(facts):
    """With a list as its size, and its members' facts under names like `l.2.l0`."""
    found = {}
    for name, given in facts.items():
        found[name] = len(given) if type(given) is list else given
        for number, member in enumerate(given if type(given) is list else (), 1):
            found |= {f"{name}.{number}.{key}": fact for key, fact in member.items()}
    return found

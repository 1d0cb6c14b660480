"""Arithmetic gives what fractions give, and an unknown number is its declared range."""

import math
import random
from fractions import Fraction

import pytest

import neurules
from neurules.engine.checks.casetests import run_tests
from tests import reference
from tests.engine.test_formulas import truth, value

FORMULAS = [
    "round((a / 12 - 1000) * 3, 2)",
    "round((a - b) * 0.5, 2)",
    "round(a * 0.125 + b * c, 2)",
    "floor(a * c / n, 2)",
    "ceil((a + b - a) * 100)",
    "round(a * n / 365 - b / n * n, 2)",
    "mod(a, 0.05) + mod(b, n)",
    "a / n * n - a",
    "a * (1 - 360 / 365)",
    "max(0, a / 3 - b) * c",
    "round(a * (1 + c) ^ n, 2)",
    "(if a - b >= c then a / 7 else b - a)",
]


def amounts(chance, size, dirt):
    def amount(near):
        cents = max(0, round(near * 100) + chance.choice([0, 0, 1, 3, -2, chance.randrange(500)]))
        return math.nextafter(cents / 100, math.inf) if chance.random() < dirt else cents / 100

    a = amount(round(chance.uniform(0, size), chance.choice([0, 2])))
    b = amount(chance.choice([a, a / 3, 1]))
    return {"a": a, "b": b, "c": chance.choice([0, 0.01, 0.125, 0.5]), "n": chance.choice([1, 3, 4, 12, 73])}


@pytest.mark.parametrize(("size", "dirt"), [(1e3, 0), (1e10, 0), (1e13, 0), (1e4, 0.01), (1e6, 0.5)])
def test_ties_and_cancellations_come_out_as_with_fractions(size, dirt):
    lines = ["input a: number  input b: number 0..  input c: number 0..1  input n: whole number 1..99"]
    for at, formula in enumerate(FORMULAS):
        lines.append(f"output let y{at} = {formula}")
        lines.append(f"output z{at}: yes/no default no  if y{at} > 12 or y{at} = 0 then z{at} is yes")
    system, chance = neurules.loads("\n".join(lines)), random.Random(size)
    cases = [amounts(chance, size, dirt) for _ in range(400)]
    for case in cases[::10]:
        case[chance.choice("abcn")] = None
    batch = system.infer_batch(cases)
    columns = {name: batch[name] for name in system.outputs}
    for row, facts in enumerate(cases):
        result = system.infer(facts)
        assert dict(result) == {name: column[row] for name, column in columns.items()}, facts
        for subject, (expected, status) in reference.evaluate(system.base, facts).items() if row % 3 else ():
            found = {"yes": True, "no": False}.get(expected, expected)
            in_cents = (
                type(expected) is float
                and expected < 1e16
                and (Fraction(repr(expected)) * 100).denominator == 1
            )
            found = pytest.approx(found, rel=1e-12, abs=0) if type(found) is float and not in_cents else found
            assert (result[subject.name], result.status(subject.name)) == (found, status), (subject, facts)


@pytest.mark.parametrize(
    ("formula", "facts", "expected"),
    [
        ("round((a / 12 - 1000) * 3, 2)", {"a": 12500.06}, 125.02),
        ("round((a - b) * 0.5, 2)", {"a": 9876543210.03, "b": 9876543207}, 1.52),
        ("a + b", {"a": 0.1, "b": 0.2}, 0.3),
        ("a / 3", {"a": 1000}, 333.3333333333),
        ("a + b", {"a": 123456789012.34, "b": 0.01}, 123456789012.35),
        ("a + 1", {"a": 2**52}, 2**52 + 1),
        ("a", {"a": math.pi}, math.pi),
        ("a * a / b", {"a": 1e200, "b": 1e300}, 1e100),
        ("a * a * b", {"a": 1e-200, "b": 1e300}, 1e-100),
        ("a * a", {"a": 1e200}, None),
        ("a - b", {"a": 1.5e308, "b": 1e308}, 5e307),
        ("0 * b", {}, 0),
        ("max(20, n)", {}, 20),
    ],
)
def test_values(formula, facts, expected):
    assert value(formula, **facts) == expected


@pytest.mark.parametrize(
    ("condition", "facts", "expected"),
    [
        ("a * (1 - 360 / 365) > 12", {"a": 876}, False),
        ("a < 1 / 3", {"a": 1 / 3}, True),
        ("a / 3 = 1 / 3", {"a": 1}, True),
        ("a + 1e-30 > a", {"a": 1e10}, True),
        ("a * a > 1", {"a": 1e200}, True),
        ("a + n > 30000", {"a": 90000}, True),
        ("a + b > 30000", {"a": 90000}, None),
        ("max(200, b) > 180", {}, True),
        ("a / (1 + abs(b)) <= 5", {"a": 5}, True),
        ("n * abs(b) >= 0", {}, True),
    ],
)
def test_comparisons(condition, facts, expected):
    assert truth(condition, **facts) is expected


def test_a_declared_range_spares_a_question():
    system = neurules.loads("""input salary: number 0..  input savings: number 0..
    let means = salary + savings
    output grant: one of refused, given default given  if means > 30000 then grant is refused""")
    talk = system.consult({"salary": 90000})
    assert (talk.next_question(), talk.result.status("grant")) == (None, "certain")
    assert talk.result.interval("means") == (90000, math.inf)
    assert "means is at least 90000" in str(talk.result.how("grant"))


@pytest.mark.parametrize(
    ("expected", "passes"), [("333.3333333333", True), ("333.33333333333333", True), ("333.333", False)]
)
def test_an_expected_number_is_met_if_it_is_what_is_shown(expected, passes):
    text = f'input a: number  output let third = a / 3  test "t": given a is 1000 expect third is {expected}'
    assert (not run_tests(neurules.loads(text)).outcomes[0].failures) is passes

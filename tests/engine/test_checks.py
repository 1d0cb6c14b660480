import pytest

import neurules
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import find_faults

HEAD = """input t: number 30..45 input a: yes/no input c: one of r, g, b input w: number 1..300
input h: number 1..2.5 input born: date input n: whole number output y: one of low, high """


def findings(rules):
    system = neurules.loads(HEAD + rules)
    return system, find_faults(system)


def test_38_05_between_two_bands_is_caught_before_use():
    system, (gap,) = findings("\ntable bands: t gives y when <= 38.0 then low when >= 38.1 then high")
    assert (gap.kind, gap.case, gap.place.line) == ("gap", {"t": 38.05}, 2)
    assert system.infer(gap.case).status("y") == "none"


@pytest.mark.parametrize(
    "rules",
    [
        "default low if t <= 38.0 then y is low if t >= 38.1 then y is high",
        "default low score s: t <= 38.0 (1), t >= 38.1 (2) if s > 1 then y is high",
    ],
)
def test_a_default_or_a_score_does_not_hide_a_gap_between_bands(rules):
    assert [(found.kind, found.case) for found in findings(rules)[1]] == [("gap", {"t": 38.05})]


@pytest.mark.parametrize(
    "rules",
    [
        "let bmi = w / (h * h) if bmi <= 24.9 then y is low if bmi >= 25 then y is high",
        "let bmi = w / (h * h) if bmi < 25 then y is low if bmi > 25 then y is high",
        "if years(born, today) < 18 then y is low if years(born, today) > 18 then y is high",
        "if w < t then y is low if t < w then y is high",
    ],
)
def test_a_gap_behind_arithmetic_comes_with_real_inputs(rules):
    system, (gap,) = findings(rules)
    assert system.infer(gap.case).status("y") == "none"


@pytest.mark.parametrize(
    ("rules", "kind"),
    [
        ("if t > 40, t < 35 then y is low", "never-fires"),
        ("if t > 50 then y is low", "never-fires"),
        ("if n > 1, n < 2 then y is low", "never-fires"),
        (
            "derived d: yes/no default no if c is r then d is yes\nif d is yes, c is g then y is low",
            "never-fires",
        ),
        ("(-5) if c is r (3), c is g (3), a is yes (2) then y is low", "never-fires"),
        ("if a is yes, t > 40 then y is low", "shadowed"),
        ("if a isnot no then y is high", "duplicate"),
        ("if c is r then y is low", "overlap"),
        ("(1) if c is r (2), c is g (-0.5) then y is low", "always-fires"),
    ],
)
def test_a_faulty_rule_is_found_with_its_line_and_a_case(rules, kind):
    system, (found,) = findings(f"default low\nif a is yes then y is high\n{rules}")
    assert (found.kind, found.place.line) == (kind, 4 + rules.count("\n"))
    assert found.case
    if kind in ("shadowed", "duplicate", "overlap"):
        assert system.infer(found.case)["y"] == "high"


def test_a_value_that_nothing_concludes_is_found():
    (found,) = findings("default low")[1]
    assert (found.kind, "'y is high'" in found.message) == ("never-concluded", True)


@pytest.mark.parametrize(
    "rules",
    [
        "if t < 38 then y is low if t >= 38 then y is high",
        "if a is yes then y is high else if c is r then y is low else if a is no then y is high",
        "default low (-1) if a is yes (2) then y is high (-1) if c is r (2) then y is low",
        "let age = years(born, today) if age <= 17 then y is low if age >= 18 then y is high",
        "if n <= 17 then y is low if n >= 18 then y is high",
        "let limit = 19 * 2 if t < limit then y is low if t >= 38 then y is high",
        "if w < t then y is low if t <= w then y is high",
        "if abs(w - t) > 1 then y is high if abs(w - t) >= 0 and abs(w - t) <= 1 then y is low",
        "if t is unknown then y is high if t > 38 then y is high if t <= 38 then y is low",
        "default low if t = 36 then y is high if t = 37 then y is high",
        "default low if t < 36 or t > 37 then y is high",
        "score s: a is yes (1), c is r (2) if s <= 1 then y is low if s >= 2 then y is high",
    ],
)
def test_a_sound_base_is_quiet(rules):
    assert findings(rules)[1] == []


def test_tests_report_failures_by_why_not_and_the_rules_never_fired():
    report = run_tests(
        neurules.loads("""input a: yes/no input s: any of p, q output y: one of u, v output n: number
        R1: if a is yes and s is p then y is u, n is 2   R2: if s is q then y is v
        test "good": given a is yes, s is p expect y is u (certain), y isnot v, n is 2.0, s isnot q
        test "nothing": given a is no, s isnot q expect y is none
        test "open": given a is no, s is p, s is unknown expect y is unknown, y isnot u
        test "bad": given a is no, s is p expect y is u
        test "too sure": expect y isnot u""")
    )
    assert [len(outcome.failures) for outcome in report.outcomes] == [0, 0, 0, 1, 1]
    assert "a is yes: false (a is no)" in str(report.outcomes[3].failures[0])
    assert [rule.name for rule in report.unfired] == ["R2"]

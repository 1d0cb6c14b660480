"""Each rule of meaning, by an example whose right answer can be seen by eye."""

import datetime
from concurrent.futures import ThreadPoolExecutor

import pytest

import neurules
from tests.random_bases import TODAY, RandomBase


def outcome(text, name="y", today=None, **facts):
    """A value and status, which a single call and a batch must agree on."""
    system = neurules.loads(text)
    result, batch = system.infer(facts, today=today), system.infer_batch([facts], today=today)
    assert (batch[name][0], batch.status(name)[0]) == (result[name], result.status(name))
    return result[name], result.status(name)


ORDERED = """input a: yes/no input b: yes/no output y: one of p, q, r
if a is yes then y is p   if b is yes then y is q """


def test_the_first_rule_that_fires_gives_the_value():
    assert outcome(ORDERED, a=True, b=True) == ("p", "certain")
    assert outcome(ORDERED, a=False, b=False) == (None, "none")
    assert outcome(ORDERED.replace("q, r", "q, r default r"), a=False, b=False) == ("r", "certain")


def test_an_undecided_earlier_rule_leaves_the_value_open():
    result = neurules.loads(ORDERED).infer({"b": True})
    assert (result["y"], result.status("y"), result.missing) == (None, "unknown", ["a"])
    assert result.candidates("y") == ("p", "q")
    assert outcome(ORDERED.replace("then y is p", "then y is q"), b=True) == ("q", "certain")


def test_without_a_conclusion_every_value_is_false():
    text = ORDERED + "output z: yes/no default no if y isnot p, y isnot q, not y is r then z is yes"
    assert outcome(text, "z", a=False, b=False) == (True, "certain")


def test_rules_that_cover_every_case_settle_a_variable_when_the_open_ones_agree():
    text = """input a: yes/no input n: number output y: one of p, q
    if a is yes, n < 5 then y is p   if a is yes, n >= 5 then y is p   if a is no then y is q"""
    assert outcome(text, a=True) == ("p", "certain")
    assert outcome(text.replace(">= 5", "> 5"), a=True) == (None, "unknown")
    assert neurules.loads(text).consult({"a": True}).next_question() is None


def test_factors_add_exactly():
    text = "input a: yes/no input b: yes/no output y: yes/no default no "
    text += "(-0.3) if a is yes (0.1), b is yes (0.2) then y is yes"
    assert outcome(text, a=True, b=True) == (False, "certain")
    assert outcome(text.replace("-0.3", "-0.29999999999999999999999"), a=True, b=True) == (True, "certain")


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("0.1 + 0.2", 0.3),
        ("a + 0.2", 0.3),
        ("1000000 + a - 1000000", 0.1),
        ("a * 3", 0.3),
        ("a / 3 * 3", 0.1),
        ("round(a * 10.05, 2)", 1.01),
        ("round(a * -25)", -3),
        ("round(a * 12500, -2)", 1300),
        ("2 - 3 - -a * 10", 0),
        ("abs(min(a, -2, 1))", 2),
    ],
)
def test_arithmetic_is_decimal(formula, value):
    assert outcome(f"input a: number output let y = {formula}", a=0.1) == (value, "certain")


def test_division_by_zero_is_unknown_and_says_so():
    text = "input a: number output y: yes/no default no if 1 / a > 2 then y is yes"
    assert outcome(text, a=0) == (None, "unknown")
    assert "division by zero" in str(neurules.loads(text).infer({"a": 0}).how("y"))


@pytest.mark.parametrize(
    ("born", "today", "days", "months", "years"),
    [
        ("2008-06-02", "2026-06-01", 6573, 215, 17),
        ("2008-06-01", "2026-06-01", 6574, 216, 18),
        ("2024-02-29", "2025-02-28", 365, 11, 0),
        ("2024-02-29", "2025-03-01", 366, 12, 1),
        ("2026-03-15", "2025-03-16", -364, -11, 0),
    ],
)
def test_days_months_and_years_are_whole(born, today, days, months, years):
    for function, expected in {"days": days, "months": months, "years": years}.items():
        text = f"input born: date output let y = {function}(born, today)"
        assert outcome(text, born=born, today=today) == (expected, "certain")


def test_today_is_the_clock_unless_it_is_set():
    before = datetime.date.today()
    value, _ = outcome("output let y = max(today, 2000-01-01)")
    assert before <= value <= datetime.date.today()


SCORE = """input stroke: yes/no input tia: yes/no input age: number 0..120 input temperature: number
score points: stroke is yes or tia is yes (2), age >= 75 (2), age >= 65 and age < 75 (1)
output y: one of low, high default low
if points >= 2 then y is high """


def test_no_data_at_all_is_not_low_risk():
    assert outcome(SCORE) == (None, "unknown")
    assert neurules.loads(SCORE).infer({}).interval("points") == (0, 4)


def test_stroke_or_tia_counts_once_and_settles_the_score():
    assert outcome(SCORE, "points", stroke=True, tia=True, age=50) == (2, "certain")
    assert outcome(SCORE, tia=True) == ("high", "certain")


def test_31_february_is_refused():
    with pytest.raises(neurules.FactError, match=r"'born' cannot be '2026-02-31'.*not a day in the calendar"):
        neurules.loads("input born: date output let y = days(born, today)").infer({"born": "2026-02-31"})


GROUPED = """input a: yes/no input c: one of r, g, b output y: yes/no default no
(-5) if c is r (4), c is g (4), c is b (4), a is yes (2) then y is yes """


def test_conditions_on_one_variable_move_together():
    assert outcome(GROUPED, a=False) == (False, "certain")
    assert outcome(GROUPED, a=True) == (True, "certain")


HALF = "input a: yes/no input b: yes/no input c: yes/no derived x: yes/no default no output y: yes/no "
HALF += "default no (-2.5) if a is yes (2), b is yes (2) then x is yes if x is yes then y is yes"


def test_an_undecided_condition_counts_a_half_and_the_estimate_feeds_the_rules_above():
    assert outcome(HALF, a=True) == (True, "provisional")
    assert outcome(HALF, a=False) == (False, "certain")


def test_there_is_no_estimate_from_nothing_or_for_a_strict_variable():
    assert outcome(HALF, c=True) == (None, "unknown")
    assert outcome(HALF.replace("default no output", "default no strict output"), a=True) == (None, "unknown")


def test_is_unknown_holds_only_provisionally():
    text = "input a: number output y: one of measure, fine default fine if a is unknown then y is measure"
    assert outcome(text) == ("measure", "provisional")
    assert outcome(text, a=1) == ("fine", "certain")


def test_an_any_of_result_has_the_weakest_status_and_is_never_an_empty_guess():
    text = "input a: yes/no input b: yes/no output y: any of p, q "
    text += "if a is yes then y is p if b is yes then y is q"
    result = neurules.loads(text).infer({"a": True})
    assert (result["y"], result.status("y"), result.status("y", "p")) == ({"p"}, "unknown", "certain")
    assert outcome(text, a=False) == (None, "unknown")
    assert outcome(text, a=False, b=False) == (frozenset(), "certain")


def test_a_long_chain_loads_runs_and_explains():
    depth = 3000
    lines = ["input v0: yes/no"]
    for n in range(1, depth + 1):
        rule = "(-1) if {} is yes (2)" if n % 50 == 0 else "if {} is yes"
        lines.append(f"{'output' if n == depth else 'derived'} v{n}: yes/no default no")
        lines.append(rule.format(f"v{n - 1}") + f" then v{n} is yes")
    system = neurules.loads("\n".join(lines))
    result = system.infer({"v0": True})
    assert result[f"v{depth}"] is system.infer_batch([{"v0": True}])[f"v{depth}"][0] is True
    assert "v0 is yes" in result.how(f"v{depth}").to_json()
    assert len(str(result.why_not(f"v{depth}", False))) < 300 * depth
    assert len(system.consult().next_question().why().children) == depth + 1


def test_many_ors_are_not_multiplied_out():
    text = (
        "".join(f"input a{n}: yes/no input b{n}: yes/no " for n in range(60))
        + "output y: yes/no default no if "
    )
    text += " and ".join(f"(a{n} is yes or b{n} is yes)" for n in range(60)) + " then y is yes"
    assert outcome(text, **{f"b{n}": True for n in range(60)}) == (True, "certain")


def test_threads_can_share_a_system():
    made = RandomBase(3)
    cases = [made.case(0.3) for _ in range(400)]
    alone, shared = neurules.loads(made.text), neurules.loads(made.text)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda facts: shared.infer(facts, today=TODAY), cases))
    assert results == [alone.infer(facts, today=TODAY) for facts in cases]
    with pytest.raises(AttributeError):
        shared.outputs = ()

"""`neurules import` on small DMN models. Expected values follow DMN's own definitions."""

import datetime
import itertools
import json
import random
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

import neurules
from neurules.importing.decisions import translate
from neurules.importing.dmn import read_model
from neurules.importing.hit_policies import SINGLE_HIT
from neurules.kb.errors import Source
from neurules.kb.syntax.formatter import format_source

STANDARD = 'xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/" namespace="own"'
CAMUNDA = 'xmlns="http://www.omg.org/spec/DMN/20151101/dmn.xsd" namespace="http://camunda.org/schema/1.0/dmn"'


def model(*parts, maker=STANDARD):
    return f'<definitions {maker} name="Trial">{"".join(parts)}</definitions>'


def text(tag, content, more=""):
    return f"<{tag} {more}><text>{escape(content)}</text></{tag}>"


def literal(content):
    return text("literalExpression", content)


def given(**types):
    return "".join(
        f'<inputData id="{name}" name="{name}"><variable name="{name}" typeRef="{kind}"/></inputData>'
        for name, kind in types.items()
    )


def decision(name, logic, *required, more=""):
    links = "".join(
        f'<informationRequirement><requiredDecision href="#{one}"/></informationRequirement>'
        for one in required
    )
    return f'<decision id="{name.lower()}" name="{name}">{more}{links}{logic}</decision>'


def knowledge(name, parameters, logic):
    formal = "".join(f'<formalParameter name="{one}"/>' for one in parameters)
    logic = f"<encapsulatedLogic>{formal}{logic}</encapsulatedLogic>"
    return f'<businessKnowledgeModel name="{name}">{logic}</businessKnowledgeModel>'


def table(policy, headings, rows, outputs="<output/>", allowed=""):
    policy, _, aggregation = policy.partition("/")
    values = text("inputValues", allowed) if allowed else ""
    inputs = "".join(f"<input>{text('inputExpression', one)}{values}</input>" for one in headings)
    tags = ["inputEntry"] * len(headings) + ["outputEntry"] * 9
    rules = "".join(f"<rule>{''.join(map(text, tags, row))}</rule>" for row in rows)
    marks = f'hitPolicy="{policy}" aggregation="{aggregation}"'
    return f"<decisionTable {marks}>{inputs}{outputs}{rules}</decisionTable>"


def translated(xml):
    return translate(read_model(xml.encode(), "trial.dmn"), "")


def imported(xml):
    translation = translated(xml)
    assert translation.refusals == []
    assert format_source(Source("", translation.text)) == translation.text
    return neurules.loads(translation.text)


INPUTS = given(n="number", s="string", b="boolean", c="boolean", d="date", **{"Net-pay rate": "feel:double"})
FACTS = {"n": 2.5, "s": "gold", "b": True, "c": False, "d": "2024-02-29", "Net-pay rate": 4}
EXPRESSIONS = {
    "Net-pay  rate-n": 1.5,
    "-n ** 2": 6.25,
    "2 ** 3 ** 2": 64,
    "n - (n - 1) /* a note */ * 2": -0.5,
    "decimal(n, 0) + decimal(n + 1, 0) * 10": 42,
    "decimal(-n / 100, 2)": -0.02,
    "round half up(-n, 0) * 100 + round half down(-n, 0) * 10 + round up(n, 0)": -317,
    "floor(-n) * ceiling(n)": -9,
    "modulo(dividend: -7, divisor: 3)": 2,
    "mean([n, 3.5]) + sum(1, 2) + max([n, 1]) + count([1, 2])": 10.5,
    "n between 1 and 2.5 and not(c)": True,
    "n in ]2.5..3] or n in [1..2.5[": False,
    "n + 1 in (< 1, > 3)": True,
    's in ["silver", "gold"]': True,
    'if s = "gold" then (if c then "x" else "y") else "z"': "y",
    "if n > 3 then 1 else if b then null else 2": None,
    "if n > 3 then null else if c then 1 else n * 2": 5,
    "if null then 1 else 2": 2,
    "b = c": False,
    "b != (n > 9)": True,
    "c and null": False,
    "b and null": None,
    "s != null": True,
    's + "\\u00e9 " + "Net-pay rate"': "goldé Net-pay rate",
    'starts with(s, "go") and even(n * 4)': True,
    'd + duration("P1Y")': datetime.date(2025, 2, 28),
    '(date("2024-03-10") - d).days + d.month': 12,
    'years and months duration(d, @"2026-05-30").months': 3,
    'd - date(2024, 2, 1) > duration("P28D")': False,
    "sum(for x in [1, n] return x * 2)": 7,
    "every x in [1, n] satisfies x < 2": False,
    "{a: n * 2, b: {c: a + 1}}.b.c": 6,
    "{twice: function(x) x * 2, r: twice(twice(n))}.r": 10,
}


def test_expressions_give_what_feel_defines():
    decisions = (decision(f"D{at}", literal(one)) for at, one in enumerate(EXPRESSIONS))
    result = imported(model(INPUTS, *decisions)).infer(FACTS)
    assert {one: result[f"D{at}"] for at, one in enumerate(EXPRESSIONS)} == EXPRESSIONS


NUMBER_CELLS = {
    "-": lambda n: True,
    "": lambda n: True,
    "<2": lambda n: n < 2,
    "[1..3)": lambda n: 1 <= n < 3,
    "<1, >=3": lambda n: n < 1 or n >= 3,
    "1, 3": lambda n: n in (1, 3),
    "not(2)": lambda n: n != 2,
    "not([1..2])": lambda n: not 1 <= n <= 2,
    "? * 2 > 3": lambda n: n * 2 > 3,
}
TEXT_CELLS = {
    "-": lambda s: True,
    '"a"': lambda s: s == "a",
    '"a", "b"': lambda s: s in ("a", "b"),
    'not("a", "b")': lambda s: s not in ("a", "b"),
    'not("b")': lambda s: s != "b",
}
RESULTS = {
    "1": lambda n: 1,
    "2": lambda n: 2,
    "-3": lambda n: -3,
    "n + 1": lambda n: n + 1,
    "": lambda n: None,
}
POLICIES = {
    "UNIQUE": lambda hits: hits[0] if len(set(hits)) == 1 else None,
    "ANY": lambda hits: hits[0] if len(set(hits)) == 1 else None,
    "FIRST": lambda hits: hits[0],
    "PRIORITY": lambda hits: min(hits, key=[2, -3, 1, None].index),
    "COLLECT/SUM": sum,
    "COLLECT/COUNT": len,
    "COLLECT/MIN": min,
    "COLLECT/MAX": max,
    "RULE ORDER": lambda hits: frozenset(map(str, hits)),
}


@pytest.mark.parametrize("policy", POLICIES)
def test_random_tables_agree_with_the_plain_meaning_of_their_hit_policy(policy):
    choose = random.Random(policy).choice
    results = [one for one in RESULTS if one != "n + 1" or policy not in ("PRIORITY", "RULE ORDER")]
    tables = [
        (
            [
                (choose([*NUMBER_CELLS]), choose([*TEXT_CELLS]), choose(results[: -1 if at < 1 else None]))
                for at in range(size)
            ],
            choose(["", "1"]),
        )
        for size in [1, 2, 3, 4, 5, 6] * 3
    ]
    decisions = []
    for at, (rows, default) in enumerate(tables):
        output = f"<output>{text('outputValues', '2, -3, 1')}{text('defaultOutputEntry', default)}</output>"
        decisions.append(decision(f"D{at}", table(policy, "ns", rows, output)))
    system = imported(model(given(n="number", s="string"), *decisions))
    for n, s in itertools.product(range(5), "abc"):
        result = system.infer({"n": n, "s": s})
        for at, (rows, default) in enumerate(tables):
            hits = [RESULTS[r](n) for one, two, r in rows if NUMBER_CELLS[one](n) and TEXT_CELLS[two](s)]
            hits = hits if policy in SINGLE_HIT else [hit for hit in hits if hit is not None]
            hits = hits or [1] * bool(default)
            is_defined = hits or policy in ("COLLECT/COUNT", "RULE ORDER")
            assert result[f"D{at}"] == (POLICIES[policy](hits) if is_defined else None), (rows, default, n, s)


def test_a_loose_camunda_model_becomes_tables_with_their_notes():
    season = table(
        "UNIQUE",
        ["weather.degrees"],
        [("<10", '"cold"', "true"), (">=10", '"warm"', "")],
        '<output name="feel"/><output name="coat"/>',
    )
    dish = table(
        "FIRST",
        ["feel", "guest count", "diet"],
        [('"cold"', "<= 8", 'not("vegan", "raw")', "'Stew'"), ("", "", "", '"Salad"')],
    )
    dish = dish.replace("<rule>", "<rule><description>Warms you up</description>", 1)
    dish = dish.replace("<outputEntry >", '<outputEntry expressionLanguage="juel">')
    xml = model(decision("Dish", dish, "season"), decision("Season", season), maker=CAMUNDA)
    system = imported(xml)
    assert system.outputs == ("Season.feel", "Season.coat", "Dish")
    result = system.infer({"weather.degrees": 3, "guest count": 4, "diet": "any"})
    assert (result["Dish"], result["Season.coat"]) == ("Stew", True)
    assert "Warms you up" in str(result.how("Dish"))
    result = system.infer({"weather.degrees": 30})
    assert (result["Dish"], result.status("Dish"), result["Season.coat"]) == ("Salad", "certain", None)
    assert "table Dish:" in translated(xml).text


def test_knowledge_models_contexts_and_structures():
    fields = '<itemComponent name="Age"><typeRef>integer</typeRef>{}</itemComponent>'
    fields = fields.format(text("allowedValues", "[0..120], null"))
    person = f'<itemDefinition name="tPerson">{fields}</itemDefinition>'
    binding = f'<binding><parameter name="Person.Age"/>{literal("Person.Age + 1")}</binding>'
    entries = {
        "Band": f"<invocation>{literal('Age band')}{binding}</invocation>",
        "Fee": literal("Tax due(10, Rate)"),
    }
    context = "".join(
        f'<contextEntry><variable name="{n}"/>{logic}</contextEntry>' for n, logic in entries.items()
    )
    xml = model(
        person,
        given(Person="tPerson"),
        knowledge(
            "Age band",
            ["Person.Age"],
            table("UNIQUE", ["Person.Age"], [("<18", '"child"'), (">=18", '"adult"')]),
        ),
        knowledge("Tax due", ["sum", "rate"], literal("sum * (1 + rate)")),
        decision(
            "Offer", f"<context>{context}</context>", more="<description>Next year's offer</description>"
        ),
        decision("Rate", "", more='<question>What rate?</question><variable name="Rate" typeRef="number"/>'),
    )
    system, rules = imported(xml), translated(xml).text
    result = system.infer({"Person.Age": 17, "Rate": 0.2})
    assert (result["Offer.Band"], result["Offer.Fee"]) == ("adult", 12)
    for line in (
        '"Person.Age": whole number 0..120',
        'ask "What rate?"',
        "function Tax-due(",
        "# Next year's offer",
    ):
        assert line in rules


def test_a_list_of_structures_becomes_a_list_of_members():
    field = '<itemComponent name="{}"><typeRef>{}</typeRef></itemComponent>'.format
    lines = field("unit price", "number") + field("count", "number") + field("kind", "string")
    types = f'<itemDefinition name="tLines" isCollection="true">{lines}</itemDefinition>'
    types += f'<itemDefinition name="tOrder">{field("Lines", "tLines")}</itemDefinition>'
    expected = {
        "sum(for line in Order.Lines return line.unit price * line.count)": (26, None),
        'count(Order.Lines[kind = "toy" and item.count > 1])': (1, 0),
        "max(Order.Lines.unit price) - mean(Order.Lines.count)": (7.5, None),
        "some line in Order.Lines satisfies line.unit price > limit": (True, False),
        "every line in Order.Lines satisfies line.unit price > limit": (False, True),
    }
    decisions = [decision(f"D{at}", literal(one)) for at, one in enumerate(expected)]
    inputs = given(Order="tOrder", limit="number")
    system = imported(model(types, inputs, *decisions))
    members = [{"unit price": 10, "count": 2, "kind": "toy"}, {"unit price": 2, "count": 3, "kind": "food"}]
    results = [system.infer({"Order.Lines": some, "limit": 5}) for some in (members, [])]
    assert [tuple(r[f"D{at}"] for r in results) for at in range(5)] == [*expected.values()]
    rank = decision(
        "Rank", literal("some a in Order.Lines satisfies count(Order.Lines[count > a.count]) > 0")
    )
    assert "once for each member" in translated(model(types, inputs, rank)).refusals[0]


def test_tables_and_results_that_can_be_null():
    logic = {
        "Empty": table("UNIQUE", "n", [], '<output name="a"/><output name="b"/>'),
        "One": table("UNIQUE", "n", [(">1", '"x"')]),
        "Two": table("UNIQUE", "n", [(">2", '"x"')]),
        "Same": literal("One = Two"),
        "Tested": table("FIRST", ["true"], [("One = null", "1"), ("n > 2", "2"), ("-", "3")]),
    }
    system = imported(model(given(n="number"), *(decision(*pair) for pair in logic.items())))
    results = [system.infer({"n": n}) for n in (1, 2, 3)]
    found = [(result["Empty.a"], result["Same"], result["Tested"]) for result in results]
    assert found == [(None, True, 1), (None, False, 3), (None, True, 2)]


def test_cells_may_hold_variables_or_conditions_on_the_input_variable():
    rows = [("[low..high]", "not(c)", '"in"'), ("> high", "flag = false", '"above"'), ("-", "-", '"else"')]
    logic = table("FIRST", "nb", rows).replace("<input>", '<input inputVariable="flag">')
    system = imported(
        model(INPUTS, given(low="number", high="number"), decision("Out", logic), maker=CAMUNDA)
    )
    cases = [(2, True), (2, False), (9, False), (9, True)]
    found = [system.infer({"n": n, "b": b, "c": False, "low": 1, "high": 3})["Out"] for n, b in cases]
    assert found == ["in", "else", "above", "else"]


def test_an_output_name_that_two_required_decisions_share_is_refused():
    logic = table("FIRST", "n", [("-", "1")], '<output name="result"/>')
    decisions = decision("A", logic), decision("B", logic), decision("C", literal("result"), "a", "b")
    assert "from 'A' or from 'B'" in translated(model(*decisions, maker=CAMUNDA)).refusals[0]


def test_outside_a_columns_allowed_values_is_null_and_check_still_finds_the_real_gap(cli):
    score = table("COLLECT/SUM", ["age"], [("<50", "10"), (">=30", "10")], allowed="[18..99]")
    band = table("UNIQUE", ["Score"], [("<20", '"low"'), (">20", '"high"')])
    Path("m.dmn").write_text(model(given(age="number"), decision("Score", score), decision("Band", band)))
    assert cli("import", "m.dmn", "-o", "m.rules").code == 0
    assert [neurules.load("m.rules").infer({"age": age})["Score"] for age in (17, 18, 40)] == [None, 10, 20]
    (gap,) = json.loads(cli("check", "m.rules", "--format", "json").out)
    assert 30 <= gap["case"]["age"] < 50


@pytest.mark.parametrize(
    ("logic", "message"),
    [
        (
            table("FIRST", "s", [('"a"', "1"), ('matches(?, "x")', "2")]),
            "row 2, `matches(?, \"x\")` under 's': ",
        ),
        (table("FIRST", "s", [("gold", "1")]), "does not declare 'gold'. A text needs quotes"),
        (table("FIRST", "n", [('"a"', "1")]), "a number is needed, and here is a text"),
        (table("FIRST", "n", [("1", "1"), ("2", '"x"')]), "row 2: a number is needed"),
        (table("PRIORITY", "n", [("1", "1")]), "needs a list of output values"),
        (table("COLLECT", "n", [("1", "1", "2")], '<output name="a"/><output name="b"/>'), "several outputs"),
        (table("FIRST", "ns", [("1", "1")]), "row 1: it does not have one cell for each column"),
        (text("literalExpression", "open('x', 'w')", 'expressionLanguage="python"'), "scripts are never run"),
        (literal("sum(for x in 1..n return x)"), "nothing for 'for' over a range"),
        (literal('time("10:00:00")'), "the function time()"),
        (literal('s < "b"'), "'<' on a text"),
        (literal("1 +"), "it ends too soon"),
        (literal("Bad + 1"), "needs its own result"),
        (literal("loop(1)"), "calls itself"),
        (literal("-" * 500 + "n"), "nested more than"),
    ],
    ids=range(15),
)
def test_what_cannot_be_said_is_refused_with_its_place(logic, message):
    loop = knowledge("loop", "x", literal("loop(x)"))
    (refusal,) = translated(model(INPUTS, loop, decision("Bad", logic))).refusals
    assert refusal.startswith("decision 'Bad'") and message in refusal


def test_partial_imports_the_decisions_that_do_not_need_a_refused_one(cli):
    logic = {"Bad": "now()", "Next": "Bad + 1", "Good": "n * 2"}
    Path("m.dmn").write_text(model(INPUTS, *(decision(name, literal(one)) for name, one in logic.items())))
    refused = cli("import", "m.dmn", "-o", "m.rules")
    assert refused.code == 1 and "--partial" in refused.err and not Path("m.rules").exists()
    assert "needs the decision 'Bad'" in cli("import", "m.dmn", "-o", "m.rules", "--partial").err
    assert neurules.load("m.rules").outputs == ("Good",)
    assert "--force" in cli("import", "m.dmn", "-o", "m.rules", "--partial").err


def test_the_import_tells_of_lost_order_and_of_rows_that_break_unique(cli):
    rows = [("<5", '"a"'), ("<9", '"b"')]
    decisions = decision("All", table("COLLECT", "n", rows)), decision("One", table("UNIQUE", "n", rows))
    Path("m.xml").write_bytes(model(INPUTS, *decisions).encode("utf-16"))
    told = cli("import", "m.xml", "-o", "m.rules").err
    assert "order and repeats are not kept" in told and "row 1 and row 2 disagree" in told
    system = neurules.load("m.rules")
    assert [system.infer({"n": n})["One"] for n in (4, 5)] == [None, "b"]
    assert "forbids row 1 and row 2" in str(system.infer({"n": 4}).how("One"))


@pytest.mark.parametrize(
    ("heading", "apart", "across"),
    [
        ("n", ["<1", "1, 3", "(1..3)", ">3", "null"], "2.50"),
        ("n", ["< Net-pay rate", ">= Net-pay rate"], "2.5"),
        ("s", ['"a", "b"', '"c"', 'not("a", "b", "c")'], '"gold"'),
        ("s", ['starts with(?, "go")', 'starts with(?, "gr")', '"g"'], 'contains(?, "ol")'),
        ("d", ['< date("2024-02-29")', 'date("2024-02-29")', '> date("2024-02-29")'], '>= @"2024-01-01"'),
        ("b", ["true", "false"], "-"),
        ("b", ["c", "not(c)"], "true"),
    ],
)
def test_only_rows_that_can_match_together_get_a_guard(heading, apart, across):
    rows = [(cell, str(at)) for at, cell in enumerate(apart)]
    assert "disagree" not in translated(model(INPUTS, decision("One", table("UNIQUE", heading, rows)))).text
    system = imported(model(INPUTS, decision("One", table("UNIQUE", heading, [*rows, (across, "9")]))))
    assert system.infer(FACTS).status("One") == "none"


def test_a_unique_table_that_was_meant_to_be_first_is_refused():
    rows = [(f"<{limit}", str(limit)) for limit in range(50)]
    (refusal,) = translated(model(INPUTS, decision("One", table("UNIQUE", "n", rows)))).refusals
    assert "UNIQUE forbids" in refusal and "FIRST" in refusal


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE d [<!ENTITY a "aa">]>' + model("&a;"), "entities"),
        ('<!DOCTYPE d [<!ENTITY a SYSTEM "m.dmn">]>' + model("&a;"), "entities"),
        (model("<a>" * 200, "</a>" * 200), "nested more than 100"),
        (model("<decision>"), "line 1"),
        ("<html/>", "not a DMN model"),
        (model(), "no decision"),
        (model(given(d="date"), decision("D", literal("1"))), "several parts have the id 'd'"),
    ],
    ids=range(7),
)
def test_bad_xml_is_refused(cli, xml, message):
    Path("m.dmn").write_text(xml)
    finished = cli("import", "m.dmn", "-o", "m.rules")
    assert finished.code == 1 and message in finished.err

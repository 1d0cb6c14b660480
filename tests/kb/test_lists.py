"""The language of lists: what loads, and what is said about what does not."""

import pytest

import neurules
from neurules.kb.editing import Document
from neurules.kb.errors import RuleFileError, Source
from neurules.kb.loading import parse_base, read_source
from neurules.kb.syntax.formatter import format_source

PEOPLE = "input rent: number\neach person 1..5\ninput age: number\ninput pet: yes/no\nend\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("let x = age + 1", 6, "'age' belongs to each member of 'person'"),
        ("output y: yes/no\nif pet is yes then y is yes", 7, "'some(person: pet is yes)'"),
        ('derived y: yes/no if "person.age" is 3 then y is yes', 6, "belongs to each member"),
        ("let x = person.2.age", 6, "Only a test names one member"),
        ("each car\neach wheel\nend\nend", 7, "Lists do not nest"),
        ("each car\ninput km: number", 6, "never ended"),
        ("end", 6, "ends nothing"),
        ("each person\nlet share = age / all\nend\nlet all = sum(person: share)", 7, "A total over 'person'"),
        ("each person\nlet up = sum(person: up)\nend", 7, "cycle"),
        ("output y: yes/no\neach person\nif pet is yes then y is yes\nend", 8, "write 'if some(person:"),
        (
            "each car\ninput km: number\nlet n = count(person where age > km)\nend",
            8,
            "reads only that list's",
        ),
        (
            "function older(a) = count(person where age > a)\neach person\nlet r = older(age)\nend",
            8,
            "inside a total",
        ),
        ("let x = person + 1", 6, "write 'count(person)'"),
        ("let x = sum(persons: age)", 6, "Did you mean 'person'?"),
        ("let x = sum(age)", 6, "Write 'sum(L: F)'"),
        ("let x = count(age)", 6, "'age' is not a list"),
        ("let x = sum(person: pet)", 6, "write 'count(person where C)'"),
        ("let x = count(person: age > 3)", 6, "'count(person where C)'"),
        ("let x = sum(person: age if pet is yes)", 6, "'F where C'"),
        ("let x = mean(person: age)", 6, "For an average"),
        ("each person 2..3\nend", 6, "write just 'each person'"),
        ("each car: 1..2\nend", 6, "with no colon"),
        ("each car 1.5..2\nend", 6, "whole numbers"),
        ("each car default 2\nend", 6, "no 'default'"),
        ('test "t": given age is 3 expect rent is 1', 6, "as in 'person.1.age'"),
        ('test "t": given person.1.age is 3 expect rent is 1', 6, "as in 'person is 1'"),
        ('test "t": given person is 1, person.2.age is 3 expect rent is 1', 6, "has 1 member"),
        ('test "t": given person is 6 expect rent is 1', 6, "a list of 1 to 5 members"),
        ('test "t": given person is 1, person.1.pet is 3 expect rent is 1', 6, "not a value"),
    ],
)
def test_a_fault_is_named_at_its_line(text, line, words):
    with pytest.raises(RuleFileError) as caught:
        parse_base(PEOPLE + text)
    assert any(words in found.message and found.place.line == line for found in caught.value.problems), (
        caught.value
    )


def test_two_lists_and_the_case_may_share_a_name():
    system = neurules.loads(
        "each income input amount: number end  each cost input amount: number end\n"
        "output let amount = sum(income: amount) - sum(cost: amount)"
    )
    assert system.infer({"income": [{"amount": 7}, {"amount": 3}], "cost": [{"amount": 4}]})["amount"] == 6


def test_the_new_words_are_still_names_values_and_functions():
    system = neurules.loads(
        "function sum(a, b) = a + b  function count(a) = a\n"
        "input each: number  input where: one of end, some\n"
        "output end: number\nsection: if where is end then end = sum(each, count(each))\n"
        'label: if where is some then end is 0  input label: text label "A"\n'
        '"a rule": if each > 0 then end is 1'
    )
    assert system.infer({"each": 2, "where": "end"})["end"] == 4


def test_a_list_is_indented_with_its_comments():
    text = (
        "each a 1.. # one\n# two\ninput x: number\n  # three\n   end  # four\nlet y = max(a: x where x > 0)\n"
    )
    tidy = "each a 1..  # one\n    # two\n    input x: number\n    # three\nend  # four\n"
    tidy += "let y = max(a: x where x > 0)\n"
    assert format_source(Source("", text)) == tidy == format_source(Source("", tidy))


def test_an_editor_tells_the_names_of_two_lists_apart():
    text = (
        'each a input x: one of p, q ask "{x}?" end each b input x: one of r, s end\n'
        "let n = count(a where x is p) + count(b where x is r)\n"
        'test "t": given a is 1, a.1.x is p expect n is 1\n'
    )
    document = Document(Source("main.rules", text), read_source)
    mention = document.mention_at(text.index("x is p"))
    places = [*document.uses(mention.variable, None), *document.shown_in_texts(mention.variable)]
    assert sorted(place.start for place in places) == [
        13,
        text.index("x}"),
        text.index("x is p"),
        text.rindex("x is p"),
    ]
    typed = text + "let m = count(b where x is "
    found = Document(Source("main.rules", typed), read_source).completions(len(typed))[1]
    assert [one.text for one in found if one.kind == "value"] == ["r", "s"]

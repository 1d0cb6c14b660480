import pytest

from neurules.kb.errors import RuleFileError, Source
from neurules.kb.loading import parse_base
from neurules.kb.syntax.formatter import format_source

HEAD = "input x: number input n: whole number input g: one of 1, 2, 3 output y: yes/no\n"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("let a = max(x - 12,570, 0)", "write 12570."),
        ("let a = min(x, 10,000)", "write 10000."),
        ("let a = min(x,1,500.50)", "write 1500.50."),
        ("let a = min(x, 12,50,000)", "write 1250000."),
        ("let a = max(0,5 * x, 1)", "write 0.5."),
        ("let a = max(x - 1.234,56, 0)", "write 1234.56."),
        ("let a = round(x * 1,2)", "write 1.2."),
        ("if x in (1,000, 2,500) then y is yes", "write 2500."),
        ("if x in (1,5) then y is yes", "write 1.5."),
        ("if n in (2,500) then y is yes", "write 2500."),
        ("table t: x gives y when in (1,000, 5) then yes", "write 1000."),
        ("input size: one of 1,000, 2,500", "write 1000."),
        ("input size: one of 0,5, 1,25", "write 1.25."),
    ],
)
def test_a_number_typed_with_a_comma_is_refused_and_fmt_does_not_hide_it(text, advice):
    for read in (parse_base, lambda text: format_source(Source("", text))):
        with pytest.raises(RuleFileError, match=advice):
            read(HEAD + text)


@pytest.mark.parametrize(
    "text",
    [
        "let a = round(x,2)",
        "let a = round(x * 1.075,2)",
        "let a = max(0,100 - x)",
        "let a = max(1,2,3)",
        "let a = max(x - 12, 570, 0)",
        "if x in (1,2,3) then y is yes",
        "if x in (0.5,1.5) then y is yes",
        "if n in (1,2) or g in (1,2) then y is yes",
        "table t: x, n gives y when [0,100),5 then yes when 1,2 then no",
        "input size: one of 100,200,300 input other: one of 1,2",
        'let a = x # 1,000\nif a > 1 then y is yes because "max(1,000, 2)"',
    ],
)
def test_a_list_that_nobody_would_read_as_one_number_loads(text):
    assert len(parse_base(HEAD + text).statements) > 4

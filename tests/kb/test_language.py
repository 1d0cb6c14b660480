import re
from decimal import Decimal
from pathlib import Path

import pytest

import neurules
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Comparison, In, Is, Name
from neurules.kb.errors import Source
from neurules.kb.loading import parse_base, read_base
from neurules.kb.spelling import composed
from neurules.kb.statements import Comment, DecisionTable, Role, Row, Rule, Title, Variable
from neurules.kb.syntax.formatter import format_source
from neurules.kb.syntax.mentions import mentions
from neurules.kb.syntax.printer import print_statements
from neurules.kb.types import NUMBER, YES_NO, OneOf

EVERY_STATEMENT = Path(__file__).parent / "samples" / "every-statement.rules"
AWKWARD = [
    *sorted(
        set(
            re.findall(
                r'"([a-z-]+)"', (Path(neurules.kb.__file__).parent / "syntax" / "grammar.lark").read_text()
            )
        )
    ),
    *("min", "days"),
    *("unknown-x", "not-x", "probability", "yes/no", "5more", "80-89", "01", "1", "-1.5", "1e+5"),
    *("2026-01-01", "walk-in centre", 'say "hi"', "back\\slash", "two\nlines", "#1", " x ", "a,b", "<0", "*"),
    *("größe", "e\u0301te\u0301", "तापमान", "温度", "\x1b[31m", "\u202e", "x.", "a--b"),
]


def test_the_sample_of_every_statement_opens_and_prints_back():
    base = read_base(EVERY_STATEMENT)
    assert len({type(statement) for statement in base.statements}) == 12
    assert parse_base(print_statements(base.statements)) == base


@pytest.mark.parametrize("word", AWKWARD)
def test_any_text_can_be_a_name_a_value_or_a_label(word):
    word = composed(word)
    result = Variable(Role.OUTPUT, word + "!", OneOf((word, "other")), default=word, advice=((word, word),))
    statements = [
        Comment(word),
        Title(word),
        Variable(Role.INPUT, word, OneOf(("other", word)), ask=word),
        result,
        Rule(Is(word, word), (Is(result.name, word),), word, word),
        Rule(In(word, (word,)), (Is(result.name, word),)),
        DecisionTable(
            word,
            (word,),
            (result.name,),
            tuple(Row((Is(word, v),), (Is(result.name, v),)) for v in (word, "other")),
        ),
    ]
    text = print_statements(statements)
    assert parse_base(text) == KnowledgeBase.of(statements)
    assert neurules.loads(text).infer({word: word})[result.name] == word
    numeric = [Variable(Role.OUTPUT, word, NUMBER), Variable(Role.OUTPUT, "y", YES_NO)]
    numeric.append(Rule(Comparison(Name(word), "<", Decimal(1)), (Is("y", "yes"),)))
    assert parse_base(print_statements(numeric)).statements == tuple(numeric)
    assert next(mentions(parse_base(print_statements(numeric)).rules[0])).variable == word


def test_line_breaks_carry_no_meaning():
    text = (
        "input a : number 0..9 output b : yes/no R1: ( -1 ) if a > 2 (2) then b is yes if a < 1 then b is no"
    )
    assert parse_base(text.replace(" ", "\n")) == parse_base(text)


def test_and_binds_tighter_than_or_and_a_comma_means_and():
    head = "input a: yes/no input b: yes/no input c: yes/no output y: yes/no if "
    assert parse_base(f"{head} a is yes or b is yes and not c is yes then y is yes") == parse_base(
        f"{head} a is yes or (b is yes, (not c is yes)) then y is yes"
    )


def test_a_bom_and_windows_line_ends_read_the_same(tmp_path):
    text = 'title "é"\ninput a: yes/no # note\noutput b: yes/no\nif a is yes then b is no\n'
    (tmp_path / "w.rules").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_base(tmp_path / "w.rules") == parse_base(text)


def test_a_file_that_is_not_utf8_is_refused_with_its_line(tmp_path):
    (tmp_path / "w.rules").write_bytes('\ntitle "é"'.encode("cp1252"))
    with pytest.raises(neurules.FileError, match=r"w\.rules:2: .*Save the rule file as UTF-8"):
        read_base(tmp_path / "w.rules")


def test_includes_are_found_beside_the_file_and_read_once(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/common.rules").write_text('title "Common" input a: yes/no')
    (tmp_path / "parts/more.rules").write_text('include "common.rules" output b: yes/no')
    (tmp_path / "main.rules").write_text(
        'include "parts/common.rules" include "parts/more.rules" title "Main" if a is yes then b is no'
    )
    system = neurules.load(tmp_path / "main.rules")
    assert (system.title, system.infer({"a": True})["b"]) == ("Main", False)


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ("b.rules", r"b\.rules:1:1: .*loop: .*a\.rules includes .*b\.rules includes"),
        ("c.rules", "no such file"),
        ("secret.txt", "not a .rules file"),
    ],
)
def test_a_bad_include_is_a_clear_error(tmp_path, included, message):
    (tmp_path / "a.rules").write_text(f'include "{included}"')
    (tmp_path / "b.rules").write_text('include "a.rules"')
    (tmp_path / "secret.txt").write_text("hunter2")
    with pytest.raises(neurules.RuleFileError, match=message) as caught:
        neurules.load(tmp_path / "a.rules")
    assert "hunter2" not in str(caught.value)


def test_a_minus_before_a_date_is_not_printed_as_a_subtraction():
    assert format_source(Source("", "let x = - 2026-01-01")) == "let x = -(2026-01-01)\n"


def test_formatting_keeps_comments_beside_their_words():
    untidy = """

# About it
input   a:one of x,y   # the first
      ask "A # that is no comment"



output b:yes/no
N1:(-1.0) if a is x (2),  # strong
  # weak
  a is y(0.5) then b is yes # done
# The end"""
    assert format_source(Source("", untidy)) == (
        "# About it\n"
        "input a: one of x, y  # the first\n"
        '    ask "A # that is no comment"\n'
        "\n"
        "output b: yes/no\n"
        "# strong\n"
        "# weak\n"
        "N1: (-1.0) if a is x (2), a is y (0.5) then b is yes  # done\n"
        "# The end\n"
    )

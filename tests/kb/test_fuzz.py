"""Damaged rule files give a `NeurulesError`, or work. Set NEURULES_FUZZ_ROUNDS for a long run."""

import os
import random
import re

import pytest

import neurules
from neurules.bundled import examples
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import describe, find_faults
from neurules.kb.errors import Source
from neurules.kb.syntax.formatter import format_source
from neurules.kb.syntax.parser import expected_at, parse
from tests.kb.test_language import EVERY_STATEMENT
from tests.random_bases import RandomBase

ROUNDS = int(os.environ.get("NEURULES_FUZZ_ROUNDS", "250"))
ODD = [
    '"',
    "(",
    ")",
    "#",
    "\n",
    "\x00",
    "\u2028",
    "1e300",
    "-1e-300",
    "0",
    "..",
    "9999-12-31",
    "0001-01-01",
    '""',
    "\\",
    "٣",
    "²",
    "today",
]


def damaged(text, chance):
    words = re.findall(r'"[^"\n]*"|[\w.-]+|\S|\n', text)
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        place, roll = chance.randrange(len(words)), chance.random()
        alike = [word for word in words + ODD if word[:1].isdigit() == words[place][:1].isdigit()]
        if roll < 0.5:
            words[place] = chance.choice(alike)
        else:
            words[place : place + (roll < 0.75)] = [chance.choice(words + ODD * 10)] * (roll > 0.65)
    return (
        " ".join(words)
        .replace("yes / no", "yes/no")
        .replace("+ -", "+-")
        .replace("< =", "<=")
        .replace("> =", ">=")
        .replace("! =", "!=")
    )


def texts(seed):
    chance = random.Random(seed)
    sample = re.sub(r"(?m)^include.*", "input confused: yes/no", EVERY_STATEMENT.read_text("utf-8"))
    without_model = re.sub(r"(?m)^(M1|costs|if probability).*", "", sample)
    written = [sample, without_model, without_model, examples()["housing-grant"].read_text("utf-8")]
    for _ in range(ROUNDS):
        text = chance.choice(written) if chance.random() < 0.5 else RandomBase(chance.random()).text
        yield (
            re.sub(r"\b(min|max|abs|round|days|months|years|probability) \(", r"\1(", damaged(text, chance)),
            chance,
        )


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_runs():
    loaded = 0
    for text, chance in texts(1):
        expected_at(Source("", text), chance.randrange(len(text)))
        try:
            system = neurules.loads(text)
        except neurules.NeurulesError as error:
            assert ":" in str(error)
            continue
        loaded += 1
        result = system.infer({})
        assert [result[name] for name in result] == [system.infer_batch([{}])[name][0] for name in result], (
            text
        )
        assert all(str(result.how(name)) for name in result)
        assert all(map(describe, find_faults(system)))
        run_tests(system)
    assert loaded


def test_the_formatter_refuses_a_damaged_file_or_keeps_its_meaning():
    formatted = 0
    for text, _ in texts(2):
        try:
            tidy = format_source(Source("", text))
        except neurules.NeurulesError:
            with pytest.raises(neurules.RuleFileError):
                parse(Source("", text))
            continue
        formatted += 1
        assert parse(Source("", tidy)) == parse(Source("", text)), text
        assert format_source(Source("", tidy)) == tidy, text
    assert formatted

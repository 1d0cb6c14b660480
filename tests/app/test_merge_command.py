import itertools
import os
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

import neurules
from neurules.cli import app
from neurules.kb.errors import FileError
from neurules.kb.statements import Neurule
from tests.random_bases import TODAY, RandomBase

DECLARATIONS = """\
input a: yes/no
input b: yes/no
input c: yes/no
input colour: one of red, green, blue
input n: number
output out: one of x, y, z
"""
CASES = [
    dict(zip(["a", "b", "c", "colour", "n"], cells, strict=True))
    for cells in itertools.product(
        *[[True, False, None]] * 3, ["red", "green", "blue", None], [0, 1, 1.5, 2, 3, None]
    )
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def merge(rules, *options):
    Path("in.rules").write_text(DECLARATIONS + rules)
    result = CliRunner().invoke(app, ["merge", "in.rules", *options], catch_exceptions=False)
    assert result.exit_code == 0
    return result


def results(system):
    batch = system.infer_batch(CASES)
    return [(batch[name].tolist(), batch.status(name).tolist()) for name in system.outputs]


def test_two_out_of_three_becomes_one_neurule_and_all_other_text_stays():
    result = merge(
        "# Any two will do.\n"
        'R1: if a is yes and b is yes then out is x because "Two signs."\n'
        "R2: if a is yes  # the usual pair\n    and c is yes then out is x\n"
        "R3: if b is yes and c is yes then out is x\n"
        "R4:   else if n>2   then out is y  # as typed\n"
    )
    assert result.stdout == DECLARATIONS.replace("y, z", "y, z strict") + (
        "# Any two will do.\n"
        "R1: (-1) if a is yes (1), b is yes (1), c is yes (1) then out is x\n"
        '    because "Two signs."\n'
        "# the usual pair\n"
        "R4:   else if n>2   then out is y  # as typed\n"
    )
    assert "Merged R1, R2, R3 into one neurule for out is x." in result.stderr
    assert "4 rules became 2" in result.stderr


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("if a is yes, b is no then out is x\nif a is no, b is yes then out is x\n", "no neurule was found"),
        (
            "if a is yes then out is x\nif b is yes then out is y\nif c is yes then out is x\n",
            "stands between",
        ),
        ("if a is unknown then out is x\nif b is yes then out is x\n", "unknown"),
        ("(-1) if n > 1 (2) then out is y\nif a is yes then out is x\nif b is yes then out is x\n", "strict"),
        # With `a` unknown the rules are undecided, where a neurule on `b` alone would fire.
        ("if a is yes, b is yes then out is x\nif a is no, b is yes then out is x\n", "no neurule was found"),
        ("if a is yes then out is x\nif a is no then out is x\n", "covers every case"),
        ("if a is yes then out is x\nif b is yes then out is y\n", "no two ordinary rules"),
    ],
)
def test_what_cannot_be_merged_or_verified_is_left_alone(rules, reason):
    result = merge(rules)
    assert result.stdout == DECLARATIONS + rules
    assert reason in result.stderr


def test_too_many_conditions_for_one_proof_are_merged_in_parts():
    names = [f"s{number}" for number in range(20)]
    rules = "".join(f"input {name}: yes/no\nif {name} is yes then out is x\n" for name in names)
    system = neurules.loads(merge(rules).stdout)
    assert len(system.base.rules) == 2
    nothing = dict.fromkeys(names, False)
    assert [system.infer(nothing | {name: True})["out"] for name in names] == ["x"] * 20
    assert system.infer(nothing).status("out") == "none"


def test_random_bases_give_the_same_values_and_statuses_on_every_case():
    atoms = [
        "a is yes",
        "b is no",
        "c is yes",
        "colour is red",
        "colour isnot blue",
        "colour in (green, blue)",
    ]
    atoms += ["n > 1", "n <= 2", "n = 1", "n * 2 > 3", "not (a is yes or n < 2)"]
    merged = 0
    for seed in range(40):
        chooser = random.Random(seed)

        def rules(extra, conclusions, count, chooser=chooser):
            for _ in range(count):
                conditions = chooser.sample(atoms + extra, chooser.randint(1, 3))
                yield f"if {' and '.join(conditions)} then {chooser.choice(conclusions)}\n"

        text = "derived mid: one of p, q\noutput tags: any of s, t\n"
        text += "".join(rules([], ["mid is p", "mid is q"], 4))
        text += "".join(
            rules(["mid is p", "mid isnot q", "mid is q"], ["out is x", "out is x", "out is y"], 4)
        )
        text += "(-0.5) if a is yes (0.4), n > 2 (0.2) then out is z\n" * (seed % 4 == 0)
        text += "output top: yes/no default no\n"
        text += "(-1) if out is x (3), c is yes (1) then top is yes\n" * (seed % 2)
        text += "".join(rules(["mid is p"], ["out is x", "tags is s", "tags is s, out is y"], 6))
        after = neurules.loads(merge(text).stdout)
        assert results(after) == results(neurules.loads(DECLARATIONS + text)), seed
        merged += len(after.base.all(Neurule)) - text.count(") if")
    assert merged > 30


def test_included_rules_stay_and_the_include_follows_the_new_file():
    Path("more.rules").write_text("if n > 2 then out is y\nif n < 1 then out is y\n")
    Path("sub").mkdir()
    merge(
        'if a is yes then out is x\nif b is yes then out is x\ninclude "more.rules"\n', "-o", "sub/out.rules"
    )
    after = neurules.load("sub/out.rules")
    assert len(after.base.rules) == 3
    assert results(after) == results(neurules.load("in.rules"))
    with pytest.raises(FileError, match="--force"):
        merge("", "-o", "sub/out.rules")


def test_merging_keeps_every_case_of_bases_that_mix_all_constructs(cli):
    merged = 0
    for seed in range(int(os.environ.get("NEURULES_RANDOM_BASES", "40"))):
        made = RandomBase(seed)
        extra = [f"if {made.atom()} and {made.atom()} then z is {made.pick('aab')}" for _ in range(6)]
        terms = made.terms()
        text = "\n".join([*made.lines, f"output z: one of a, b{' strict' * (seed % 2)}", *extra])
        text += f"\n(-1) if {terms} then z is b\n{extra[0]} and z2 is yes output z2: yes/no" * (seed % 2)
        Path("b.rules").write_text(text)
        code, after, _ = cli("merge", "b.rules")
        systems = neurules.loads(text), neurules.loads(after or text)
        merged += len(systems[0].base.rules) - len(systems[1].base.rules)
        cases = [made.case(unknown) for unknown in (0, 0.2, 0.5) for _ in range(150)]
        one, other = (system.infer_batch(cases, today=TODAY).to_dict() for system in systems)
        assert code == 0
        for name in one:  # as text, since an unknown probability is NaN
            assert str(list(one[name])) == str(list(other[name])), f"seed {seed}\n{text}\n\n{after}"
    assert merged

"""On seeded bases: `decisive` is enough and has nothing to spare, and what a summary says is true."""

import math
import operator
import re
from collections import Counter
from fractions import Fraction

import pytest

import neurules
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Name
from neurules.kb.statements import Neurule, Rule
from tests import reference
from tests.engine.test_properties import GROUPS, covered_names
from tests.random_bases import TODAY, flat, made_from

NAME = r"(?:[a-z]\.\d\.)?[xylk]y?\d|today"
FIGURE = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?(?:-\d\d-\d\d)?"
AMOUNT = rf"(?:at least {FIGURE}|at most {FIGURE}|from {FIGURE} to {FIGURE}|{FIGURE})"
RELATIONS = {
    **dict.fromkeys(("over", "after", "over the limit of", "over the limit, which is"), operator.gt),
    **dict.fromkeys(
        ("at most", "on or before", "within the limit of", "within the limit, which is"), operator.le
    ),
    **dict.fromkeys(("under", "before"), operator.lt),
    **dict.fromkeys(("at least", "on or after"), operator.ge),
}
END = r"(?=[.;,] | and |\.?$)"


@pytest.mark.parametrize("seeds", GROUPS[:2])
def test_the_decisive_facts_are_given_sufficient_and_minimal(seeds):
    for seed in seeds:
        made = made_from(seed)
        system = neurules.loads(made.text)
        for facts in (made.case(), made.case(0.3)):
            result = system.infer(facts, today=TODAY)
            for name in result.names[-2:]:

                def outcome(some):
                    other = system.infer(some, today=TODAY)  # noqa: B023
                    return other[name], other.status(name)  # noqa: B023

                found, wanted = result.decisive(name), outcome(facts)
                assert outcome(found) == wanted, seed
                assert all(flat(facts).get(key) is not None for key in found), seed
                for key, fact in found.items():
                    assert outcome({k: v for k, v in found.items() if k != key}) != wanted, seed
                    for value in fact if type(fact) is dict else ():
                        assert (
                            outcome(found | {key: {v: t for v, t in fact.items() if v != value}}) != wanted
                        ), seed


def ends(words):
    figures = [
        reference.exact(one if one.count("-") == 2 and "e" not in one else Fraction(one))
        for one in re.findall(FIGURE, words)
    ]
    return -math.inf if "at most" in words else figures[0], math.inf if "at least" in words else figures[-1]


def is_near(one, other):
    return one == other or (
        math.isfinite(one) and math.isfinite(other) and abs(one - other) <= abs(other) / 10**12
    )


def claims_in(line, passes):
    """Checks each claim that the line makes, against the reference, and gives its kind."""
    while (plain := re.sub(r"\([^()]*\)", "~", line)) != line:  # formulas, as they are written
        line = plain

    def seen(name):
        home, number, own = name.split(".") if "." in name else ("", 0, name)
        return [
            (one.members[home][int(number) - 1], f"{home}.{own}") if home else (one, own) for one in passes
        ]

    line = re.sub(r"(for whom|for every|count where) .*", "", line, flags=re.IGNORECASE)  # of any member
    for name, words in re.findall(rf"(?<![-\w.])(?<![-+*/^] )(?<!of )({NAME}), ({AMOUNT}){END}", line):
        spans = [one.span(Name(own)) for one, own in seen(name)]
        low, high = ends(words)
        assert any(
            s and (is_near(low, s[0]) or math.isinf(low)) and (is_near(high, s[1]) or math.isinf(high))
            for s in spans
        ), line
        yield "figure"
    for words, relation, limit in re.findall(
        rf", ({AMOUNT}), is ({'|'.join(RELATIONS)}) ({AMOUNT}){END}", line
    ):
        assert all(RELATIONS[relation](a, b) or is_near(a, b) for a in ends(words) for b in ends(limit))
        yield "comparison"
    for name, value in re.findall(rf"(?<![\w.])(?<!if )(?<!\()({NAME}) is (yes|no|[a-e]){END}", line):
        assert any(one.outcome(Subject(own)) == (True, value) for one, own in seen(name))
        yield "value"
    for name, verb, values in re.findall(
        rf"({NAME}) (includes|does not include) ([p-w](?: or [p-w])*){END}", line
    ):
        for value in values.split(" or ") if verb != "includes" or " or " not in values else ():
            found = [one.outcome(Subject(own, value)) for one, own in seen(name)]
            assert any(is_settled and bool(true) == (verb == "includes") for is_settled, true in found)
            yield "any of"
    for name in re.findall(rf"({NAME}) does not apply", line):
        assert any(one.applies(own) is False for one, own in seen(name))
        yield "gate"


@pytest.mark.parametrize("seeds", GROUPS[:2])
def test_every_line_of_a_summary_is_true(seeds):
    seen = Counter()
    for seed in seeds:
        made = made_from(seed)
        rules = re.compile(r"^(?:(?:else |except )?if |\().* then .*?(?= fixed$|$)", re.MULTILINE)
        system = neurules.loads(
            rules.sub(lambda rule: f'{rule[0]} because "Reason {rule.start()}."', made.text)
        )
        for facts in (made.case(unknown) for unknown in (0, 0, 0.2, 0.5)):
            result, dated = system.infer(facts, today=TODAY), facts | {"today": TODAY}
            sound = reference.Pass(system.base, dated, covered_names(system))
            passes = sound, reference.Pass(system.base, dated, covered_names(system), sound)
            fired = {rule.because for rule in result.fired_rules() if isinstance(rule, Rule | Neurule)}
            for name in result.names:
                lines = result.summary(name).splitlines()
                assert len(lines) <= 15
                assert set(re.findall(r"Reason \d+\.", "\n".join(lines))) <= fired, seed
                for line in lines[1:]:
                    seen.update(claims_in(line.strip(), passes))
                if waits := re.search(r"It waits for (.*?)\.(?: |$)", "\n".join(lines[1:2])):
                    assert set(waits[1].split(" and ")[0].split(", ")) <= {*result.missing}, seed
    assert seen >= Counter(dict.fromkeys(("figure", "comparison", "value", "any of", "gate"), 5))

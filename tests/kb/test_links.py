import pytest

from neurules.kb.analysis.links import contradictions
from neurules.kb.errors import RuleFileError
from neurules.kb.loading import parse_base
from neurules.kb.statements import Link


def test_a_contradiction_is_reported_at_the_cannot_link_with_its_chain():
    with pytest.raises(RuleFileError) as caught:
        parse_base('must-link "a", "b"\nmust-link "x", "y"\ncannot-link "a", "c"\nmust-link "c", "b"\n')
    (problem,) = caught.value.problems
    assert (problem.kind, problem.place.line) == ("contradiction", 3)
    assert '"a" = "b" (line 1) = "c" (line 4)' in problem.message


def test_a_case_cannot_be_apart_from_itself():
    assert "itself" in contradictions([Link(False, "a", "a")])[0].message


def test_cannot_links_do_not_chain_and_columns_do_not_mix():
    assert not contradictions([Link(False, "a", "b"), Link(False, "b", "c"), Link(True, "a", "c")])
    assert not contradictions([Link(True, "1", "2", "unit"), Link(False, "1", "2", "batch")])

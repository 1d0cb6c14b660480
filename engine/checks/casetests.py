"""Runs the `test` statements of a base."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.wording import value_text
from neurules.engine.facts.values import text_of
from neurules.engine.inferring import infer
from neurules.engine.plan.exact import exact, shown
from neurules.engine.result import Result
from neurules.engine.verdicts import Status
from neurules.kb.analysis.lists import with_homes
from neurules.kb.analysis.stated_tests import NO_CONCLUSION
from neurules.kb.conditions import TODAY, Is, IsUnknown
from neurules.kb.spelling import home_of, numbered
from neurules.kb.statements import AnyRule, CaseTest, ClusterRule, Expectation, Neurule
from neurules.kb.syntax.printer import print_condition

BRIEF_LINES = 3


class TestOutcome(NamedTuple):
    """`failures` explains each expectation that was not met: in a few lines, and last in full."""

    test: CaseTest
    failures: list[Explanation]


class TestReport(NamedTuple):
    outcomes: list[TestOutcome]
    unfired: list[AnyRule]


def run_tests(system: Evaluator, names: Collection[str] = ()) -> TestReport:
    """With `names`, only the tests whose names contain one of them, in either case."""
    outcomes, fired = [], set[object]()
    for test in tests_of(system):
        if names and not any(name.casefold() in test.name.casefold() for name in names):
            continue
        result = infer(system, facts_of(system, test))
        failures = [_failure(system, result, e) for e in test.expected if not _is_met(system, result, e)]
        outcomes.append(TestOutcome(test, failures))
        for rule in result.fired_rules():
            # A variable's cluster rules answer together, so credit those of the cluster that won.
            name = rule.conclusion.variable if isinstance(rule, ClusterRule) else ""
            numbers = range(1, (result.size(home_of(name)) or 0) + 1) if home_of(name) else [0]
            fired.update(
                [Is(name, text_of(result[numbered(name, n)])) for n in numbers] if name else [id(rule)]
            )
    fired.update(
        id(rule) for rules in system.base.graph.risks.values() for rule in rules if _is_weighed(system, rule)
    )
    unfired = [
        r for r in system.base.rules if (r.conclusion if isinstance(r, ClusterRule) else id(r)) not in fired
    ]
    return TestReport(outcomes, unfired)


def _is_weighed(system: Evaluator, rule: Neurule) -> bool:
    """Whether it serves only for its risk: costs decide, or no sum can fire it."""
    return rule.conclusions[0].variable in system.plan.choices or not rule.can_fire


def tests_of(system: Evaluator) -> list[CaseTest]:
    placed = with_homes(system.base.statements)
    return [_of_first_member(test, system, home) for home, test in placed if type(test) is CaseTest]


def unmet(system: Evaluator, test: CaseTest) -> list[Expectation]:
    result = infer(system, facts_of(system, test))
    return [expectation for expectation in test.expected if not _is_met(system, result, expectation)]


def _of_first_member(test: CaseTest, system: Evaluator, home: str) -> CaseTest:
    """A test that stands inside a list, as one that stands outside."""
    if not home:
        return test
    given = [replace(fact, variable=numbered(fact.variable, 1)) for fact in test.given]
    if all(fact.variable != home for fact in given):
        given.append(Is(home, str(max(int(getattr(system.type_of(home), "low", 0) or 0), 1))))
    expected = (
        replace(e, fact=replace(e.fact, variable=numbered(e.fact.variable, 1))) for e in test.expected
    )
    return replace(test, given=tuple(given), expected=tuple(expected))


def facts_of(system: Evaluator, test: CaseTest) -> dict[str, Any]:
    """The values of an `any of` input that a test leaves out are false, unless it adds `is unknown`."""
    facts: dict[str, Any] = {}
    for fact in test.given:
        name = fact.variable
        if isinstance(fact, Is) and system.type_of(name).several:
            rest = None if IsUnknown(name) in test.given else False
            truths = facts.setdefault(name, dict.fromkeys(system.schema.slots_of(name), rest))
            if fact.value in truths:  # or else it is `none`
                truths[fact.value] = not fact.negated
        elif isinstance(fact, Is) and (name != TODAY or name in system.inputs):
            facts[name] = fact.value
    return facts


def _is_met(system: Evaluator, result: Result, expectation: Expectation) -> bool:
    fact, name = expectation.fact, expectation.fact.variable
    several = system.type_of(name).several
    named = isinstance(fact, Is) and fact.value in system.type_of(name).choices
    status, value = result.status(name, fact.value if several and named else None), result[name]  # type: ignore[union-attr]
    if isinstance(fact, IsUnknown):
        holds = value is None if name in system.base.lists else status is Status.UNKNOWN
    elif status is Status.UNKNOWN:
        possible = map(text_of, result.candidates(name))
        return fact.negated and named and not several and fact.value not in possible
    elif named:
        holds = fact.value in (value or ()) if several else value is not None and text_of(value) == fact.value
    elif fact.value == NO_CONCLUSION and value != NO_CONCLUSION:
        holds = value is None or value == frozenset()
    else:
        holds = value is not None and _as_shown(value) == _as_shown(system.type_of(name).literal(fact.value))
    strength = Status.CERTAIN if status is Status.NONE else status
    return holds != fact.negated and expectation.status in ("", strength)


def _as_shown(value: Any) -> Any:
    return shown(exact(value)) if isinstance(value, int | float | Decimal) else value


def _failure(system: Evaluator, result: Result, expectation: Expectation) -> Explanation:
    fact, name = expectation.fact, expectation.fact.variable
    value = fact.value if isinstance(fact, Is) and fact.value in system.type_of(name).choices else None
    reason = result.how(name, value) if value is None or fact.negated else result.why_not(name, value)
    status = result.status(name)
    is_open = result[name] is None and status is Status.UNKNOWN
    got = "unknown" if is_open else f"{value_text(result[name])} ({status})"
    wanted = print_condition(fact) + f" ({expectation.status})" * bool(expectation.status)
    brief = result.reasons(name).children
    for line in brief:
        line.children = []
    lines = [*brief[:BRIEF_LINES], Explanation("In full", [reason], {"kind": "detail"})]
    return Explanation(f"Expected {wanted}, but got {got}", lines, {"kind": "failure", "variable": name})

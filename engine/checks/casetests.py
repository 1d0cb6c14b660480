"""Runs the `test` statements of a base."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, NamedTuple

from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.wording import value_text
from neurules.engine.facts.values import text_of
from neurules.engine.plan.exact import exact, shown
from neurules.engine.result import Result, infer
from neurules.engine.verdicts import Status
from neurules.kb.analysis.validation import NO_CONCLUSION
from neurules.kb.conditions import Is, IsUnknown
from neurules.kb.statements import AnyRule, CaseTest, ClusterRule, Expectation
from neurules.kb.syntax.printer import print_condition


class TestOutcome(NamedTuple):
    """`failures` explains each expectation that was not met."""

    test: CaseTest
    failures: list[Explanation]


class TestReport(NamedTuple):
    outcomes: list[TestOutcome]
    unfired: list[AnyRule]


def run_tests(system: Evaluator) -> TestReport:
    outcomes, fired = [], set()
    for test in system.base.all(CaseTest):
        result = infer(system, facts_of(system, test))
        failures = [_failure(system, result, e) for e in test.expected if not _is_met(system, result, e)]
        outcomes.append(TestOutcome(test, failures))
        for rule in result.fired_rules():
            # A variable's cluster rules answer together, so credit those of the cluster that won.
            clustered = isinstance(rule, ClusterRule) and rule.conclusion.variable
            fired.add(Is(clustered, text_of(result[clustered])) if clustered else id(rule))
    unfired = [
        r for r in system.base.rules if (r.conclusion if isinstance(r, ClusterRule) else id(r)) not in fired
    ]
    return TestReport(outcomes, unfired)


def facts_of(system: Evaluator, test: CaseTest) -> dict[str, Any]:
    """The values of an `any of` input that a test leaves out are false, unless it adds `is unknown`."""
    facts: dict[str, Any] = {}
    for fact in test.given:
        name = fact.variable
        if isinstance(fact, Is) and name in system.schema.askable:
            rest = None if IsUnknown(name) in test.given else False
            truths = facts.setdefault(name, dict.fromkeys(system.schema.askable[name], rest))
            if fact.value in truths:  # or else it is `none`
                truths[fact.value] = not fact.negated
        elif isinstance(fact, Is) and name in system.inputs:
            facts[name] = fact.value
    return facts


def _is_met(system: Evaluator, result: Result, expectation: Expectation) -> bool:
    fact, name = expectation.fact, expectation.fact.variable
    several = system.type_of(name).several
    named = isinstance(fact, Is) and fact.value in system.type_of(name).choices
    status, value = result.status(name, fact.value if several and named else None), result[name]  # type: ignore[union-attr]
    if isinstance(fact, IsUnknown):
        holds = status is Status.UNKNOWN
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
    return Explanation(f"Expected {wanted}, but got {got}", [reason], {"kind": "failure", "variable": name})

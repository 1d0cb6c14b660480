"""Everything that the workbench says about a text: its findings, its tests and its dependency tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from neurules.engine.checks.casetests import TestReport, run_tests
from neurules.engine.checks.findings import example_text, find_faults
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.outline import outline
from neurules.engine.explaining.wording import rule_name
from neurules.engine.system import System
from neurules.kb.errors import NeurulesError, Place, Problem, RuleFileError

TextLoader = Callable[[str, str], System]
"""Takes a text and the name of its file."""


@dataclass(frozen=True)
class Review:
    """`system` is None if the text does not load. A node's details give its `file` and `line`."""

    system: System | None
    findings: list[Explanation]
    tests: list[Explanation] = field(default_factory=list)
    passed: int = 0
    failed: int = 0
    tree: list[Explanation] = field(default_factory=list)


def review(text: str, name: str, load: TextLoader) -> Review:
    try:
        system = load(text, name)
    except RuleFileError as error:
        return Review(None, [_finding(problem, problem.message, "error", name) for problem in error.problems])
    except NeurulesError as error:
        return Review(None, [Explanation(str(error), [], {"kind": "error"})])
    findings = [
        _finding(problem, f"{problem.message} {example_text(problem)}".rstrip(), "warning", name)
        for problem in find_faults(system)
    ]
    report = run_tests(system)
    failed = sum(bool(outcome.failures) for outcome in report.outcomes)
    return Review(
        system, findings, _tests(report), len(report.outcomes) - failed, failed, outline(system.base).children
    )


def _at(place: Place) -> dict[str, Any]:
    return {
        "file": place.source.name,
        "line": place.line,
        "column": place.column,
        "length": place.end - place.start,
    }


def _finding(problem: Problem, text: str, kind: str, name: str) -> Explanation:
    place = problem.place
    where = "Line " if place.source.name == name else f"{place.source.name}:"
    return Explanation(f"{where}{place.line}: {text}", [], {"kind": kind, **_at(place)})


def _tests(report: TestReport) -> list[Explanation]:
    """Failures first."""
    nodes = [
        Explanation(
            f"{'Fails' if outcome.failures else 'Passes'}: {outcome.test.name}",
            outcome.failures,
            {"kind": "failure" if outcome.failures else "passed", **_at(outcome.test.place)},
        )
        for outcome in sorted(report.outcomes, key=lambda outcome: not outcome.failures)
    ]
    if nodes and report.unfired:
        rules = [Explanation(rule_name(rule), [], _at(rule.place)) for rule in report.unfired]
        nodes.append(Explanation(f"Rules that no test fires: {len(rules):,}", rules, {"kind": "note"}))
    return nodes

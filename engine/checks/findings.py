"""All the faults of a base that loads. Each is proved, or shown by a case that was run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from neurules.engine.checks.bands import slivers
from neurules.engine.checks.clashes import clashes
from neurules.engine.checks.decisions import DecisionCheck, KeyedCheck
from neurules.engine.checks.examples import Finder
from neurules.engine.evaluator import Evaluator
from neurules.engine.facts.values import text_of
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import Decision, Pick, Points
from neurules.kb.conditions import Is
from neurules.kb.errors import Problem, printable
from neurules.kb.statements import Variable
from neurules.kb.syntax.printer import print_condition

MOST_FACTS_SHOWN = 30
_LEADS = {"never-fires": "The nearest case", "always-fires": "Even this case fires it"}


class Findings(list[Problem]):
    """`undecided` counts the rules that were too tangled to judge within the budget."""

    undecided = 0


def find_faults(system: Evaluator) -> Findings:
    """In file order."""
    if not system.plan.slots:
        return Findings()
    finder = Finder(system)
    distinct = {(p.kind, p.place, p.message): p for p in [*_problems(finder), *clashes(system.base)]}
    findings = Findings(sorted(distinct.values(), key=lambda p: (p.place.source.name, p.place.start)))
    findings.undecided = finder.undecided
    return findings


def _problems(finder: Finder) -> Iterator[Problem]:
    plan = finder.plan
    for subject, slot in plan.slot_of.items():
        declared = plan.declarations[subject.name]
        if isinstance(slot, Decision | Pick) and isinstance(declared, Variable):
            decision = plan.decision_of(slot)
            is_keyed = type(decision.clauses) is Keyed
            yield from (KeyedCheck if is_keyed else DecisionCheck)(
                finder, decision, subject, declared
            ).problems()
            if declared.default is not None and not decision.weighted and not is_keyed:
                yield from slivers(finder, decision, declared)
        elif isinstance(slot, Points):
            yield from slivers(finder, slot, declared)


def case_text(case: dict[str, Any]) -> str:
    """A case as a `test` would give it."""
    facts = []
    for name, value in case.items():
        truths = value if isinstance(value, dict) else {text_of(value): True}
        facts += [print_condition(Is(name, text, not true)) for text, true in truths.items()]
    more = len(facts) - MOST_FACTS_SHOWN
    return ", ".join(facts[:MOST_FACTS_SHOWN]) + f", and {more} more facts" * (more > 0) or "any case at all"


def example_text(problem: Problem) -> str:
    if problem.case is None:
        return ""
    return f"{_LEADS.get(problem.kind, 'For example')}: {printable(case_text(problem.case))}"


def describe(problem: Problem) -> str:
    """The place, the message, the line, and the example."""
    return f"{problem}\n    {example_text(problem)}".rstrip()

"""The classic order of questions: rules from the top, and their conditions from the left."""

from __future__ import annotations

import operator

from benchmarks.workloads import Condition, Rule, Workload

_TESTS = {"is": operator.eq, "<": operator.lt, ">=": operator.ge}


def depth_first_questions(load: Workload, case: dict[str, object], *, preview: bool) -> int:
    """With `preview`, as in MYCIN, a rule is passed over if what is known already makes it fail."""
    known: dict[str, object] = {}

    def holds(condition: Condition) -> bool:
        return _TESTS[condition.operator](find_out(condition.name), condition.value)

    def fires(rule: Rule) -> bool:
        """A neurule stops at the first condition after which its outcome is sure."""
        if not rule.factors:
            return all(map(holds, rule.conditions))
        total = rule.bias
        for place, condition in enumerate(rule.conditions):
            rest = rule.factors[place:]
            if not total + sum(f for f in rest if f < 0) <= 0 < total + sum(f for f in rest if f > 0):
                return total + sum(f for f in rest if f < 0) > 0
            total += rest[0] * holds(condition)
        return total > 0

    def find_out(name: str) -> object:
        if name not in known:
            known[name] = case[name] if name in case else conclude(name)
        return known[name]

    def conclude(name: str) -> object:
        for rule in load.rules[name]:
            if (
                preview
                and not rule.factors
                and not all(holds(condition) for condition in rule.conditions if condition.name in known)
            ):
                continue
            if fires(rule):
                return rule.value
        return load.defaults.get(name)

    for goal in load.outputs:
        find_out(goal)
    return len(known.keys() & case.keys())

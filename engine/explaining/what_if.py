"""What would change a result, and what would settle it. Every claim is tried by running the rules."""

from __future__ import annotations

import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from neurules.engine.consulting.relevance import missing_inputs
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.wording import stretch, value_text
from neurules.engine.facts.values import text_of
from neurules.engine.plan.exact import LONG
from neurules.engine.result import Result, infer
from neurules.engine.verdicts import Status
from neurules.kb.errors import listing
from neurules.kb.statements import Variable
from neurules.kb.types import TEXT, Date, Ordered

MOST_TRIALS = 3000
FEWEST_TRIALS = 300
RULES_TRIED = 3_000_000  # trials times rules, so that a large base takes no longer than a small one
MOST_OUTPUTS_NAMED = 4
HALVINGS = 44
_OPEN = (Status.UNKNOWN, Status.PROVISIONAL)
_STRIDES = [2.0**power for power in range(-7, 11)]


class _OutOfTrialsError(Exception):
    pass


class WhatIf:
    """Varies one answer at a time."""

    def __init__(self, system: Evaluator, answers: Mapping[str, Any], today: datetime.date) -> None:
        self._system = system
        self._answers = dict(answers)
        self._today = today
        self._result = infer(system, self._answers, today=today)
        self._allowed = max(FEWEST_TRIALS, min(MOST_TRIALS, RULES_TRIED // (len(system.base.rules) + 1)))
        self._trials = 0

    def settling(self) -> Explanation | None:
        """The inputs that an unknown or provisional output waits for. None if every output is settled."""
        system = self._system
        unsettled = [name for name in system.outputs if self._result.status(name) in _OPEN]
        if not unsettled:
            return None
        missing = self._result.missing
        if not missing:
            return Explanation(
                "No answer would settle it. How it came about says why", [], {"kind": "settle"}
            )
        root = Explanation(f"To settle it, find out {listing(missing)}", [], {"kind": "settle"})
        root.details["inputs"] = missing
        plan, self._trials = system.plan, 0
        needed = set(missing_inputs(plan, system.relevance().pull(self._result.memory, plan.goals)))
        try:
            for name in missing:
                options = list(self._alternatives(name))
                if members := system.schema.askable.get(name):
                    said = self._answers.get(name, {})
                    options = [
                        (value, said | {value: holds}, verb)
                        for value, slot in members.items()
                        if slot in needed
                        for holds, verb in ((True, "included"), (False, "did not include"))
                    ]
                self._group(root, name, options, lambda r: [o for o in unsettled if r.status(o) not in _OPEN])
        except _OutOfTrialsError:
            root.add("There are too many other answers to try them all", kind="note")
        return root

    def changes(self) -> Explanation:
        root, self._trials = Explanation("What would change the result", [], {"kind": "what if"}), 0
        steady = []
        try:
            for name, said in self._answers.items():
                if said is None or (type(said) is dict and set(said.values()) == {None}):
                    continue
                before = len(root.children)
                if isinstance(ordered := self._system.inputs[name].type.on(self._today), Ordered):
                    self._move(root, self._system.inputs[name], ordered, ordered.encode(said))
                else:
                    self._group(root, name, list(self._alternatives(name)), self._changed)
                if len(root.children) == before:
                    steady.append(name)
        except _OutOfTrialsError:
            root.add("There are too many other answers to try them all", kind="note")
        if steady:
            root.add(f"No change was found by varying {listing(steady)}, one at a time", kind="note")
        if not root.children:
            root.add("There is no answer to vary", kind="note")
        return root

    def _try(self, name: str, answer: Any) -> Result:
        self._trials += 1
        if self._trials > self._allowed:
            raise _OutOfTrialsError
        return infer(self._system, self._answers | {name: answer}, today=self._today)

    def _changed(self, other: Result, among: Sequence[str] | None = None) -> list[str]:
        now = self._result
        return [
            n for n in among or self._system.outputs if (other[n], other.status(n)) != (now[n], now.status(n))
        ]

    def _alternatives(self, name: str) -> Iterator[tuple[str, Any, str]]:
        """Each other named answer: its value, the fact, and the verb to say it with."""
        said = self._answers.get(name)
        if type(said) is dict:
            for value, holds in said.items():
                if holds is not None:
                    yield value, said | {value: not holds}, "did not include" if holds else "included"
        else:
            slot = self._system.schema.slots.get(name)
            values = (
                slot.named_texts if slot and slot.type == TEXT else self._system.inputs[name].type.offered
            )
            yield from ((v, v, "were") for v in values if v != text_of(said))

    def _group(
        self,
        root: Explanation,
        name: str,
        options: list[tuple[str, Any, str]],
        of_interest: Callable[[Result], list[str]],
    ) -> None:
        """One line for all the values that lead to the same outcome."""
        grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
        for value, answer, verb in options:
            other = self._try(name, answer)
            if outputs := of_interest(other):
                grouped[verb, self._outcome(other, outputs)].append(value)
        for (verb, outcome), values in grouped.items():
            either = " or ".join(values) if len(values) < 4 else f"any one of {listing(values)}"
            root.add(f"If {name} {verb} {either}, {outcome}", kind="change", input=name, values=values)

    def _outcome(self, other: Result, outputs: Sequence[str]) -> str:
        clauses = []
        for name in outputs[:MOST_OUTPUTS_NAMED]:
            words, status = value_in_words(self._system, other, name), other.status(name)
            verb = "have" if status is Status.NONE else "be"
            clauses.append(f"{name} would {verb} {words}" + f" ({status})" * (other[name] is not None))
        rest = len(outputs) - MOST_OUTPUTS_NAMED
        return " and ".join(clauses) + f", and {rest:,} more outputs would change" * (rest > 0)

    def _move(self, root: Explanation, variable: Variable, ordered: Ordered, given: float) -> None:
        """The nearest change on either side of a number or date."""
        line = _NumberLine(ordered, variable.unit, given, self._system.schema.slots[variable.name].cuts or [])
        named = [name for name in self._system.outputs if self._system.type_of(name).choices]
        numeric = [name for name in self._system.outputs if name not in named]
        if numeric and (beside := line.neighbours()):
            nearby = [self._changed(self._try(variable.name, line.fact(at)), numeric) for at in beside]
            following = [name for name in numeric if all(name in changed for changed in nearby)]
            if following:
                root.add(
                    f"Changing {variable.name} moves {listing(following)}", kind="change", input=variable.name
                )
            numeric = [name for name in numeric if name not in following]
        found: dict[str, Result] = {}
        for upward in (True, False):
            for watched in filter(None, (named, numeric)):

                def differs(number: float, watched: list[str] = watched) -> bool:
                    return bool(self._changed(self._try(variable.name, line.fact(number)), watched))

                if edge := line.edge(differs, upward):
                    found[edge[0]] = self._try(variable.name, line.fact(edge[1]))
        for words, other in found.items():
            outcome = self._outcome(other, self._changed(other))
            root.add(f"If {variable.name} {words}, {outcome}", kind="change", input=variable.name)


class _NumberLine:
    """Finds where an outcome changes: at the constants that rules compare with, or else by halving."""

    def __init__(self, ordered: Ordered, unit: str, given: float, cuts: Sequence[float]) -> None:
        self.fact = ordered.decode
        self._unit = unit
        self._given = given
        self._cuts = cuts
        self._dated = isinstance(ordered, Date)
        self._whole = ordered.whole
        low, high = ordered.bounds()
        self._low = float(math.ceil(low)) if self._whole else low
        self._high = float(math.floor(high)) if self._whole else high
        self._scale = 128.0 if self._dated else abs(given) or 1.0

    def neighbours(self) -> list[float]:
        step = 1.0 if self._whole else self._scale / 100
        return [at for at in (self._given - step, self._given + step) if self._low <= at <= self._high]

    def edge(self, differs: Callable[[float], bool], upward: bool) -> tuple[str, float] | None:
        """The nearest change in words, and a number just past it."""
        same = self._given
        for probe in self._probes(upward):
            if differs(probe):
                break
            same = probe
        else:
            return None
        for _ in range(HALVINGS):
            middle = float(math.floor(same / 2 + probe / 2)) if self._whole else same / 2 + probe / 2
            if middle in (same, probe):
                break
            same, probe = (same, middle) if differs(middle) else (middle, probe)
        verb, beyond = ("rose", "above") if upward else ("fell", "below")
        if self._dated:
            return f"were as {'late' if upward else 'early'} as {self.fact(probe)}", probe
        if self._whole:
            return f"{verb} to {self._words(probe)}", probe
        tidy = float(f"{min(same, probe, key=abs):.6g}")
        if math.isclose(tidy, probe, rel_tol=1e-9, abs_tol=1e-12) and self._low <= tidy <= self._high:
            if differs(tidy):
                return f"{verb} to {self._words(tidy)}", tidy
            return f"{verb} {beyond} {self._words(tidy)}", probe
        outward = Context(prec=4, rounding=ROUND_CEILING if upward else ROUND_FLOOR)
        tidy = float(outward.create_decimal_from_float(probe))
        probe = tidy if self._low <= tidy <= self._high and differs(tidy) else probe
        return f"{verb} to {self._words(probe)}", probe

    def _probes(self, upward: bool) -> list[float]:
        """Both sides of each constant, and ever longer strides for a number that goes into arithmetic."""
        points = [self._given + stride * self._scale * (1 if upward else -1) for stride in _STRIDES]
        points = [min(max(point, self._low), self._high) for point in points]
        for cut in self._cuts:
            points += cut, cut - 1 if self._whole else math.nextafter(cut, -math.inf)
        inside = {float(round(p)) if self._whole else p for p in points if self._low <= p <= self._high}
        return sorted(
            (p for p in inside if p != self._given and (p > self._given) == upward), reverse=not upward
        )

    def _words(self, number: float) -> str:
        return f"{value_text(self.fact(number))} {self._unit}".rstrip()


def value_in_words(system: Evaluator, result: Result, name: str) -> str:
    value, unit = result[name], getattr(system.base.declarations[name], "unit", "")
    if value is not None:
        return f"{value_text(value)} {unit}".rstrip()
    if result.status(name) is Status.NONE:
        return "no conclusion"
    span = result.interval(name)
    is_narrow = span and all(abs(end) < LONG for end in span if isinstance(end, float))
    return f"{stretch(*span)} {unit}".rstrip() if span and is_narrow else "unknown"

"""What would change a result, and what would settle it. Every claim is tried by running the rules."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.number_line import NumberLine
from neurules.engine.facts.members import without_member
from neurules.engine.facts.values import text_of
from neurules.engine.verdicts import Status
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError, listing
from neurules.kb.types import TEXT, Number, Ordered

if TYPE_CHECKING:
    from neurules.engine.result import Result

MOST_TRIALS = 3000
FEWEST_TRIALS = 300
RULES_TRIED = 3_000_000  # trials times rules, so that a large base takes no longer than a small one
MEMBERS_TRIED = 20_000  # trials times members, likewise
MOST_OUTPUTS_NAMED = 4
NOTABLE, SUDDEN = 0.1, 0.05  # the shares of itself by which an amount must move, and jump, to be worth a line
_OPEN = (Status.UNKNOWN, Status.PROVISIONAL)
DECISION, AMOUNT, DOUBT = range(3)  # what a change does, in the order in which changes are told

Facts = dict[str, Any]


class _OutOfTrialsError(Exception):
    pass


class WhatIf:
    """Varies one fact at a time, and watches one variable, or else every output."""

    def __init__(self, system: Evaluator, result: Result, name: str | None = None) -> None:
        self._system, self._result, self._facts = system, result, result.facts
        self._watched = result.names if name is None else [name]
        self._is_whole = name is None
        self._clock = self._facts.get(TODAY) if system.plan.has_today else None
        members = sum(result.size(home) or 0 for home in system.base.lists)
        allowed = max(FEWEST_TRIALS, min(MOST_TRIALS, RULES_TRIED // (len(system.base.rules) + 1)))
        self._allowed, self._trials = min(allowed, MEMBERS_TRIED // (members + 1)), 0
        self._found: list[tuple[int, Explanation]] = []
        self._gradual: list[str] = []

    def settling(self) -> Explanation | None:
        """The inputs that an unknown or provisional output waits for. None if every output is settled."""
        result = self._result
        unsettled = [name for name in self._watched if result.status(name) in _OPEN]
        unknown = [
            home for home in self._system.member_outputs if self._is_whole and result.size(home) is None
        ]
        if not (unsettled or unknown):
            return None
        if not (missing := result.missing if self._is_whole else result.missing_for(*self._watched)):
            return Explanation("No answer would settle it. Its reasons say why", [], {"kind": "settle"})
        root = Explanation(f"To settle it, find out {listing(missing, result.label)}")
        root.details, self._trials, self._found = {"kind": "settle", "inputs": missing}, 0, []
        try:
            for name in missing:
                said, options = self._facts.get(name, {}), list(self._alternatives(name))
                if self._system.type_of(name).several:
                    values = (value for value in self._system.schema.slots_of(name) if value not in said)
                    both = (True, "included"), (False, "did not include")
                    options = [
                        (value, said | {value: holds}, verb) for value in values for holds, verb in both
                    ]
                self._group(
                    name, options, lambda other: [n for n in unsettled if other.status(n) not in _OPEN]
                )
        except _OutOfTrialsError:
            self._found.append((DOUBT, _too_many()))
        root.children = [line for _, line in self._found]
        return root

    def changes(self) -> Explanation:
        root = Explanation("What would change the result", [], {"kind": "what if"})
        self._trials, self._found, self._gradual, steady = 0, [], [], []
        try:
            for name, said in self._facts.items():
                if name == TODAY and self._clock:
                    continue
                before, declared = (
                    len(self._found),
                    self._system.type_of(name).on(self._clock or datetime.date.max),
                )
                if name in self._system.base.lists:
                    self._leave_out(name, said)
                elif isinstance(declared, Ordered):
                    self._move(name, declared, declared.encode(said))
                elif options := list(self._alternatives(name)):
                    self._group(name, options, self._changed)
                else:
                    continue
                steady += [self._result.label(name)] * (
                    len(self._found) == before and name not in self._gradual
                )
        except _OutOfTrialsError:
            self._found.append((DOUBT, _too_many()))
        ranked = sorted(self._found, key=lambda found: found[0])
        root.children = [line for rank, line in ranked if rank != DOUBT or "input" not in line.details]
        opening = [
            line.details["input"] for rank, line in ranked if rank == DOUBT and "input" in line.details
        ]
        for names, effect in (
            (self._gradual, "moves an amount little by little"),
            (opening, "could raise more questions"),
        ):
            if names:
                root.add(
                    f"Changing {listing(dict.fromkeys(names), self._result.label)} {effect}", kind="note"
                )
        if steady:
            root.add(f"No change of note was found by varying {listing(steady)}, one at a time", kind="note")
        if not root.children:
            root.add("There is no answer to vary", kind="note")
        return root

    def _run(self, facts: Facts) -> Result:
        self._trials += 1
        if self._trials > self._allowed:
            raise _OutOfTrialsError
        return self._result.given(facts)

    def _try(self, name: str, answer: Any) -> Result:
        return self._run(self._facts | {name: answer})

    def _changed(self, other: Result, among: Sequence[str] | None = None) -> list[str]:
        """The outputs that changed by more than a trifle, with decisions before amounts."""
        names = [name for name in (self._watched if among is None else among) if self._differs(other, name)]
        return sorted(names, key=partial(self._rank, other))

    def _differs(self, other: Result, name: str) -> bool:
        now, then = self._result[name], other[name]
        if isinstance(self._system.type_of(name), Number) and now and then and now != then:
            return bool(abs(then - now) >= NOTABLE * abs(now))
        return (now, self._result.status(name)) != (then, other.status(name))

    def _jumps(self, name: str, before: Result, after: Result) -> bool:
        now, one, other = self._result[name], before[name], after[name]
        if not isinstance(self._system.type_of(name), Number) or None in (now, one, other):
            return True
        return bool(abs(other - one) >= SUDDEN * max(abs(now), abs(one), 1 if not now else 0))

    def _rank(self, other: Result, name: str) -> int:
        if other.status(name) is Status.UNKNOWN:
            return DOUBT
        return AMOUNT if self._system.type_of(name).ordered else DECISION

    def _tell(self, lead: str, other: Result, outputs: Sequence[str], **details: Any) -> None:
        line = Explanation(f"If {lead}, {self._outcome(other, outputs)}", [], {"kind": "change", **details})
        self._found.append((self._rank(other, outputs[0]), line))

    def _alternatives(self, name: str) -> Iterator[tuple[str, Any, str]]:
        """Each other named answer: its value, the fact, and the verb to say it with."""
        said, declared = self._facts.get(name), self._system.type_of(name)
        if declared.several:
            for value, holds in (said or {}).items():
                yield value, (said or {}) | {value: not holds}, "did not include" if holds else "included"
        else:
            values = (
                self._system.schema.slots_of(name)[None].named_texts if declared == TEXT else declared.offered
            )
            yield from ((value, value, "were") for value in values if value != text_of(said))

    def _group(
        self, name: str, options: list[tuple[str, Any, str]], of_interest: Callable[[Result], list[str]]
    ) -> None:
        """One line for all the values that lead to the same outcome."""
        grouped: dict[tuple[str, str], list[tuple[str, Result, list[str]]]] = defaultdict(list)
        for value, answer, verb in options:
            if outputs := of_interest(other := self._try(name, answer)):
                grouped[verb, self._outcome(other, outputs)].append((value, other, outputs))
        for (verb, _), alike in grouped.items():
            values = [value for value, _, _ in alike]
            words = [
                self._result.labels.in_a_sentence(self._system.declared(name).name, value) for value in values
            ]
            either = " or ".join(words) if len(words) < 4 else f"any one of {listing(words)}"
            self._tell(
                f"{self._result.label(name)} {verb} {either}", *alike[0][1:], input=name, values=values
            )

    def _outcome(self, other: Result, outputs: Sequence[str]) -> str:
        clauses = []
        for name in outputs[:MOST_OUTPUTS_NAMED]:
            words, status, own = other.in_words(name), other.status(name), self._system.declared(name).name
            words = (
                other.labels.in_a_sentence(own, other[name]) if isinstance(other[name], str | bool) else words
            )
            verb = "not apply" if other.applies(name) is False and other[name] is None else ""
            verb = verb or f"{'have' if status is Status.NONE else 'be'} {words}"
            clauses.append(
                f"{self._result.label(name)} would {verb}" + f" ({status})" * (other[name] is not None)
            )
        rest = len(outputs) - MOST_OUTPUTS_NAMED
        return " and ".join(clauses) + f", and {rest:,} more outputs would change" * (rest > 0)

    def _leave_out(self, home: str, size: int) -> None:
        """Each member in turn. The outputs of the others would have new numbers, so they are not watched."""
        watched = [name for name in self._watched if self._system.schema.scope(name)[0].home != home]
        for number in range(1, size + 1) if watched else ():
            try:
                other = self._run(without_member(self._system.schema, self._facts, home, number))
            except FactError:  # the list would be too short
                return
            if outputs := self._changed(other, [name for name in watched if name != home]):
                lead = f"{self._result.labels.member(home, number)} were left out"
                self._tell(lead, other, outputs, input=home, member=number)

    def _move(self, name: str, ordered: Ordered, given: float) -> None:
        """The nearest change of a decision on either side of a number or date, and of an amount."""
        in_words = partial(self._result.labels.value, self._system.declared(name).name, exactly=True)
        line = NumberLine(ordered, in_words, given, self._system.schema.slots_of(name)[None].cuts or [])
        amounts = [one for one in self._watched if self._system.type_of(one).ordered]
        found: dict[str, Result] = {}
        for upward in (True, False):
            for watched in filter(None, ([one for one in self._watched if one not in amounts], amounts)):

                def differs(number: float, watched: list[str] = watched) -> bool:
                    return bool(self._changed(self._try(name, line.fact(number)), watched))

                if not (edge := line.edge(differs, upward)):
                    continue
                other, before = (self._try(name, line.fact(number)) for number in (edge[1], line.before))
                if watched is not amounts or any(
                    self._jumps(one, before, other) for one in self._changed(other, watched)
                ):
                    found[edge[0]] = other
                else:
                    self._gradual.append(name)
        for words, other in found.items():
            self._tell(f"{self._result.label(name)} {words}", other, self._changed(other), input=name)


def _too_many() -> Explanation:
    return Explanation("There are too many other answers to try them all", [], {"kind": "note"})

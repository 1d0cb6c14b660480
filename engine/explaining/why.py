"""Answers "why do you ask?": the chain of open rules and formulas from a question to an output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from neurules.engine.consulting.relevance import Relevance, known_members, masks_of
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.labels import Labels
from neurules.engine.explaining.wording import on_one_line, rule_details, rule_name
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import rows_of
from neurules.engine.plan.slots import Aggregate, Decision, Gated, Input, Pick, Slot
from neurules.kb.spelling import numbered
from neurules.kb.statements import AnyRule, Let, Neurule, Rule, Score


class _Link(NamedTuple):
    """A slot, in the memory of the case or of the member that has it."""

    slot: Slot
    memory: WorkingMemory


def why(
    plan: Plan,
    relevance: Relevance,
    memory: WorkingMemory,
    asked: Sequence[Input],
    number: int,
    labels: Labels,
) -> Explanation:
    """`number` is that of the member who is asked about, or 0."""
    name = asked[0].variable.name
    root = Explanation(
        f"Asking for {labels.name(name, number)}", [], {"kind": "why", "variable": numbered(name, number)}
    )
    numbers = {member: n for _, n, member in reversed([*known_members(plan, memory)])}
    start = memory.members[asked[0].home][number - 1] if number else memory
    numbers[start] = number
    chain = list(_chain(plan, relevance, memory, asked, start))

    def named(link: _Link) -> str:
        assert link.slot.subject
        own, value, _ = link.slot.subject
        text = labels.name(own, numbers.get(link.memory, 0))
        return text if value is None else f"{text} is {labels.value(own, value)}"

    if len(chain) == 1 and chain[0].slot not in plan.goals:
        root.add("An estimate can be made only when one of the inputs behind it is known", kind="note")
    needed, rule, is_gate = chain[0], None, False
    for read, link in pairwise(chain):
        slot = link.slot
        if type(slot) is Gated:
            is_gate = read.slot.index != slot.given
        elif type(slot) is Decision or (type(slot) is Pick and read.slot.index != slot.reads[0]):
            rule = _rule_that_needs(plan, relevance, read.slot, link) or rule
        if not slot.subject or slot.subject.model or (type(slot) is Gated and not is_gate):
            continue
        declared, what, target = plan.declarations[slot.subject.name], named(needed), named(link)
        if rule:
            settled = f"whether {target}" if slot.subject.value is not None else target
            line = root.add(
                f"{what} is needed by {rule_name(rule)}, to settle {settled}", **rule_details(rule)
            )
            if rule.because:
                reason = labels.filled(rule.because, slot.home, numbers.get(link.memory, 0))
                line.add(f"If it fires: {reason}", kind="because")
            if isinstance(rule, Rule | Neurule):
                line.add(on_one_line(rule), kind="source")
        elif isinstance(declared, Let | Score):
            root.add(f"{what} is needed to work out {target}", kind="formula").add(
                on_one_line(declared), kind="source"
            )
        else:
            whole = labels.name(declared.name, numbers.get(link.memory, 0))
            root.add(f"{what} is needed to know whether {whole} applies", kind="gate")
        needed, rule = link, None
    if (last := chain[-1]).slot in plan.goals and last.slot.subject:
        goal, own = last.slot.subject.name, numbers.get(last.memory, 0)
        text = f"{labels.name(goal, own)} is a goal of this consultation"
        root.add(text, kind="goal", variable=numbered(plan.declarations[goal].name, own))
    return root


def _chain(
    plan: Plan, relevance: Relevance, memory: WorkingMemory, asked: Sequence[Input], start: WorkingMemory
) -> Iterator[_Link]:
    """From the question, by the strongest pull at each step, to a goal."""
    whole = relevance.pull(memory, plan.goals)
    pulls = {**whole.members, memory: whole}
    readers: dict[_Link, tuple[float, _Link]] = {}

    def note(reader: _Link, need: float, seen_in: WorkingMemory, reads: Sequence[tuple[int, float]]) -> None:
        for index, share in reads:
            read = _Link(plan.slots[index], seen_in if plan.slots[index].home else memory)
            if read not in readers or need * share > readers[read][0]:
                readers[read] = need * share, reader

    for own, pull in pulls.items():
        possible = masks_of(plan, own)
        for slot in (
            plan.slots[index] for index in pull if bool(plan.slots[index].home) == (own is not memory)
        ):
            link = _Link(slot, own)
            note(link, pull[slot.index], own, relevance.pulls_of(slot, own, possible))
            for member in dict.fromkeys(own.members[slot.source.over]) if type(slot) is Aggregate else ():
                note(link, pull[slot.index], member, relevance.pulls_on(member, slot))  # type: ignore[arg-type]
    link, goals = (
        _Link(max(asked, key=lambda slot: pulls.get(start, {}).get(slot.index, 0)), start),
        set(plan.goals),
    )
    yield link
    while link.slot not in goals and link in readers:
        yield (link := readers[link][1])


def _rule_that_needs(plan: Plan, relevance: Relevance, read: Slot, link: _Link) -> AnyRule | None:
    """The likeliest open rule that tests a slot, or that concludes it as a formula."""
    decision, possible = plan.decision_of(link.slot), masks_of(plan, link.memory)
    if type(link.slot) is Pick:
        regions = [region for region, formula in link.slot.formulas() if formula == read.index]
        standing = (one[0] for one in relevance.prospects(decision, possible) if one)
        return next((clause.rule for clause in standing if clause.region in regions), None)
    ways = [way for way in relevance.open_clauses(decision, possible) if read.index in dict(way[2])]
    return max(ways, key=lambda way: way[1])[0].rule if ways else rows_of(decision)[-1].rule

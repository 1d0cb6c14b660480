"""Answers "why do you ask?": the chain of open rules from a question to an output."""

from __future__ import annotations

from collections.abc import Sequence

from neurules.engine.consulting.relevance import Relevance, masks_of
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.wording import rule_details, rule_name
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import rows_of
from neurules.engine.plan.slots import Decision, Gated, Input, Pick, Slot
from neurules.kb.statements import Let, Neurule, Rule, Score
from neurules.kb.syntax.printer import print_statement


def why(plan: Plan, relevance: Relevance, memory: WorkingMemory, asked: Sequence[Input]) -> Explanation:
    possible = masks_of(plan, memory)
    pull = relevance.pull(memory, plan.goals)
    reader: dict[int, tuple[float, Slot]] = {}
    for index, need in pull.items():
        for read, share in relevance.pulls_of(plan.slots[index], memory, possible):
            if read not in reader or need * share > reader[read][0]:
                reader[read] = need * share, plan.slots[index]
    slot: Slot = max(asked, key=lambda given: pull.get(given.index, 0))
    root = Explanation(
        f"Asking for {asked[0].variable.name}", [], {"kind": "why", "variable": asked[0].variable.name}
    )
    goals, needed, line = set(plan.goals), slot.subject, None
    gating = False
    if slot.index not in pull:
        root.add("An estimate can be made only when one of the inputs behind it is known", kind="note")
    while slot not in goals and slot.index in reader:
        read, slot = slot.index, reader[slot.index][1]
        if type(slot) is not Pick:
            gating = type(slot) is Gated and read != slot.given
        if isinstance(slot, Decision):
            ways = [way for way in relevance.open_clauses(slot, possible) if read in dict(way[2])]
            rule = max(ways, key=lambda way: way[1])[0].rule if ways else rows_of(slot)[-1].rule
            gating = rule is None
            if rule:
                line = root.add(f"{needed} is needed by {rule_name(rule)}", **rule_details(rule))
                if rule.because:
                    line.add(f"If it fires: {rule.because}", kind="because")
                if isinstance(rule, Rule | Neurule):
                    text = print_statement(rule).partition("\n    because ")[0]
                    line.add(" ".join(part.strip() for part in text.splitlines()), kind="source")
        if slot.subject and not slot.subject.model:
            if line is None and isinstance(plan.declarations[slot.subject.name], Let | Score):
                root.add(f"{needed} is needed to work out {slot.subject}", kind="formula")
            elif line is None and gating:
                root.add(f"{needed} is needed to know whether {slot.subject.name} applies", kind="gate")
            elif line:
                line.text += f", to settle {'whether ' * (slot.subject.value is not None)}{slot.subject}"
            needed, line = slot.subject, None
    if slot in goals and slot.subject:
        root.add(
            f"{slot.subject.name} is a goal of this consultation", kind="goal", variable=slot.subject.name
        )
    return root

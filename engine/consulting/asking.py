"""A question, in the words that a person reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from neurules.engine.consulting.sections import Part
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.labels import Labels
from neurules.engine.plan.slots import Input
from neurules.engine.result import Result
from neurules.kb.spelling import home_of, numbered
from neurules.kb.statements import Variable
from neurules.kb.types import YES_NO, Members


@dataclass(frozen=True)
class Question:
    """`choices` is empty for a number, date or text. For an `any of` input it has only the values needed.

    For an `open` input it ends with "something else". `labels` has what to show for each choice. `member`
    says whom a question in a list is about, and `left` how many inputs may still be needed, with this one.
    """

    variable: str
    text: str
    choices: tuple[str, ...]
    declaration: Variable = field(repr=False)
    why: Callable[[], Explanation] = field(repr=False, compare=False)
    """Gives the chain of rules from this question to an output."""
    labels: tuple[str, ...] = field(default=(), repr=False)
    help: str = field(default="", repr=False)
    section: str = field(default="", repr=False)
    member: str = field(default="", repr=False)
    left: int = field(default=0, repr=False, compare=False)

    @property
    def prompt(self) -> str:
        """What to type, where there is nothing to choose from."""
        return self.declaration.type.prompt(self.declaration.unit)

    def to_dict(self) -> dict[str, Any]:
        declared = self.declaration
        texts = {
            name: getattr(self, name) for name in ("variable", "text", "help", "prompt", "section", "member")
        }
        choices = [
            {"value": value, "label": label} for value, label in zip(self.choices, self.labels, strict=True)
        ]
        return texts | {
            "type": declared.type.name,
            "unit": declared.unit,
            "open": declared.open,
            "choices": choices,
        }


def question_text(variable: Variable, number: int, labels: Labels) -> str:
    """The author's `ask`, or a plain question."""
    if variable.ask:
        return labels.filled(variable.ask, home_of(variable.name), number)
    name = labels.name(variable.name).rstrip("?")
    name += f" ({labels.member(home_of(variable.name), number)})" if number else ""
    if isinstance(variable.type, Members):
        return f"How many of {name} are there?"
    if variable.type.several:
        return f"Which of these apply to {name}?"
    return f"{name}?" if variable.type == YES_NO or variable.label else f"What is {name}?"


def question_for(
    system: Evaluator,
    result: Result,
    slots: list[Input],
    number: int,
    why: Callable[[], Explanation],
    left: int,
) -> Question:
    variable, labels = slots[0].variable, result.labels
    name, home = numbered(variable.name, number), slots[0].home
    needed = tuple(slot.subject.value for slot in slots if slot.subject and slot.subject.value is not None)
    choices, shown, member = needed or variable.type.offered, dict(variable.labels), ""
    if number:
        place, called = f"{system.declared(home).label or home} {number}", labels.member(home, number)
        member = f"{place} of {result.size(home) or number}" + f": {called}" * (called != place)
    return Question(
        name,
        question_text(variable, number, labels),
        choices,
        system.schema.variable(name),
        why,
        labels=tuple(shown.get(choice, choice) for choice in choices) if shown else choices,
        help=labels.filled(variable.help, home, number),
        section=system.parts.get(variable.name, Part()).section,
        member=member,
        left=left,
    )
